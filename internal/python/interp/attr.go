package interp

// attrHolder is a value with a __dict__.
type attrHolder interface{ attrs() *Dict }

// GetAttr implements v.name.
func (in *Interp) GetAttr(v Value, name string) (Value, error) {
	attr, err := in.findAttr(v, name)
	if attr == nil && err == nil {
		err = noAttribute(v, name)
	}
	return attr, err
}

// LookupAttr is GetAttr, but returns nil, nil in place of an AttributeError.
func (in *Interp) LookupAttr(v Value, name string) (Value, error) {
	attr, err := in.findAttr(v, name)
	return unless(AttributeError, attr, err)
}

func noAttribute(v Value, name string) error {
	switch v := v.(type) {
	case *Class:
		return AttributeError.Errorf("type object '%s' has no attribute '%s'", v.Name, name)
	case *Module:
		return AttributeError.Errorf("module '%s' has no attribute '%s'", v.Name, name)
	}
	return AttributeError.Errorf("'%s' object has no attribute '%s'", TypeName(v), name)
}

// findAttr reports a missing attribute as nil, nil or as an AttributeError.
func (in *Interp) findAttr(v Value, name string) (attr Value, err error) {
	if m := special(v, "__getattribute__"); m != nil {
		attr, err = in.callSpecial(m, v, Str(name))
	} else {
		attr, err = in.nativeGetAttr(v, name)
	}
	if err == nil && attr != nil || err != nil && !IsError(err, AttributeError) {
		return attr, err
	}
	if m := special(v, "__getattr__"); m != nil {
		return in.callSpecial(m, v, Str(name))
	}
	return nil, err
}

// nativeGetAttr is object.__getattribute__, with nil, nil for a missing attribute.
func (in *Interp) nativeGetAttr(v Value, name string) (Value, error) {
	if s, ok := v.(*superValue); ok {
		return s.getAttr(in, name)
	}
	cls := v.Type()
	inherited := cls.Lookup(name)
	if inherited != nil && isDataDescriptor(inherited) {
		return in.Bind(inherited, v, cls)
	}
	if own, err := in.ownAttr(v, name); own != nil || err != nil {
		return own, err
	}
	if inherited == nil {
		inherited = findSlot(v, name)
	}
	if inherited != nil {
		return in.Bind(inherited, v, cls)
	}
	if getter, ok := Unwrap(v).(AttrGetter); ok {
		if err := in.enter(); err != nil {
			return nil, err
		}
		defer in.leave()
		return getter.GetAttr(in, name)
	}
	return nil, nil
}

func (in *Interp) ownAttr(v Value, name string) (Value, error) {
	switch v := v.(type) {
	case *Class:
		if attr := v.Lookup(name); attr != nil {
			return in.Bind(attr, nil, v)
		}
	case *Module:
		return v.attr(in, name)
	case attrHolder:
		if name == "__dict__" {
			return v.attrs(), nil
		}
		return v.attrs().GetStr(name), nil
	}
	return nil, nil
}

func isDataDescriptor(v Value) bool {
	switch v.(type) {
	case *Property:
		return true
	case *Function, *nativeMethod, Str:
		return false
	}
	return special(v, "__set__") != nil || special(v, "__delete__") != nil
}

// Bind applies the descriptor protocol to an attribute of the class owner. The
// obj is nil for access through the class.
func (in *Interp) Bind(attr, obj Value, owner *Class) (Value, error) {
	if d, ok := attr.(Descriptor); ok {
		return d.Get(in, obj, owner)
	}
	if m := special(attr, "__get__"); m != nil {
		return in.callSpecial(m, attr, OrNone(obj), owner)
	}
	if d, ok := Unwrap(attr).(Descriptor); ok {
		return d.Get(in, obj, owner)
	}
	return attr, nil
}

// SetAttr implements v.name = x.
func (in *Interp) SetAttr(v Value, name string, x Value) error {
	if m := special(v, "__setattr__"); m != nil {
		return discard(in.callSpecial(m, v, Str(name), x))
	}
	return in.nativeSetAttr(v, name, x)
}

func (in *Interp) delAttr(v Value, name string) error {
	if m := special(v, "__delattr__"); m != nil {
		return discard(in.callSpecial(m, v, Str(name)))
	}
	return in.nativeSetAttr(v, name, nil)
}

func discard(_ Value, err error) error { return err }

// nativeSetAttr is object.__setattr__, or object.__delattr__ if x is nil.
func (in *Interp) nativeSetAttr(v Value, name string, x Value) error {
	if attr := v.Type().Lookup(name); attr != nil && isDataDescriptor(attr) {
		return in.setDescribed(attr, v, name, x)
	}
	if setter, ok := Unwrap(v).(AttrSetter); ok && x != nil {
		return setter.SetAttr(in, name, x)
	}
	attrs, err := in.writableAttrs(v, name, x == nil)
	switch {
	case err != nil:
		return err
	case x != nil:
		return attrs.Set(in, Str(name), x)
	case !attrs.DeleteStr(name):
		return noAttribute(v, name)
	}
	return nil
}

func (in *Interp) writableAttrs(v Value, name string, deleting bool) (*Dict, error) {
	switch v := v.(type) {
	case *Class:
		return v.Attrs, v.checkMutable()
	case *Module:
		if deleting {
			v.flatten()
		}
		return v.globals, nil
	case attrHolder:
		if name == "__dict__" {
			return nil, Unsupported.Errorf("replacing the __dict__ of an object")
		}
		return v.attrs(), nil
	}
	return nil, noAttribute(v, name)
}

func (in *Interp) setDescribed(descriptor, v Value, name string, x Value) error {
	if p, ok := descriptor.(*Property); ok {
		return p.set(in, v, "'"+name+"' ", x)
	}
	method, args := "__set__", []Value{v, x}
	if x == nil {
		method, args = "__delete__", args[:1]
	}
	m := special(descriptor, method)
	if m == nil {
		return AttributeError.Errorf("%s", method)
	}
	return discard(in.callSpecial(m, descriptor, args...))
}
