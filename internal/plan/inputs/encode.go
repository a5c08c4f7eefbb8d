package inputs

import (
	"encoding/binary"
	"fmt"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"

	"rcache/internal/python/syntax"
)

// encoder writes syntax in a form that ignores layout, comments, docstrings
// and annotations, and in which different programs always differ. The form is
// part of every hash: a change to it needs a new scheme.
//
// It also notes each symbol that the code can read.
type encoder struct {
	out   []byte
	reads []symbol
	// inClass is set for code that runs in a class body, where a bare name may be a member.
	inClass bool
	// omit, if set, picks statements to leave out of blocks outside functions.
	omit func(syntax.Stmt) bool
}

func (e *encoder) number(n int) { e.out = binary.AppendUvarint(e.out, uint64(n)) }

func (e *encoder) text(texts ...string) {
	for _, s := range texts {
		e.number(len(s))
		e.out = append(e.out, s...)
	}
}

func (e *encoder) read(kind symbolKind, name string) {
	e.reads = append(e.reads, symbol{kind, name})
}

// node writes a tag and a list of expressions, some of which may be nil.
func (e *encoder) node(tag string, operands ...syntax.Expr) {
	e.text(tag)
	e.number(len(operands))
	for _, x := range operands {
		e.expr(x)
	}
}

func (e *encoder) blocks(blocks ...[]syntax.Stmt) {
	for _, block := range blocks {
		for _, s := range block {
			if !isInert(s) && (e.omit == nil || !e.omit(s)) {
				e.stmt(s)
			}
		}
		e.text("end")
	}
}

// isInert reports whether s is a docstring or a pass.
func isInert(s syntax.Stmt) bool {
	if x, ok := s.(*syntax.ExprStmt); ok {
		_, isText := x.Value.(*syntax.Str)
		return isText
	}
	_, isPass := s.(*syntax.Pass)
	return isPass
}

// within runs encode in the scope of a new function or class.
func (e *encoder) within(class bool, encode func()) {
	inClass, omit := e.inClass, e.omit
	e.inClass, e.omit = class, nil
	encode()
	e.inClass, e.omit = inClass, omit
}

// targets writes what is assigned to. Binding a name does not read it.
func (e *encoder) targets(tag string, targets ...syntax.Expr) {
	e.text(tag)
	e.number(len(targets))
	for _, t := range targets {
		switch t := t.(type) {
		case *syntax.Name:
			e.text("bind", t.ID)
		case *syntax.Tuple:
			e.targets("unpack", t.Elts...)
		default:
			e.expr(t)
		}
	}
}

func (e *encoder) stmt(s syntax.Stmt) {
	switch s := s.(type) {
	case *syntax.FuncDef:
		e.node("def", s.Decorators...)
		e.text(s.Name)
		e.params(&s.Params)
		e.within(false, func() { e.blocks(s.Body) })
	case *syntax.ClassDef:
		e.classHeader(s)
		e.within(true, func() { e.blocks(s.Body) })
	case *syntax.If:
		e.node("if", s.Test)
		e.blocks(s.Body, s.Else)
	case *syntax.For:
		e.targets("for", s.Target)
		e.expr(s.Iter)
		e.blocks(s.Body, s.Else)
	case *syntax.While:
		e.node("while", s.Test)
		e.blocks(s.Body, s.Else)
	case *syntax.With:
		for _, item := range s.Items {
			e.node("with", item.Context, item.Target)
		}
		e.text("do")
		e.blocks(s.Body)
	case *syntax.Try:
		e.text("try")
		e.number(len(s.Handlers))
		for _, h := range s.Handlers {
			e.node(h.Name, h.Type)
			e.blocks(h.Body)
		}
		e.blocks(s.Body, s.Else, s.Finally)
	default:
		e.simpleStmt(s)
	}
}

func (e *encoder) classHeader(s *syntax.ClassDef) {
	e.node("class", s.Decorators...)
	e.node(s.Name, s.Bases...)
	e.keywords(s.Keywords)
}

