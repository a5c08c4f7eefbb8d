package syntax

import (
	"bytes"
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

const (
	// maxSource keeps every line number within a Pos.
	maxSource = 1<<(32-colBits) - 2
	// maxDepth bounds the height of a tree, and so the stack of whatever walks it.
	maxDepth = 3000
)

// Error reports source that is not Python, or is Python that rcache does not support.
type Error struct {
	Filename  string
	Line, Col int
	Msg       string
}

func (e *Error) Error() string {
	return fmt.Sprintf("%s:%d:%d: %s", e.Filename, e.Line, e.Col, e.Msg)
}

// Parse parses the UTF-8 source of one file, of at most 4 MiB. It copies src,
// which the caller may reuse. Any error is an *Error.
func Parse(filename string, src []byte) (module *Module, err error) {
	p := newParser(filename)
	defer func() {
		switch r := recover().(type) {
		case nil:
		case *Error:
			err = r
		default:
			err = &Error{Filename: filename, Line: p.line, Col: 1, Msg: fmt.Sprint("internal error in the parser: ", r)}
		}
	}()
	p.load(src)
	p.next()
	return &Module{Pos: firstPos, Filename: filename, Body: p.stmtsUntil(tEOF)}, nil
}

const firstPos Pos = 1<<colBits | 1

// parser is a recursive-descent parser. It reports an error by panicking with an *Error.
type parser struct {
	scanner
	scope scope
	depth int

	names     slab[Name]
	strs      slab[Str]
	calls     slab[Call]
	attrs     slab[Attribute]
	exprStmts slab[ExprStmt]
	exprs     lists[Expr]
	stmts     lists[Stmt]
	keywords  lists[Keyword]
}

// scope is what the parser knows of the innermost function, class or module.
type scope struct {
	nested, function, loop bool
	yields                 int
}

func newParser(filename string) *parser {
	p := &parser{scanner: scanner{
		filename: filename, line: 1, atLineStart: true,
		brackets: make([]bracket, 0, 8), indents: make([]indent, 1, 8),
	}}
	p.exprs.stack = make([]Expr, 0, 8)
	p.stmts.stack = make([]Stmt, 0, 32)
	p.keywords.stack = make([]Keyword, 0, 4)
	return p
}

// load copies src into the form that the scanner needs.
func (p *parser) load(src []byte) {
	if len(src) > maxSource {
		p.fail(firstPos, "the file is larger than 4 MiB")
	}
	src = bytes.TrimPrefix(src, []byte("\ufeff"))
	if bytes.IndexByte(src, '\r') >= 0 {
		src = bytes.ReplaceAll(bytes.ReplaceAll(src, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	}
	if !utf8.Valid(src) || bytes.IndexByte(src, 0) >= 0 {
		p.failOnEncoding(src)
	}
	var b strings.Builder
	b.Grow(len(src) + 3)
	b.Write(src)
	if !bytes.HasSuffix(src, []byte("\n")) {
		b.WriteByte('\n')
	}
	b.WriteString("\x00\x00")
	p.src = b.String()
}

func (p *parser) failOnEncoding(src []byte) {
	for i := 0; ; {
		r, size := utf8.DecodeRune(src[i:])
		if r == 0 || r == utf8.RuneError && size == 1 {
			p.fail(p.posAt(i), "byte %#02x is not UTF-8 text: save the file as UTF-8", src[i])
		}
		if i += size; r == '\n' {
			p.newLine(i)
		}
	}
}

// deeper counts one more level of the tree. The caller restores p.depth.
func (p *parser) deeper() {
	if p.depth++; p.depth > maxDepth {
		p.fail(p.pos, "the code is nested too deeply")
	}
}

// got consumes the current token if it is tok.
func (p *parser) got(tok token) bool {
	if p.tok != tok {
		return false
	}
	p.next()
	return true
}

func (p *parser) atOp(op Op) bool { return p.tok == tOp && p.op == op }

func (p *parser) gotOp(op Op) bool { return p.atOp(op) && p.got(tOp) }

func (p *parser) want(tok token) {
	if p.tok != tok {
		p.expected(tokenText[tok])
	}
	p.next()
}

func (p *parser) expected(what string) {
	var found string
	switch p.tok {
	case tAsync, tAwait:
		p.unsupported(p.pos, "async and await")
	case tEOF, tNewline, tIndent, tDedent:
		found = tokenText[p.tok]
	case tString, tFString:
		found = "a string"
	default:
		found = fmt.Sprintf("'%.40s'", p.text())
	}
	p.fail(p.pos, "invalid syntax: expected %s, found %s", what, found)
}

func (p *parser) identifier() string {
	id := p.text()
	if p.unicode {
		id = norm.NFKC.String(id)
	}
	p.want(tName)
	return id
}

// attempt runs parse, and rewinds if that fails. It must stay within one logical line.
func (p *parser) attempt(parse func()) (ok bool) {
	saved, scope, depth := p.scanner, p.scope, p.depth
	saved.brackets = append([]bracket(nil), p.brackets...)
	exprs, keywords := p.exprs.mark(), p.keywords.mark()
	defer func() {
		switch r := recover().(type) {
		case nil:
		case *Error:
			p.scanner, p.scope, p.depth = saved, scope, depth
			p.exprs.finish(exprs)
			p.keywords.finish(keywords)
		default:
			panic(r)
		}
	}()
	parse()
	return true
}
