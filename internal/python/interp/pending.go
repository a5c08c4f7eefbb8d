package interp

import (
	"iter"

	"rcache/internal/python/syntax"
)

// Class is a Python class: native (see NewType), or made by a class statement or NewClass.
type Class struct {
	Name  string
	Bases []*Class
	MRO   []*Class // starts with the class itself
	// Attrs is the namespace of a class that is not native.
	Attrs *Dict
	// Module is where the class statement ran, or nil.
	Module *Module
	// Node is the class statement, or nil.
	Node *syntax.ClassDef
	// OnSubclass runs when any class derived from this one has been created.
	OnSubclass func(in *Interp, sub *Class) error
	// Data is for the use of native code.
	Data any

	native *nativeClass
}
type nativeClass struct {
	module string
	define func() Members
}

// Instance is an object with attributes of its own.
type Instance struct {
	Class *Class
	Attrs Dict
	// Base is the native value, if the class derives from a native type such as str.
	Base Value
	// Data is for the use of native code.
	Data any
}

// NewInstance makes an instance without running __init__. The base may be nil.
func NewInstance(cls *Class, base Value) *Instance { return &Instance{Class: cls, Base: base} }

// Dict is a dict, in insertion order. The zero value is empty.
type Dict struct{}

// Set is a set or frozenset, in insertion order.
type Set struct{}

// Property is a property object. Its parts are callables or nil.
type Property struct{ Getter, Setter, Deleter Value }

// Function is a function written in Python.
type Function struct {
	Name   string
	Module *Module
	Node   syntax.Node // *syntax.FuncDef or *syntax.Lambda
	Attrs  Dict
}

// BoundMethod is a callable with its first argument supplied.
type BoundMethod struct{ Self, Func Value }

// Module is a module.
type Module struct {
	Name string
	File string
	// Tree is the module's source, or nil if it is native.
	Tree *syntax.Module
	// Fallback supplies attributes that are not set, or returns nil, nil. Star imports do not see them.
	Fallback func(in *Interp, name string) (Value, error)
	// Data is for the use of native code.
	Data any
}

// Importer finds the module with an absolute dotted name, or returns nil, nil.
// Parent packages are imported first, so it must answer for them too: an empty Source will do.
type Importer func(in *Interp, name string) (*Source, error)

// Source says how to fill a new module. The parts that are set apply in this order.
type Source struct {
	// Prelude names modules that are star-imported first.
	Prelude []string
	// Init fills the module from Go.
	Init func(in *Interp, m *Module) error
	// Tree is Python code to run in the module.
	Tree *syntax.Module
	// IsPackage says that Tree is an __init__.py, for relative imports.
	IsPackage bool
}

type (
	frame       struct{ module *Module }
	evalState   struct{}
	classMethod struct{ fn Value }
)

const pending = "not implemented yet"

func (*Class) Type() *Class       { return TypeType }
func (i *Instance) Type() *Class  { return i.Class }
func (*Dict) Type() *Class        { return DictType }
func (*Set) Type() *Class         { return SetType }
func (*Property) Type() *Class    { return PropertyType }
func (*Function) Type() *Class    { return FunctionType }
func (*BoundMethod) Type() *Class { return MethodType }
func (*Module) Type() *Class      { return ModuleType }
func (*classMethod) Type() *Class { return FunctionType }

// NewClass makes a mutable class that belongs to this interpreter, as a class statement does. The name may be "module.Name".
func (in *Interp) NewClass(name string, bases []*Class, members Members) (*Class, error) {
	panic(pending)
}
func (c *Class) IsSubclass(base *Class) bool { panic(pending) }

// Lookup finds a name along the MRO without running descriptors, or returns nil.
func (c *Class) Lookup(name string) Value { panic(pending) }

func NewDict() *Dict                                        { return &Dict{} }
func (d *Dict) Len() int                                    { panic(pending) }
func (d *Dict) Get(in *Interp, key Value) (Value, error)    { panic(pending) } // nil if absent
func (d *Dict) Set(in *Interp, key, v Value) error          { panic(pending) }
func (d *Dict) Delete(in *Interp, key Value) (Value, error) { panic(pending) } // the old value or nil
func (d *Dict) GetStr(key string) Value                     { panic(pending) } // nil if absent
func (d *Dict) SetStr(key string, v Value)                  { panic(pending) }
func (d *Dict) DeleteStr(key string) bool                   { panic(pending) }
func (d *Dict) All() iter.Seq2[Value, Value]                { panic(pending) }
func (d *Dict) Copy() *Dict                                 { panic(pending) }
func (in *Interp) NewSet(items ...Value) (*Set, error)      { panic(pending) }
func (s *Set) Add(in *Interp, v Value) error                { panic(pending) }
func (s *Set) Len() int                                     { panic(pending) }
func (s *Set) All() iter.Seq[Value]                         { panic(pending) }
func HashString(s string) uint64                            { panic(pending) }

