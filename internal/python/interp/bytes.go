package interp

import (
	"encoding/hex"
	"fmt"
	"strings"
	"unicode/utf8"
)

func init() { BytesType.Define(bytesMembers) }

// Len implements Sized.
func (b Bytes) Len() int { return len(b) }

// GetItem implements ItemGetter.
func (b Bytes) GetItem(in *Interp, key Value) (Value, error) {
	if s, ok := key.(*Slice); ok {
		if start, step, count, err := s.Indices(in, len(b)); step == 1 && err == nil {
			return b[start : start+count], nil
		}
		in.scan(len(b))
		data, err := sliceOf(in, []byte(b), s, 1)
		return Bytes(data), err
	}
	i, err := in.position("byte", key, len(b))
	if err != nil {
		return nil, err
	}
	return Int(b[i]), nil
}

// Contains implements Container.
func (b Bytes) Contains(in *Interp, item Value) (bool, error) {
	in.scan(len(b))
	if IsInstance(item, IntType) {
		item = Tuple{item}
	} else if !IsInstance(item, BytesType) {
		return false, needBytes(item)
	}
	sub, err := in.toBytes(item)
	return strings.Contains(string(b), string(sub)), err
}

func needBytes(v Value) error {
	return TypeError.Errorf("a bytes-like object is required, not '%s'", TypeName(v))
}

// Iter implements Iterable.
func (b Bytes) Iter(*Interp) (Iterator, error) {
	i := 0
	return NewIterator(func(*Interp) (Value, error) {
		if i++; i > len(b) {
			return nil, nil
		}
		return Int(b[i-1]), nil
	}), nil
}

// toBytes converts bytes or an iterable of ints.
func (in *Interp) toBytes(v Value) (Bytes, error) {
	if b, ok := Unwrap(v).(Bytes); ok {
		return b, nil
	}
	var data []byte
	err := in.Iterate(v, func(item Value) error {
		n, err := in.Index(item)
		if err != nil {
			return err
		}
		if n < 0 || n > 0xff {
			return ValueError.Errorf("bytes must be in range(0, 256)")
		}
		data = append(data, byte(n))
		return in.Alloc(1, 2)
	})
	return Bytes(data), err
}

func newBytes(in *Interp, a Args) (Value, error) {
	var source Value = Bytes("")
	var encoding, policy string
	if err := in.Unpack("bytes", a, "source?", &source, "encoding?", &encoding, "errors?", &policy); err != nil {
		return nil, err
	}
	s, isStr := AsStr(source)
	switch {
	case isStr != (encoding != ""):
		return nil, TypeError.Errorf("bytes() takes an encoding with a string argument, and only then")
	case isStr:
		return in.encode(s, encoding, policy)
	case !isIndex(source):
		return in.toBytes(source)
	}
	if n, ok := AsInt(source); ok && n < 0 {
		return nil, ValueError.Errorf("negative count")
	}
	return in.repeat(Bytes("\x00"), source)
}

func bytesMembers() Members {
	raw := func(method textMethod) Value {
		return Method(func(in *Interp, b Bytes, a Args) (Value, error) { return method(in, string(b), a) })
	}
	m := Members{
		"__new__": Constructor(newBytes),
		"decode":  raw(codecMethod("decode", (*Interp).decode)),
		"hex":     raw(transform(func(s string) string { return hex.EncodeToString([]byte(s)) })),
		"fromhex": NewBuiltin("fromhex", func(in *Interp, a Args) (Value, error) {
			var s string
			if err := in.Unpack("fromhex", a, "string", &s); err != nil {
				return nil, err
			}
			data, err := hex.DecodeString(strings.Join(strings.Fields(s), ""))
			if err != nil {
				return nil, ValueError.Errorf("non-hexadecimal number found in fromhex() arg")
			}
			return Bytes(data), in.Alloc(len(s), 1)
		}),
	}
	methods := textMethods()
	methods["splitlines"] = func(in *Interp, s string, a Args) (Value, error) { return in.splitLines(s, a, "\n\r") }
	methods["isascii"] = predicate(func(s string) bool {
		return onlyChars(s, func(r rune) bool { return r%opaqueBase < utf8.RuneSelf })
	})
	for name, method := range methods {
		m[name] = Method(func(in *Interp, b Bytes, a Args) (Value, error) { return in.bytesMethod(name, method, b, a) })
	}
	return withSlots(Bytes(""), m)
}

// The methods of bytes are those of str, run on text in which each byte is one
// character. A byte that str would take for a letter or a space, but bytes must
// not, is moved to a private-use block for the while.
const opaqueBase = 0xe000

func widen(b string) string {
	var s strings.Builder
	s.Grow(len(b))
	for i := range len(b) {
		r := rune(b[i])
		if !isASCII(r) || 0x1c <= r && r <= 0x1f {
			r += opaqueBase
		}
		s.WriteRune(r)
	}
	return s.String()
}

