package interp

import (
	"strings"

	"rcache/internal/python/syntax"
)

// A slot is a special method, such as list.__len__, that exposes a native
// behaviour to Python code. The evaluator never calls one: finding a slot on
// the MRO tells it that no class has overridden the behaviour.

// slotTable holds every slot that only some values have.
var slotTable = NewType("slots")

func init() { slotTable.Define(optionalSlots) }

func slot(method Value) Value { return slotFor(func(Value) bool { return true }, method) }

func slotFor(applies func(native Value) bool, method Value) Value {
	method.(*nativeMethod).slotOf = applies
	return method
}

func implements[T any](v Value) bool {
	_, ok := v.(T)
	return ok
}

// override returns the special method that replaces a native behaviour, or nil.
func (c *Class) override(name string) Value {
	v := c.Lookup(name)
	if m, ok := v.(*nativeMethod); ok && m.slotOf != nil {
		return nil
	}
	return v
}

func special(v Value, name string) Value { return v.Type().override(name) }

// findSlot returns the slot with the given name if v's native value supports it.
func findSlot(v Value, name string) Value {
	if strings.HasPrefix(name, "__") {
		if m, ok := slotTable.members().own[name].(*nativeMethod); ok && m.slotOf(Unwrap(v)) {
			return m
		}
	}
	return nil
}

// withSlots adds to the members of a built-in class the slots that its values have.
func withSlots(sample Value, members Members) Members {
	for name := range slotTable.members().own {
		if m := findSlot(sample, name); m != nil && members[name] == nil {
			members[name] = m
		}
	}
	return members
}

func objectSlots() Members {
	text := func(convert func(*Interp, Value) (string, error)) Value {
		return slot(nullary(func(in *Interp, v Value) (Value, error) { return strResult(convert(in, v)) }))
	}
	m := Members{
		"__init__": slot(Method(func(*Interp, Value, Args) (Value, error) { return None, nil })),
		"__repr__": text((*Interp).nativeRepr),
		"__str__":  text((*Interp).nativeStr),
		"__hash__": slot(nullary(func(in *Interp, v Value) (Value, error) { return hashResult(in.nativeHash(v)) })),
		"__format__": slot(named(func(in *Interp, v Value, spec string) (Value, error) {
			return strResult(in.nativeFormat(v, spec))
		})),
		"__getattribute__": slot(named(func(in *Interp, v Value, name string) (Value, error) {
			attr, err := in.nativeGetAttr(v, name)
			if attr == nil && err == nil {
				err = noAttribute(v, name)
			}
			return attr, err
		})),
		"__delattr__": slot(named(func(in *Interp, v Value, name string) (Value, error) {
			return None, in.nativeSetAttr(v, name, nil)
		})),
		"__setattr__": slot(Method(func(in *Interp, v Value, a Args) (Value, error) {
			var name string
			var x Value
			if err := in.Unpack("__setattr__", a, "name", &name, "value", &x); err != nil {
				return nil, err
			}
			return None, in.nativeSetAttr(v, name, x)
		})),
	}
	for op := syntax.Eq; op <= syntax.GtE; op++ {
		m[operatorMethods[op].plain] = slot(unary(func(in *Interp, x, y Value) (Value, error) {
			if op == syntax.Eq && x.Type() == y.Type() && implements[*Instance](Unwrap(x)) && x == y {
				return True, nil
			}
			return in.nativeCompare(op, x, y)
		}))
	}
	return m
}

// named declares a method with one str argument.
func named(fn func(in *Interp, self Value, s string) (Value, error)) Value {
	return unary(func(in *Interp, self, arg Value) (Value, error) {
		s, ok := AsStr(arg)
		if !ok {
			return nil, TypeError.Errorf("argument must be str, not %s", TypeName(arg))
		}
		return fn(in, self, s)
	})
}

// capability declares a slot for the native values that implement T.
func capability[T any](arity int, fn func(in *Interp, self T, args []Value) (Value, error)) Value {
	return slotFor(implements[T], Method(func(in *Interp, self Value, a Args) (Value, error) {
		native, ok := Unwrap(self).(T)
		if !ok {
			return nil, notApplicable(self)
		}
		if err := checkArity("special method", a, arity); err != nil {
			return nil, err
		}
		return fn(in, native, a.Pos)
	}))
}

func optionalSlots() Members {
	m := Members{
		"__len__": capability(0, func(_ *Interp, v Sized, _ []Value) (Value, error) { return Int(v.Len()), nil }),
		"__contains__": capability(1, func(in *Interp, v Container, args []Value) (Value, error) {
			return boolResult(v.Contains(in, args[0]))
		}),
		"__getitem__": slotFor(implements[ItemGetter], unary((*Interp).nativeGetItem)),
		"__setitem__": capability(2, func(in *Interp, v ItemSetter, args []Value) (Value, error) {
			return None, v.SetItem(in, args[0], args[1])
		}),
		"__delitem__": capability(1, func(in *Interp, v ItemDeleter, args []Value) (Value, error) {
			return None, v.DelItem(in, args[0])
		}),
		"__iter__": slotFor(func(v Value) bool { return implements[Iterable](v) || implements[Iterator](v) },
			nullary((*Interp).nativeIter)),
		"__next__": capability(0, func(in *Interp, it Iterator, _ []Value) (Value, error) {
			return orStop(it.Next(in))
		}),
		"__enter__": capability(0, func(in *Interp, v ContextManager, _ []Value) (Value, error) { return v.Enter(in) }),
		"__exit__": capability(3, func(in *Interp, v ContextManager, args []Value) (Value, error) {
			exc, _ := args[1].(*Exception)
			return boolResult(v.Exit(in, exc))
		}),
		"__call__": slotFor(implements[Callable], Method(func(in *Interp, self Value, a Args) (Value, error) {
			if fn, ok := Unwrap(self).(Callable); ok {
				return fn.Call(in, a)
			}
			return nil, notApplicable(self)
		})),
		"__get__": slotFor(implements[Descriptor], Method(descriptorGet)),
	}
	for op := syntax.Add; op <= syntax.BitAnd; op++ {
		addOperatorSlots(m, op)
	}
	return m
}

func addOperatorSlots(m Members, op syntax.Op) {
	names := operatorMethods[op]
	applies := func(v Value) bool { return hasNativeOperator(v, op) }
	m[names.plain] = slotFor(applies, unary(func(in *Interp, x, y Value) (Value, error) {
		return in.nativeOperator(op, x, y, false)
	}))
	m[names.reflected] = slotFor(applies, unary(func(in *Interp, x, y Value) (Value, error) {
		return in.nativeOperator(op, x, y, true)
	}))
	m[names.inPlace] = slotFor(func(v Value) bool { return isMutable(v) && applies(v) },
		unary(func(in *Interp, x, y Value) (Value, error) { return in.nativeInPlace(op, x, y) }))
}

func orStop(v Value, err error) (Value, error) {
	if v == nil && err == nil {
		err = StopIteration.New()
	}
	return v, err
}

func strResult(s string, err error) (Value, error) { return Str(s), err }
func boolResult(b bool, err error) (Value, error)  { return Bool(b), err }
func hashResult(h uint64, err error) (Value, error) {
	return Int(h), err //nolint:gosec // any 64 bits will do
}
