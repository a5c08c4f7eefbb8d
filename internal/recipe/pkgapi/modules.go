package pkgapi

import (
	"strings"

	"rcache/internal/python/interp"
	"rcache/internal/python/syntax"
	"rcache/spec"
)

const (
	// currentAPI is the module that every recipe may star-import.
	currentAPI = "spack.package"
	// legacyAPI is what API v1 recipes have without asking: more helpers, and the base classes.
	legacyAPI = "spack.pkgkit"
	// BuildSystems is the Python package that holds the base classes.
	BuildSystems = "spack_repo.builtin.build_systems"
)

// An origin is a repository's module as one interpreter knows it.
type origin struct {
	Module
	name    string
	tree    *syntax.Module
	imports []*origin // nil until needed
	shared  bool      // another module imports it
}

func originOf(m *interp.Module) *origin {
	if m == nil {
		return nil
	}
	o, _ := m.Data.(*origin)
	return o
}

func within(name, parent string) bool {
	return strings.HasPrefix(name, parent) && (len(name) == len(parent) || name[len(parent)] == '.')
}

// origin reads and parses a repository's module once. It returns nil if there is none.
func (a *API) origin(name string) (*origin, error) {
	if o, ok := a.origins[name]; ok {
		return o, nil
	}
	var m *Module
	var err error
	switch {
	case within(name, "spack.build_systems"):
		target := BuildSystems + strings.TrimPrefix(name, "spack.build_systems")
		if o, err := a.origin(target); o == nil {
			return nil, err
		}
		m = &Module{AliasOf: target}
	case within(name, "spack_repo") || within(name, "spack.pkg"):
		m, err = a.config.Repositories.Module(name)
	}
	if m == nil || err != nil {
		return nil, err
	}
	o := &origin{Module: *m, name: name}
	if m.Path != "" {
		if o.tree, err = syntax.Parse(m.Path, m.Content); err != nil {
			return nil, err
		}
	}
	a.origins[name] = o
	return o, nil
}

// find is the interpreter's importer.
func (a *API) find(name string) (*interp.ModuleCode, error) {
	switch {
	case within(name, "spack_repo") || within(name, "spack.pkg") || within(name, "spack.build_systems"):
		o, err := a.origin(name)
		if o == nil {
			return nil, err
		}
		return o.source(), nil
	case within(name, "six.moves.urllib"):
		return &interp.ModuleCode{Init: standardModule(strings.TrimPrefix(name, "six.moves."))}, nil
	case within(name, "spack"), within(name, "llnl"), within(name, "archspec"), within(name, "macholib"),
		within(name, "six"):
		return &interp.ModuleCode{Init: a.fillModule}, nil
	case a.config.Python.Importer != nil:
		return a.config.Python.Importer(a.in, name)
	}
	return nil, nil
}

// standardModule fills a module that is another name for one of Python's own.
func standardModule(name string) func(*interp.Interp, *interp.Module) error {
	return func(_ *interp.Interp, m *interp.Module) error {
		m.Fallback = func(in *interp.Interp, attribute string) (interp.Value, error) {
			return importName(in, name, attribute)
		}
		return nil
	}
}

func (o *origin) source() *interp.ModuleCode {
	src := &interp.ModuleCode{Tree: o.tree, IsPackage: o.IsFolder, Init: o.fill}
	if o.Dialect == spec.Legacy && o.Package != "" {
		src.Prelude = []string{legacyAPI}
	}
	return src
}

func (o *origin) fill(in *interp.Interp, m *interp.Module) error {
	m.Data = o
	if o.AliasOf == "" {
		return nil
	}
	target, err := in.Import(o.AliasOf)
	if err != nil {
		return err
	}
	m.Fallback = func(in *interp.Interp, name string) (interp.Value, error) {
		if v, err := target.Get(in, name); v != nil || err != nil {
			return v, err
		}
		switch child, err := of(in).origin(m.Name + "." + name); {
		case child != nil:
			defer of(in).aside()()
			return in.Import(child.name)
		case err != nil || within(m.Name, "spack.pkg"):
			return nil, err
		}
		// The old build systems also held what is now in spack.package.
		return of(in).attribute(m.Name, name)
	}
	return m.ImportStar(in, target)
}
