package interp

import (
	"slices"
	"strings"

	"rcache/internal/python/syntax"
)

var operatorMethods = [...]struct{ plain, reflected, inPlace string }{
	syntax.Add:      {"__add__", "__radd__", "__iadd__"},
	syntax.Sub:      {"__sub__", "__rsub__", "__isub__"},
	syntax.Mul:      {"__mul__", "__rmul__", "__imul__"},
	syntax.MatMul:   {"__matmul__", "__rmatmul__", "__imatmul__"},
	syntax.Div:      {"__truediv__", "__rtruediv__", "__itruediv__"},
	syntax.FloorDiv: {"__floordiv__", "__rfloordiv__", "__ifloordiv__"},
	syntax.Mod:      {"__mod__", "__rmod__", "__imod__"},
	syntax.Pow:      {"__pow__", "__rpow__", "__ipow__"},
	syntax.LShift:   {"__lshift__", "__rlshift__", "__ilshift__"},
	syntax.RShift:   {"__rshift__", "__rrshift__", "__irshift__"},
	syntax.BitOr:    {"__or__", "__ror__", "__ior__"},
	syntax.BitXor:   {"__xor__", "__rxor__", "__ixor__"},
	syntax.BitAnd:   {"__and__", "__rand__", "__iand__"},
	syntax.Neg:      {plain: "__neg__"},
	syntax.Plus:     {plain: "__pos__"},
	syntax.Invert:   {plain: "__invert__"},
	syntax.Eq:       {plain: "__eq__"},
	syntax.NotEq:    {plain: "__ne__"},
	syntax.Lt:       {plain: "__lt__"},
	syntax.LtE:      {plain: "__le__"},
	syntax.Gt:       {plain: "__gt__"},
	syntax.GtE:      {plain: "__ge__"},
}

// Binary implements x op y, for the arithmetic and bitwise operators.
func (in *Interp) Binary(op syntax.Op, x, y Value) (Value, error) {
	result, err := in.tryBinary(op, x, y)
	if err == nil && result == NotImplemented {
		return nil, badOperands(op, "", x, y)
	}
	return result, err
}

func badOperands(op syntax.Op, suffix string, x, y Value) error {
	switch left := Unwrap(x); left.(type) {
	case Str, *List, Tuple:
		if op == syntax.Add {
			return TypeError.Errorf("can only concatenate %s (not %q) to %[1]s", TypeName(left), TypeName(y))
		}
		if op == syntax.Mul {
			return TypeError.Errorf("can't multiply sequence by non-int of type '%s'", TypeName(y))
		}
	}
	return TypeError.Errorf("unsupported operand type(s) for %s%s: '%s' and '%s'", op, suffix, TypeName(x), TypeName(y))
}

func (in *Interp) tryBinary(op syntax.Op, x, y Value) (Value, error) {
	if isScalar(x) && isScalar(y) {
		return in.builtinBinary(op, x, y)
	}
	if x.Type() == y.Type() {
		return in.askOperator(op, x, y, false)
	}
	reflected := false
	if name := operatorMethods[op].reflected; IsInstance(y, x.Type()) {
		if m := special(y, name); m != nil && !Is(m, special(x, name)) {
			x, y, reflected = y, x, true
		}
	}
	result, err := in.askOperator(op, x, y, reflected)
	if err == nil && result == NotImplemented {
		return in.askOperator(op, y, x, !reflected)
	}
	return result, err
}

// askOperator gives self alone the chance to answer.
func (in *Interp) askOperator(op syntax.Op, self, other Value, reflected bool) (Value, error) {
	name := operatorMethods[op].plain
	if reflected {
		name = operatorMethods[op].reflected
	}
	if m := special(self, name); m != nil {
		return in.callSpecial(m, self, other)
	}
	return in.nativeOperator(op, self, other, reflected)
}

func (in *Interp) nativeOperator(op syntax.Op, self, other Value, reflected bool) (Value, error) {
	native := Unwrap(self)
	if operand, ok := native.(Operand); ok {
		return operand.Binary(in, op, other, reflected)
	}
	switch {
	case !hasNativeOperator(native, op):
		return NotImplemented, nil
	case reflected:
		return in.builtinBinary(op, Unwrap(other), native)
	}
	return in.builtinBinary(op, native, other)
}

func hasNativeOperator(v Value, op syntax.Op) bool {
	switch v.(type) {
	case Int, Bool, *BigInt, Float:
		return op != syntax.MatMul
	case Str, Bytes:
		return op == syntax.Add || op == syntax.Mul || op == syntax.Mod
	case *List, Tuple:
		return op == syntax.Add || op == syntax.Mul
	case *Set:
		return isSetOp(op)
	case *Dict, *Class:
		return op == syntax.BitOr
	}
	return implements[Operand](v)
}

