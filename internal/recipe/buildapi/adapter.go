package buildapi

import (
	"slices"

	"rcache/internal/python/interp"
)

// A role says how a name of a builder looks on a package.
type role int

const (
	plain role = iota // an attribute or method that is the same on both
	phase             // takes (spec, prefix) on the package, and (pkg, spec, prefix) on the builder
)

// adapt returns a builder class for a recipe that has none. The adapter hands each shared name to
// the package. The package in turn inherits, after all of its own bases, a class that hands the name
// to the stock builder. So a recipe overrides what it likes, and super() reaches the default.
func (s *Session) adapt(b *Builder, stock *interp.Class) (*interp.Class, error) {
	if special, ok := b.Package.Type().Lookup(stock.Name).(*interp.Class); ok {
		stock = special
	}
	b.stock, b.roles = stock, map[string]role{}
	members := interp.Members{}
	if err := s.shareNames(b); err != nil {
		return nil, err
	}
	for name := range b.roles {
		s.classes.defaults.Attrs.SetStr(name, stockMember(name))
	}
	if _, isDefault := b.Package.Type().Lookup("phases").(defaultPhases); !isDefault {
		own, err := s.firstOf(b.Package, "phases")
		if err != nil {
			return nil, err
		}
		members["phases"] = interp.StrList(own)
		for _, name := range own {
			members[name] = packageMember{name, phase}
		}
	}
	for name, r := range b.roles {
		if members[name] == nil {
			members[name] = packageMember{name, r}
		}
	}
	if class := b.Package.Type(); !class.IsSubclass(s.classes.defaults) {
		class.MRO = slices.Insert(slices.Clone(class.MRO), len(class.MRO)-1, s.classes.defaults)
	}
	return s.in.NewClass("spack.builder.Adapter", []*interp.Class{stock}, members)
}

func (s *Session) shareNames(b *Builder) error {
	shared := hooks()
	for _, kind := range []string{"methods", "long_methods", "attributes"} {
		names, err := s.firstOf(b.stock, "package_"+kind, "legacy_"+kind)
		if err != nil {
			return err
		}
		shared = append(shared, names...)
	}
	for _, name := range shared {
		b.roles[name] = plain
	}
	phases, err := s.firstOf(b.stock, "phases")
	for _, name := range phases {
		b.roles[name] = phase
	}
	return err
}

var forwardType = interp.NewType("Forward")

// A packageMember is an attribute of an adapter that comes from the package.
type packageMember struct {
	name string
	role role
}

func (packageMember) Type() *interp.Class { return forwardType }

func (m packageMember) Get(in *interp.Interp, adapter interp.Value, _ *interp.Class) (interp.Value, error) {
	if adapter == nil {
		return m, nil
	}
	member, err := attr(in, adapter, "pkg", m.name)
	if err != nil || m.role != phase {
		return member, err
	}
	return interp.NewBuiltin(m.name, func(in *interp.Interp, a interp.Args) (interp.Value, error) {
		return in.CallArgs(member, interp.Args{Pos: a.Pos[min(1, len(a.Pos)):], Kw: a.Kw})
	}), nil
}

// A stockMember is an attribute of a package that comes from the stock builder.
type stockMember string

func (stockMember) Type() *interp.Class { return forwardType }

func (m stockMember) Get(in *interp.Interp, pkg interp.Value, owner *interp.Class) (interp.Value, error) {
	name := string(m)
	b := session(in).builders[pkg]
	if b == nil || !b.shares(name) {
		return nil, interp.AttributeError.Errorf("'%s' object has no attribute '%s'", owner.Name, name)
	}
	member, err := in.Bind(b.stock.Lookup(name), b.Object, b.Object.Type())
	if err != nil || b.roles[name] != phase {
		return member, err
	}
	return &interp.BoundMethod{Self: pkg, Func: member}, nil
}

// Call serves a method under @when, which falls back to the next class in the MRO without binding.
func (m stockMember) Call(in *interp.Interp, a interp.Args) (interp.Value, error) {
	if len(a.Pos) == 0 {
		return nil, interp.TypeError.Errorf("%s() needs self", m)
	}
	method, err := m.Get(in, a.Pos[0], a.Pos[0].Type())
	if err != nil {
		return nil, err
	}
	return in.CallArgs(method, interp.Args{Pos: a.Pos[1:], Kw: a.Kw})
}

func (b *Builder) shares(name string) bool {
	_, shared := b.roles[name]
	return shared && b.stock.Lookup(name) != nil
}