// Indices resolves the slice for a sequence of length n: count elements from start, step apart.
func (s *Slice) Indices(in *Interp, n int) (start, step, count int, err error) { panic(pending) }

// NewIterator returns an iterator over the results of next, which returns nil, nil at the end.
func NewIterator(next func(in *Interp) (Value, error)) Iterator { panic(pending) }
func IterSlice(items []Value) Iterator                          { panic(pending) }

func NewModule(name string) *Module            { panic(pending) }
func (m *Module) Set(name string, v Value)     { panic(pending) }
func (m *Module) SetFunc(name string, fn Func) { panic(pending) }

// SetLazy sets a global that is computed on first use. Star imports see it.
func (m *Module) SetLazy(name string, compute func(in *Interp) (Value, error)) { panic(pending) }

// Get returns a global, star-imported ones included, or nil.
func (m *Module) Get(in *Interp, name string) (Value, error) { panic(pending) }

// ImportStar does "from src import *" in m, in constant time.
func (m *Module) ImportStar(in *Interp, src *Module) error { panic(pending) }

// Import returns the module with an absolute dotted name.
func (in *Interp) Import(name string) (*Module, error) { panic(pending) }

// Load makes a module from src without importing parents or registering it in Modules.
func (in *Interp) Load(name string, src *Source) (*Module, error) { panic(pending) }

// Exec runs code in an existing module.
func (in *Interp) Exec(m *Module, tree *syntax.Module) error { panic(pending) }

// Close ends suspended generators.
func (in *Interp) Close() {}

func (in *Interp) Call(fn Value, args ...Value) (Value, error)                   { panic(pending) }
func (in *Interp) CallArgs(fn Value, a Args) (Value, error)                      { panic(pending) }
func (in *Interp) CallMethod(v Value, name string, args ...Value) (Value, error) { panic(pending) }
func IsCallable(v Value) bool                                                    { panic(pending) }
func (in *Interp) GetAttr(v Value, name string) (Value, error)                   { panic(pending) }

// LookupAttr is GetAttr, but returns nil, nil in place of an AttributeError.
func (in *Interp) LookupAttr(v Value, name string) (Value, error) { panic(pending) }
func (in *Interp) SetAttr(v Value, name string, x Value) error    { panic(pending) }

// Bind applies the descriptor protocol to a class attribute. obj is nil for access through the class.
func (in *Interp) Bind(attr, obj Value, owner *Class) (Value, error) { panic(pending) }
func (in *Interp) GetItem(v, key Value) (Value, error)               { panic(pending) }
func (in *Interp) SetItem(v, key, x Value) error                     { panic(pending) }
func (in *Interp) Iter(v Value) (Iterator, error)                    { panic(pending) }
func (in *Interp) Iterate(v Value, fn func(Value) error) error       { panic(pending) }

// Collect returns the elements of an iterable in a new slice.
func (in *Interp) Collect(v Value) ([]Value, error) { panic(pending) }

// Strings returns the elements of an iterable of str.
func (in *Interp) Strings(v Value) ([]string, error)              { panic(pending) }
func (in *Interp) Len(v Value) (int, error)                       { panic(pending) }
func (in *Interp) Truth(v Value) (bool, error)                    { panic(pending) }
func (in *Interp) Equal(x, y Value) (bool, error)                 { panic(pending) }
func (in *Interp) Compare(op syntax.Op, x, y Value) (bool, error) { panic(pending) }
func (in *Interp) Contains(container, item Value) (bool, error)   { panic(pending) }
func (in *Interp) Binary(op syntax.Op, x, y Value) (Value, error) { panic(pending) }
func (in *Interp) Hash(v Value) (uint64, error)                   { panic(pending) }
func (in *Interp) ToStr(v Value) (string, error)                  { panic(pending) }
func (in *Interp) Repr(v Value) (string, error)                   { panic(pending) }
func (in *Interp) Format(v Value, spec string) (string, error)    { panic(pending) }

// Index converts an int, or an object with __index__, to a Go int.
func (in *Interp) Index(v Value) (int, error) { panic(pending) }

// FSPath is os.fspath.
func (in *Interp) FSPath(v Value) (string, error) { panic(pending) }

// Message returns str(e).
func (e *Exception) Message() string { panic(pending) }

func (e *Exception) initOSError(Tuple)     {}
func (e *Exception) classifySyntax(error)  {}
func (d *Dict) clone() Dict                { return *d }
func (f *frame) location() Location        { return Location{} }
func linearize(c *Class) ([]*Class, bool)  { return nil, true }
func plural(int, string) string            { return "" }
func asFloat(Value) (float64, bool, error) { return 0, false, nil }
