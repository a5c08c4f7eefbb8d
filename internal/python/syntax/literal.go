package syntax

import (
	"errors"
	"math/big"
	"strconv"
	"strings"
	"unicode/utf8"
)

// maxDigits is Python's limit on a decimal literal.
const maxDigits = 4300

// number converts the current token. Go's spelling of numbers is Python's,
// but for a leading zero.
func (p *parser) number() Expr {
	text := p.text()
	prefixed := len(text) > 1 && strings.IndexByte("xXoObB", text[1]) >= 0
	switch {
	case len(text) > maxDigits:
		p.fail(p.pos, "the number has more than %d digits", maxDigits)
	case !prefixed && strings.ContainsAny(text, ".eE"):
		if f, err := strconv.ParseFloat(text, 64); err == nil || errors.Is(err, strconv.ErrRange) {
			return &Float{Pos: p.pos, Value: f}
		}
	case !prefixed && text[0] == '0' && strings.Trim(text, "0_") != "":
		p.fail(p.pos, "a decimal integer cannot begin with 0: write 0o for octal")
	default:
		if n, err := strconv.ParseInt(text, 0, 64); err == nil {
			return &Int{Pos: p.pos, Value: n}
		}
		if n, ok := new(big.Int).SetString(text, 0); ok {
			return &Int{Pos: p.pos, Big: n}
		}
	}
	p.fail(p.pos, "invalid number %q", text)
	return nil
}

func (p *parser) atString() bool { return p.tok == tString || p.tok == tFString }

// stringLiterals parses one or more adjacent string literals.
func (p *parser) stringLiterals() Expr {
	pos, isBytes := p.pos, p.literal.bytes
	j := joiner{pos: pos}
	if p.tok == tString && !isBytes {
		value := p.stringValue()
		if p.next(); !p.atString() {
			s := p.strs.new()
			s.Pos, s.Value = pos, value
			return s
		}
		j.addText(value)
	}
	for ; p.atString(); p.next() {
		switch lit := p.literal; {
		case lit.bytes != isBytes:
			p.fail(p.pos, "cannot mix bytes and text literals")
		case lit.format:
			j.formatted = true
			p.fstringParts(&j, &lit, p.pos, 0)
		default:
			j.addText(p.stringValue())
		}
	}
	if isBytes {
		return &Bytes{Pos: pos, Value: string(j.text)}
	}
	return j.result()
}

// joiner gathers the pieces of a string, merging text that is adjacent.
type joiner struct {
	pos       Pos
	formatted bool
	text      []byte
	parts     []Expr
}

func (j *joiner) addText(text string) { j.text = append(j.text, text...) }

func (j *joiner) flush() {
	if len(j.text) > 0 {
		j.parts = append(j.parts, &Str{Pos: j.pos, Value: string(j.text)})
		j.text = j.text[:0]
	}
}

func (j *joiner) addField(field *Formatted) {
	j.flush()
	j.formatted = true
	j.parts = append(j.parts, field)
}

func (j *joiner) result() Expr {
	if !j.formatted {
		return &Str{Pos: j.pos, Value: string(j.text)}
	}
	j.flush()
	return &FString{Pos: j.pos, Parts: j.parts}
}

func (p *parser) stringValue() string {
	lit := &p.literal
	text := p.src[lit.from:lit.to]
	if lit.bytes && utf8.RuneCountInString(text) != len(text) {
		p.fail(p.pos, "a bytes literal can hold only ASCII characters")
	}
	return p.unescape(lit, text)
}

var simpleEscapes = [256]byte{
	'\\': '\\', '\'': '\'', '"': '"', 'a': '\a', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t', 'v': '\v',
}

func (p *parser) unescape(lit *literal, text string) string {
	if !lit.escape || lit.raw {
		return text
	}
	out := make([]byte, 0, len(text))
	for {
		i := strings.IndexByte(text, '\\')
		if i < 0 || i == len(text)-1 {
			return string(append(out, text...))
		}
		out = append(out, text[:i]...)
		code, size := p.escape(text[i+1:], lit.bytes)
		text = text[i+1+size:]
		switch {
		case code < 0:
		case lit.bytes:
			out = append(out, byte(code))
		default:
			out = utf8.AppendRune(out, code)
		}
	}
}

