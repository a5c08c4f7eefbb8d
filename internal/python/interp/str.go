package interp

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// asText returns the content of a Str or Bytes.
func asText(v Value) (string, bool) {
	switch v := v.(type) {
	case Str:
		return string(v), true
	case Bytes:
		return string(v), true
	}
	return "", false
}

// textLike returns a Str or Bytes, whichever model is.
func textLike(model Value, s string) Value {
	if _, ok := model.(Bytes); ok {
		return Bytes(s)
	}
	return Str(s)
}

// write appends to text whose length a program controls.
func (in *Interp) write(b *strings.Builder, s string) error {
	if err := in.Alloc(len(s), 2); err != nil {
		return err
	}
	b.WriteString(s)
	return nil
}

func isSpace(r rune) bool { return unicode.IsSpace(r) || 0x1c <= r && r <= 0x1f }

// chars splits text into characters.
func (in *Interp) chars(s string) ([]string, error) {
	if err := in.Alloc(len(s), valueSize); err != nil {
		return nil, err
	}
	return strings.Split(s, ""), nil
}

// offset returns where character n of s begins.
func offset(s string, n int) int {
	for i := range s {
		if n--; n < 0 {
			return i
		}
	}
	return len(s)
}

// substring returns count characters from start, of a string that has length of them.
func substring(s string, length, start, count int) string {
	if length == len(s) {
		return s[start : start+count]
	}
	s = s[offset(s, start):]
	return s[:offset(s, count)]
}

// Len implements Sized.
func (s Str) Len() int { return utf8.RuneCountInString(string(s)) }

// GetItem implements ItemGetter.
func (s Str) GetItem(in *Interp, key Value) (Value, error) {
	in.scan(len(s) / 4)
	length := s.Len()
	slice, ok := key.(*Slice)
	if !ok {
		i, err := in.position("string", key, length)
		if err != nil {
			return nil, err
		}
		return Str(substring(string(s), length, i, 1)), nil
	}
	start, step, count, err := slice.Indices(in, length)
	if err != nil || step == 1 {
		return Str(substring(string(s), length, max(start, 0), count)), err
	}
	chars, err := in.chars(string(s))
	if err == nil {
		chars, err = sliceOf(in, chars, slice, 1)
	}
	return Str(strings.Join(chars, "")), err
}

// Contains implements Container.
func (s Str) Contains(in *Interp, item Value) (bool, error) {
	sub, ok := AsStr(item)
	if !ok {
		return false, TypeError.Errorf("'in <string>' requires string as left operand, not %s", TypeName(item))
	}
	in.scan(len(s))
	return strings.Contains(string(s), sub), nil
}

// Iter implements Iterable.
func (s Str) Iter(*Interp) (Iterator, error) {
	return NewIterator(func(*Interp) (Value, error) {
		if s == "" {
			return nil, nil
		}
		_, size := utf8.DecodeRuneInString(string(s))
		char := s[:size]
		s = s[size:]
		return char, nil
	}), nil
}

func newStr(in *Interp, a Args) (Value, error) {
	var v Value = Str("")
	var encoding, policy string
	if err := in.Unpack("str", a, "object?", &v, "encoding?", &encoding, "errors?", &policy); err != nil {
		return nil, err
	}
	if encoding == "" && policy == "" {
		return strResult(in.ToStr(v))
	}
	b, ok := Unwrap(v).(Bytes)
	if !ok {
		return nil, TypeError.Errorf("decoding to str: need a bytes-like object, %s found", TypeName(v))
	}
	return in.decode(string(b), encoding, policy)
}