// builtinBinary computes x op y for a built-in x.
func (in *Interp) builtinBinary(op syntax.Op, x, y Value) (Value, error) {
	if left := asNumber(x); left != nil {
		if right := asNumber(y); right != nil {
			return in.arithmetic(op, x, y, left, right)
		}
		x, y = Unwrap(y), x // only a count times a sequence is left
		if op != syntax.Mul {
			return NotImplemented, nil
		}
	}
	switch {
	case op == syntax.Add:
		return in.add(x, Unwrap(y))
	case op == syntax.Mul && isIndex(y):
		return in.repeat(x, y)
	case op == syntax.Mod:
		return in.percent(x, y)
	case isSetOp(op):
		return in.setOperator(op, x, Unwrap(y))
	}
	return NotImplemented, nil
}

func (in *Interp) add(x, y Value) (Value, error) {
	if x.Type() != y.Type() {
		return NotImplemented, nil
	}
	if a, ok := asText(x); ok {
		b, _ := asText(y)
		if err := in.Alloc(len(a)+len(b), 1); err != nil {
			return nil, err
		}
		return textLike(x, a+b), nil
	}
	if a, ok := AsItems(x); ok {
		b, _ := AsItems(y)
		items, err := in.concat(a, b)
		return itemsLike(x, items), err
	}
	return NotImplemented, nil
}

func (in *Interp) repeat(x, count Value) (Value, error) {
	n, err := in.Index(count)
	if err != nil {
		return nil, err
	}
	n = max(n, 0)
	if s, ok := asText(x); ok {
		if err := in.Alloc(n, len(s)); err != nil {
			return nil, err
		}
		return textLike(x, strings.Repeat(s, n)), nil
	}
	if items, ok := AsItems(x); ok {
		if err := in.Alloc(n, len(items)*valueSize); err != nil {
			return nil, err
		}
		return itemsLike(x, slices.Repeat(items, n)), nil
	}
	return NotImplemented, nil
}

// itemsLike returns a list or tuple, whichever model is.
func itemsLike(model Value, items []Value) Value {
	if _, ok := model.(Tuple); ok {
		return Tuple(items)
	}
	return NewList(items...)
}

func (in *Interp) setOperator(op syntax.Op, x, y Value) (Value, error) {
	switch x := x.(type) {
	case *Set:
		if implements[*Set](y) {
			return x.combine(in, op, y)
		}
	case *Dict:
		if op == syntax.BitOr && implements[*Dict](y) {
			merged, err := in.copyDict(x)
			if err != nil {
				return nil, err
			}
			return merged, merged.update(in, y)
		}
	case *Class:
		if y == None || implements[*Class](y) {
			return nil, Unsupported.Errorf("a union of types outside an annotation")
		}
	}
	return NotImplemented, nil
}

// inPlace implements x op= y.
func (in *Interp) inPlace(op syntax.Op, x, y Value) (result Value, err error) {
	result = NotImplemented
	if !isScalar(x) {
		if m := special(x, operatorMethods[op].inPlace); m != nil {
			result, err = in.callSpecial(m, x, y)
		} else {
			result, err = in.nativeInPlace(op, x, y)
		}
	}
	if err == nil && result == NotImplemented {
		result, err = in.tryBinary(op, x, y)
	}
	if err == nil && result == NotImplemented {
		return nil, badOperands(op, "=", x, y)
	}
	return result, err
}

func isMutable(v Value) bool {
	cls := v.Type()
	return cls == ListType || cls == SetType || cls == DictType
}

func (in *Interp) nativeInPlace(op syntax.Op, x, y Value) (Value, error) {
	switch native := Unwrap(x).(type) {
	case *List:
		if op == syntax.Add {
			return x, native.extend(in, y)
		}
		if op == syntax.Mul && isIndex(y) {
			repeated, err := in.repeat(native, y)
			if err == nil {
				*native = *repeated.(*List)
			}
			return x, err
		}
	case *Set:
		if !native.frozen && isSetOp(op) && implements[*Set](Unwrap(y)) {
			return x, native.apply(in, op, y)
		}
	case *Dict:
		if op == syntax.BitOr {
			return x, native.update(in, y)
		}
	}
	return NotImplemented, nil
}

func (in *Interp) unaryOp(op syntax.Op, v Value) (Value, error) {
	if op == syntax.Not {
		truth, err := in.Truth(v)
		return Bool(!truth), err
	}
	if m := special(v, operatorMethods[op].plain); m != nil {
		return in.callSpecial(m, v)
	}
	n := asNumber(v)
	f, isFloat := n.(Float)
	switch {
	case n == nil, isFloat && op == syntax.Invert:
		return nil, TypeError.Errorf("bad operand type for unary %s: '%s'", op, TypeName(v))
	case op == syntax.Plus:
		return n, nil
	case isFloat:
		return -f, nil
	case op == syntax.Neg:
		return in.intOperator(syntax.Sub, Int(0), n)
	}
	return in.intOperator(syntax.Sub, Int(-1), n)
}
