package regex

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

const maxNesting = 200

// translator rewrites a Python pattern in the engine's dialect, which is that of
// .NET. It numbers all groups and escapes all punctuation, so that none of the
// engine's own syntax is reached by accident.
type translator struct {
	src    []rune
	pos    int
	out    []byte
	flags  Flags
	names  []string
	open   []group
	closed []int
	// atom is where in out the item that a quantifier would repeat begins, or -1.
	atom int
}

type group struct {
	start  int
	outer  Flags
	number int // 0 unless it captures
}

func (t *translator) translate() error {
	for t.pos < len(t.src) {
		if err := t.item(t.take()); err != nil {
			return err
		}
	}
	if len(t.open) > 0 {
		return errors.New("missing )")
	}
	return nil
}

// take returns the next character, or -1 at the end.
func (t *translator) take() rune {
	if t.pos == len(t.src) {
		return -1
	}
	t.pos++
	return t.src[t.pos-1]
}

// ahead returns up to n of the next characters.
func (t *translator) ahead(n int) string { return string(t.src[t.pos:min(t.pos+n, len(t.src))]) }

func (t *translator) skip(prefix string) bool {
	if t.ahead(len(prefix)) != prefix {
		return false
	}
	t.pos += len(prefix)
	return true
}

// until takes the text before the next end, and that end.
func (t *translator) until(end rune) (string, bool) {
	n := slices.Index(t.src[t.pos:], end)
	if n < 0 {
		return "", false
	}
	text := t.ahead(n)
	t.pos += n + 1
	return text, true
}

func (t *translator) emitAtom(text string) {
	t.atom = len(t.out)
	t.out = append(t.out, text...)
}

// emitFixed writes something that cannot be repeated.
func (t *translator) emitFixed(text string) {
	t.emitAtom(text)
	t.atom = -1
}

func literal(c rune) string {
	if isLetter(c) || isDigit(c) || c > 0xFFFF {
		return string(c)
	}
	return fmt.Sprintf(`\u%04X`, c)
}

func (t *translator) item(c rune) error {
	verbose := t.flags&Verbose != 0
	switch {
	case verbose && strings.ContainsRune(" \t\n\r\v\f", c):
	case verbose && c == '#':
		if _, found := t.until('\n'); !found {
			t.pos = len(t.src)
		}
	case c == '\\':
		return t.escape()
	case c == '[':
		return t.class()
	case c == '(':
		return t.openGroup()
	case c == ')':
		return t.closeGroup()
	case c == '*', c == '+', c == '?':
		return t.repeat(string(c))
	case c == '{':
		return t.brace()
	case c == '^', c == '$', c == '|':
		t.emitFixed(string(c))
	case c == '.':
		t.emitAtom(".")
	default:
		t.emitAtom(literal(c))
	}
	return nil
}

// brace reads {m,n}, where either may be missing. Any other brace is literal.
func (t *translator) brace() error {
	const longest = 24
	inside, _, closed := strings.Cut(t.ahead(longest), "}")
	low, high, ranged := strings.Cut(inside, ",")
	if !closed || inside == "" || leadingDigits(low+high, longest) != low+high {
		t.emitAtom(literal('{'))
		return nil
	}
	t.pos += len(inside) + 1
	if ranged {
		inside = cmp.Or(low, "0") + "," + high
	}
	return t.repeat("{" + inside + "}")
}

func (t *translator) repeat(quantifier string) error {
	if t.atom < 0 {
		return errors.New("nothing to repeat")
	}
	t.out = append(t.out, quantifier...)
	if t.skip("?") {
		t.out = append(t.out, '?')
	} else if t.skip("+") {
		t.out = append(slices.Insert(t.out, t.atom, []byte("(?>")...), ')')
	}
	t.atom = -1
	return nil
}

func (t *translator) push(opening string) error {
	if len(t.open) == maxNesting {
		return errors.New("too many nested groups")
	}
	g := group{start: len(t.out), outer: t.flags}
	if opening == "(" {
		g.number = len(t.names) - 1
	}
	t.open = append(t.open, g)
	t.emitFixed(opening)
	return nil
}

func (t *translator) closeGroup() error {
	if len(t.open) == 0 {
		return errors.New("unbalanced parenthesis")
	}
	g := t.open[len(t.open)-1]
	t.open = t.open[:len(t.open)-1]
	t.out = append(t.out, ')')
	t.atom, t.flags = g.start, g.outer
	if g.number > 0 {
		t.closed = append(t.closed, g.number)
	}
	return nil
}

func (t *translator) openGroup() error {
	for _, kind := range []string{"?:", "?=", "?!", "?<=", "?<!", "?>"} {
		if t.skip(kind) {
			return t.push("(" + kind)
		}
	}
	name := ""
	switch {
	case t.skip("?P<"):
		if name, _ = t.until('>'); name == "" || isDigit(rune(name[0])) || slices.Contains(t.names, name) {
			return errors.New("bad or repeated group name")
		}
	case t.skip("?P="):
		name, _ = t.until(')')
		return t.backreference(name)
	case t.skip("?("):
		name, _ = t.until(')')
		if n := groupNumber(t.names, name); n > 0 {
			return t.push(fmt.Sprintf("(?(%d)", n))
		}
		return fmt.Errorf("unknown group %q", name)
	case t.skip("?#"):
		if _, found := t.until(')'); !found {
			return errors.New("unterminated comment")
		}
		return nil
	case t.skip("?"):
		return t.inlineFlags()
	}
	t.names = append(t.names, name)
	return t.push("(")
}

