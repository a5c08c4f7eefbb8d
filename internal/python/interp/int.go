package interp

import (
	"cmp"
	"math"
	"math/big"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"rcache/internal/python/syntax"
)

const (
	maxIntBits   = 1 << 22
	maxIntDigits = 4300 // in decimal text, as in CPython
)

func init() {
	IntType.Define(intMembers)
	BoolType.Define(func() Members {
		return Members{"__new__": Constructor(func(in *Interp, a Args) (Value, error) {
			var b bool
			err := in.Unpack("bool", a, "x?", &b)
			return Bool(b), err
		})}
	})
}

// asNumber returns the Int, *BigInt or Float that v stands for, or nil.
func asNumber(v Value) Value {
	switch native := Unwrap(v); native.(type) {
	case Int, *BigInt, Float:
		return native
	case Bool:
		n, _ := AsInt(native)
		return Int(n)
	}
	return nil
}

// fromBig returns the int for n, which must not change afterwards.
func fromBig(n *big.Int) Value {
	if n.IsInt64() {
		return Int(n.Int64())
	}
	return &BigInt{n}
}

// toBig converts an Int or *BigInt. The result must not be changed.
func toBig(v Value) *big.Int {
	if n, ok := v.(Int); ok {
		return big.NewInt(int64(n))
	}
	return v.(*BigInt).n
}

// arithmetic computes x op y, given both as numbers too.
func (in *Interp) arithmetic(op syntax.Op, x, y, left, right Value) (Value, error) {
	if op == syntax.Pow {
		in.steps += slowSteps
	}
	if implements[Float](left) || implements[Float](right) {
		return floatOperator(op, left, right)
	}
	result, err := in.intOperator(op, left, right)
	if op >= syntax.BitOr && implements[Bool](x) && implements[Bool](y) {
		return Bool(result == Int(1)), err
	}
	return result, err
}

func (in *Interp) intOperator(op syntax.Op, x, y Value) (Value, error) {
	if a, ok := x.(Int); ok {
		if b, ok := y.(Int); ok {
			if result, ok := smallOperator(op, a, b); ok {
				return result, nil
			}
		}
	}
	return in.bigOperator(op, toBig(x), toBig(y))
}

// smallOperator handles the common cases that cannot overflow or fail.
func smallOperator(op syntax.Op, a, b Int) (Int, bool) {
	switch op {
	case syntax.Add:
		return a + b, (a+b > a) == (b > 0)
	case syntax.Sub:
		return a - b, (a-b < a) == (b > 0)
	case syntax.Mul:
		return a * b, min(a, b) >= math.MinInt32 && max(a, b) <= math.MaxInt32
	case syntax.FloorDiv:
		return a / max(b, 1), a >= 0 && b > 0
	case syntax.Mod:
		return a % max(b, 1), a >= 0 && b > 0
	case syntax.BitOr:
		return a | b, true
	case syntax.BitXor:
		return a ^ b, true
	case syntax.BitAnd:
		return a & b, true
	default:
		return 0, false
	}
}

func (in *Interp) bigOperator(op syntax.Op, a, b *big.Int) (Value, error) {
	z := new(big.Int)
	if err := in.chargeInt(float64(max(a.BitLen(), b.BitLen()))); err != nil {
		return nil, err
	}
	switch op {
	case syntax.Add:
		z.Add(a, b)
	case syntax.Sub:
		z.Sub(a, b)
	case syntax.Mul:
		if err := in.chargeInt(float64(a.BitLen() + b.BitLen())); err != nil {
			return nil, err
		}
		z.Mul(a, b)
	case syntax.BitOr:
		z.Or(a, b)
	case syntax.BitXor:
		z.Xor(a, b)
	case syntax.BitAnd:
		z.And(a, b)
	case syntax.Div, syntax.FloorDiv, syntax.Mod:
		return divideInts(op, a, b)
	case syntax.LShift, syntax.RShift:
		return in.shift(op, a, b)
	case syntax.Pow:
		return in.intPower(a, b)
	default:
		return NotImplemented, nil
	}
	return fromBig(z), nil
}

// chargeInt accounts for making an int with the given number of bits.
func (in *Interp) chargeInt(bits float64) error {
	if bits > maxIntBits {
		return BudgetError.Errorf("out of memory: an integer of more than %d bits", maxIntBits)
	}
	words := bits / 64
	if err := in.Step(int(4 + words*math.Sqrt(words)/8)); err != nil {
		return err
	}
	return in.Alloc(int(words), 8)
}

