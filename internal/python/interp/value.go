// Package interp evaluates Python 3 by walking its syntax tree.
//
// An Interp belongs to one goroutine at a time, and so does every mutable
// value that it makes. Native classes and Builtins are immutable and may be
// shared by all interpreters.
//
// A native value implements Value and whichever of the capability interfaces
// below suit it; its methods and properties are declared with NewType and
// Class.Define. A Go function that is called from Python may return a nil
// Value for None, and any error: see AsException.
package interp

import (
	"math/big"

	"rcache/internal/python/syntax"
)

// Value is a Python object. Its Go type must be a pointer or be comparable.
type Value interface {
	Type() *Class
}

// The capabilities of native values. A special method in the value's class,
// such as "__len__", takes precedence over the matching interface.
type (
	// AttrGetter supplies attributes that the value's class does not declare.
	AttrGetter interface {
		// GetAttr returns nil, nil if there is no such attribute.
		GetAttr(in *Interp, name string) (Value, error)
	}

	// AttrSetter accepts attributes for which the class has no property.
	AttrSetter interface {
		SetAttr(in *Interp, name string, v Value) error
	}

	// Callable is a value that can be called.
	Callable interface {
		Call(in *Interp, a Args) (Value, error)
	}

	// ItemGetter supports x[key]. The key may be a *Slice.
	ItemGetter interface {
		GetItem(in *Interp, key Value) (Value, error)
	}

	// ItemSetter supports x[key] = v.
	ItemSetter interface {
		SetItem(in *Interp, key, v Value) error
	}

	// ItemDeleter supports del x[key].
	ItemDeleter interface {
		DelItem(in *Interp, key Value) error
	}

	// Iterable supports iter(x). See NewIterator and IterSlice.
	Iterable interface {
		Iter(in *Interp) (Iterator, error)
	}

	// Iterator supports next(x).
	Iterator interface {
		Value
		// Next returns nil, nil at the end.
		Next(in *Interp) (Value, error)
	}

	// Sized supports len(x).
	Sized interface {
		Len() int
	}

	// Container supports item in x.
	Container interface {
		Contains(in *Interp, item Value) (bool, error)
	}

	// Comparer supports ==, !=, <, <=, > and >=. See Ordered.
	Comparer interface {
		// Compare returns True, False or NotImplemented.
		Compare(in *Interp, op syntax.Op, other Value) (Value, error)
	}

	// Hasher supports hash(x). A Comparer that is not a Hasher is unhashable;
	// other values hash by identity. See HashString.
	Hasher interface {
		Hash(in *Interp) (uint64, error)
	}

	// Operand supports the binary operators.
	Operand interface {
		// Binary computes x op other, or other op x if reflected. It returns
		// NotImplemented for an operator or operand that it does not know.
		Binary(in *Interp, op syntax.Op, other Value, reflected bool) (Value, error)
	}

	// Reprer supports repr(x), and str(x) unless the value is a Stringer.
	Reprer interface {
		Repr(in *Interp) (string, error)
	}

	// Stringer supports str(x).
	Stringer interface {
		Str(in *Interp) (string, error)
	}

	// Formatter supports format(x, spec). Without it only an empty spec is valid.
	Formatter interface {
		Format(in *Interp, spec string) (string, error)
	}

	// Truther supports bool(x). Without it only an empty Sized value is false.
	Truther interface {
		Truth() bool
	}

	// ContextManager supports the with statement.
	ContextManager interface {
		Enter(in *Interp) (Value, error)
		// Exit is given the exception that ends the block, or nil. It runs
		// for fatal errors too, but cannot suppress them.
		Exit(in *Interp, exc *Exception) (suppress bool, err error)
	}

	// Descriptor is a class attribute that computes its value, as __get__ does.
	Descriptor interface {
		// Get is given a nil obj when the attribute is read from the class.
		Get(in *Interp, obj Value, owner *Class) (Value, error)
	}
)

// The built-in data types.
type (
	// Constant is the type of None, NotImplemented and Ellipsis.
	Constant uint8
	// Bool is a bool.
	Bool bool
	// Int is an int that fits in 64 bits.
	Int int64
	// BigInt is an int that does not fit in an Int.
	BigInt struct{ n *big.Int }
	// Float is a float.
	Float float64
	// Str is a str, held as UTF-8. A byte that is not valid counts as one character.
	Str string
	// Bytes is a bytes object.
	Bytes string
	// Tuple is a tuple. Go's == panics on two Values that are both Tuples: use Is.
	Tuple []Value
	// List is a list.
	List struct{ Items []Value }
	// Slice is a slice object. Absent parts are None.
	Slice struct{ Start, Stop, Step Value }
)

