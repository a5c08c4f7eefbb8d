package runenv

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
)

// DefaultPath is where programs are sought when PATH is not set.
const DefaultPath = "/usr/bin:/bin"

// Settled returns the operations with each [Source] replaced by what it changes
// in a bare environment, for uses that must be able to take a change back.
func (ops Ops) Settled(ctx context.Context) (Ops, error) {
	var settled Ops
	env := Env{"PATH": DefaultPath}
	for _, op := range ops {
		before := maps.Clone(env)
		if err := op.apply(ctx, env); err != nil {
			return nil, err
		}
		if op.Kind != Source {
			settled = append(settled, op)
			continue
		}
		for _, name := range env.Changed(before) {
			settled = append(settled, changeOf(name, before, env)...)
		}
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
	old, kind := strings.Split(before[name], ":"), PrependPath
	for element := range strings.SplitSeq(value, ":") {
		switch op := (Op{Kind: kind, Name: name, Value: element}); {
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
	for _, op := range slices.Backward(settled) {
		value := op.Value
		if op.Expand {
			value = expand(value, env)
		}
		switch op.Kind {
		case Set:
			if env[op.Name] == value {
				delete(env, op.Name)
			}
			continue
		case PrependPath:
			op.Kind = RemoveFirstPath
		case AppendPath:
			op.Kind = RemoveLastPath
		case AppendFlags:
			separator := cmp.Or(op.Separator, " ")
			flags := separator + env[op.Name] + separator
			if at := strings.LastIndex(flags, separator+value+separator); at >= 0 {
				flags = flags[:at] + flags[at+len(separator+value):]
				env[op.Name] = strings.TrimSuffix(strings.TrimPrefix(flags, separator), separator)
			}
		default:
			continue
		}
		if op.Kind != AppendFlags {
			if err := op.apply(ctx, env); err != nil {
				return err
			}
		}
		if env[op.Name] == "" {
			delete(env, op.Name)
		}
	}
	return nil
}
