package syntax

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// The limits on brackets and blocks are Python's own.
const (
	maxBrackets = 200
	maxBlocks   = 100
)

// scanner yields one token at a time. It never reads past the current token,
// which lets the parser take over inside an f-string.
type scanner struct {
	filename string
	// src has only "\n" for line ends, and ends with a newline and two NULs,
	// its only ones, so that no loop has to test for the end.
	src       string
	off       int // just after the current token
	line      int
	lineStart int

	tok     token
	pos     Pos
	start   int     // offset of the current token
	op      Op      // for tOp and tAugAssign
	literal literal // for tString and tFString
	unicode bool    // for tName: it is not all ASCII

	brackets    []bracket
	indents     []indent
	dedents     int  // tDedent tokens still to deliver
	atLineStart bool // the next token begins a logical line
}

// literal describes the spelling of a string token.
type literal struct {
	from, to            int // the text between the quotes
	quote               byte
	triple, raw, escape bool
	bytes, format       bool
}

type bracket struct {
	tok token
	pos Pos
}

// indent is a width measured with tabs of eight columns and of one. Python
// refuses indentation whose meaning depends on the choice.
type indent struct{ wide, narrow int }

func (s *scanner) fail(pos Pos, format string, args ...any) {
	panic(&Error{Filename: s.filename, Line: pos.Line(), Col: pos.Col(), Msg: fmt.Sprintf(format, args...)})
}

func (s *scanner) unsupported(pos Pos, what string) {
	s.fail(pos, "rcache does not support %s", what)
}

func (s *scanner) posAt(off int) Pos {
	return Pos(s.line<<colBits | min(off-s.lineStart+1, maxCol))
}

// newLine notes that a physical line begins at off.
func (s *scanner) newLine(off int) {
	s.line++
	s.lineStart = off
}

func (s *scanner) text() string { return s.src[s.start:s.off] }

// next moves to the next token.
func (s *scanner) next() {
	if s.atLineStart && s.indentation() {
		return
	}
	src, i := s.src, s.off
	for {
		switch src[i] {
		case ' ', '\t', '\f':
			i++
			continue
		case '#':
			i += strings.IndexByte(src[i:], '\n')
			continue
		case '\\':
			if src[i+1] != '\n' || src[i+2] == 0 {
				s.fail(s.posAt(i), "a backslash must be followed by a line that it continues")
			}
			i += 2
			s.newLine(i)
			continue
		case '\n':
			if len(s.brackets) > 0 {
				i++
				s.newLine(i)
				continue
			}
		}
		break
	}
	s.start, s.pos, s.off = i, s.posAt(i), i+1
	s.scan(src[i])
}

// scan reads the token that begins with c.
func (s *scanner) scan(c byte) {
	switch c {
	case '\n':
		s.tok, s.atLineStart = tNewline, true
		s.newLine(s.off)
	case ',', ';':
		s.tok = punctuation[c]
	case '(', '[', '{':
		s.tok = punctuation[c]
		s.open(s.tok, s.pos)
	case ')', ']', '}':
		s.tok = punctuation[c]
		s.close()
	case '"', '\'':
		s.literal = literal{}
		s.scanString(s.start)
	case '0', '1', '2', '3', '4', '5', '6', '7', '8', '9':
		s.scanNumber()
	case '.':
		s.scanDot()
	case 0:
		if n := len(s.brackets); n > 0 {
			s.fail(s.brackets[n-1].pos, "this bracket was never closed")
		}
		s.tok, s.off = tEOF, s.start
	default:
		if byteClass[c] == cWord || c >= utf8.RuneSelf {
			s.scanWord()
		} else {
			s.scanOperator(c)
		}
	}
}

func (s *scanner) open(tok token, pos Pos) {
	if len(s.brackets) == maxBrackets {
		s.fail(pos, "too many nested brackets")
	}
	s.brackets = append(s.brackets, bracket{tok, pos})
}

func (s *scanner) close() {
	n := len(s.brackets) - 1
	if n < 0 {
		s.fail(s.pos, "unmatched '%s'", s.text())
	}
	if opener := s.brackets[n]; opener.tok+1 != s.tok {
		s.fail(s.pos, "'%s' does not match the bracket opened on line %d", s.text(), opener.pos.Line())
	}
	s.brackets = s.brackets[:n]
}