// narrow turns the strings in the result of a method back into bytes.
func narrow(v Value) Value {
	if s, ok := v.(Str); ok {
		data := make([]byte, 0, len(s))
		for _, r := range s {
			data = append(data, byte(r&0xff))
		}
		return Bytes(data)
	}
	items, _ := AsItems(v)
	for i, item := range items {
		items[i] = narrow(item)
	}
	return v
}

func widenValue(v Value) (Value, error) {
	switch native := Unwrap(v).(type) {
	case Bytes:
		return Str(widen(string(native))), nil
	case Str:
		return nil, needBytes(v)
	case Tuple:
		wide := make(Tuple, len(native))
		for i, item := range native {
			var err error
			if wide[i], err = widenValue(item); err != nil {
				return nil, err
			}
		}
		return wide, nil
	}
	return v, nil
}

func (in *Interp) bytesMethod(name string, method textMethod, b Bytes, a Args) (Value, error) {
	args := append(Tuple{}, a.Pos...)
	for _, kw := range a.Kw {
		args = append(args, kw.Value)
	}
	if name == "join" && len(args) == 1 {
		parts, err := in.Collect(args[0])
		if err != nil {
			return nil, err
		}
		args[0] = Tuple(parts)
	}
	wide, err := widenValue(args)
	if err != nil {
		return nil, err
	}
	args = wide.(Tuple)
	wideArgs := Args{Pos: args[:len(a.Pos)]}
	for i, kw := range a.Kw {
		wideArgs.Kw = append(wideArgs.Kw, KwArg{kw.Name, args[len(a.Pos)+i]})
	}
	in.scan(4 * len(b))
	result, err := method(in, widen(string(b)), wideArgs)
	if err != nil {
		return nil, err
	}
	return narrow(result), nil
}

func codecMethod(name string, convert func(in *Interp, s, encoding, policy string) (Value, error)) textMethod {
	return func(in *Interp, s string, a Args) (Value, error) {
		var encoding, policy string
		if err := in.Unpack(name, a, "encoding?", &encoding, "errors?", &policy); err != nil {
			return nil, err
		}
		return convert(in, s, encoding, policy)
	}
}

// codec returns the usual name of an encoding and its highest code point.
func codec(encoding string) (name string, highest rune, err error) {
	switch strings.NewReplacer("-", "", "_", "").Replace(strings.ToLower(encoding)) {
	case "", "utf8":
		return "utf-8", utf8.MaxRune, nil
	case "ascii", "usascii":
		return "ascii", 0x7f, nil
	case "latin1", "iso88591":
		return "latin-1", 0xff, nil
	}
	return "", 0, Unsupported.Errorf("the encoding %q", encoding)
}

func (in *Interp) encode(s, encoding, policy string) (Value, error) {
	name, highest, err := codec(encoding)
	if err != nil || highest == utf8.MaxRune {
		return Bytes(s), err
	}
	var data []byte
	for i, r := range []rune(s) {
		switch {
		case r <= highest:
			data = append(data, byte(r&0xff))
		case policy == "replace":
			data = append(data, '?')
		case policy == "backslashreplace":
			data = append(data, escapeRune(r)...)
		case policy == "" || policy == "strict":
			return nil, UnicodeEncodeError.Errorf(
				"'%s' codec can't encode character '%s' in position %d: ordinal not in range(%d)",
				name, escapeRune(r), i, highest+1)
		case policy != "ignore":
			return nil, Unsupported.Errorf("the error handler %q", policy)
		}
	}
	return Bytes(data), in.Alloc(len(s), 4)
}

func (in *Interp) decode(data, encoding, policy string) (Value, error) {
	name, highest, err := codec(encoding)
	if in.scan(len(data)); err != nil || highest == utf8.MaxRune && utf8.ValidString(data) {
		return Str(data), err
	}
	var b strings.Builder
	for i, size := 0, 0; i < len(data); i += size {
		r, valid := rune(data[i]), rune(data[i]) <= highest
		if size = 1; highest == utf8.MaxRune {
			r, size = utf8.DecodeRuneInString(data[i:])
			valid = r != utf8.RuneError || size > 1
		}
		switch {
		case valid:
			b.WriteRune(r)
		case policy == "replace":
			b.WriteRune(utf8.RuneError)
		case policy == "surrogateescape":
			b.WriteByte(data[i])
		case policy == "backslashreplace":
			fmt.Fprintf(&b, `\x%02x`, data[i])
		case policy == "" || policy == "strict":
			return nil, UnicodeDecodeError.Errorf("'%s' codec can't decode byte %#02x in position %d", name, data[i], i)
		case policy != "ignore":
			return nil, Unsupported.Errorf("the error handler %q", policy)
		}
	}
	return Str(b.String()), in.Alloc(b.Len(), 2)
}
