// Package runenv describes changes to a process environment as a list of operations.
//
// A cache entry stores what a package needs at run time in this form, so that the result
// depends on the environment of whoever loads the package and never on the builder's.
// The JSON form of an [Op] is part of the cache format.
package runenv

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// Kind names an operation.
type Kind string

// The operations. A path list is split at the operation's separator, ":" by default, and its
// elements are compared in their shortest form. A flag list is split at " " by default.
const (
	Set             Kind = "set"                       // give the variable the value
	Unset           Kind = "unset"                     // remove the variable
	PrependPath     Kind = "prepend_path"              // put the value first in a path list
	AppendPath      Kind = "append_path"               // put the value last in a path list
	RemovePath      Kind = "remove_path"               // remove every occurrence from a path list
	RemoveFirstPath Kind = "remove_first_path"         // remove the first occurrence
	RemoveLastPath  Kind = "remove_last_path"          // remove the last occurrence
	PruneDuplicates Kind = "prune_duplicate_paths"     // keep the first occurrence of each element
	SystemPathsLast Kind = "deprioritize_system_paths" // move /usr/bin and its kin to the end
	AppendFlags     Kind = "append_flags"              // put the value last in a flag list
	RemoveFlags     Kind = "remove_flags"              // remove every occurrence from a flag list
	Source          Kind = "source"                    // have bash read the file named by the value
	IfSet           Kind = "if_set"                    // apply Then if the variable is set, and otherwise Else
)

// Op is one change to an environment.
type Op struct {
	Kind      Kind   `json:"op"`
	Name      string `json:"name,omitempty"` // the variable; empty for Source
	Value     string `json:"value,omitempty"`
	Separator string `json:"separator,omitempty"`
	// Expand makes each ${NAME} in Value and Args stand for what that variable holds when the
	// operation is applied, and $$ for a dollar sign. Without it, they are literal text.
	Expand bool     `json:"expand,omitempty"`
	Args   []string `json:"args,omitempty"` // the arguments of a sourced file
	Then   Ops      `json:"then,omitempty"`
	Else   Ops      `json:"else,omitempty"`
}

// Ops is a list of changes, applied in order.
type Ops []Op

// Env is a process environment.
type Env map[string]string

// Parse reads NAME=value strings, as [os.Environ] returns them.
func Parse(environ []string) Env {
	env := make(Env, len(environ))
	for _, entry := range environ {
		if name, value, ok := strings.Cut(entry, "="); ok {
			env[name] = value
		}
	}
	return env
}

// List returns the environment as NAME=value strings, sorted by name.
func (env Env) List() []string {
	list := make([]string, 0, len(env))
	for _, name := range slices.Sorted(maps.Keys(env)) {
		list = append(list, name+"="+env[name])
	}
	return list
}

// Rewrite returns a copy in which every value and argument has passed through f.
// An install uses it to replace the prefixes of the build with the local ones.
func (ops Ops) Rewrite(f func(string) string) Ops {
	return ops.Map(func(op Op) Op { return op.Rewrite(f) })
}

// Rewrite returns a copy whose value and arguments have passed through f.
func (op Op) Rewrite(f func(string) string) Op {
	op.Value = f(op.Value)
	op.Args = slices.Clone(op.Args)
	for i, arg := range op.Args {
		op.Args[i] = f(arg)
	}
	return op
}

// Map returns a copy in which every operation has passed through f, those in the branches of an [IfSet] too.
func (ops Ops) Map(f func(Op) Op) Ops {
	mapped := slices.Clone(ops)
	for i, op := range ops {
		op.Then = op.Then.Map(f)
		op.Else = op.Else.Map(f)
		mapped[i] = f(op)
	}
	return mapped
}

// Without returns a copy that changes none of the named variables.
func (ops Ops) Without(names ...string) (kept Ops) {
	for _, op := range ops {
		op.Then = op.Then.Without(names...)
		op.Else = op.Else.Without(names...)
		if op.Kind == IfSet || !slices.Contains(names, op.Name) {
			kept = append(kept, op)
		}
	}
	return kept
}

