package interp

import "slices"

type (
	// Property is a property object. Its parts are callables or nil.
	Property struct{ Getter, Setter, Deleter Value }

	// BoundMethod is a callable with its first argument supplied.
	BoundMethod struct{ Self, Func Value }

	classMethod  struct{ fn Value }
	staticMethod struct{ fn Value }

	// superValue looks attributes of self up in the classes of owner's MRO that follow class.
	superValue struct {
		class, owner *Class
		self         Value
	}
)

var (
	classMethodType  = NewType("classmethod")
	staticMethodType = NewType("staticmethod")
	superType        = NewType("super")
)

func init() {
	PropertyType.Define(propertyMembers)
	MethodType.Define(methodMembers)
	classMethodType.Define(func() Members {
		wrap := func(fn Value) *classMethod { return &classMethod{fn} }
		return wrapperMembers(wrap, func(m *classMethod) Value { return m.fn })
	})
	staticMethodType.Define(func() Members {
		wrap := func(fn Value) *staticMethod { return &staticMethod{fn} }
		return wrapperMembers(wrap, func(m *staticMethod) Value { return m.fn })
	})
	superType.Define(func() Members { return Members{"__new__": Constructor(newSuper)} })
}

// descriptorGet is the __get__ of a native Descriptor.
func descriptorGet(in *Interp, self Value, a Args) (Value, error) {
	var obj Value
	var owner *Class
	if err := in.Unpack("__get__", a, "instance", &obj, "owner?", &owner); err != nil {
		return nil, err
	}
	d, ok := Unwrap(self).(Descriptor)
	if !ok {
		return nil, notApplicable(self)
	}
	if owner == nil {
		owner = obj.Type()
	}
	if obj == None {
		obj = nil
	}
	return d.Get(in, obj, owner)
}

// Type implements Value.
func (*Property) Type() *Class { return PropertyType }

// Get implements Descriptor.
func (p *Property) Get(in *Interp, obj Value, _ *Class) (Value, error) {
	if obj == nil {
		return p, nil
	}
	if p.Getter == nil {
		return nil, AttributeError.Errorf("property of '%s' object has no getter", TypeName(obj))
	}
	return in.Call(p.Getter, obj)
}

// set sets the property, or deletes it if x is nil.
func (p *Property) set(in *Interp, obj Value, label string, x Value) error {
	fn, role, args := p.Setter, "setter", []Value{obj, x}
	if x == nil {
		fn, role, args = p.Deleter, "deleter", args[:1]
	}
	if fn == nil {
		return AttributeError.Errorf("property %sof '%s' object has no %s", label, TypeName(obj), role)
	}
	return discard(in.Call(fn, args...))
}

func (p *Property) parts() [3]*Value { return [...]*Value{&p.Getter, &p.Setter, &p.Deleter} }

func propertyMembers() Members {
	m := Members{
		"__new__":  Constructor(func(*Interp, Args) (Value, error) { return &Property{}, nil }),
		"__init__": Method(initProperty),
		"__set__": Method(func(in *Interp, p *Property, a Args) (Value, error) {
			if err := checkArity("__set__", a, 2); err != nil {
				return nil, err
			}
			return None, p.set(in, a.Pos[0], "", a.Pos[1])
		}),
		"__delete__": unary(func(in *Interp, p *Property, obj Value) (Value, error) {
			return None, p.set(in, obj, "", nil)
		}),
	}
	for i, names := range [...][2]string{{"fget", "getter"}, {"fset", "setter"}, {"fdel", "deleter"}} {
		m[names[0]] = Field(func(p *Property) Value { return OrNone(*p.parts()[i]) })
		m[names[1]] = unary(func(_ *Interp, p *Property, fn Value) (Value, error) {
			changed := *p
			*changed.parts()[i] = fn
			return &changed, nil
		})
	}
	return withSlots(&Property{}, m)
}

func initProperty(in *Interp, p *Property, a Args) (Value, error) {
	// The properties of native classes are shared between interpreters.
	if *p != (Property{}) {
		return nil, Unsupported.Errorf("initialising a property twice")
	}
	var doc Value
	err := in.Unpack("property", a, "fget?", &p.Getter, "fset?", &p.Setter, "fdel?", &p.Deleter, "doc?", &doc)
	for _, part := range p.parts() {
		if *part == None {
			*part = nil
		}
	}
	return None, err
}