func (t *translator) backreference(name string) error {
	n := groupNumber(t.names, name)
	if n <= 0 || slices.ContainsFunc(t.open, func(g group) bool { return g.number == n }) {
		return fmt.Errorf("unknown or open group %q", name)
	}
	t.emitAtom(fmt.Sprintf(`\k<%d>`, n))
	return nil
}

func flagFor(c rune) Flags {
	if i := strings.IndexRune("imsuxa", c); i >= 0 {
		return [...]Flags{IgnoreCase, Multiline, DotAll, Unicode, Verbose, ASCII}[i]
	}
	return 0
}

// engineFlags spells the flags that the engine itself applies.
func engineFlags(on, off Flags) string {
	letters := func(flags Flags) string {
		return strings.Map(func(c rune) rune {
			if flags&flagFor(c) == 0 {
				return -1
			}
			return c
		}, "ims")
	}
	return strings.TrimSuffix(letters(on)+"-"+letters(off), "-")
}

func (t *translator) inlineFlags() error {
	var on, off Flags
	for set := &on; ; {
		switch c := t.take(); {
		case flagFor(c) != 0:
			*set |= flagFor(c)
		case c == '-' && set == &on:
			set = &off
		case c == ':':
			err := t.push("(?" + engineFlags(on, off) + ":")
			t.flags = t.flags&^off | on
			return err
		case c == ')' && on != 0 && set == &on && len(t.open) == 0:
			t.flags |= on // for the whole pattern
			return nil
		default:
			return errors.New("unknown extension or flag")
		}
	}
}

// category returns \d, \s, \w or an opposite of them for use inside a class, or "".
func (t *translator) category(c rune) string {
	const above = "\\u0080-\U0010FFFF"
	i := strings.IndexRune("dswDSW", c)
	switch {
	case i < 0:
		return ""
	case t.flags&(ASCII|Bytes) == 0:
		return `\` + string(c)
	}
	return [...]string{
		`0-9`, `\t-\r\x20`, `0-9A-Z_a-z`,
		`\x00-\x2F\x3A-\x7F` + above,
		`\x00-\x08\x0E-\x1F\x21-\x7F` + above,
		`\x00-\x2F\x3A-\x40\x5B-\x5E\x60\x7B-\x7F` + above,
	}[i]
}

func (t *translator) escape() error {
	_, octalSize := octal(t.ahead(3))
	if digits := leadingDigits(t.ahead(2), 2); digits != "" && octalSize == 0 {
		t.pos += len(digits)
		return t.backreference(digits)
	}
	const word = `[0-9A-Z_a-z]`
	const boundary = `(?<=` + word + `)(?!` + word + `)|(?<!` + word + `)(?=` + word + `)`
	switch c := t.take(); {
	case c == 'A':
		t.emitFixed(`\A`)
	case c == 'Z':
		t.emitFixed(`\z`)
	case (c == 'b' || c == 'B') && t.flags&(ASCII|Bytes) == 0:
		t.emitFixed(`\` + string(c))
	case c == 'b':
		t.emitFixed("(?=" + boundary + ")")
	case c == 'B':
		t.emitFixed("(?!" + boundary + ")")
	case t.category(c) != "":
		t.emitAtom("[" + t.category(c) + "]")
	default:
		code, err := t.escapedCharacter(c)
		t.emitAtom(literal(code))
		return err
	}
	return nil
}

// escapedCharacter decodes an escape whose first character c has been taken.
func (t *translator) escapedCharacter(c rune) (rune, error) {
	switch {
	case c == 'x', c == 'u', c == 'U':
		size := 2 << strings.IndexRune("xuU", c)
		digits := t.ahead(size)
		if code, err := strconv.ParseUint(digits, 16, 31); err == nil && len(digits) == size && code <= utf8.MaxRune {
			t.pos += size
			return rune(code), nil
		}
	case '0' <= c && c <= '7':
		code := c - '0'
		for n := 1; n < 3 && strings.ContainsAny(t.ahead(1), "01234567"); n++ {
			code = code*8 + t.take() - '0'
		}
		return code, nil
	case c == 'b':
		return '\b', nil
	case control(c) != 0:
		return control(c), nil
	case c >= 0 && !isLetter(c) && !isDigit(c):
		return c, nil
	}
	return 0, errors.New("bad escape")
}

func (t *translator) class() error {
	t.emitAtom("[")
	if t.skip("^") {
		t.out = append(t.out, '^')
	}
	for first := true; first || !t.skip("]"); first = false {
		low, text, err := t.classMember()
		if err != nil {
			return err
		}
		if t.ahead(2) != "-]" && t.skip("-") {
			high, highText, err := t.classMember()
			if err != nil {
				return err
			}
			if low < 0 || high < low {
				return errors.New("bad character range")
			}
			text += "-" + highText
		}
		t.out = append(t.out, text...)
	}
	t.out = append(t.out, ']')
	return nil
}

// classMember reads a character, or a category, for which c is -1.
func (t *translator) classMember() (c rune, text string, err error) {
	switch c = t.take(); c {
	case -1:
		err = errors.New("unterminated character set")
	case '\\':
		c = t.take()
		if text := t.category(c); text != "" {
			return -1, text, nil
		}
		c, err = t.escapedCharacter(c)
	}
	return c, literal(c), err
}
