package syntax

import "strings"

// simpleStmts pushes the statements of one line.
func (p *parser) simpleStmts() {
	first, pos := p.text(), p.pos
	for {
		p.stmts.push(p.simpleStmt())
		if !p.got(tSemi) || p.tok == tNewline {
			break
		}
	}
	if p.tok != tNewline && (first == "match" || first == "type") {
		p.unsupported(pos, "the "+first+" statement")
	}
	p.want(tNewline)
}

func (p *parser) simpleStmt() Stmt {
	pos := p.pos
	switch p.tok {
	case tPass:
		p.next()
		return &Pass{pos}
	case tBreak:
		p.keywordIn(p.scope.loop, "a loop")
		return &Break{pos}
	case tContinue:
		p.keywordIn(p.scope.loop, "a loop")
		return &Continue{pos}
	case tReturn:
		p.keywordIn(p.scope.function, "a function")
		return &Return{Pos: pos, Value: p.optionalExprList()}
	case tGlobal:
		p.next()
		return &Global{Pos: pos, Names: p.identifiers()}
	case tNonlocal:
		p.keywordIn(p.scope.nested, "a function")
		return &Nonlocal{Pos: pos, Names: p.identifiers()}
	case tRaise:
		return p.raiseStmt()
	case tDel:
		return p.delStmt()
	case tAssert:
		p.next()
		return &Assert{Pos: pos, Test: p.expr(), Msg: p.exprAfter(tComma)}
	case tImport:
		return p.importStmt()
	case tFrom:
		return p.fromStmt()
	default:
		return p.exprOrAssignment()
	}
}

// keywordIn consumes a keyword that is allowed only in some place.
func (p *parser) keywordIn(allowed bool, place string) {
	if !allowed {
		p.fail(p.pos, "'%s' outside %s", p.text(), place)
	}
	p.next()
}

func (p *parser) identifiers() []string {
	names := []string{p.identifier()}
	for p.got(tComma) {
		names = append(names, p.identifier())
	}
	return names
}

func (p *parser) raiseStmt() Stmt {
	s := &Raise{Pos: p.pos}
	if p.next(); p.atExpr() {
		s.Exc, s.Cause = p.expr(), p.exprAfter(tFrom)
	}
	return s
}

func (p *parser) delStmt() Stmt {
	s := &Delete{Pos: p.pos}
	p.next()
	s.Targets = p.elements(p.expr(), (*parser).expr)
	p.checkDeleted(s.Targets)
	return s
}

func (p *parser) checkDeleted(targets []Expr) {
	for _, e := range targets {
		if elts, ok := Elements(e); ok {
			p.checkDeleted(elts)
		} else if !isSingleTarget(e) {
			p.fail(e.Start(), "cannot delete this expression")
		}
	}
}

func (p *parser) importStmt() Stmt {
	s := &Import{Pos: p.pos}
	for more := p.got(tImport); more; more = p.got(tComma) {
		s.Names = append(s.Names, Alias{Name: p.dottedName(), AsName: p.asName()})
	}
	return s
}

func (p *parser) dottedName() string {
	var buf [8]string
	parts := append(buf[:0], p.identifier())
	for p.got(tDot) {
		parts = append(parts, p.identifier())
	}
	return strings.Join(parts, ".")
}

func (p *parser) fromStmt() Stmt {
	s := &ImportFrom{Pos: p.pos}
	for p.next(); p.tok == tDot || p.tok == tEllipsis; p.next() {
		s.Level += len(p.text())
	}
	if s.Level == 0 || p.tok != tImport {
		s.Module = p.dottedName()
	}
	p.want(tImport)
	if p.gotOp(Mul) {
		if p.scope.nested {
			p.fail(s.Pos, "import * is allowed only at the top of a module")
		}
		s.Names = []Alias{{Name: "*"}}
		return s
	}
	inParens := p.got(tLParen)
	for {
		s.Names = append(s.Names, Alias{Name: p.identifier(), AsName: p.asName()})
		if !p.got(tComma) || inParens && p.tok == tRParen {
			break
		}
	}
	if inParens {
		p.want(tRParen)
	}
	return s
}

func (p *parser) exprOrAssignment() Stmt {
	pos := p.pos
	e := p.yieldOrExprList()
	switch p.tok {
	case tAssign:
		mark := p.exprs.mark()
		for p.got(tAssign) {
			p.exprs.push(p.target(e))
			e = p.yieldOrExprList()
		}
		return &Assign{Pos: pos, Targets: p.exprs.finish(mark), Value: e}
	case tAugAssign:
		s := &AugAssign{Pos: pos, Op: p.op, Target: p.singleTarget(e)}
		p.next()
		s.Value = p.yieldOrExprList()
		return s
	case tColon:
		if p.next(); p.tok == tNewline && startsWithName(e, "match") {
			p.unsupported(pos, "the match statement")
		}
		s := &AnnAssign{Pos: pos, Target: p.singleTarget(e), Annotation: p.expr()}
		if p.got(tAssign) {
			s.Value = p.yieldOrExprList()
		}
		return s
	default:
		s := p.exprStmts.new()
		s.Pos, s.Value = pos, e
		return s
	}
}

func startsWithName(e Expr, id string) (found bool) {
	Inspect(e, func(n Node) bool {
		if name, ok := n.(*Name); ok && name.ID == id && name.Pos == e.Start() {
			found = true
		}
		return !found
	})
	return found
}

func isSingleTarget(e Expr) bool {
	switch e.(type) {
	case *Name, *Attribute, *Subscript:
		return true
	}
	return false
}

func (p *parser) singleTarget(e Expr) Expr {
	if !isSingleTarget(e) {
		p.fail(e.Start(), "cannot assign to this expression")
	}
	return e
}

// target returns e after checking that a value can be assigned to it.
func (p *parser) target(e Expr) Expr {
	elts, ok := Elements(e)
	if !ok {
		return p.singleTarget(e)
	}
	stars := 0
	for _, elt := range elts {
		if star, ok := elt.(*Starred); ok {
			elt = star.Value
			stars++
		}
		p.target(elt)
	}
	if stars > 1 {
		p.fail(e.Start(), "more than one starred target in an assignment")
	}
	return e
}

// loopTarget parses "for TARGET in".
func (p *parser) loopTarget() Expr {
	p.next()
	target := p.target(p.tupleOf(func(p *parser) Expr {
		if p.atOp(Mul) {
			return p.starred()
		}
		return p.binary(precBitOr)
	}))
	p.want(tIn)
	return target
}
