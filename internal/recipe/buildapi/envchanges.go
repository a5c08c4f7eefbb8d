package buildapi

import (
	"cmp"
	"maps"
	"os"
	"slices"
	"strings"

	"rcache/buildcache/runenv"
	"rcache/internal/python/interp"
	"rcache/internal/python/world"
)

// EnvChanges is what recipes know as EnvironmentModifications.
type EnvChanges struct{ Ops runenv.Ops }

var envChangesType = interp.NewType("spack.package.EnvironmentModifications")

func init() { envChangesType.Define(envChangesMembers) }

// Type implements interp.Value.
func (*EnvChanges) Type() *interp.Class { return envChangesType }

// Len implements interp.Sized.
func (e *EnvChanges) Len() int { return len(e.Ops) }

// Drop removes the changes to some variables.
func (e *EnvChanges) Drop(names ...string) {
	e.Ops = slices.DeleteFunc(e.Ops, func(op runenv.Op) bool { return slices.Contains(names, op.Name) })
}

func envChangesMembers() interp.Members {
	members := interp.Members{
		"__new__": interp.Constructor(func(in *interp.Interp, a interp.Args) (interp.Value, error) {
			var other interp.Value
			if err := in.Unpack("EnvironmentModifications", a, "other?", &other, "**kwargs", nil); err != nil {
				return nil, err
			}
			ops, err := envOps(in, other)
			return &EnvChanges{Ops: ops}, err
		}),
		"__deepcopy__": interp.Method(func(_ *interp.Interp, e *EnvChanges, _ interp.Args) (interp.Value, error) {
			return &EnvChanges{Ops: slices.Clone(e.Ops)}, nil
		}),
		"set_path":            interp.Method(setPath),
		"extend":              interp.Method(extendChanges),
		"apply_modifications": interp.Method(applyChanges),
		"group_by_name":       interp.Method(groupByName),
		"from_sourcing_file":  interp.NewBuiltin("from_sourcing_file", fromSourcingFile),
		"clear": interp.Method(func(_ *interp.Interp, e *EnvChanges, _ interp.Args) (interp.Value, error) {
			e.Ops = nil
			return interp.None, nil
		}),
		"drop": interp.Method(func(in *interp.Interp, e *EnvChanges, a interp.Args) (interp.Value, error) {
			names, err := in.ToStrs(a.Pos)
			before := len(e.Ops)
			e.Drop(names...)
			return interp.Bool(len(e.Ops) < before), err
		}),
	}
	// Each operation is named after the method that records it.
	for _, kind := range []runenv.Kind{runenv.Unset, runenv.PruneDuplicates, runenv.SystemPathsLast} {
		members[string(kind)] = recorder(kind, "", "separator?")
	}
	pathEdits := []runenv.Kind{
		runenv.PrependPath, runenv.AppendPath, runenv.RemovePath, runenv.RemoveFirstPath, runenv.RemoveLastPath,
	}
	for _, kind := range pathEdits {
		members[string(kind)] = recorder(kind, "path", "separator?")
	}
	for _, kind := range []runenv.Kind{runenv.Set, runenv.AppendFlags, runenv.RemoveFlags} {
		members[string(kind)] = recorder(kind, "value", "sep?")
	}
	return members
}

// recorder declares a method, given the names of its parameters; one without a value has "".
func recorder(kind runenv.Kind, valueName, separatorName string) interp.Value {
	return interp.Method(func(in *interp.Interp, e *EnvChanges, a interp.Args) (interp.Value, error) {
		op := runenv.Op{Kind: kind}
		value := interp.Value(interp.Str(""))
		params := []any{"name", &op.Name}
		if valueName != "" {
			params = append(params, valueName, &value)
		}
		err := in.Unpack(string(kind), a, append(params, separatorName, &op.Separator, "**kwargs", nil)...)
		if err != nil {
			return nil, err
		}
		if op.Value, err = in.ToStr(value); err != nil {
			return nil, err
		}
		e.Ops = append(e.Ops, op)
		return interp.None, nil
	})
}

func setPath(in *interp.Interp, e *EnvChanges, a interp.Args) (interp.Value, error) {
	var name, separator string
	var elements interp.Value
	if err := in.Unpack("set_path", a, "name", &name, "elements", &elements, "separator?", &separator); err != nil {
		return nil, err
	}
	list, err := Texts(in, elements)
	e.Ops = append(e.Ops, runenv.Op{Kind: runenv.Set, Name: name, Value: strings.Join(list, cmp.Or(separator, ":"))})
	return interp.None, err
}

func extendChanges(in *interp.Interp, e *EnvChanges, a interp.Args) (interp.Value, error) {
	var other interp.Value
	if err := in.Unpack("extend", a, "other", &other); err != nil {
		return nil, err
	}
	ops, err := envOps(in, other)
	e.Ops = append(e.Ops, ops...)
	return interp.None, err
}

// fromSourcingFile leaves the file unread, so that a run environment gets what it gives the user.
func fromSourcingFile(in *interp.Interp, a interp.Args) (interp.Value, error) {
	var file interp.Path
	var rest []interp.Value
	if err := in.Unpack("from_sourcing_file", a, "filename", &file, "*args", &rest, "**kwargs", nil); err != nil {
		return nil, err
	}
	args, err := in.ToStrs(rest)
	return &EnvChanges{Ops: runenv.Ops{{Kind: runenv.Source, Value: string(file), Args: args}}}, err
}