func (e *encoder) simpleStmt(s syntax.Stmt) {
	switch s := s.(type) {
	case *syntax.ExprStmt:
		e.node("eval", s.Value)
	case *syntax.Assign:
		e.targets("=", s.Targets...)
		e.expr(s.Value)
		if hidesPackage(s) {
			e.reads = append(e.reads, everything)
		}
	case *syntax.AnnAssign:
		e.targets(":=", s.Target)
		e.expr(s.Value)
	case *syntax.AugAssign:
		e.node(s.Op.String()+"=", s.Target, s.Value)
	case *syntax.Return:
		e.node("return", s.Value)
	case *syntax.Delete:
		e.node("del", s.Targets...)
	case *syntax.Raise:
		e.node("raise", s.Exc, s.Cause)
	case *syntax.Assert:
		e.node("assert", s.Test, s.Msg)
	case *syntax.Import:
		e.aliases("import", s.Names)
	case *syntax.ImportFrom:
		e.aliases("from "+strings.Repeat(".", s.Level)+s.Module, s.Names)
	case *syntax.Global:
		e.text("global", strings.Join(s.Names, ","))
	case *syntax.Nonlocal:
		e.text("nonlocal", strings.Join(s.Names, ","))
	case *syntax.Break:
		e.text("break")
	case *syntax.Continue:
		e.text("continue")
	case *syntax.Pass:
	default:
		panic(fmt.Sprintf("inputs: no canonical form for %T", s))
	}
}

func (e *encoder) aliases(tag string, names []syntax.Alias) {
	for _, a := range names {
		e.text(tag, a.Name, a.AsName)
		if a.AsName != "" {
			e.read(global, a.Name)
		}
	}
}

func (e *encoder) params(ps *syntax.Params) {
	e.number(ps.PosOnly)
	e.number(len(ps.Positional))
	e.text(strconv.FormatBool(ps.VarArgs != nil), strconv.FormatBool(ps.KwArgs != nil))
	all := ps.All()
	e.number(len(all))
	for _, p := range all {
		e.node(p.Name, p.Default)
	}
}

func (e *encoder) keywords(keywords []syntax.Keyword) {
	e.number(len(keywords))
	for _, k := range keywords {
		e.node(k.Name, k.Value)
	}
}

func (e *encoder) expr(x syntax.Expr) {
	switch x := x.(type) {
	case nil:
		e.text("")
	case *syntax.Name:
		e.name(x.ID)
	case *syntax.Str:
		e.text("str", x.Value)
		if strings.Contains(x.Value, ".") {
			e.read(fileName, path.Base(x.Value))
		}
		if strings.Contains(x.Value, "*") && isPatchName(x.Value) {
			e.reads = append(e.reads, anyPatch)
		}
	case *syntax.Call:
		e.call(x)
	case *syntax.Attribute:
		e.node(".", x.Value)
		e.text(x.Attr)
		e.attribute(x.Value, x.Attr)
	case *syntax.Bytes:
		e.text("bytes", x.Value)
	case *syntax.Int:
		e.text("int", strconv.FormatInt(x.Value, 10), x.Big.Text(16))
	case *syntax.Float:
		e.text("float", strconv.FormatUint(math.Float64bits(x.Value), 16))
	case *syntax.Bool:
		e.text(strconv.FormatBool(x.Value))
	case *syntax.None:
		e.text("None")
	case *syntax.Ellipsis:
		e.text("...")
	case *syntax.Lambda:
		e.text("lambda")
		e.params(&x.Params)
		e.within(false, func() { e.expr(x.Body) })
	default:
		e.display(x)
	}
}

func (e *encoder) display(x syntax.Expr) {
	switch x := x.(type) {
	case *syntax.FString:
		e.node("fstring", x.Parts...)
	case *syntax.Formatted:
		e.node("field", x.Value, x.Spec)
		e.number(int(x.Conversion))
	case *syntax.List:
		e.node("list", x.Elts...)
	case *syntax.Tuple:
		e.node("tuple", x.Elts...)
	case *syntax.Set:
		e.node("set", x.Elts...)
	case *syntax.Dict:
		e.text("dict")
		e.number(len(x.Items))
		for _, item := range x.Items {
			e.node(":", item.Key, item.Value)
		}
	case *syntax.Comp:
		e.node("comprehension", x.Key, x.Elt)
		e.number(int(x.Kind))
		e.number(len(x.Clauses))
		for _, c := range x.Clauses {
			e.targets("for", c.Target)
			e.expr(c.Iter)
			e.node("if", c.Ifs...)
		}
	default:
		e.operation(x)
	}
}

