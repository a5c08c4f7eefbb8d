package interp

import "strings"

// Args holds the arguments of a call. A callee may keep the slices but must
// not change them.
type Args struct {
	Pos []Value
	Kw  []KwArg
}

// KwArg is one keyword argument.
type KwArg struct {
	Name  string
	Value Value
}

// Keyword returns the keyword argument with the given name, or nil.
func (a Args) Keyword(name string) Value {
	for _, kw := range a.Kw {
		if kw.Name == name {
			return kw.Value
		}
	}
	return nil
}

// Func is the Go side of a function. A nil result means None.
type Func func(in *Interp, a Args) (Value, error)

// Builtin is a function written in Go. It does not bind to instances.
type Builtin struct {
	Name string
	Fn   Func
}

// NewBuiltin returns a function written in Go.
func NewBuiltin(name string, fn Func) *Builtin { return &Builtin{Name: name, Fn: fn} }

// Type implements Value.
func (*Builtin) Type() *Class { return BuiltinType }

// Call implements Callable.
func (b *Builtin) Call(in *Interp, a Args) (Value, error) { return b.Fn(in, a) }

// Members maps the attribute names of a class to values made by Method,
// ClassMethod, Getter, Accessor, Constructor or NewBuiltin (a static method),
// or to immutable constants. Special names such as "__init__", "__getattr__"
// and "__enter__" work as they do in Python.
type Members map[string]Value

// NewType declares a native class, which Python code can test for and subclass
// but cannot change. The name may be qualified by a module, as in "re.Pattern".
// It is cheap enough for a package-level variable:
//
//	var versionType = interp.NewType("Version")
//
//	func init() { versionType.Define(versionMembers) }
//
// Unless the class or a base has a Constructor, calling it makes an *Instance.
func NewType(name string, bases ...*Class) *Class {
	if len(bases) == 0 {
		bases = []*Class{ObjectType}
	}
	c := &Class{Name: name, Bases: bases, native: &nativeClass{module: "builtins"}}
	if i := strings.LastIndexByte(name, '.'); i >= 0 {
		c.native.module, c.Name = name[:i], name[i+1:]
	}
	c.MRO, _ = linearize(c)
	return c
}

func newRootType() *Class {
	c := &Class{Name: "object", native: &nativeClass{module: "builtins"}}
	c.MRO = []*Class{c}
	return c
}

// Define gives a native class its members, and returns the class. The function
// runs once, on first use. Define must be called before that.
func (c *Class) Define(members func() Members) *Class {
	c.native.define = members
	return c
}

// Method declares a method whose receiver has the Go type T. For an instance
// of a subclass the receiver is the *Instance if that is a T, and else its Base.
func Method[T Value](fn func(in *Interp, self T, a Args) (Value, error)) Value {
	return &nativeMethod{fn: func(in *Interp, self Value, a Args) (Value, error) {
		recv, err := receiver[T](self)
		if err != nil {
			return nil, err
		}
		return fn(in, recv, a)
	}}
}

// ClassMethod declares a method that receives the class.
func ClassMethod(fn func(in *Interp, cls *Class, a Args) (Value, error)) Value {
	return &classMethod{fn: Method(fn)}
}

// Getter declares a read-only property.
func Getter[T Value](get func(in *Interp, self T) (Value, error)) Value {
	return Accessor(get, nil)
}

// Accessor declares a property that can be read and set.
func Accessor[T Value](get func(in *Interp, self T) (Value, error), set func(in *Interp, self T, v Value) error) Value {
	p := &Property{Getter: Method(func(in *Interp, self T, _ Args) (Value, error) { return get(in, self) })}
	if set != nil {
		p.Setter = Method(func(in *Interp, self T, a Args) (Value, error) {
			var v Value
			if err := in.Unpack("setter", a, "value", &v); err != nil {
				return nil, err
			}
			return nil, set(in, self, v)
		})
	}
	return p
}

// Constructor declares the member "__new__" from a function that makes the
// native value. If a subclass is being called, the value becomes the Base of an
// *Instance of that subclass. "__init__" runs afterwards, if there is one.
func Constructor(fn Func) Value {
	return NewBuiltin("__new__", func(in *Interp, a Args) (Value, error) {
		cls, rest, err := splitClass(a)
		if err != nil {
			return nil, err
		}
		v, err := fn(in, rest)
		if err != nil || v == nil || IsInstance(v, cls) || !cls.IsSubclass(v.Type()) {
			return v, err
		}
		return NewInstance(cls, Unwrap(v)), nil
	})
}

func splitClass(a Args) (*Class, Args, error) {
	if len(a.Pos) > 0 {
		if cls, ok := a.Pos[0].(*Class); ok {
			return cls, Args{Pos: a.Pos[1:], Kw: a.Kw}, nil
		}
	}
	return nil, a, TypeError.Errorf("__new__() needs a class as its first argument")
}

func receiver[T Value](self Value) (T, error) {
	recv, ok := self.(T)
	if !ok {
		if recv, ok = Unwrap(self).(T); !ok {
			return recv, notApplicable(self)
		}
	}
	return recv, nil
}

func notApplicable(self Value) error {
	return TypeError.Errorf("descriptor doesn't apply to a '%s' object", TypeName(self))
}

// nativeMethod is a method written in Go, not yet bound to a receiver.
type nativeMethod struct {
	name   string
	fn     func(in *Interp, self Value, a Args) (Value, error)
	arity  int                     // one more than the exact number of arguments, or 0 for any
	slotOf func(native Value) bool // for a slot: which values have it
}

func (*nativeMethod) Type() *Class { return BuiltinType }

func (m *nativeMethod) Get(_ *Interp, obj Value, _ *Class) (Value, error) { return bindTo(obj, m), nil }

func (m *nativeMethod) Call(in *Interp, a Args) (Value, error) {
	if len(a.Pos) == 0 {
		return nil, TypeError.Errorf("unbound method %s() needs an argument", m.name)
	}
	return m.invoke(in, a.Pos[0], Args{Pos: a.Pos[1:], Kw: a.Kw})
}

func (m *nativeMethod) invoke(in *Interp, self Value, a Args) (Value, error) {
	if m.arity > 0 {
		if err := checkArity(m.name, a, m.arity-1); err != nil {
			return nil, err
		}
	}
	if err := in.enter(); err != nil {
		return nil, err
	}
	v, err := m.fn(in, self, a)
	in.leave()
	return OrNone(v), err
}

// nullary declares a method without arguments.
func nullary[T Value](fn func(in *Interp, self T) (Value, error)) Value {
	m := Method(func(in *Interp, self T, _ Args) (Value, error) { return fn(in, self) })
	m.(*nativeMethod).arity = 1
	return m
}

// unary declares a method with one positional argument.
func unary[T Value](fn func(in *Interp, self T, arg Value) (Value, error)) Value {
	m := Method(func(in *Interp, self T, a Args) (Value, error) { return fn(in, self, a.Pos[0]) })
	m.(*nativeMethod).arity = 2
	return m
}

// Field declares a read-only property that cannot fail.
func Field[T Value](get func(self T) Value) Value {
	return Getter(func(_ *Interp, self T) (Value, error) { return get(self), nil })
}

func init() {
	BuiltinType.Define(func() Members {
		name := Field(func(fn Value) Value { return Str(callableName(fn)) })
		return Members{"__name__": name, "__qualname__": name, "__doc__": None}
	})
}
