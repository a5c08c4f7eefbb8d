package interp

import (
	"errors"
	"math"
	"math/big"
	"strconv"
	"strings"

	"rcache/internal/python/syntax"
)

func init() {
	FloatType.Define(func() Members {
		return withSlots(Float(0), Members{
			"__new__": Constructor(newFloat),
			"real":    Field(func(f Float) Value { return f }),
			"imag":    Float(0),
			"is_integer": nullary(func(_ *Interp, f Float) (Value, error) {
				return Bool(math.Mod(float64(f), 1) == 0), nil
			}),
		})
	})
}

// asFloat converts v to a float64, and reports whether it is a number.
func asFloat(v Value) (f float64, ok bool, err error) {
	switch n := asNumber(v).(type) {
	case Int:
		return float64(n), true, nil
	case Float:
		return float64(n), true, nil
	case *BigInt:
		if f, _ = n.n.Float64(); math.IsInf(f, 0) {
			err = OverflowError.Errorf("int too large to convert to float")
		}
		return f, true, err
	}
	return 0, false, nil
}

// floatToInt truncates f.
func floatToInt(f float64) (Value, error) {
	switch {
	case math.IsNaN(f):
		return nil, ValueError.Errorf("cannot convert float NaN to integer")
	case math.IsInf(f, 0):
		return nil, OverflowError.Errorf("cannot convert float infinity to integer")
	}
	n, _ := big.NewFloat(f).Int(nil)
	return fromBig(n), nil
}

func floatOperator(op syntax.Op, x, y Value) (Value, error) {
	if op == syntax.MatMul || op > syntax.Pow {
		return NotImplemented, nil
	}
	a, _, err := asFloat(x)
	if err != nil {
		return nil, err
	}
	b, _, err := asFloat(y)
	if err != nil {
		return nil, err
	}
	switch op {
	case syntax.Add:
		return Float(a + b), nil
	case syntax.Sub:
		return Float(a - b), nil
	case syntax.Mul:
		return Float(a * b), nil
	case syntax.Pow:
		return floatPower(a, b)
	default:
		return divideFloats(op, a, b)
	}
}

func divideFloats(op syntax.Op, a, b float64) (Value, error) {
	if b == 0 {
		return nil, ZeroDivisionError.Errorf("float division by zero")
	}
	if op == syntax.Div {
		return Float(a / b), nil
	}
	remainder := math.Mod(a, b)
	quotient := (a - remainder) / b
	if remainder == 0 {
		remainder = math.Copysign(0, b)
	} else if (remainder < 0) != (b < 0) {
		remainder += b
		quotient--
	}
	if op == syntax.Mod {
		return Float(remainder), nil
	}
	if quotient == 0 {
		return Float(math.Copysign(0, a/b)), nil
	}
	// The quotient is whole but for rounding errors.
	whole := math.Floor(quotient)
	if quotient-whole > 0.5 {
		whole++
	}
	return Float(whole), nil
}

func floatPower(a, b float64) (Value, error) {
	finite := !math.IsInf(a, 0) && !math.IsInf(b, 0)
	result := math.Pow(a, b)
	switch {
	case !finite:
	case a == 0 && b < 0:
		return nil, ZeroDivisionError.Errorf("0.0 cannot be raised to a negative power")
	case a < 0 && math.Abs(math.Mod(b, 1)) > 0:
		return nil, Unsupported.Errorf("complex numbers")
	case math.IsInf(result, 0):
		return nil, OverflowError.Errorf("numerical result out of range")
	case a != 0 && !math.IsNaN(a) && b == math.Trunc(b) && math.Abs(b) <= 1024:
		result = precisePower(a, int64(b))
	}
	return Float(result), nil
}

// precisePower rounds once, as the C library does; math.Pow rounds at each step.
func precisePower(a float64, n int64) float64 {
	const precision = 192
	base, result := big.NewFloat(a).SetPrec(precision), big.NewFloat(1).SetPrec(precision)
	for rest := max(n, -n); rest > 0; rest /= 2 {
		if rest%2 == 1 {
			result.Mul(result, base)
		}
		base.Mul(base, base)
	}
	if n < 0 {
		result.Quo(big.NewFloat(1), result)
	}
	f, _ := result.Float64()
	return f
}

// floatRepr returns the shortest text that reads back as f.
func floatRepr(f float64) string {
	if s, ok := nonFinite(f); ok {
		return s
	}
	if abs := math.Abs(f); abs >= 1e16 || abs != 0 && abs < 1e-4 {
		return strconv.FormatFloat(f, 'e', -1, 64)
	}
	s := strconv.FormatFloat(f, 'f', -1, 64)
	if !strings.Contains(s, ".") {
		s += ".0"
	}
	return s
}

func nonFinite(f float64) (string, bool) {
	switch {
	case math.IsNaN(f):
		return "nan", true
	case math.IsInf(f, 1):
		return "inf", true
	}
	return "-inf", math.IsInf(f, -1)
}

func newFloat(in *Interp, a Args) (Value, error) {
	var x Value = Float(0)
	if err := in.Unpack("float", a, "x?", &x); err != nil {
		return nil, err
	}
	if m := special(x, "__float__"); m != nil {
		var err error
		if x, err = in.callSpecial(m, x); err != nil {
			return nil, err
		}
	}
	if s, ok := asText(Unwrap(x)); ok {
		if f, ok := parseFloat(strings.TrimFunc(s, isSpace)); ok {
			return Float(f), in.Step(len(s))
		}
		return nil, ValueError.Errorf("could not convert string to float: %s", in.describe(Unwrap(x)))
	}
	f, ok, err := asFloat(x)
	if !ok {
		err = TypeError.Errorf("float() argument must be a string or a real number, not '%s'", TypeName(x))
	}
	return Float(f), err
}

func parseFloat(s string) (float64, bool) {
	if _, rest := cutSign(s); strings.EqualFold(rest, "nan") {
		return math.NaN(), true
	}
	for i := range len(s) {
		if s[i] == '_' && (i == 0 || i == len(s)-1 || !isDigit(s[i-1]) || !isDigit(s[i+1])) {
			return 0, false
		}
	}
	f, err := strconv.ParseFloat(strings.ReplaceAll(s, "_", ""), 64)
	return f, (err == nil || errors.Is(err, strconv.ErrRange)) && !strings.ContainsAny(s, "xX")
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// roundNumber rounds to a multiple of 10**-digits, with ties to even.
func roundNumber(n Value, digits int) (Value, error) {
	const beyondFloats = 400
	f, isFloat := n.(Float)
	if _, infinite := nonFinite(float64(f)); infinite || digits > beyondFloats || !isFloat && digits >= 0 {
		return n, nil
	}
	exact, _ := exactFloat(n).Rat(nil)
	places := min(max(digits, -digits), beyondFloats+exact.Num().BitLen())
	scale := new(big.Rat).SetInt(new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(places)), nil))
	if digits < 0 {
		scale.Inv(scale)
	}
	exact.Mul(exact, scale)
	whole, rest := new(big.Int).DivMod(exact.Num(), exact.Denom(), new(big.Int))
	if half := rest.Lsh(rest, 1).Cmp(exact.Denom()); half > 0 || half == 0 && whole.Bit(0) == 1 {
		whole.Add(whole, big.NewInt(1))
	}
	exact.Quo(exact.SetInt(whole), scale)
	if !isFloat {
		return fromBig(exact.Num()), nil
	}
	rounded, _ := exact.Float64()
	if math.IsInf(rounded, 0) {
		return nil, OverflowError.Errorf("rounded value too large to represent")
	}
	return Float(math.Copysign(rounded, float64(f))), nil
}