func (e *encoder) operation(x syntax.Expr) {
	switch x := x.(type) {
	case *syntax.Subscript:
		e.node("[]", x.Value, x.Index)
	case *syntax.Slice:
		e.node("slice", x.Lower, x.Upper, x.Step)
	case *syntax.Starred:
		e.node("star", x.Value)
	case *syntax.UnaryOp:
		e.node(x.Op.String(), x.Operand)
	case *syntax.BinOp:
		e.node(x.Op.String(), x.Left, x.Right)
	case *syntax.BoolOp:
		e.node(x.Op.String(), x.Left, x.Right)
	case *syntax.Compare:
		e.node("compare", x.Left)
		e.number(len(x.Rest))
		for _, c := range x.Rest {
			e.node(c.Op.String(), c.Right)
		}
	case *syntax.IfExp:
		e.node("choose", x.Test, x.Body, x.Else)
	case *syntax.NamedExpr:
		e.node("walrus", x.Target, x.Value)
	case *syntax.Yield:
		e.node("yield", x.Value)
	case *syntax.YieldFrom:
		e.node("yield from", x.Value)
	default:
		panic(fmt.Sprintf("inputs: no canonical form for %T", x))
	}
}

// reflective are the names through which code can read anything.
var reflective = []string{"globals", "locals", "vars", "eval", "exec", "__dict__"}

func (e *encoder) name(id string) {
	e.text("name", id)
	e.read(global, id)
	if e.inClass {
		e.read(member, id)
	}
}

func (e *encoder) call(x *syntax.Call) {
	e.node("call", x.Args...)
	e.expr(x.Func)
	e.keywords(x.Keywords)
	name := calledName(x)
	if slices.Contains(reflective, name) {
		e.reads = append(e.reads, everything)
	}
	if (name == "getattr" || name == "hasattr") && len(x.Args) > 1 {
		if attr, ok := x.Args[1].(*syntax.Str); ok {
			e.read(global, attr.Value)
			e.read(member, attr.Value)
		}
	}
}

func (e *encoder) attribute(receiver syntax.Expr, attr string) {
	if slices.Contains(reflective, attr) && isPackage(receiver) {
		e.reads = append(e.reads, everything)
	}
	e.read(global, attr) // The receiver may be a module.
	if isPackage(receiver) {
		e.read(member, attr)
	}
}

// isPackage reports whether x is one of the ways to name a package, a builder or
// their classes, which tells self.versions from spec.versions.
func isPackage(x syntax.Expr) bool {
	var name string
	switch x := x.(type) {
	case *syntax.Name:
		name = x.ID
	case *syntax.Attribute:
		name = x.Attr
	case *syntax.Call:
		name = calledName(x)
	default:
		return false
	}
	switch name {
	case "self", "cls", "pkg", "package", "builder", "__class__", "super", "type":
		return true
	}
	name = strings.TrimLeft(name, "_")
	return name != "" && 'A' <= name[0] && name[0] <= 'Z'
}

// hidesPackage reports an assignment such as p = self, after which code reads a package under a name that
// isPackage does not know.
func hidesPackage(s *syntax.Assign) bool {
	var name string
	switch value := s.Value.(type) {
	case *syntax.Name:
		name = value.ID
	case *syntax.Attribute:
		name = value.Attr
	}
	isInstance := slices.Contains([]string{"self", "pkg", "package", "builder"}, name)
	return isInstance && slices.ContainsFunc(s.Targets, func(target syntax.Expr) bool { return !isPackage(target) })
}

// calledName returns the name of the function that x calls, or "" if that is not a bare name.
func calledName(x *syntax.Call) string {
	if name, ok := x.Func.(*syntax.Name); ok {
		return name.ID
	}
	return ""
}
