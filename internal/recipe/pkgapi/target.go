package pkgapi

import (
	"strings"

	"rcache/internal/python/interp"
	"rcache/internal/python/syntax"
	"rcache/spec"
	"rcache/spec/target"
)

// A microarchitecture is a CPU target. It compares with targets and with their names.
type microarchitecture struct{ *target.Target }

// An architecture is platform-os-target.
type architecture struct{ spec.Arch }

var (
	microarchitectureType = interp.NewType("Microarchitecture")
	architectureType      = interp.NewType("ArchSpec")
)

func init() { microarchitectureType.Define(microarchitectureMembers) }

func targetNamed(name string) interp.Value {
	if name == "" {
		return interp.None
	}
	t, _ := target.Lookup(name)
	return microarchitecture{t}
}

func targetList(targets []*target.Target) interp.Value {
	list := interp.NewList()
	for _, t := range targets {
		list.Items = append(list.Items, microarchitecture{t})
	}
	return list
}

func allTargets() interp.Value {
	targets := interp.NewDict()
	for _, t := range target.All() {
		targets.SetStr(t.Name, microarchitecture{t})
	}
	return targets
}

func (microarchitecture) Type() *interp.Class { return microarchitectureType }

func (m microarchitecture) Str(*interp.Interp) (string, error) { return m.Name, nil }

// Hash agrees with that of the name, which is equal to the target.
func (m microarchitecture) Hash(in *interp.Interp) (uint64, error) {
	return in.Hash(interp.Str(m.Name))
}

func (m microarchitecture) Contains(in *interp.Interp, feature interp.Value) (bool, error) {
	name, err := in.ToStr(feature)
	return m.Has(name), err
}

// Compare orders targets by descent, so two may be neither less nor greater.
func (m microarchitecture) Compare(_ *interp.Interp, op syntax.Op, other interp.Value) (interp.Value, error) {
	if name, ok := interp.AsStr(other); ok {
		other = targetNamed(name)
	}
	n, ok := other.(microarchitecture)
	switch {
	case !ok:
		return interp.NotImplemented, nil
	case m.Name == n.Name:
		return interp.Ordered(op, 0), nil
	case m.Runs(n.Target):
		return interp.Ordered(op, 1), nil
	case n.Runs(m.Target):
		return interp.Ordered(op, -1), nil
	}
	return interp.Bool(op == syntax.NotEq), nil
}

func microarchitectureMembers() interp.Members {
	type m = microarchitecture
	return interp.Members{
		"name":       interp.Field(func(t m) interp.Value { return interp.Str(t.Name) }),
		"vendor":     interp.Field(func(t m) interp.Value { return interp.Str(t.Vendor) }),
		"generation": interp.Field(func(t m) interp.Value { return interp.Int(t.Generation) }),
		"family":     interp.Field(func(t m) interp.Value { return m{t.Family()} }),
		"generic":    interp.Field(func(t m) interp.Value { return m{t.Generic()} }),
		"parents":    interp.Field(func(t m) interp.Value { return targetList(t.Parents) }),
		"ancestors":  interp.Field(func(t m) interp.Value { return targetList(t.Ancestors()) }),
		"features": interp.Getter(func(in *interp.Interp, t m) (interp.Value, error) {
			return in.NewSet(interp.StrTuple(t.Features...)...)
		}),
		"optimization_flags": interp.Method(optimizationFlags),
	}
}

// optimizationFlags takes a compiler's name and version or, as in Spack 0.x, the compiler.
func optimizationFlags(in *interp.Interp, t microarchitecture, args interp.Args) (_ interp.Value, err error) {
	var compiler, release interp.Value
	if err := in.Unpack("optimization_flags", args, "compiler", &compiler, "version?", &release); err != nil {
		return nil, err
	}
	if release == nil {
		if release, err = in.GetAttr(compiler, "version"); err != nil {
			return nil, err
		}
		if compiler, err = in.GetAttr(compiler, "name"); err != nil {
			return nil, err
		}
	}
	name, _ := interp.AsStr(compiler)
	number, err := in.ToStr(release)
	if err != nil {
		return nil, err
	}
	flags, err := t.Flags(name, number)
	if err != nil {
		return nil, interp.ValueError.Errorf("%w", err)
	}
	return interp.Str(flags), nil
}

func (architecture) Type() *interp.Class { return architectureType }

func (a architecture) Str(*interp.Interp) (string, error) { return a.String(), nil }

func (a architecture) Contains(in *interp.Interp, item interp.Value) (bool, error) {
	part, err := in.ToStr(item)
	t, _ := target.Lookup(a.Target)
	return strings.Contains(a.String(), part) || t.Has(part), err
}

func (a architecture) GetAttr(_ *interp.Interp, name string) (interp.Value, error) {
	switch name {
	case "platform":
		return strOrNone(a.Platform), nil
	case "os":
		return strOrNone(a.OS), nil
	case "target":
		return targetNamed(a.Target), nil
	}
	return nil, nil
}