// escape decodes what follows a backslash, and returns how many bytes that took.
// The code is negative for a continued line.
func (p *parser) escape(text string, inBytes bool) (code rune, size int) {
	switch c := text[0]; {
	case c == '\n':
		return -1, 1
	case simpleEscapes[c] != 0:
		return rune(simpleEscapes[c]), 1
	case '0' <= c && c <= '7':
		for ; size < min(3, len(text)) && '0' <= text[size] && text[size] <= '7'; size++ {
			code = code*8 + rune(text[size]-'0')
		}
		return code, size
	case c == 'x':
		return p.hexEscape(text, 2)
	case c == 'u' && !inBytes:
		return p.hexEscape(text, 4)
	case c == 'U' && !inBytes:
		return p.hexEscape(text, 8)
	case c == 'N' && !inBytes:
		p.unsupported(p.pos, `\N{name}: write the character or its \u escape`)
	}
	return '\\', 0
}

func (p *parser) hexEscape(text string, digits int) (code rune, size int) {
	n, err := strconv.ParseUint(text[1:min(1+digits, len(text))], 16, 31)
	if err != nil || len(text) <= digits || n > utf8.MaxRune {
		p.fail(p.pos, `invalid \%c escape: it takes %d hexadecimal digits that name a character`, text[0], digits)
	}
	if !utf8.ValidRune(rune(n)) {
		p.unsupported(p.pos, "surrogate characters in a string")
	}
	return rune(n), 1 + digits
}

// maxSpecNesting is Python's limit on fields within format specifications.
const maxSpecNesting = 2

// fstringParts reads text and fields from p.off. At nesting 0 it stops after the
// closing quote; in a format specification, before the closing brace.
func (p *parser) fstringParts(j *joiner, lit *literal, opening Pos, nesting int) {
	src := p.src
	for {
		i := p.endOfFStringText(lit, opening)
		j.addText(p.unescape(lit, src[p.off:i]))
		switch c := src[i]; {
		case c == lit.quote && nesting == 0:
			p.off = i + lit.quoteLen()
			return
		case c == lit.quote:
			p.fail(p.posAt(i), "f-string: expected '}'")
		case nesting == 0 && src[i+1] == c:
			j.addText(src[i : i+1])
			p.off = i + 2
		case c == '{' && nesting > maxSpecNesting:
			p.fail(p.posAt(i), "f-string: fields are nested too deeply")
		case c == '{':
			p.fstringField(j, lit, i, nesting)
		case nesting == 0:
			p.fail(p.posAt(i), "f-string: a single '}' is not allowed")
		default:
			p.off = i
			return
		}
	}
}

// endOfFStringText returns the offset of the next brace or closing quote.
func (p *parser) endOfFStringText(lit *literal, opening Pos) int {
	src, i := p.src, p.off
	for src[i] != '{' && src[i] != '}' && !lit.closesAt(src, i) {
		if src[i] == '\\' && (src[i+1] == '{' || src[i+1] == '}') {
			return i + 1
		}
		i = p.skipStringByte(lit, i, opening)
	}
	return i
}

// fstringField parses the field whose opening brace is at offset brace.
func (p *parser) fstringField(j *joiner, lit *literal, brace, nesting int) {
	field := &Formatted{Pos: p.posAt(brace)}
	p.open(tLBrace, field.Pos)
	p.off = brace + 1
	p.next()
	field.Value = p.yieldOrExprList()
	echo := p.got(tAssign)
	if echo {
		j.addText(p.src[brace+1 : p.start])
	}
	if p.tok == tBang {
		field.Conversion = p.src[p.off]
		p.next()
		if name := p.text(); name != "s" && name != "r" && name != "a" || name[0] != field.Conversion {
			p.fail(p.pos, "f-string: the conversion must be !s, !r or !a")
		}
		p.next()
	}
	if p.tok == tColon || p.tok == tWalrus {
		p.off = p.start + 1
		spec := joiner{pos: p.pos}
		p.fstringParts(&spec, lit, field.Pos, nesting+1)
		field.Spec = spec.result()
		p.next()
	}
	if p.tok != tRBrace {
		p.expected("'}'")
	}
	if echo && field.Conversion == 0 && field.Spec == nil {
		field.Conversion = 'r'
	}
	j.addField(field)
}
