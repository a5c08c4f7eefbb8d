package interp

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// ToStr implements str(v).
func (in *Interp) ToStr(v Value) (string, error) {
	if s, ok := v.(Str); ok {
		return string(s), nil
	}
	return in.text(v, "__str__", (*Interp).nativeStr)
}

// Repr implements repr(v).
func (in *Interp) Repr(v Value) (string, error) { return in.text(v, "__repr__", (*Interp).nativeRepr) }

// describe returns the repr of v for an error message.
func (in *Interp) describe(v Value) string {
	if s, err := in.Repr(v); err == nil {
		return s
	}
	return "<" + TypeName(v) + " object>"
}

func (in *Interp) text(v Value, method string, native func(*Interp, Value) (string, error)) (string, error) {
	if m := special(v, method); m != nil {
		result, err := in.callSpecial(m, v)
		return textResult(method, result, err)
	}
	if err := in.enter(); err != nil {
		return "", err
	}
	defer in.leave()
	return native(in, v)
}

func textResult(method string, result Value, err error) (string, error) {
	if err != nil {
		return "", err
	}
	s, ok := AsStr(result)
	if !ok {
		return "", TypeError.Errorf("%s returned non-string (type %s)", method, TypeName(result))
	}
	return s, nil
}

func (in *Interp) nativeStr(v Value) (string, error) {
	switch native := Unwrap(v).(type) {
	case Str:
		return string(native), nil
	case Stringer:
		return native.Str(in)
	}
	return in.Repr(v)
}

func (in *Interp) nativeRepr(v Value) (string, error) {
	switch native := Unwrap(v).(type) {
	case Constant:
		return [...]string{"None", "NotImplemented", "Ellipsis"}[native], nil
	case Bool:
		if native {
			return "True", nil
		}
		return "False", nil
	case Int, *BigInt:
		return intText(native, 10)
	case Float:
		return floatRepr(float64(native)), nil
	case Str:
		return quote(string(native), false), in.Alloc(len(native), 4)
	case Bytes:
		return "b" + quote(string(native), true), in.Alloc(len(native), 4)
	case *List:
		return in.reprItems(v, "[", native.Items, "]")
	case Tuple:
		if len(native) == 1 {
			return in.reprItems(v, "(", native, ",)")
		}
		return in.reprItems(v, "(", native, ")")
	case *Dict:
		return in.reprDict(native)
	case *Set:
		return in.reprSet(v, native)
	case *Slice:
		return in.reprItems(v, "slice(", native.parts(), ")")
	case Reprer:
		return native.Repr(in)
	}
	return in.reprObject(v)
}

func (in *Interp) reprObject(v Value) (string, error) {
	switch v := v.(type) {
	case *Class:
		return "<class '" + v.fullName() + "'>", nil
	case *Module:
		if v.File != "" {
			return fmt.Sprintf("<module '%s' from '%s'>", v.Name, v.File), nil
		}
		return "<module '" + v.Name + "' (built-in)>", nil
	case *Function:
		return fmt.Sprintf("<function %s at %#x>", callableName(v), address(v)), nil
	case *Builtin, *nativeMethod:
		return "<built-in function " + callableName(v) + ">", nil
	case *BoundMethod:
		self, err := in.Repr(v.Self)
		return "<bound method " + callableName(v.Func) + " of " + self + ">", err
	}
	return fmt.Sprintf("<%s object at %#x>", v.Type().fullName(), address(v)), nil
}

// address identifies an object that Go holds by reference, and is 0 for others.
func address(v Value) uintptr {
	if r := reflect.ValueOf(v); r.Kind() == reflect.Pointer || r.Kind() == reflect.Slice {
		return r.Pointer()
	}
	return 0
}

func (in *Interp) reprItems(owner Value, open string, items []Value, end string) (string, error) {
	return in.reprJoined(owner, open, items, end, ", ")
}

// reprJoined puts ", " and odd by turns between the items of a container. It
// shows a container that holds itself as an ellipsis.
func (in *Interp) reprJoined(owner Value, open string, items []Value, end, odd string) (string, error) {
	if slices.ContainsFunc(in.printing, func(v Value) bool { return Is(v, owner) }) {
		return open + "..." + strings.TrimPrefix(end, ","), nil
	}
	outer := in.printing
	defer func() { in.printing = outer }()
	in.printing = append(in.printing, owner)
	var b strings.Builder
	b.WriteString(open)
	for i, item := range items {
		if i > 0 {
			b.WriteString([...]string{", ", odd}[i%2])
		}
		s, err := in.Repr(item)
		if err == nil {
			err = in.write(&b, s)
		}
		if err != nil {
			return "", err
		}
	}
	b.WriteString(end)
	return b.String(), nil
}

func (in *Interp) reprDict(d *Dict) (string, error) {
	items := make([]Value, 0, 2*d.Len())
	for key, v := range d.All() {
		items = append(items, key, v)
	}
	return in.reprJoined(d, "{", items, "}", ": ")
}

func (in *Interp) reprSet(v Value, s *Set) (string, error) {
	items := slices.Collect(s.All())
	switch {
	case len(items) == 0:
		return TypeName(v) + "()", nil
	case v.Type() == SetType:
		return in.reprItems(v, "{", items, "}")
	}
	return in.reprItems(v, TypeName(v)+"({", items, "})")
}

// quote returns a literal for a str, or for bytes without the prefix.
func quote(s string, isBytes bool) string {
	mark := '\''
	if strings.Contains(s, "'") && !strings.Contains(s, `"`) {
		mark = '"'
	}
	var b strings.Builder
	b.Grow(len(s) + 2)
	b.WriteRune(mark)
	for i, size := 0, 0; i < len(s); i += size {
		var r rune
		if r, size = utf8.DecodeRuneInString(s[i:]); isBytes {
			r, size = rune(s[i]), 1
		} else if r == utf8.RuneError && size == 1 {
			r = surrogateBase + rune(s[i])
		}
		switch {
		case r == mark || r == '\\':
			b.WriteByte('\\')
			b.WriteRune(r)
		case unicode.IsPrint(r) && (isASCII(r) || !isBytes):
			b.WriteRune(r)
		default:
			b.WriteString(escapeRune(r))
		}
	}
	b.WriteRune(mark)
	return b.String()
}

// surrogateBase plus a byte that is not UTF-8 is how Python shows that byte in a str.
const surrogateBase = 0xdc00

func escapeRune(r rune) string {
	switch {
	case r == '\n':
		return `\n`
	case r == '\r':
		return `\r`
	case r == '\t':
		return `\t`
	case r <= 0xff:
		return fmt.Sprintf(`\x%02x`, r)
	case r <= 0xffff:
		return fmt.Sprintf(`\u%04x`, r)
	}
	return fmt.Sprintf(`\U%08x`, r)
}

// ascii implements ascii(v).
func (in *Interp) ascii(v Value) (string, error) {
	s, err := in.Repr(v)
	if err != nil {
		return "", err
	}
	b, err := in.encode(s, "ascii", "backslashreplace")
	s, _ = asText(b)
	return s, err
}