// indentation skips blank lines and reports whether the line after them gave a
// tIndent or tDedent.
func (s *scanner) indentation() bool {
	if s.dedents > 0 {
		s.dedents--
		s.atLineStart = s.dedents > 0
		return true
	}
	width := s.measureIndent()
	s.atLineStart = false
	top := len(s.indents) - 1
	if width == s.indents[top] {
		return false
	}
	s.start, s.pos = s.off, s.posAt(s.off)
	if width.wide > s.indents[top].wide {
		s.pushIndent(width)
	} else {
		s.popIndents(width)
	}
	return true
}

func (s *scanner) measureIndent() indent {
	var width indent
	for src, i := s.src, s.off; ; i++ {
		switch src[i] {
		case ' ':
			width.wide++
			width.narrow++
		case '\t':
			width.wide += 8 - width.wide%8
			width.narrow++
		case '\f':
			width = indent{}
		case '#':
			i += strings.IndexByte(src[i:], '\n') - 1
		case '\n':
			width = indent{}
			s.newLine(i + 1)
		default:
			s.off = i
			return width
		}
	}
}

const mixedTabs = "inconsistent use of tabs and spaces in indentation"

func (s *scanner) pushIndent(width indent) {
	if width.narrow <= s.indents[len(s.indents)-1].narrow {
		s.fail(s.pos, mixedTabs)
	}
	if len(s.indents) == maxBlocks {
		s.fail(s.pos, "too many levels of indentation")
	}
	s.indents = append(s.indents, width)
	s.tok = tIndent
}

func (s *scanner) popIndents(width indent) {
	top := len(s.indents) - 1
	keep := top
	for width.wide < s.indents[keep].wide {
		keep--
	}
	if width.wide != s.indents[keep].wide {
		s.fail(s.pos, "unindent does not match any outer indentation level")
	}
	if width != s.indents[keep] {
		s.fail(s.pos, mixedTabs)
	}
	s.indents = s.indents[:keep+1]
	s.tok, s.dedents = tDedent, top-keep-1
	s.atLineStart = s.dedents > 0
}

func (s *scanner) scanWord() {
	src, i := s.src, s.start
	for byteClass[src[i]] == cWord {
		i++
	}
	c := src[i]
	if s.unicode = c >= utf8.RuneSelf; s.unicode {
		s.tok, s.off = tName, s.endOfUnicodeWord(i)
		return
	}
	if (c == '"' || c == '\'') && s.stringPrefix(src[s.start:i]) {
		s.scanString(i)
		return
	}
	s.tok, s.off = keyword(src[s.start:i]), i
}

func (s *scanner) endOfUnicodeWord(i int) int {
	for {
		r, size := utf8.DecodeRuneInString(s.src[i:])
		starts := r == '_' || unicode.In(r, unicode.L, unicode.Nl, unicode.Other_ID_Start)
		continues := unicode.In(r, unicode.Nd, unicode.Mn, unicode.Mc, unicode.Pc, unicode.Other_ID_Continue)
		switch {
		case starts, continues && i > s.start:
			i += size
		case r < utf8.RuneSelf:
			return i
		default:
			s.fail(s.posAt(i), "invalid character %#U", r)
		}
	}
}

func (s *scanner) stringPrefix(word string) bool {
	switch strings.ToLower(word) {
	case "u":
		s.literal = literal{}
	case "r":
		s.literal = literal{raw: true}
	case "b":
		s.literal = literal{bytes: true}
	case "f":
		s.literal = literal{format: true}
	case "rb", "br":
		s.literal = literal{raw: true, bytes: true}
	case "rf", "fr":
		s.literal = literal{raw: true, format: true}
	default:
		return false
	}
	return true
}

