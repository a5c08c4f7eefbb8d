package interp

import (
	"slices"
	"strings"

	"rcache/internal/python/syntax"
)

// Module is a module.
type Module struct {
	Name string
	File string
	// Tree is the module's source, or nil if it is native.
	Tree *syntax.Module
	// Fallback supplies attributes that are not set, or returns nil, nil. Star
	// imports see only those that __all__ lists.
	Fallback func(in *Interp, name string) (Value, error)
	// Data is for the use of native code.
	Data any

	globals *Dict
	pkg     string // what relative imports start from

	// A star import does not copy names. It adds the other module's exports,
	// which never change, to a list that is searched after globals.
	stars          []*Dict
	flat           bool // Python code holds globals, so it must be complete
	exports        *Dict
	exportsVersion uint32
}

// lazyValue stands in a module's globals for a value that is yet to be computed.
type lazyValue struct {
	compute func(in *Interp) (Value, error)
	value   Value
}

func (*lazyValue) Type() *Class { return ObjectType }

func resolve(in *Interp, v Value) (Value, error) {
	lazy, ok := v.(*lazyValue)
	if !ok {
		return v, nil
	}
	if lazy.value == nil {
		v, err := in.Call(NewBuiltin("import", func(in *Interp, _ Args) (Value, error) { return lazy.compute(in) }))
		if err != nil {
			return nil, err
		}
		lazy.value = v
	}
	return lazy.value, nil
}

func init() {
	ModuleType.Define(func() Members {
		return Members{
			"__new__": Constructor(func(in *Interp, a Args) (Value, error) {
				var name, doc string
				err := in.Unpack("module", a, "name", &name, "doc?", &doc)
				return NewModule(name), err
			}),
			"__dict__": Getter(func(in *Interp, m *Module) (Value, error) { return m.dict(in) }),
		}
	})
}

// NewModule returns an empty module.
func NewModule(name string) *Module {
	const typicalSize = 8
	m := &Module{Name: name, globals: newDictSized(typicalSize), pkg: name}
	m.Set("__name__", Str(name))
	return m
}

// Type implements Value.
func (*Module) Type() *Class { return ModuleType }

// Set sets a global. Code that has already been loaded sees it too.
func (m *Module) Set(name string, v Value) { m.globals.SetStr(name, v) }

// SetFunc sets a global to a function written in Go.
func (m *Module) SetFunc(name string, fn Func) { m.Set(name, NewBuiltin(name, fn)) }

// SetLazy sets a global that is computed on first use. Star imports see it.
func (m *Module) SetLazy(name string, compute func(in *Interp) (Value, error)) {
	m.Set(name, &lazyValue{compute: compute})
}

// Get returns a global, star-imported ones included, or nil.
func (m *Module) Get(in *Interp, name string) (Value, error) {
	return resolve(in, m.lookup(name, HashString(name)))
}

func (m *Module) lookup(name string, hash uint64) Value {
	v := m.globals.getHashedStr(name, hash)
	for i := len(m.stars) - 1; v == nil && i >= 0; i-- {
		v = m.stars[i].getHashedStr(name, hash)
	}
	return v
}

func (m *Module) attr(in *Interp, name string) (Value, error) {
	if v, err := m.Get(in, name); v != nil || err != nil {
		return v, err
	}
	if hook := m.globals.GetStr("__getattr__"); hook != nil {
		return in.Call(hook, Str(name))
	}
	if m.Fallback != nil {
		return m.Fallback(in, name)
	}
	return nil, nil
}

// flatten copies star-imported names into the globals.
func (m *Module) flatten() {
	for _, star := range slices.Backward(m.stars) {
		for _, e := range star.entries {
			if m.globals.findStr(string(e.key.(Str)), e.hash) < 0 {
				m.globals.insert(e)
			}
		}
	}
	m.stars = nil
}

// dict returns the globals for Python code to read and change.
func (m *Module) dict(in *Interp) (*Dict, error) {
	m.flatten()
	m.flat = true
	for key, v := range m.globals.All() {
		if implements[*lazyValue](v) {
			v, err := resolve(in, v)
			if err != nil {
				return nil, err
			}
			m.Set(string(key.(Str)), v)
		}
	}
	return m.globals, nil
}

// ImportStar does "from src import *" in m. While src stays unchanged, the
// time that it takes does not depend on how many names src has.
func (m *Module) ImportStar(in *Interp, src *Module) error {
	exports, err := src.exported(in)
	if err != nil {
		return err
	}
	for i, e := range m.globals.entries {
		if name, ok := e.key.(Str); ok && exports.findStr(string(name), e.hash) >= 0 {
			m.globals.remove(i)
		}
	}
	m.stars = append(slices.DeleteFunc(m.stars, func(d *Dict) bool { return d == exports }), exports)
	if m.exports = nil; m.flat {
		_, err = m.dict(in)
	}
	return err
}

func (m *Module) exported(in *Interp) (*Dict, error) {
	if m.exports != nil && m.exportsVersion == m.globals.version {
		return m.exports, nil
	}
	exports, err := m.listedExports(in)
	if err != nil {
		return nil, err
	}
	if exports == nil {
		exports = m.publicGlobals()
	}
	m.exports, m.exportsVersion = exports, m.globals.version
	return exports, in.Alloc(exports.Len(), entrySize)
}

func (m *Module) publicGlobals() *Dict {
	exports := NewDict()
	for _, d := range append(slices.Clip(m.stars), m.globals) {
		for key, v := range d.All() {
			if name, ok := AsStr(key); ok && !strings.HasPrefix(name, "_") {
				exports.SetStr(name, v)
			}
		}
	}
	return exports
}

// listedExports returns what __all__ names, or nil if there is no __all__.
func (m *Module) listedExports(in *Interp) (*Dict, error) {
	all, err := m.Get(in, "__all__")
	if all == nil {
		return nil, err
	}
	names, err := in.Strings(all)
	if err != nil {
		return nil, err
	}
	exports := newDictSized(len(names))
	for _, name := range names {
		v := m.lookup(name, HashString(name))
		if v == nil {
			if v, err = in.importName(m, name); err != nil {
				return nil, err
			}
		}
		exports.SetStr(name, v)
	}
	return exports, nil
}
