package interp

// Each operation here first looks for a special method that overrides it, and
// otherwise falls back on the native value.

// callSpecial calls an attribute of self's class as a method of self.
func (in *Interp) callSpecial(attr, self Value, args ...Value) (Value, error) {
	return in.callBound(attr, self, in.keep(args))
}

func (in *Interp) callBound(attr, self Value, a Args) (Value, error) {
	switch attr := attr.(type) {
	case *Function:
		return attr.Call(in, in.prepend(self, a))
	case *nativeMethod:
		return attr.invoke(in, self, a)
	}
	if err := in.enter(); err != nil {
		return nil, err
	}
	defer in.leave()
	bound, err := in.Bind(attr, self, self.Type())
	if err != nil {
		return nil, err
	}
	return in.CallArgs(bound, a)
}

// Truth implements bool(v).
func (in *Interp) Truth(v Value) (bool, error) {
	switch v := v.(type) {
	case Bool:
		return bool(v), nil
	case Constant:
		return v != None, nil
	case Str:
		return v != "", nil
	case Int:
		return v != 0, nil
	}
	if m := special(v, "__bool__"); m != nil {
		result, err := in.callSpecial(m, v)
		b, ok := result.(Bool)
		if !ok && err == nil {
			err = TypeError.Errorf("__bool__ should return bool, returned %s", TypeName(result))
		}
		return bool(b), err
	}
	switch native := Unwrap(v).(type) {
	case Int:
		return native != 0, nil
	case Float:
		return native != 0, nil
	case Truther:
		return native.Truth(), nil
	case Sized:
	default:
		if special(v, "__len__") == nil {
			return true, nil
		}
	}
	n, err := in.Len(v)
	return n != 0, err
}

// truthOf takes the truth of the result of an operation.
func (in *Interp) truthOf(v Value, err error) (bool, error) {
	if err != nil {
		return false, err
	}
	return in.Truth(v)
}

// Len implements len(v).
func (in *Interp) Len(v Value) (int, error) {
	if m := special(v, "__len__"); m != nil {
		result, err := in.callSpecial(m, v)
		if err != nil {
			return 0, err
		}
		n, err := in.Index(result)
		if n < 0 {
			err = ValueError.Errorf("__len__() should return >= 0")
		}
		return n, err
	}
	if s, ok := AsStr(v); ok {
		in.scan(len(s))
	}
	if s, ok := Unwrap(v).(Sized); ok {
		return s.Len(), nil
	}
	return 0, TypeError.Errorf("object of type '%s' has no len()", TypeName(v))
}

// Index converts an int, or an object with __index__, to a Go int.
func (in *Interp) Index(v Value) (int, error) {
	if _, ok := v.(Int); !ok {
		var err error
		if v, err = in.integer(v); err != nil {
			return 0, err
		}
	}
	n, ok := AsInt(v)
	if !ok {
		return 0, OverflowError.Errorf("cannot fit 'int' into an index-sized integer")
	}
	return n, nil
}

// integer converts an int, or an object with __index__, to an Int or *BigInt.
func (in *Interp) integer(v Value) (Value, error) {
	if m := special(v, "__index__"); m != nil && !IsInstance(v, IntType) {
		var err error
		if v, err = in.callSpecial(m, v); err != nil {
			return nil, err
		}
	}
	if n := asNumber(v); n != nil && n.Type() == IntType {
		return n, nil
	}
	return nil, TypeError.Errorf("'%s' object cannot be interpreted as an integer", TypeName(v))
}

// FSPath implements os.fspath.
func (in *Interp) FSPath(v Value) (string, error) {
	path := v
	if m := special(v, "__fspath__"); m != nil && !IsInstance(v, StrType) {
		var err error
		if path, err = in.callSpecial(m, v); err != nil {
			return "", err
		}
	}
	if s, ok := asText(Unwrap(path)); ok {
		return s, nil
	}
	return "", TypeError.Errorf("expected str, bytes or os.PathLike object, not %s", TypeName(v))
}

// GetItem implements v[key].
func (in *Interp) GetItem(v, key Value) (Value, error) {
	if m := special(v, "__getitem__"); m != nil {
		return in.callSpecial(m, v, key)
	}
	return in.nativeGetItem(v, key)
}

func (in *Interp) nativeGetItem(v, key Value) (Value, error) {
	switch native := Unwrap(v).(type) {
	case *Dict:
		item, err := native.Get(in, key)
		if item != nil || err != nil {
			return item, err
		}
		if m := special(v, "__missing__"); m != nil {
			return in.callSpecial(m, v, key)
		}
		return nil, KeyError.New(key)
	case ItemGetter:
		item, err := native.GetItem(in, key)
		return OrNone(item), err
	case *Class:
		return in.classItem(native, key)
	}
	return nil, TypeError.Errorf("'%s' object is not subscriptable", TypeName(v))
}

func (in *Interp) classItem(cls *Class, key Value) (Value, error) {
	if cls.Lookup("__class_getitem__") != nil {
		return in.CallMethod(cls, "__class_getitem__", key)
	}
	// Type hints such as list[str] stand for the class itself.
	switch cls {
	case ListType, TupleType, DictType, SetType, FrozenSetType, TypeType:
		return cls, nil
	}
	return nil, TypeError.Errorf("type '%s' is not subscriptable", cls.Name)
}

// SetItem implements v[key] = x.
func (in *Interp) SetItem(v, key, x Value) error {
	if m := special(v, "__setitem__"); m != nil {
		return discard(in.callSpecial(m, v, key, x))
	}
	if setter, ok := Unwrap(v).(ItemSetter); ok {
		return setter.SetItem(in, key, x)
	}
	return TypeError.Errorf("'%s' object does not support item assignment", TypeName(v))
}

func (in *Interp) delItem(v, key Value) error {
	if m := special(v, "__delitem__"); m != nil {
		return discard(in.callSpecial(m, v, key))
	}
	if deleter, ok := Unwrap(v).(ItemDeleter); ok {
		return deleter.DelItem(in, key)
	}
	return TypeError.Errorf("'%s' object doesn't support item deletion", TypeName(v))
}

// Contains implements item in container.
func (in *Interp) Contains(container, item Value) (bool, error) {
	if m := special(container, "__contains__"); m != nil {
		return in.truthOf(in.callSpecial(m, container, item))
	}
	if c, ok := Unwrap(container).(Container); ok {
		return c.Contains(in, item)
	}
	if !isIterable(container) {
		return false, TypeError.Errorf("argument of type '%s' is not iterable", TypeName(container))
	}
	return in.searchIterable(container, item)
}

func isIterable(v Value) bool {
	switch Unwrap(v).(type) {
	case Iterable, Iterator, ItemGetter:
		return true
	}
	return special(v, "__iter__") != nil || special(v, "__getitem__") != nil
}