func groupByName(in *interp.Interp, e *EnvChanges, _ interp.Args) (interp.Value, error) {
	groups, err := callImported(in, "collections", "defaultdict", interp.ListType)
	if err != nil {
		return nil, err
	}
	for _, op := range e.Ops {
		group, err := in.GetItem(groups, interp.Str(op.Name))
		if err != nil {
			return nil, err
		}
		fields := interp.Members{"name": interp.Str(op.Name), "value": interp.Str(op.Value)}
		change := interp.NewRecord(recordType, fields)
		if _, err := in.CallMethod(group, "append", change); err != nil {
			return nil, err
		}
	}
	return groups, nil
}

func applyChanges(in *interp.Interp, e *EnvChanges, a interp.Args) (interp.Value, error) {
	var target interp.Value = interp.None
	if err := in.RequireEffects("apply_modifications"); err != nil {
		return nil, err
	}
	if err := in.Unpack("apply_modifications", a, "env?", &target); err != nil {
		return nil, err
	}
	if target == interp.None {
		return interp.None, ApplyToProcess(in, e.Ops)
	}
	ops, err := envOps(in, target)
	if err != nil {
		return nil, err
	}
	env := runenv.Env{}
	if err := applyOps(in, append(ops, e.Ops...), env); err != nil {
		return nil, err
	}
	return interp.None, fillMapping(in, target, env)
}

func fillMapping(in *interp.Interp, mapping interp.Value, env runenv.Env) error {
	if _, err := in.CallMethod(mapping, "clear"); err != nil {
		return err
	}
	for _, entry := range env.List() {
		name, value, _ := strings.Cut(entry, "=")
		if err := in.SetItem(mapping, interp.Str(name), interp.Str(value)); err != nil {
			return err
		}
	}
	return nil
}

// envOps reads an EnvironmentModifications, a mapping of variables to set, or None.
func envOps(in *interp.Interp, v interp.Value) (runenv.Ops, error) {
	if interp.IsNone(v) {
		return nil, nil
	}
	if changes, ok := interp.Unwrap(v).(*EnvChanges); ok {
		return slices.Clone(changes.Ops), nil
	}
	names, err := in.Strings(v)
	if err != nil {
		return nil, err
	}
	ops := make(runenv.Ops, len(names))
	for i, name := range names {
		value, err := in.GetItem(v, interp.Str(name))
		if err != nil {
			return nil, err
		}
		if ops[i], err = assignment(in, name, value); err != nil {
			return nil, err
		}
	}
	return ops, nil
}

// assignment sets a variable, or unsets it for None.
func assignment(in *interp.Interp, name string, value interp.Value) (runenv.Op, error) {
	if value == interp.None {
		return runenv.Op{Kind: runenv.Unset, Name: name}, nil
	}
	text, err := in.ToStr(value)
	return runenv.Op{Kind: runenv.Set, Name: name, Value: text}, err
}

// applyOps changes env. To source a file is to run a program, so that is a call.
func applyOps(in *interp.Interp, ops runenv.Ops, env runenv.Env) error {
	for _, op := range ops {
		apply := func() error { return runenv.Ops{op}.Apply(in.Context, env) }
		if op.Kind != runenv.Source {
			if err := apply(); err != nil {
				return err
			}
			continue
		}
		call := world.Call{
			Name: "source", Paths: []string{op.Value, "."}, Args: op.Args, Env: env.List(), Changes: true, Quotes: true,
		}
		// The answer leaves out what stays, such as the builder's own name.
		before := maps.Clone(env)
		changes, err := world.Do(call, func() ([]string, error) {
			err := apply()
			return changesBetween(before, env), err
		})
		if err != nil {
			return err
		}
		for _, change := range changes {
			if name, value, isSet := strings.Cut(change, "="); isSet {
				env[name] = value
			} else {
				delete(env, name)
			}
		}
	}
	return nil
}

// changesBetween lists NAME=VALUE for each variable that is new or different, and NAME for each that is gone.
func changesBetween(before, after runenv.Env) (changes []string) {
	for name, value := range after {
		if old, wasSet := before[name]; !wasSet || old != value {
			changes = append(changes, name+"="+value)
		}
	}
	for name := range before {
		if _, isSet := after[name]; !isSet {
			changes = append(changes, name)
		}
	}
	slices.Sort(changes)
	return changes
}

// ApplyToProcess changes the environment of this process.
func ApplyToProcess(in *interp.Interp, ops runenv.Ops) error {
	env := runenv.Parse(os.Environ())
	if err := applyOps(in, ops, env); err != nil {
		return err
	}
	os.Clearenv()
	for name, value := range env {
		if err := os.Setenv(name, value); err != nil {
			return interp.ValueError.Errorf("cannot set the environment variable %q: %w", name, err)
		}
	}
	return nil
}

func setEnv(in *interp.Interp, a interp.Args) (interp.Value, error) {
	return &scope{enter: func() (func(bool) error, error) {
		var set, restore runenv.Ops
		for _, kw := range a.Kw {
			op, err := assignment(in, kw.Name, kw.Value)
			if err != nil {
				return nil, err
			}
			undo := runenv.Op{Kind: runenv.Unset, Name: kw.Name}
			if old, ok := os.LookupEnv(kw.Name); ok {
				undo.Kind, undo.Value = runenv.Set, old
			}
			set, restore = append(set, op), append(restore, undo)
		}
		return func(bool) error { return ApplyToProcess(in, restore) }, ApplyToProcess(in, set)
	}}, nil
}
