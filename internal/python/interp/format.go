package interp

import (
	"math"
	"strconv"
	"strings"
)

// formatSpec is a parsed format specification, or a directive of the % operator.
type formatSpec struct {
	fill         string
	align        byte // one of "<>^=", or 0 for the type's default
	sign         byte // one of "+- ", or 0
	positiveZero bool
	alternate    bool
	width        int
	group        byte // ',', '_' or 0
	precision    int  // -1 if absent
	verb         byte
}

// Format implements format(v, spec).
func (in *Interp) Format(v Value, spec string) (string, error) {
	if s, ok := v.(Str); ok && spec == "" {
		return string(s), nil
	}
	if m := special(v, "__format__"); m != nil {
		result, err := in.callSpecial(m, v, Str(spec))
		return textResult("__format__", result, err)
	}
	return in.nativeFormat(v, spec)
}

func (in *Interp) nativeFormat(v Value, text string) (string, error) {
	if formatter, ok := Unwrap(v).(Formatter); ok {
		return formatter.Format(in, text)
	}
	if text == "" {
		return in.ToStr(v)
	}
	s, isStr := AsStr(v)
	n := asNumber(v)
	if !isStr && n == nil {
		return "", TypeError.Errorf("unsupported format string passed to %s.__format__", TypeName(v))
	}
	spec, ok := parseSpec(text, isStr)
	switch {
	case !ok:
		return "", ValueError.Errorf("Invalid format specifier '%s' for object of type '%s'", text, TypeName(v))
	case !spec.suits(v):
		return "", ValueError.Errorf("Unknown format code '%c' for object of type '%s'", spec.verb, TypeName(v))
	case isStr:
		return in.formatStr(s, spec)
	case implements[Float](n) || spec.verbIn(floatVerbs):
		return in.formatFloat(n, spec)
	}
	return in.formatInt(n, spec)
}

const floatVerbs = "eEfFgG%"

func (s *formatSpec) verbIn(verbs string) bool { return strings.IndexByte(verbs, s.verb) >= 0 }

func (s *formatSpec) suits(v Value) bool {
	switch Unwrap(v).(type) {
	case Str:
		return s.verbIn("\x00s")
	case Float:
		return s.verbIn("\x00n" + floatVerbs)
	}
	return s.verbIn("\x00nbcdoxX" + floatVerbs)
}

// cursor reads a specification from left to right.
type cursor struct{ rest string }

// accept consumes and returns the next byte if it is one of options, else 0.
func (c *cursor) accept(options string) byte {
	if c.rest == "" || strings.IndexByte(options, c.rest[0]) < 0 {
		return 0
	}
	return c.next()
}

func (c *cursor) next() byte {
	b := c.rest[0]
	c.rest = c.rest[1:]
	return b
}

// number consumes digits, and returns -1 if there are none.
func (c *cursor) number() int {
	n := -1
	for c.rest != "" && isDigit(c.rest[0]) {
		n = min(max(n, 0)*10+int(c.next()-'0'), 2*maxAllocation)
	}
	return n
}

func parseSpec(text string, forStr bool) (spec formatSpec, ok bool) {
	const alignments = "<>^="
	c := cursor{text}
	if i := offset(text, 1); i < len(text) && strings.IndexByte(alignments, text[i]) >= 0 {
		spec.fill, c.rest = text[:i], text[i:]
	}
	spec.align = c.accept(alignments)
	spec.sign = c.accept("+- ")
	spec.positiveZero = c.accept("z") != 0
	spec.alternate = c.accept("#") != 0
	if spec.fill == "" && c.accept("0") != 0 {
		if spec.fill = "0"; spec.align == 0 && !forStr {
			spec.align = '='
		}
	}
	spec.width = c.number()
	spec.group = c.accept(",_")
	if spec.precision = -1; c.accept(".") != 0 {
		if spec.precision = c.number(); spec.precision < 0 {
			return spec, false
		}
	}
	if c.rest != "" {
		spec.verb = c.next()
	}
	badGroup := spec.group != 0 && spec.verbIn("cn") || spec.group == ',' && spec.verbIn("boxX")
	numericOnly := spec.sign != 0 || spec.positiveZero || spec.alternate || spec.group != 0 || spec.align == '='
	return spec, c.rest == "" && !badGroup && (!forStr || !numericOnly)
}

// justify pads prefix+body to the width. The alignment "=" pads between them.
func (in *Interp) justify(prefix, body string, spec formatSpec, align byte) (string, error) {
	if spec.align != 0 {
		align = spec.align
	}
	if spec.fill == "" {
		spec.fill = " "
	}
	gap := shortfall(body, spec.width-len(prefix))
	switch align {
	case '<':
		return in.pad(prefix+body, spec.fill, 0, gap)
	case '^':
		return in.pad(prefix+body, spec.fill, gap/2, gap-gap/2)
	case '=':
		body, err := in.pad(body, spec.fill, gap, 0)
		return prefix + body, err
	}
	return in.pad(prefix+body, spec.fill, gap, 0)
}

func (in *Interp) formatStr(s string, spec formatSpec) (string, error) {
	if spec.precision >= 0 {
		s = s[:offset(s, spec.precision)]
	}
	return in.justify("", s, spec, '<')
}

