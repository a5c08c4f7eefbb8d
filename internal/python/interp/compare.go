package interp

import (
	"hash/maphash"
	"math"
	"math/big"
	"strings"

	"rcache/internal/python/syntax"
)

func isEquality(op syntax.Op) bool { return op == syntax.Eq || op == syntax.NotEq }

// mirror returns the comparison that gives the same answer for swapped operands.
func mirror(op syntax.Op) syntax.Op {
	switch op {
	case syntax.Lt:
		return syntax.Gt
	case syntax.LtE:
		return syntax.GtE
	case syntax.Gt:
		return syntax.Lt
	case syntax.GtE:
		return syntax.LtE
	default:
		return op
	}
}

// Equal implements x == y.
func (in *Interp) Equal(x, y Value) (bool, error) { return in.Compare(syntax.Eq, x, y) }

// same is the equality that containers use: an object always equals itself.
func (in *Interp) same(x, y Value) (bool, error) {
	if _, isStr := x.(Str); !isStr && Is(x, y) {
		return true, in.Step(1)
	}
	return in.Equal(x, y)
}

// Compare returns the truth of x op y, for any comparison operator.
func (in *Interp) Compare(op syntax.Op, x, y Value) (bool, error) {
	return in.truthOf(in.compare(op, x, y))
}

func (in *Interp) compare(op syntax.Op, x, y Value) (Value, error) {
	switch op {
	case syntax.Is, syntax.IsNot:
		return Bool(Is(x, y) == (op == syntax.Is)), nil
	case syntax.In, syntax.NotIn:
		found, err := in.Contains(y, x)
		return Bool(found == (op == syntax.In)), err
	default:
	}
	if err := in.enter(); err != nil {
		return nil, err
	}
	defer in.leave()
	if isScalar(x) && isScalar(y) {
		if result, err := in.nativeCompare(op, x, y); result != NotImplemented {
			return result, err
		}
	}
	return in.richCompare(op, x, y)
}

func isScalar(v Value) bool {
	switch v.(type) {
	case Str, Int, Float:
		return true
	}
	return false
}

func (in *Interp) richCompare(op syntax.Op, x, y Value) (Value, error) {
	firstOp, first, second := op, x, y
	if x.Type() != y.Type() && IsInstance(y, x.Type()) {
		firstOp, first, second = mirror(op), y, x
	}
	result, err := in.askCompare(firstOp, first, second)
	if err == nil && result == NotImplemented {
		result, err = in.askCompare(mirror(firstOp), second, first)
	}
	switch {
	case err != nil || result != NotImplemented:
		return result, err
	case isEquality(op):
		return Bool(Is(x, y) == (op == syntax.Eq)), nil
	}
	return nil, TypeError.Errorf("'%s' not supported between instances of '%s' and '%s'", op, TypeName(x), TypeName(y))
}

// askCompare gives x alone the chance to answer.
func (in *Interp) askCompare(op syntax.Op, x, y Value) (Value, error) {
	if m := special(x, operatorMethods[op].plain); m != nil {
		return in.callSpecial(m, x, y)
	}
	if op == syntax.NotEq && special(x, "__eq__") != nil {
		result, err := in.askCompare(syntax.Eq, x, y)
		if err != nil || result == NotImplemented {
			return result, err
		}
		equal, err := in.Truth(result)
		return Bool(!equal), err
	}
	return in.nativeCompare(op, x, y)
}

func (in *Interp) nativeCompare(op syntax.Op, x, y Value) (Value, error) {
	switch x := Unwrap(x).(type) {
	case Str, Bytes:
		if other := Unwrap(y); other.Type() == x.Type() {
			a, _ := asText(x)
			b, _ := asText(other)
			in.scan(min(len(a), len(b)))
			return Ordered(op, strings.Compare(a, b)), nil
		}
	case Int, Bool, Float, *BigInt:
		if other := asNumber(y); other != nil {
			return compareNumbers(op, asNumber(x), other), nil
		}
	case Comparer:
		return x.Compare(in, op, y)
	default:
		return in.compareContainers(op, x, Unwrap(y))
	}
	return NotImplemented, nil
}