// Names returns the variables that the operations may change.
func (ops Ops) Names() (names []string) {
	for _, op := range ops {
		if op.Kind == IfSet {
			names = slices.Concat(names, op.Then.Names(), op.Else.Names())
		} else {
			names = append(names, op.Name)
		}
	}
	return names
}

// Apply changes env. Only a [Source] operation starts a program. An operation of an unknown kind
// is an error, since leaving it out would give a wrong environment.
func (ops Ops) Apply(ctx context.Context, env Env) error {
	for _, op := range ops {
		if err := op.apply(ctx, env); err != nil {
			return err
		}
	}
	return nil
}

func (op Op) apply(ctx context.Context, env Env) error {
	op = op.expanded(env)
	value := op.Value
	switch op.Kind {
	case IfSet:
		if _, isSet := env[op.Name]; isSet {
			return op.Then.Apply(ctx, env)
		}
		return op.Else.Apply(ctx, env)
	case Set:
		env[op.Name] = value
	case Unset:
		delete(env, op.Name)
	case AppendFlags:
		if old := env[op.Name]; old != "" {
			value = old + cmp.Or(op.Separator, " ") + value
		}
		env[op.Name] = value
	case RemoveFlags:
		op.editList(env, " ", func(flags []string) []string {
			return slices.DeleteFunc(flags, func(flag string) bool { return flag == value })
		})
	case PrependPath: // each dependency of a build prepends, so this one does not split the list
		value = filepath.Clean(value)
		if old := env[op.Name]; old != "" {
			value += cmp.Or(op.Separator, ":") + old
		}
		env[op.Name] = value
	case Source:
		return source(ctx, env, value, op.Args)
	default:
		edit := pathEdit(op.Kind, filepath.Clean(value))
		if edit == nil {
			return fmt.Errorf("unknown environment operation %q on %s: a newer rcache may know it", op.Kind, op.Name)
		}
		op.editList(env, ":", edit)
	}
	return nil
}

// editList never creates a variable only to leave it empty.
func (op Op) editList(env Env, defaultSeparator string, edit func([]string) []string) {
	separator := cmp.Or(op.Separator, defaultSeparator)
	old, present := env[op.Name]
	var list []string
	if old != "" {
		list = strings.Split(old, separator)
	}
	if list = edit(list); present || len(list) > 0 {
		env[op.Name] = strings.Join(list, separator)
	}
}

func pathEdit(kind Kind, path string) func([]string) []string {
	same := func(element string) bool { return element != "" && filepath.Clean(element) == path }
	removeFirst := func(list []string) []string {
		if i := slices.IndexFunc(list, same); i >= 0 {
			return slices.Delete(list, i, i+1)
		}
		return list
	}
	switch kind {
	case AppendPath:
		return func(list []string) []string { return append(list, path) }
	case RemovePath:
		return func(list []string) []string { return slices.DeleteFunc(list, same) }
	case RemoveFirstPath:
		return removeFirst
	case RemoveLastPath:
		return func(list []string) []string {
			slices.Reverse(list)
			list = removeFirst(list)
			slices.Reverse(list)
			return list
		}
	case PruneDuplicates:
		return Unique
	case SystemPathsLast:
		return func(list []string) []string {
			system := slices.DeleteFunc(slices.Clone(list), func(p string) bool { return !IsSystemPath(p) })
			return append(slices.DeleteFunc(list, IsSystemPath), system...)
		}
	default:
		return nil
	}
}

// Unique returns the first occurrence of each path, in order.
func Unique(paths []string) []string {
	seen := make(map[string]bool, len(paths))
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
		clean := filepath.Clean(path)
		repeated := seen[clean]
		seen[clean] = true
		return repeated
	})
}

// SystemDirs returns the folders that the system's tools search unasked.
func SystemDirs() []string { return slices.Clone(systemDirs()) }

var systemDirs = sync.OnceValue(func() []string {
	var dirs []string
	for _, root := range []string{"/", "/usr", "/usr/local"} {
		for _, sub := range []string{"bin", "bin64", "include", "lib", "lib64", ""} {
			dirs = append(dirs, filepath.Join(root, sub))
		}
	}
	return dirs
})

// IsSystemPath reports whether path is one of [SystemDirs].
func IsSystemPath(path string) bool {
	return slices.Contains(systemDirs(), filepath.Clean(path))
}