func (in *Interp) formatInt(n Value, spec formatSpec) (string, error) {
	if spec.precision >= 0 || spec.positiveZero || spec.verb == 'c' && (spec.sign != 0 || spec.alternate) {
		return "", ValueError.Errorf("Precision, sign or flag not allowed in this integer format specifier")
	}
	if spec.verb == 'c' {
		return in.formatChar(n, spec)
	}
	return in.formatDigits(n, spec)
}

func (in *Interp) formatChar(n Value, spec formatSpec) (string, error) {
	char, err := builtinChr(in, n)
	if IsError(err, ValueError) {
		err = OverflowError.Errorf("%%c arg not in range(0x110000)")
	}
	if err != nil {
		return "", err
	}
	return in.justify("", string(char.(Str)), spec, '>')
}

// formatDigits formats an int; a precision is the least number of digits.
func (in *Interp) formatDigits(n Value, spec formatSpec) (string, error) {
	base, prefix, groupSize := 10, "", 3
	if i := strings.IndexByte("boxX", spec.verb); i >= 0 {
		base, groupSize = [...]int{2, 8, 16, 16}[i], 4
		if spec.alternate {
			prefix = "0" + string(spec.verb)
		}
	}
	digits, err := intText(n, base)
	if err != nil {
		return "", err
	}
	digits, negative := strings.CutPrefix(digits, "-")
	if spec.verb == 'X' {
		digits = strings.ToUpper(digits)
	}
	if digits, err = in.pad(digits, "0", shortfall(digits, spec.precision), 0); err != nil {
		return "", err
	}
	return in.layOutNumber(spec.signOf(negative)+prefix, digits, "", groupSize, spec)
}

func (s *formatSpec) signOf(negative bool) string {
	switch {
	case negative:
		return "-"
	case s.sign == '+' || s.sign == ' ':
		return string(s.sign)
	}
	return ""
}

// layOutNumber groups the whole digits of a number and pads it.
func (in *Interp) layOutNumber(prefix, whole, rest string, groupSize int, spec formatSpec) (string, error) {
	if spec.group == 0 || whole == "" {
		return in.justify(prefix, whole+rest, spec, '>')
	}
	if spec.fill == "0" && spec.align == '=' {
		// Leading zeros are grouped too, and a number cannot start with a separator.
		room := spec.width - len(prefix) - len(rest)
		var err error
		if whole, err = in.pad(whole, "0", shortfall(whole, room-(room-1)/(groupSize+1)), 0); err != nil {
			return "", err
		}
	}
	var b strings.Builder
	for i := range len(whole) {
		if i > 0 && (len(whole)-i)%groupSize == 0 {
			b.WriteByte(spec.group)
		}
		b.WriteByte(whole[i])
	}
	return in.justify(prefix, b.String()+rest, spec, '>')
}

func (in *Interp) formatFloat(n Value, spec formatSpec) (string, error) {
	f, _, err := asFloat(n)
	if err == nil {
		err = in.Alloc(spec.precision, 4)
	}
	if err != nil {
		return "", err
	}
	suffix := ""
	if spec.verb == '%' {
		f, suffix = f*100, "%"
	}
	text, special := nonFinite(math.Abs(f))
	if !special {
		text = floatDigits(math.Abs(f), spec)
	}
	mantissa, _, _ := strings.Cut(text, "e")
	negative := math.Signbit(f) && !math.IsNaN(f) && (!spec.positiveZero || strings.Trim(mantissa, "0.") != "")
	if spec.verbIn("EFG") {
		text = strings.ToUpper(text)
	}
	rest := strings.TrimLeft(text, "0123456789")
	return in.layOutNumber(spec.signOf(negative), text[:len(text)-len(rest)], rest+suffix, 3, spec)
}

// floatDigits formats a finite float that is not negative.
func floatDigits(f float64, spec formatSpec) string {
	precision := spec.precision
	if precision < 0 {
		precision = 6
	}
	var text string
	switch {
	case spec.verbIn("fF%"):
		text = strconv.FormatFloat(f, 'f', precision, 64)
	case spec.verbIn("eE"):
		text = strconv.FormatFloat(f, 'e', precision, 64)
	case spec.verb == 0 && spec.precision < 0:
		text = floatRepr(f)
	default:
		text = generalDigits(f, max(precision, 1), spec)
	}
	if spec.alternate && !strings.Contains(text, ".") {
		mantissa, _, _ := strings.Cut(text, "e")
		text = mantissa + "." + text[len(mantissa):]
	}
	return text
}

// generalDigits rounds to significant digits and uses an exponent only if it must.
func generalDigits(f float64, significant int, spec formatSpec) string {
	mantissa, tail, _ := strings.Cut(strconv.FormatFloat(f, 'e', significant-1, 64), "e")
	exponent, _ := strconv.Atoi(tail)
	limit := significant
	if spec.verb == 0 {
		limit-- // leaves room for the ".0" that this form always has
	}
	if tail = "e" + tail; -4 <= exponent && exponent < limit {
		mantissa, tail = strconv.FormatFloat(f, 'f', significant-1-exponent, 64), ""
	}
	if !spec.alternate && strings.Contains(mantissa, ".") {
		mantissa = strings.TrimSuffix(strings.TrimRight(mantissa, "0"), ".")
	}
	if spec.verb == 0 && tail == "" && !strings.Contains(mantissa, ".") {
		tail = ".0"
	}
	return mantissa + tail
}
