package interp

import (
	"strings"

	"rcache/internal/python/syntax"
)

// Importer finds the module with an absolute dotted name, or returns nil, nil.
// Parent packages are imported first, so it must answer for them too: an empty
// ModuleCode will do.
type Importer func(in *Interp, name string) (*ModuleCode, error)

// ModuleCode says how to fill a new module. The parts that are set apply in this order.
type ModuleCode struct {
	// Prelude names modules that are star-imported first.
	Prelude []string
	// Init fills the module from Go.
	Init func(in *Interp, m *Module) error
	// Tree is Python code to run in the module.
	Tree *syntax.Module
	// IsPackage says that Tree is an __init__.py, for relative imports.
	IsPackage bool
}

// Import returns the module with an absolute dotted name.
func (in *Interp) Import(name string) (*Module, error) {
	m, err := in.findModule(name)
	if m == nil && err == nil {
		exc := ModuleNotFoundError.New(Str("No module named '" + name + "'"))
		exc.Attrs.SetStr("name", Str(name))
		return nil, exc
	}
	return m, err
}

// ImportAttr returns an attribute of a module.
func (in *Interp) ImportAttr(module, name string) (Value, error) {
	m, err := in.Import(module)
	if err != nil {
		return nil, err
	}
	return in.GetAttr(m, name)
}

// findModule is Import, but returns nil, nil if the last part of the name is not found.
func (in *Interp) findModule(name string) (*Module, error) {
	if m, ok := in.Modules.GetStr(name).(*Module); ok {
		return m, nil
	}
	parentName, last := splitModuleName(name)
	if parentName == "" {
		return in.loadRegistered(name)
	}
	parent, err := in.Import(parentName)
	if err != nil {
		return nil, err
	}
	if m, ok := in.Modules.GetStr(name).(*Module); ok {
		return m, nil // the parent has imported it
	}
	m, err := in.loadRegistered(name)
	if m != nil {
		parent.Set(last, m)
	}
	return m, err
}

func splitModuleName(name string) (parent, last string) {
	i := strings.LastIndexByte(name, '.')
	return name[:max(i, 0)], name[i+1:]
}

func (in *Interp) loadRegistered(name string) (*Module, error) {
	src, err := in.findCode(name)
	if src == nil || err != nil {
		return nil, err
	}
	m := NewModule(name)
	in.Modules.SetStr(name, m)
	if err := in.fill(m, src); err != nil {
		in.Modules.DeleteStr(name)
		return nil, err
	}
	return m, nil
}

func (in *Interp) findCode(name string) (*ModuleCode, error) {
	switch {
	case name == "builtins":
		return &ModuleCode{Init: func(_ *Interp, m *Module) error {
			m.Fallback = func(in *Interp, name string) (Value, error) { return in.builtin(name), nil }
			return nil
		}}, nil
	case in.Importer == nil:
		return nil, nil
	}
	return in.Importer(in, name)
}

// Load makes a module from src without importing its parents or adding it to Modules.
func (in *Interp) Load(name string, src *ModuleCode) (*Module, error) {
	m := NewModule(name)
	if err := in.fill(m, src); err != nil {
		return nil, err
	}
	return m, nil
}

func (in *Interp) fill(m *Module, src *ModuleCode) error {
	if m.Tree = src.Tree; m.Tree != nil {
		if m.File = m.Tree.Filename; !src.IsPackage {
			m.pkg, _ = splitModuleName(m.Name)
		}
		m.Set("__doc__", docstring(m.Tree.Body))
		m.Set("__file__", Str(m.File))
		m.Set("__package__", Str(m.pkg))
	}
	err := in.run(in.frame, func() error { return in.prepare(m, src) })
	if err == nil && m.Tree != nil {
		err = in.Exec(m, m.Tree)
	}
	return err
}

func (in *Interp) prepare(m *Module, src *ModuleCode) error {
	for _, name := range src.Prelude {
		prelude, err := in.Import(name)
		if err == nil {
			err = m.ImportStar(in, prelude)
		}
		if err != nil {
			return err
		}
	}
	if src.Init == nil {
		return nil
	}
	return src.Init(in, m)
}

// Exec runs code in an existing module.
func (in *Interp) Exec(m *Module, tree *syntax.Module) error {
	return in.runBlock(&frame{module: m, file: tree.Filename, name: moduleCodeName}, tree.Body)
}

func (in *Interp) execImport(f *frame, s *syntax.Import) error {
	for _, alias := range s.Names {
		m, err := in.Import(alias.Name)
		if err == nil && alias.AsName == "" {
			m, err = in.Import(alias.Bound())
		}
		if err != nil {
			return err
		}
		f.store(alias.Bound(), m)
	}
	return nil
}

func (in *Interp) execImportFrom(f *frame, s *syntax.ImportFrom) error {
	name, err := f.module.absoluteName(s)
	if err != nil || name == "__future__" {
		return err
	}
	m, err := in.Import(name)
	if err != nil {
		return err
	}
	if s.Names[0].Name == "*" {
		if f.parent != nil {
			return SyntaxError.Errorf("import * only allowed at module level")
		}
		return f.module.ImportStar(in, m)
	}
	for _, alias := range s.Names {
		v, err := in.importName(m, alias.Name)
		if err != nil {
			return err
		}
		f.store(alias.Bound(), v)
	}
	return nil
}

func (m *Module) absoluteName(s *syntax.ImportFrom) (string, error) {
	if s.Level == 0 {
		return s.Module, nil
	}
	base := m.pkg
	for range s.Level - 1 {
		base, _ = splitModuleName(base)
	}
	if base == "" {
		return "", ImportError.Errorf("attempted relative import beyond top-level package")
	}
	return strings.TrimSuffix(base+"."+s.Module, "."), nil
}

// importName returns an attribute of m, or else its submodule of that name.
func (in *Interp) importName(m *Module, name string) (Value, error) {
	if v, err := in.LookupAttr(m, name); v != nil || err != nil {
		return v, err
	}
	sub, err := in.findModule(m.Name + "." + name)
	if sub == nil && err == nil {
		err = ImportError.Errorf("cannot import name '%s' from '%s'", name, m.Name)
	}
	return sub, err
}