// The singletons.
const (
	None Constant = iota
	NotImplemented
	Ellipsis

	True  Bool = true
	False Bool = false
)

// The built-in classes.
var (
	ObjectType    = newRootType()
	TypeType      = NewType("type")
	NoneType      = NewType("NoneType")
	IntType       = NewType("int")
	BoolType      = NewType("bool", IntType)
	FloatType     = NewType("float")
	StrType       = NewType("str")
	BytesType     = NewType("bytes")
	TupleType     = NewType("tuple")
	ListType      = NewType("list")
	DictType      = NewType("dict")
	SetType       = NewType("set")
	FrozenSetType = NewType("frozenset")
	SliceType     = NewType("slice")
	RangeType     = NewType("range")
	ModuleType    = NewType("module")
	FunctionType  = NewType("function")
	MethodType    = NewType("method")
	BuiltinType   = NewType("builtin_function_or_method")
	PropertyType  = NewType("property")
	GeneratorType = NewType("generator")

	notImplementedType = NewType("NotImplementedType")
	ellipsisType       = NewType("ellipsis")
)

// Type implements Value.
func (c Constant) Type() *Class {
	return [...]*Class{NoneType, notImplementedType, ellipsisType}[c]
}

// Type implements Value.
func (Bool) Type() *Class { return BoolType }

// Type implements Value.
func (Int) Type() *Class { return IntType }

// Type implements Value.
func (*BigInt) Type() *Class { return IntType }

// Type implements Value.
func (Float) Type() *Class { return FloatType }

// Type implements Value.
func (Str) Type() *Class { return StrType }

// Type implements Value.
func (Bytes) Type() *Class { return BytesType }

// Type implements Value.
func (Tuple) Type() *Class { return TupleType }

// Type implements Value.
func (*List) Type() *Class { return ListType }

// Type implements Value.
func (*Slice) Type() *Class { return SliceType }

// NewList returns a list that takes ownership of items.
func NewList(items ...Value) *List { return &List{Items: items} }

// StrList returns a list of strings.
func StrList(strs []string) *List {
	items := make([]Value, len(strs))
	for i, s := range strs {
		items[i] = Str(s)
	}
	return &List{Items: items}
}

// StrTuple returns a tuple of strings.
func StrTuple(strs ...string) Tuple { return StrList(strs).Items }

// IsNone reports whether v is None or nil, as an optional argument is when it is absent.
func IsNone(v Value) bool { return v == nil || v == None }

// OrNone returns None for nil.
func OrNone(v Value) Value {
	if v == nil {
		return None
	}
	return v
}

// Unwrap returns the native value inside an instance of a subclass of a native
// type, such as the Str inside a subclass of str, and otherwise v itself.
func Unwrap(v Value) Value {
	if inst, ok := v.(*Instance); ok && inst.Base != nil {
		return inst.Base
	}
	return v
}

// AsStr returns the text of a str or of an instance of a subclass of str.
func AsStr(v Value) (string, bool) {
	s, ok := Unwrap(v).(Str)
	return string(s), ok
}

// AsInt returns the value of an int or bool that fits in a Go int.
func AsInt(v Value) (int, bool) {
	switch v := Unwrap(v).(type) {
	case Int:
		return int(v), true
	case Bool:
		if v {
			return 1, true
		}
		return 0, true
	}
	return 0, false
}

// AsItems returns the elements of a list or tuple, without copying them.
func AsItems(v Value) ([]Value, bool) {
	switch v := Unwrap(v).(type) {
	case *List:
		return v.Items, true
	case Tuple:
		return v, true
	}
	return nil, false
}

// TypeName returns the name of v's class.
func TypeName(v Value) string { return v.Type().Name }

// IsInstance reports whether v's class is cls or derives from it.
func IsInstance(v Value, cls *Class) bool { return v.Type().IsSubclass(cls) }

// Is implements the is operator.
func Is(x, y Value) bool {
	if a, ok := x.(Tuple); ok {
		b, ok := y.(Tuple)
		return ok && len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0])
	}
	return x == y
}

// Ordered turns the result of a three-way comparison into the answer to op.
func Ordered(op syntax.Op, cmp int) Bool {
	switch op {
	case syntax.Eq:
		return cmp == 0
	case syntax.NotEq:
		return cmp != 0
	case syntax.Lt:
		return cmp < 0
	case syntax.LtE:
		return cmp <= 0
	case syntax.Gt:
		return cmp > 0
	default:
		return cmp >= 0
	}
}