func divideInts(op syntax.Op, a, b *big.Int) (Value, error) {
	if b.Sign() == 0 {
		message := map[syntax.Op]string{
			syntax.Div:      "division by zero",
			syntax.FloorDiv: "integer division or modulo by zero",
			syntax.Mod:      "integer modulo by zero",
		}
		return nil, ZeroDivisionError.New(Str(message[op]))
	}
	if op == syntax.Div {
		f, _ := new(big.Rat).SetFrac(a, b).Float64()
		if math.IsInf(f, 0) {
			return nil, OverflowError.Errorf("integer division result too large for a float")
		}
		if a.Sign() == 0 {
			f = math.Copysign(0, float64(b.Sign()))
		}
		return Float(f), nil
	}
	quotient, remainder := new(big.Int).QuoRem(a, b, new(big.Int))
	if remainder.Sign() == -b.Sign() {
		quotient.Sub(quotient, big.NewInt(1))
		remainder.Add(remainder, b)
	}
	if op == syntax.Mod {
		return fromBig(remainder), nil
	}
	return fromBig(quotient), nil
}

func (in *Interp) shift(op syntax.Op, a, b *big.Int) (Value, error) {
	count, _ := b.Float64()
	switch {
	case count < 0:
		return nil, ValueError.Errorf("negative shift count")
	case op == syntax.RShift || a.Sign() == 0:
		return fromBig(new(big.Int).Rsh(a, uint(min(count, float64(a.BitLen()))))), nil
	}
	if err := in.chargeInt(float64(a.BitLen()) + count); err != nil {
		return nil, err
	}
	return fromBig(new(big.Int).Lsh(a, uint(count))), nil
}

func (in *Interp) intPower(a, b *big.Int) (Value, error) {
	if b.Sign() < 0 {
		return floatOperator(syntax.Pow, fromBig(a), fromBig(b))
	}
	if a.BitLen() > 1 {
		exponent, _ := b.Float64()
		if err := in.chargeInt(float64(a.BitLen()-1) * exponent); err != nil {
			return nil, err
		}
	}
	return fromBig(new(big.Int).Exp(a, b, nil)), nil
}

func compareNumbers(op syntax.Op, x, y Value) Bool {
	if a, ok := x.(Int); ok {
		if b, ok := y.(Int); ok {
			return Ordered(op, cmp.Compare(a, b))
		}
	}
	a, b := exactFloat(x), exactFloat(y)
	if a == nil || b == nil {
		return op == syntax.NotEq
	}
	return Ordered(op, a.Cmp(b))
}

// exactFloat converts a number without rounding it. It returns nil for NaN.
func exactFloat(v Value) *big.Float {
	f, ok := v.(Float)
	switch {
	case !ok:
		return new(big.Float).SetInt(toBig(v))
	case math.IsNaN(float64(f)):
		return nil
	}
	return big.NewFloat(float64(f))
}

// intText returns the digits of an Int or *BigInt, after a minus sign if it is negative.
func intText(v Value, base int) (string, error) {
	if n, ok := v.(Int); ok {
		return strconv.FormatInt(int64(n), base), nil
	}
	if n := toBig(v); base != 10 || n.BitLen() <= 4*maxIntDigits {
		if s := n.Text(base); base != 10 || len(strings.TrimPrefix(s, "-")) <= maxIntDigits {
			return s, nil
		}
	}
	return "", tooManyDigits()
}

func tooManyDigits() error {
	return ValueError.Errorf("Exceeds the limit (%d digits) for integer string conversion", maxIntDigits)
}

func newInt(in *Interp, a Args) (Value, error) {
	var x, base Value = Int(0), nil
	if err := in.Unpack("int", a, "x?", &x, "base?", &base); err != nil {
		return nil, err
	}
	if m := special(x, "__int__"); m != nil && base == nil {
		result, err := in.callSpecial(m, x)
		if err != nil {
			return nil, err
		}
		return in.integer(result)
	}
	if s, ok := asText(Unwrap(x)); ok {
		return in.intFromText(x, s, base)
	}
	if base != nil {
		return nil, TypeError.Errorf("int() can't convert non-string with explicit base")
	}
	if f, ok := Unwrap(x).(Float); ok {
		return floatToInt(float64(f))
	}
	if !isIndex(x) {
		return nil, TypeError.Errorf(
			"int() argument must be a string, a bytes-like object or a real number, not '%s'", TypeName(x))
	}
	return in.integer(x)
}

