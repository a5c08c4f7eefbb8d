package interp

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"rcache/internal/python/syntax"
)

// Class is a Python class: native (see NewType), or made by a class statement
// or by NewClass.
type Class struct {
	Name  string
	Bases []*Class
	// MRO is the method resolution order. It starts with the class itself.
	MRO []*Class
	// Attrs is the namespace of a class that is not native.
	Attrs *Dict
	// Module is where the class statement ran, or nil.
	Module *Module
	// Node is the class statement, or nil.
	Node *syntax.ClassDef
	// OnSubclass runs when any class derived from this one has been created,
	// before __init_subclass__.
	OnSubclass func(in *Interp, sub *Class) error
	// Data is for the use of native code.
	Data any

	meta     *Class // nil stands for type
	qualname string
	native   *nativeClass
}

// nativeClass holds the members of a native class, which are made on first use.
type nativeClass struct {
	module    string
	define    func() Members
	once      sync.Once
	own       Members
	inherited Members // own members, and those of all bases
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

// NewRecord makes an instance that only holds attributes.
func NewRecord(cls *Class, attrs Members) *Instance {
	record := NewInstance(cls, nil)
	for name, v := range attrs {
		record.Attrs.SetStr(name, v)
	}
	return record
}

// Type implements Value.
func (i *Instance) Type() *Class { return i.Class }

func (i *Instance) attrs() *Dict { return &i.Attrs }

// Type implements Value: it returns the metaclass.
func (c *Class) Type() *Class {
	if c.meta == nil {
		return TypeType
	}
	return c.meta
}

// IsSubclass reports whether c is base or derives from it.
func (c *Class) IsSubclass(base *Class) bool { return slices.Contains(c.MRO, base) }

func (c *Class) members() *nativeClass {
	c.native.once.Do(c.defineMembers)
	return c.native
}

func (c *Class) defineMembers() {
	n := c.native
	if n.define != nil {
		n.own = nameMembers(n.define())
	}
	n.inherited = Members{}
	for _, base := range slices.Backward(c.MRO[1:]) {
		maps.Copy(n.inherited, base.members().own)
	}
	maps.Copy(n.inherited, n.own)
}

// nameMembers tells each method its name. It copies them, as they may be shared.
func nameMembers(members Members) Members {
	named := make(Members, len(members))
	for name, v := range members {
		if m, ok := v.(*nativeMethod); ok {
			renamed := *m
			renamed.name = name
			v = &renamed
		}
		named[name] = v
	}
	return named
}

// Lookup finds a name along the MRO without running descriptors, or returns nil.
func (c *Class) Lookup(name string) Value {
	if c.native != nil {
		return c.members().inherited[name]
	}
	return lookupIn(c.MRO, name)
}

func lookupIn(classes []*Class, name string) Value {
	hash := HashString(name)
	for _, c := range classes {
		var v Value
		if c.native != nil {
			v = c.members().own[name]
		} else {
			v = c.Attrs.getHashedStr(name, hash)
		}
		if v != nil {
			return v
		}
	}
	return nil
}

func (c *Class) moduleName() string {
	if c.native != nil {
		return c.native.module
	}
	name, _ := c.Attrs.GetStr("__module__").(Str)
	return string(name)
}

func (c *Class) qualifiedName() string {
	if c.qualname == "" {
		return c.Name
	}
	return c.qualname
}

// fullName is the name in a repr.
func (c *Class) fullName() string {
	if module := c.moduleName(); module != "builtins" && module != "" {
		return module + "." + c.qualifiedName()
	}
	return c.qualifiedName()
}

// linearize computes the C3 order of c, and reports whether there is one.
func linearize(c *Class) ([]*Class, bool) {
	order := append(make([]*Class, 0, len(c.Bases)+len(c.Bases[0].MRO)), c)
	if len(c.Bases) == 1 {
		return append(order, c.Bases[0].MRO...), true
	}
	queues := make([][]*Class, 0, len(c.Bases)+1)
	for _, base := range c.Bases {
		queues = append(queues, base.MRO)
	}
	queues = append(queues, c.Bases)
	for len(queues) > 0 {
		ready := slices.IndexFunc(queues, func(q []*Class) bool {
			return !slices.ContainsFunc(queues, func(other []*Class) bool { return slices.Contains(other[1:], q[0]) })
		})
		if ready < 0 {
			return nil, false
		}
		next := queues[ready][0]
		order = append(order, next)
		for i, q := range queues {
			if q[0] == next {
				queues[i] = q[1:]
			}
		}
		queues = slices.DeleteFunc(queues, func(q []*Class) bool { return len(q) == 0 })
	}
	return order, true
}

// NewClass makes a mutable class that belongs to this interpreter, as type()
// does. The name may be qualified by a module, as in "spack.package.Builder".
func (in *Interp) NewClass(name string, bases []*Class, members Members) (*Class, error) {
	attrs := newDictSized(len(members) + 2)
	if i := strings.LastIndexByte(name, '.'); i >= 0 {
		attrs.SetStr("__module__", Str(name[:i]))
		name = name[i+1:]
	}
	members = nameMembers(members)
	for _, key := range slices.Sorted(maps.Keys(members)) {
		attrs.SetStr(key, members[key])
	}
	return in.makeClass(TypeType, name, bases, attrs, nil)
}

// makeClass is type.__new__. The class takes ownership of attrs.
func (in *Interp) makeClass(meta *Class, name string, bases []*Class, attrs *Dict, kw []KwArg) (*Class, error) {
	if len(bases) == 0 {
		bases = []*Class{ObjectType}
	}
	meta, err := deriveMetaclass(meta, bases)
	if err != nil {
		return nil, err
	}
	c := &Class{Name: name, Bases: bases, Attrs: attrs, meta: meta}
	if err := c.orderBases(); err != nil {
		return nil, err
	}
	if err := in.Alloc(len(c.MRO)+len(attrs.entries), entrySize); err != nil {
		return nil, err
	}
	if body := in.creating; body != nil && body.class == nil && body.name == name {
		body.adopt(c)
	}
	if qualname, ok := attrs.GetStr("__qualname__").(Str); ok {
		c.qualname = string(qualname)
		attrs.DeleteStr("__qualname__")
	}
	in.completeAttrs(attrs)
	if err := in.announceNames(c); err != nil {
		return nil, err
	}
	for _, base := range slices.Backward(c.MRO[1:]) {
		if base.OnSubclass != nil {
			if err := base.OnSubclass(in, c); err != nil {
				return nil, err
			}
		}
	}
	hook, err := in.Bind(lookupIn(c.MRO[1:], "__init_subclass__"), nil, c)
	if err == nil {
		_, err = in.CallArgs(hook, Args{Kw: kw})
	}
	return c, err
}

func (c *Class) orderBases() error {
	for i, base := range c.Bases {
		if slices.Contains(c.Bases[:i], base) {
			return TypeError.Errorf("duplicate base class %s", base.Name)
		}
		switch base {
		case BoolType, NoneType, RangeType, SliceType, FunctionType, MethodType, GeneratorType:
			return TypeError.Errorf("type '%s' is not an acceptable base type", base.Name)
		}
	}
	var ok bool
	if c.MRO, ok = linearize(c); ok {
		return nil
	}
	names := make([]string, len(c.Bases))
	for i, base := range c.Bases {
		names[i] = base.Name
	}
	return TypeError.Errorf("Cannot create a consistent method resolution order (MRO) for bases %s",
		strings.Join(names, ", "))
}

func deriveMetaclass(meta *Class, bases []*Class) (*Class, error) {
	for _, base := range bases {
		switch other := base.Type(); {
		case meta.IsSubclass(other):
		case other.IsSubclass(meta):
			meta = other
		default:
			return nil, TypeError.Errorf("metaclass conflict: neither %s nor %s derives from the other",
				meta.Name, other.Name)
		}
	}
	return meta, nil
}

// completeAttrs adds what every class namespace has implicitly.
func (in *Interp) completeAttrs(attrs *Dict) {
	if attrs.GetStr("__module__") == nil && in.frame != nil {
		attrs.SetStr("__module__", Str(in.frame.module.Name))
	}
	if attrs.GetStr("__doc__") == nil {
		attrs.SetStr("__doc__", None)
	}
	if attrs.GetStr("__eq__") != nil && attrs.GetStr("__hash__") == nil {
		attrs.SetStr("__hash__", None)
	}
	for _, name := range [...]string{"__init_subclass__", "__class_getitem__"} {
		if fn, ok := attrs.GetStr(name).(*Function); ok {
			attrs.SetStr(name, &classMethod{fn})
		}
	}
	if fn, ok := attrs.GetStr("__new__").(*Function); ok {
		attrs.SetStr("__new__", &staticMethod{fn})
	}
}

func (in *Interp) announceNames(c *Class) error {
	for name, v := range c.Attrs.All() {
		if m := special(v, "__set_name__"); m != nil {
			if _, err := in.callSpecial(m, v, c, name); err != nil {
				return err
			}
		}
	}
	return nil
}

// Call implements Callable: it makes an instance.
func (c *Class) Call(in *Interp, a Args) (Value, error) {
	if c == TypeType && len(a.Pos) == 1 && len(a.Kw) == 0 {
		return a.Pos[0].Type(), nil
	}
	create, err := in.Bind(c.Lookup("__new__"), nil, c)
	if err != nil {
		return nil, err
	}
	v, err := in.CallArgs(create, in.prepend(c, a))
	if err != nil || !IsInstance(v, c) {
		return v, err
	}
	if init := special(v, "__init__"); init != nil {
		result, err := in.callBound(init, v, a)
		if err != nil {
			return nil, err
		}
		if result != None {
			return nil, TypeError.Errorf("__init__() should return None, not '%s'", TypeName(result))
		}
	}
	return v, in.Alloc(1, objectSize)
}