// scanString reads the string whose opening quote is at i.
func (s *scanner) scanString(i int) {
	src, lit := s.src, &s.literal
	lit.quote = src[i]
	lit.triple = src[i+1] == lit.quote && src[i+2] == lit.quote
	i += lit.quoteLen()
	if lit.format {
		s.tok, s.off = tFString, i
		return
	}
	for lit.from = i; ; {
		for byteClass[src[i]] != cString {
			i++
		}
		if lit.closesAt(src, i) {
			break
		}
		i = s.skipStringByte(lit, i, s.pos)
	}
	lit.to = i
	s.tok, s.off = tString, i+lit.quoteLen()
}

// skipStringByte steps over the byte at i, and over the next if this one escapes it.
func (s *scanner) skipStringByte(lit *literal, i int, opening Pos) int {
	c := s.src[i]
	if c == 0 || c == '\n' && !lit.triple {
		s.fail(opening, "unterminated string literal")
	}
	if c == '\\' {
		lit.escape = true
		i++
	}
	if s.src[i] == '\n' {
		s.newLine(i + 1)
	}
	return i + 1
}

func (lit *literal) quoteLen() int {
	if lit.triple {
		return 3
	}
	return 1
}

func (lit *literal) closesAt(src string, i int) bool {
	return src[i] == lit.quote && (!lit.triple || src[i+1] == lit.quote && src[i+2] == lit.quote)
}

func (s *scanner) scanDot() {
	switch {
	case isDigit(s.src[s.off]):
		s.scanNumber()
	case strings.HasPrefix(s.src[s.off:], ".."):
		s.tok = tEllipsis
		s.off += 2
	default:
		s.tok = tDot
	}
}

// scanNumber finds the end of a number. The parser checks its spelling.
func (s *scanner) scanNumber() {
	src := s.src
	span := func(i int, set string) int { return len(src) - len(strings.TrimLeft(src[i:], set)) }
	const decimal = "0123456789_"
	i := span(s.start, decimal)
	if src[s.start:i] == "0" && strings.IndexByte("xXoObB", src[i]) >= 0 {
		s.tok, s.off = tNumber, span(i+1, decimal+"abcdefABCDEF")
		return
	}
	if src[i] == '.' {
		i = span(i+1, decimal)
	}
	if src[i] == 'e' || src[i] == 'E' {
		j := i + 1
		if src[j] == '+' || src[j] == '-' {
			j++
		}
		if isDigit(src[j]) {
			i = span(j, decimal)
		}
	}
	if src[i] == 'j' || src[i] == 'J' {
		s.unsupported(s.pos, "complex numbers")
	}
	s.tok, s.off = tNumber, i
}

// accept takes the next byte into the token if it is c.
func (s *scanner) accept(c byte) bool {
	if s.src[s.off] != c {
		return false
	}
	s.off++
	return true
}

var (
	singleOps = [256]Op{
		'+': Add, '-': Sub, '*': Mul, '@': MatMul, '/': Div, '%': Mod, '|': BitOr, '^': BitXor, '&': BitAnd,
	}
	doubleOps = [256]Op{'*': Pow, '/': FloorDiv, '<': LShift, '>': RShift}
	equalsOps = [256]Op{'=': Eq, '!': NotEq, '<': LtE, '>': GtE}
	aloneOps  = [256]Op{'<': Lt, '>': Gt, '~': Invert}
)

func (s *scanner) scanOperator(c byte) {
	switch {
	case equalsOps[c] != 0 && s.accept('='):
		s.tok, s.op = tOp, equalsOps[c]
	case c == '=':
		s.tok = tAssign
	case c == ':' && s.accept('='):
		s.tok = tWalrus
	case c == ':':
		s.tok = tColon
	case c == '!':
		s.tok = tBang
	case c == '-' && s.accept('>'):
		s.tok = tArrow
	case doubleOps[c] != 0 && s.accept(c):
		s.arithmetic(doubleOps[c])
	case singleOps[c] != 0:
		s.arithmetic(singleOps[c])
	case aloneOps[c] != 0:
		s.tok, s.op = tOp, aloneOps[c]
	default:
		s.fail(s.pos, "invalid character %#U", rune(c))
	}
}

func (s *scanner) arithmetic(op Op) {
	s.tok, s.op = tOp, op
	if s.accept('=') {
		s.tok = tAugAssign
	}
}
