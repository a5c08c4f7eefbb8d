package interp

import (
	"maps"
	"slices"
)

func init() {
	ObjectType.Define(objectMembers)
	TypeType.Define(typeMembers)
	NoneType.Define(func() Members {
		return Members{"__new__": Constructor(func(in *Interp, a Args) (Value, error) {
			return None, in.Unpack("NoneType", a)
		})}
	})
}

func objectMembers() Members {
	m := Members{
		"__new__":   NewBuiltin("__new__", newObject),
		"__class__": Accessor(func(_ *Interp, v Value) (Value, error) { return v.Type(), nil }, setClass),
		"__init_subclass__": ClassMethod(func(_ *Interp, cls *Class, a Args) (Value, error) {
			if len(a.Pos)+len(a.Kw) > 0 {
				return nil, TypeError.Errorf("%s.__init_subclass__() takes no keyword arguments", cls.Name)
			}
			return None, nil
		}),
	}
	maps.Copy(m, objectSlots())
	return m
}

func setClass(_ *Interp, self, v Value) error {
	obj, isInstance := self.(*Instance)
	cls, isClass := v.(*Class)
	bothPlain := isInstance && isClass && obj.Class.native == nil && cls.native == nil
	if !bothPlain || !slices.Equal(nativeBases(obj.Class), nativeBases(cls)) {
		return TypeError.Errorf("__class__ can only be set to a mutable class with the same built-in bases")
	}
	obj.Class = cls
	return nil
}

func nativeBases(c *Class) []*Class {
	return slices.DeleteFunc(slices.Clone(c.MRO), func(base *Class) bool { return base.native == nil })
}

func newObject(_ *Interp, a Args) (Value, error) {
	cls, rest, err := splitClass(a)
	if err != nil {
		return nil, err
	}
	if len(rest.Pos)+len(rest.Kw) > 0 && cls.override("__init__") == nil {
		return nil, TypeError.Errorf("%s() takes no arguments", cls.Name)
	}
	return NewInstance(cls, nil), nil
}

func typeMembers() Members {
	return withSlots(ObjectType, Members{
		"__new__":  NewBuiltin("__new__", newType),
		"__init__": Method(func(*Interp, *Class, Args) (Value, error) { return None, nil }),
		"__prepare__": ClassMethod(func(*Interp, *Class, Args) (Value, error) {
			return NewDict(), nil
		}),
		"__name__":     className(func(c *Class) string { return c.Name }, func(c *Class, s string) { c.Name = s }),
		"__qualname__": className((*Class).qualifiedName, func(c *Class, s string) { c.qualname = s }),
		"__module__": className((*Class).moduleName, func(c *Class, s string) {
			c.Attrs.SetStr("__module__", Str(s))
		}),
		"__doc__":   None,
		"__bases__": Field(func(c *Class) Value { return classTuple(c.Bases) }),
		"__mro__":   Field(func(c *Class) Value { return classTuple(c.MRO) }),
		"__dict__":  Field(func(c *Class) Value { return c.namespace() }),
		"__base__": Field(func(c *Class) Value {
			if len(c.Bases) == 0 {
				return None
			}
			return c.Bases[0]
		}),
		"mro": nullary(func(_ *Interp, c *Class) (Value, error) { return NewList(classTuple(c.MRO)...), nil }),
		"__instancecheck__": slot(unary(func(_ *Interp, c *Class, v Value) (Value, error) {
			return Bool(IsInstance(v, c)), nil
		})),
		"__subclasscheck__": slot(unary(func(_ *Interp, c *Class, v Value) (Value, error) {
			sub, ok := v.(*Class)
			if !ok {
				return nil, TypeError.Errorf("issubclass() arg 1 must be a class")
			}
			return Bool(sub.IsSubclass(c)), nil
		})),
	})
}

// className declares one of the names of a class as a property.
func className(get func(*Class) string, set func(*Class, string)) Value {
	return Accessor(
		func(_ *Interp, c *Class) (Value, error) { return Str(get(c)), nil },
		func(_ *Interp, c *Class, v Value) error {
			s, ok := AsStr(v)
			if !ok {
				return TypeError.Errorf("can only assign a string to a name of %s, not '%s'", c.Name, TypeName(v))
			}
			if err := c.checkMutable(); err != nil {
				return err
			}
			set(c, s)
			return nil
		})
}

func (c *Class) checkMutable() error {
	if c.native != nil {
		return TypeError.Errorf("cannot change the attributes of immutable type '%s'", c.Name)
	}
	return nil
}

// namespace returns the class's own attributes: a copy, if it is native.
func (c *Class) namespace() *Dict {
	if c.native == nil {
		return c.Attrs
	}
	own := c.members().own
	d := newDictSized(len(own))
	for _, name := range slices.Sorted(maps.Keys(own)) {
		d.SetStr(name, own[name])
	}
	return d
}

func classTuple(classes []*Class) Tuple {
	t := make(Tuple, len(classes))
	for i, c := range classes {
		t[i] = c
	}
	return t
}

func asClasses(values []Value) ([]*Class, error) {
	classes := make([]*Class, len(values))
	for i, v := range values {
		var ok bool
		if classes[i], ok = v.(*Class); !ok {
			return nil, TypeError.Errorf("bases must be types, not '%s'", TypeName(v))
		}
	}
	return classes, nil
}

func newType(in *Interp, a Args) (Value, error) {
	var (
		meta  *Class
		name  string
		bases []Value
		attrs *Dict
	)
	err := in.Unpack("type", Args{Pos: a.Pos}, "cls", &meta, "name", &name, "bases", &bases, "dict", &attrs)
	if err != nil {
		return nil, err
	}
	classes, err := asClasses(bases)
	if err != nil {
		return nil, err
	}
	return in.makeClass(meta, name, classes, attrs.Copy(), a.Kw)
}