func (in *Interp) compareContainers(op syntax.Op, x, y Value) (Value, error) {
	if x, ok := x.(*Set); ok {
		if y, ok := y.(*Set); ok {
			return in.compareSets(op, x, y)
		}
	}
	if x.Type() != y.Type() {
		return NotImplemented, nil
	}
	switch x := x.(type) {
	case Tuple:
		return in.compareItems(op, x, y.(Tuple))
	case *List:
		return in.compareItems(op, x.Items, y.(*List).Items)
	case *Slice:
		return in.compareItems(op, x.parts(), y.(*Slice).parts())
	case *Dict:
		if isEquality(op) {
			equal, err := x.equal(in, y.(*Dict))
			return Bool(equal == (op == syntax.Eq)), err
		}
	case *BoundMethod:
		if y := y.(*BoundMethod); isEquality(op) {
			return Bool((Is(x.Self, y.Self) && Is(x.Func, y.Func)) == (op == syntax.Eq)), nil
		}
	}
	return NotImplemented, nil
}

func (in *Interp) compareItems(op syntax.Op, x, y []Value) (Value, error) {
	if isEquality(op) && len(x) != len(y) {
		return Bool(op == syntax.NotEq), nil
	}
	for i := range min(len(x), len(y)) {
		same, err := in.same(x[i], y[i])
		switch {
		case err != nil:
			return nil, err
		case same:
		case isEquality(op):
			return Bool(op == syntax.NotEq), nil
		default:
			return in.compare(op, x[i], y[i])
		}
	}
	return Ordered(op, len(x)-len(y)), nil
}

// Hash implements hash(v).
func (in *Interp) Hash(v Value) (uint64, error) {
	if isScalar(v) {
		return in.nativeHash(v)
	}
	m := special(v, "__hash__")
	if m == nil {
		return in.nativeHash(v)
	}
	if m == None {
		return 0, unhashable(v)
	}
	result, err := in.callSpecial(m, v)
	if err != nil {
		return 0, err
	}
	if !IsInstance(result, IntType) {
		return 0, TypeError.Errorf("__hash__ method should return an integer")
	}
	return in.nativeHash(result)
}

func unhashable(v Value) error { return TypeError.Errorf("unhashable type: '%s'", TypeName(v)) }

func (in *Interp) nativeHash(v Value) (uint64, error) {
	switch native := Unwrap(v).(type) {
	case Str, Bytes:
		s, _ := asText(native)
		in.scan(len(s))
		return HashString(s), nil
	case Int, Bool, Float, *BigInt:
		return hashNumber(asNumber(native)), nil
	case Tuple:
		return in.hashItems(native)
	case *BoundMethod:
		return in.Hash(native.Func)
	case *Set:
		if !native.frozen {
			return 0, unhashable(v)
		}
		var sum uint64
		for _, e := range native.table.entries {
			if e.key != nil {
				sum += maphash.Comparable(hashSeed, e.hash)
			}
		}
		return sum, in.Step(native.Len())
	case Hasher:
		return native.Hash(in)
	case *List, *Dict, *Slice, Comparer:
		return 0, unhashable(v)
	}
	return maphash.Comparable(hashSeed, v), nil
}

func (in *Interp) hashItems(items []Value) (uint64, error) {
	if err := in.enter(); err != nil {
		return 0, err
	}
	defer in.leave()
	sum := uint64(len(items))
	for _, item := range items {
		h, err := in.Hash(item)
		if err != nil {
			return 0, err
		}
		sum = (sum<<31 | sum>>33 + h + 1) * 0x9e3779b185ebca87
	}
	return sum, in.Step(len(items))
}

// hashNumber gives equal numbers the same hash, whatever their types.
func hashNumber(v Value) uint64 {
	if f, ok := v.(Float); ok {
		whole, err := floatToInt(float64(f))
		if err != nil || float64(f) != math.Trunc(float64(f)) {
			return math.Float64bits(float64(f))
		}
		v = whole
	}
	if n, ok := v.(Int); ok {
		return uint64(n) //nolint:gosec // any 64 bits will do
	}
	return new(big.Int).Mod(v.(*BigInt).n, big.NewInt(1<<61-1)).Uint64()
}
