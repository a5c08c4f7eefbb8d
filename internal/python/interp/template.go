package interp

import (
	"strings"
)

// formatField converts and formats the value of a replacement field.
func (in *Interp) formatField(v Value, conversion byte, spec string) (string, error) {
	if conversion != 0 {
		s, err := in.convert(v, conversion)
		if err != nil {
			return "", err
		}
		v = Str(s)
	}
	return in.Format(v, spec)
}

func (in *Interp) convert(v Value, conversion byte) (string, error) {
	switch conversion {
	case 's':
		return in.ToStr(v)
	case 'r':
		return in.Repr(v)
	case 'a':
		return in.ascii(v)
	}
	return "", ValueError.Errorf("Unknown conversion specifier %c", conversion)
}

// template expands the fields of str.format.
type template struct {
	args     Args
	mapping  Value // replaces the keywords, for format_map
	next     int   // the number of the next field that has none
	numbered bool
}

func strFormat(in *Interp, s string, a Args) (Value, error) {
	t := template{args: a}
	return strResult(t.expand(in, s, 0))
}

func strFormatMap(in *Interp, s string, a Args) (Value, error) {
	mapping, err := oneArg("format_map", a)
	if err != nil {
		return nil, err
	}
	t := template{mapping: mapping}
	return strResult(t.expand(in, s, 0))
}

func (t *template) expand(in *Interp, s string, depth int) (string, error) {
	if !strings.ContainsAny(s, "{}") {
		return s, nil
	}
	if depth > 1 {
		return "", ValueError.Errorf("Max string recursion exceeded")
	}
	var b strings.Builder
	for s != "" {
		var text string
		var err error
		switch i := strings.IndexAny(s, "{}"); {
		case i < 0:
			text, s = s, ""
		case i > 0:
			text, s = s[:i], s[i:]
		case len(s) > 1 && s[1] == s[0]:
			text, s = s[:1], s[2:]
		case len(s) == 1 || s[0] == '}':
			err = ValueError.Errorf("Single '%c' encountered in format string", s[0])
		default:
			text, s, err = t.expandField(in, s[1:], depth)
		}
		if err == nil {
			err = in.write(&b, text)
		}
		if err != nil {
			return "", err
		}
	}
	return b.String(), nil
}

// expandField expands the field that s starts within, and returns what follows it.
func (t *template) expandField(in *Interp, s string, depth int) (text, rest string, err error) {
	name, conversion, spec, rest, ok := splitField(s)
	if !ok {
		return "", "", ValueError.Errorf("expected '}' after a field name, a conversion or a format specifier")
	}
	v, err := t.lookup(in, name)
	if err != nil {
		return "", "", err
	}
	if spec, err = t.expand(in, spec, depth+1); err != nil {
		return "", "", err
	}
	text, err = in.formatField(v, conversion, spec)
	return text, rest, err
}

func splitField(s string) (name string, conversion byte, spec, rest string, ok bool) {
	end := 0
	for inKey := false; end < len(s) && (inKey || strings.IndexByte("{}!:", s[end]) < 0); end++ {
		inKey = s[end] == '[' || inKey && s[end] != ']'
	}
	name, c := s[:end], cursor{s[end:]}
	if len(c.rest) > 1 && c.accept("!") != 0 {
		conversion = c.next()
	}
	if c.accept(":") == 0 {
		ok = c.accept("}") != 0
		return name, conversion, "", c.rest, ok
	}
	open := 1
	for i := range len(c.rest) {
		switch c.rest[i] {
		case '{':
			open++
		case '}':
			if open--; open == 0 {
				return name, conversion, c.rest[:i], c.rest[i+1:], true
			}
		}
	}
	return "", 0, "", "", false
}

// cutAccessor splits off the start of a field name, up to the next "." or "[".
func cutAccessor(name string) (first, rest string) {
	if i := strings.IndexAny(name, ".["); i >= 0 {
		return name[:i], name[i:]
	}
	return name, ""
}

// fieldNumber returns the number that name consists of, or -1.
func fieldNumber(name string) int {
	c := cursor{name}
	if n := c.number(); c.rest == "" {
		return n
	}
	return -1
}

func (t *template) lookup(in *Interp, name string) (Value, error) {
	first, rest := cutAccessor(name)
	v, err := t.argument(in, first)
	for rest != "" && err == nil {
		key, after, closed := strings.Cut(rest[1:], "]")
		switch {
		case rest[0] == '.':
			name, rest = cutAccessor(rest[1:])
			v, err = in.GetAttr(v, name)
		case rest[0] != '[' || !closed || key == "":
			err = ValueError.Errorf("malformed field name in format string")
		case fieldNumber(key) >= 0:
			v, err = in.GetItem(v, Int(fieldNumber(key)))
			rest = after
		default:
			v, err = in.GetItem(v, Str(key))
			rest = after
		}
	}
	return v, err
}

func (t *template) argument(in *Interp, name string) (Value, error) {
	i := fieldNumber(name)
	switch {
	case name == "":
		i = t.next
		t.next++
	case i >= 0:
		t.numbered = true
	case t.mapping != nil:
		return in.GetItem(t.mapping, Str(name))
	case t.args.Keyword(name) == nil:
		return nil, KeyError.New(Str(name))
	default:
		return t.args.Keyword(name), nil
	}
	if t.numbered && t.next > 0 {
		return nil, ValueError.Errorf("cannot switch between automatic field numbering and manual field specification")
	}
	if i >= len(t.args.Pos) {
		return nil, IndexError.Errorf("Replacement index %d out of range for positional args tuple", i)
	}
	return t.args.Pos[i], nil
}
