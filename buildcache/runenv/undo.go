package runenv

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// DefaultPath is where programs are sought when PATH is not set.
const DefaultPath = "/usr/bin:/bin"

// sourcingUser stands for whoever will load a package, while its files are sourced for [Ops.Settled].
// No script can make a folder in that home.
var sourcingUser = Placeholders{"/dev/null/rcache-home": "HOME", "rcache-user-name": "USER"}

// Settled returns the operations with each [Source] replaced by what it changes
// in a bare environment, for uses that must be able to take a change back. What a
// file derives from HOME or USER refers to those variables.
func (ops Ops) Settled(ctx context.Context) (Ops, error) {
	env := Env{"PATH": DefaultPath}
	for placeholder, name := range sourcingUser {
		env[name] = placeholder
	}
	return ops.settle(ctx, env)
}

func (ops Ops) settle(ctx context.Context, env Env) (settled Ops, err error) {
	for _, op := range ops {
		before := maps.Clone(env)
		if err := op.apply(ctx, env); err != nil {
			return nil, err
		}
		if op.Kind == Source {
			for _, name := range env.Changed(before) {
				settled = append(settled, changeOf(name, before, env).Map(sourcingUser.Refer)...)
			}
			continue
		}
		if op.Kind == IfSet {
			if op.Then, err = op.Then.settle(ctx, maps.Clone(before)); err != nil {
				return nil, err
			}
			if op.Else, err = op.Else.settle(ctx, before); err != nil {
				return nil, err
			}
		}
		settled = append(settled, op)
	}
	return settled, nil
}

// Changed returns, sorted, the variables that differ between env and other.
func (env Env) Changed(other Env) []string {
	both := maps.Clone(env)
	maps.Copy(both, other)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(both)), func(name string) bool {
		a, inA := env[name]
		b, inB := other[name]
		return a == b && inA == inB
	})
}

// changeOf takes a variable for a search path if its name says so.
func changeOf(name string, before, after Env) (ops Ops) {
	value, isSet := after[name]
	switch {
	case !isSet:
		return Ops{{Kind: Unset, Name: name}}
	case !strings.HasSuffix(name, "PATH") && !strings.HasSuffix(name, "_DIRS"):
		return Ops{{Kind: Set, Name: name, Value: value}}
	}
	old := strings.Split(before[name], ":")
	kind := PrependPath
	for element := range strings.SplitSeq(value, ":") {
		op := Op{Kind: kind, Name: name, Value: element}
		switch {
		case element == "":
		case slices.Contains(old, element):
			kind = AppendPath
		case kind == PrependPath:
			ops = slices.Insert(ops, 0, op)
		default:
			ops = append(ops, op)
		}
	}
	return ops
}

// Undo takes back what the operations added to env. It cannot bring back what
// they removed or overwrote, and leaves a variable that has been set anew.
func (ops Ops) Undo(ctx context.Context, env Env) error {
	settled, err := ops.Settled(ctx)
	if err != nil {
		return err
	}
	settled.undo(env)
	return nil
}

func (ops Ops) undo(env Env) {
	for _, op := range slices.Backward(ops) {
		op = op.expanded(env)
		switch op.Kind {
		case IfSet:
			op.branchTaken(env).undo(env)
			continue
		case Set:
			if env[op.Name] == op.Value {
				delete(env, op.Name)
			}
			continue
		case PrependPath:
			op.editList(env, ":", pathEdit(RemoveFirstPath, filepath.Clean(op.Value)))
		case AppendPath:
			op.editList(env, ":", pathEdit(RemoveLastPath, filepath.Clean(op.Value)))
		case AppendFlags:
			op.removeLastFlags(env)
		default:
			continue
		}
		if env[op.Name] == "" {
			delete(env, op.Name)
		}
	}
}

// branchTaken tells which branch of an [IfSet] has been applied to env. The variable may
// be set now only because the other branch has given it a default.
func (op Op) branchTaken(env Env) Ops {
	undone := maps.Clone(env)
	op.Else.undo(undone)
	if _, isSet := undone[op.Name]; isSet {
		return op.Then
	}
	return op.Else
}

func (op Op) removeLastFlags(env Env) {
	separator := cmp.Or(op.Separator, " ")
	flags := separator + env[op.Name] + separator
	at := strings.LastIndex(flags, separator+op.Value+separator)
	if at < 0 {
		return
	}
	flags = flags[:at] + flags[at+len(separator+op.Value):]
	env[op.Name] = strings.TrimSuffix(strings.TrimPrefix(flags, separator), separator)
}