// Type implements Value.
func (*BoundMethod) Type() *Class { return MethodType }

// Call implements Callable.
func (m *BoundMethod) Call(in *Interp, a Args) (Value, error) {
	if native, ok := m.Func.(*nativeMethod); ok {
		return native.invoke(in, m.Self, a)
	}
	return in.CallArgs(m.Func, in.prepend(m.Self, a))
}

// GetAttr implements AttrGetter: a method shows the attributes of its function.
func (m *BoundMethod) GetAttr(in *Interp, name string) (Value, error) {
	return in.LookupAttr(m.Func, name)
}

func bindTo(obj, fn Value) Value {
	if obj == nil {
		return fn
	}
	return &BoundMethod{Self: obj, Func: fn}
}

func methodMembers() Members {
	return Members{
		"__new__": Constructor(func(in *Interp, a Args) (Value, error) {
			m := &BoundMethod{}
			return m, in.Unpack("method", a, "function", &m.Func, "instance", &m.Self)
		}),
		"__self__": Field(func(m *BoundMethod) Value { return m.Self }),
		"__func__": Field(func(m *BoundMethod) Value { return m.Func }),
	}
}

func (*classMethod) Type() *Class { return classMethodType }

func (m *classMethod) Get(in *Interp, _ Value, owner *Class) (Value, error) {
	if p, ok := m.fn.(*Property); ok {
		return p.Get(in, owner, owner)
	}
	return bindTo(owner, m.fn), nil
}

func (*staticMethod) Type() *Class                                { return staticMethodType }
func (m *staticMethod) Get(*Interp, Value, *Class) (Value, error) { return m.fn, nil }
func (m *staticMethod) Call(in *Interp, a Args) (Value, error)    { return in.CallArgs(m.fn, a) }

func wrapperMembers[T Value](wrap func(fn Value) T, unwrap func(T) Value) Members {
	return Members{
		"__new__": Constructor(func(_ *Interp, a Args) (Value, error) {
			fn, err := oneArg("decorator", a)
			return wrap(fn), err
		}),
		"__func__": Field(unwrap),
		"__name__": Getter(func(in *Interp, m T) (Value, error) { return in.GetAttr(unwrap(m), "__name__") }),
	}
}

func newSuper(in *Interp, a Args) (Value, error) {
	s := &superValue{}
	var err error
	if len(a.Pos) == 0 && in.frame != nil {
		s.class, s.self, err = in.frame.methodContext()
	} else {
		err = in.Unpack("super", a, "type", &s.class, "obj", &s.self)
	}
	if err != nil {
		return nil, err
	}
	if cls, ok := s.self.(*Class); ok && cls.IsSubclass(s.class) {
		s.owner = cls
		return s, nil
	}
	// A proxy, such as a builder that stands in for its package, claims another class.
	if s.owner, err = in.claimedClass(s.self, s.class); s.owner == nil && err == nil {
		err = TypeError.Errorf("super(type, obj): obj must be an instance or subtype of type")
	}
	return s, err
}

// claimedClass returns the type or the __class__ of v, whichever derives from base, or nil.
func (in *Interp) claimedClass(v Value, base *Class) (*Class, error) {
	cls := v.Type()
	if cls.IsSubclass(base) {
		return cls, nil
	}
	if cls.native != nil {
		return nil, nil
	}
	claimed, err := in.LookupAttr(v, "__class__")
	if cls, ok := claimed.(*Class); ok && cls.IsSubclass(base) {
		return cls, nil
	}
	return nil, err
}

func (*superValue) Type() *Class { return superType }

func (s *superValue) getAttr(in *Interp, name string) (Value, error) {
	attr := lookupIn(s.owner.MRO[slices.Index(s.owner.MRO, s.class)+1:], name)
	if attr == nil {
		if attr = findSlot(s.self, name); attr == nil {
			return nil, nil
		}
	}
	if s.self == Value(s.owner) {
		return in.Bind(attr, nil, s.owner)
	}
	return in.Bind(attr, s.self, s.owner)
}