func (in *Interp) intFromText(x Value, s string, baseArg Value) (_ Value, err error) {
	base := 10
	if baseArg != nil {
		if base, err = in.Index(baseArg); err != nil {
			return nil, err
		}
	}
	if base < 0 || base == 1 || base > 36 {
		return nil, ValueError.Errorf("int() base must be >= 2 and <= 36, or 0")
	}
	in.scan(len(s))
	if s = strings.TrimFunc(s, isSpace); len(s) > maxIntDigits {
		return nil, tooManyDigits()
	}
	if n, ok := parseInt(s, base); ok {
		return fromBig(n), nil
	}
	return nil, ValueError.Errorf("invalid literal for int() with base %d: %s", base, in.describe(Unwrap(x)))
}

func parseInt(s string, base int) (*big.Int, bool) {
	sign, s := cutSign(strings.ToLower(s))
	for prefix, implied := range map[string]int{"0x": 16, "0o": 8, "0b": 2} {
		if rest, ok := strings.CutPrefix(s, prefix); ok && (base == 0 || base == implied) {
			s, base = strings.TrimPrefix(rest, "_"), implied
			break
		}
	}
	if base == 0 {
		if base = 10; strings.HasPrefix(s, "0") && strings.Trim(s, "0_") != "" {
			return nil, false
		}
	}
	groups := strings.Split(s, "_")
	if slices.Contains(groups, "") || strings.ContainsAny(s, "+-") {
		return nil, false
	}
	return new(big.Int).SetString(sign+strings.Join(groups, ""), base)
}

func cutSign(s string) (sign, rest string) {
	if s != "" && (s[0] == '+' || s[0] == '-') {
		return s[:1], s[1:]
	}
	return "", s
}

func intMembers() Members {
	method := func(fn func(n *big.Int) Value) Value {
		return nullary(func(in *Interp, self Value) (Value, error) {
			n, err := in.integer(self)
			if err != nil {
				return nil, err
			}
			return fn(toBig(n)), nil
		})
	}
	return withSlots(Int(0), Members{
		"__new__":    Constructor(newInt),
		"__int__":    slot(method(fromBig)),
		"__index__":  slot(method(fromBig)),
		"real":       &Property{Getter: method(fromBig)},
		"imag":       Int(0),
		"bit_length": method(func(n *big.Int) Value { return Int(n.BitLen()) }),
		"bit_count": method(func(n *big.Int) Value {
			count := 0
			for _, word := range n.Bits() {
				count += bits.OnesCount(uint(word))
			}
			return Int(count)
		}),
		"to_bytes":   Method(intToBytes),
		"from_bytes": NewBuiltin("from_bytes", intFromBytes),
	})
}

// inByteOrder converts between big-endian order and the named one.
func inByteOrder(data []byte, order string) ([]byte, error) {
	if order == "little" {
		slices.Reverse(data)
	} else if order != "big" {
		return nil, ValueError.Errorf("byteorder must be either 'little' or 'big'")
	}
	return data, nil
}

func intToBytes(in *Interp, self Value, a Args) (Value, error) {
	length, order := 1, "big"
	if err := in.Unpack("to_bytes", a, "length?", &length, "byteorder?", &order); err != nil {
		return nil, err
	}
	v, err := in.integer(self)
	if err != nil {
		return nil, err
	}
	if err := in.Alloc(length, 1); err != nil {
		return nil, err
	}
	if n := toBig(v); n.Sign() < 0 || (n.BitLen()+7)/8 > length {
		return nil, OverflowError.Errorf("int too big to convert, or negative")
	}
	data, err := inByteOrder(toBig(v).FillBytes(make([]byte, length)), order)
	return Bytes(data), err
}

func intFromBytes(in *Interp, a Args) (Value, error) {
	var source Value
	order := "big"
	if err := in.Unpack("from_bytes", a, "bytes", &source, "byteorder?", &order); err != nil {
		return nil, err
	}
	b, err := in.toBytes(source)
	if err == nil {
		err = in.chargeInt(float64(8 * len(b)))
	}
	if err != nil {
		return nil, err
	}
	data, err := inByteOrder([]byte(b), order)
	return fromBig(new(big.Int).SetBytes(data)), err
}
