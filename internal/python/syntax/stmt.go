package syntax

import "slices"

func (p *parser) stmtsUntil(end token) []Stmt {
	mark := p.stmts.mark()
	for p.tok != end {
		if s := p.compoundStmt(); s != nil {
			p.stmts.push(s)
		} else {
			p.simpleStmts()
		}
	}
	return p.stmts.finish(mark)
}

// block parses a colon and the statements that it governs.
func (p *parser) block() []Stmt {
	p.want(tColon)
	if !p.got(tNewline) {
		mark := p.stmts.mark()
		p.simpleStmts()
		return p.stmts.finish(mark)
	}
	p.want(tIndent)
	body := p.stmtsUntil(tDedent)
	p.next()
	return body
}

// blockAfter parses a block that begins with the keyword tok, if there is one.
func (p *parser) blockAfter(tok token) []Stmt {
	if !p.got(tok) {
		return nil
	}
	return p.block()
}

func (p *parser) loopBody() []Stmt {
	outer := p.scope.loop
	p.scope.loop = true
	body := p.block()
	p.scope.loop = outer
	return body
}

// compoundStmt returns nil if no compound statement begins here.
func (p *parser) compoundStmt() Stmt {
	pos := p.pos
	switch p.tok {
	case tIf:
		return p.ifStmt()
	case tWhile:
		p.next()
		return &While{Pos: pos, Test: p.namedExpr(), Body: p.loopBody(), Else: p.blockAfter(tElse)}
	case tFor:
		return &For{Pos: pos, Target: p.loopTarget(), Iter: p.exprList(), Body: p.loopBody(), Else: p.blockAfter(tElse)}
	case tWith:
		p.next()
		return &With{Pos: pos, Items: p.withItems(), Body: p.block()}
	case tTry:
		return p.tryStmt()
	case tDef, tClass:
		return p.definition()
	case tIndent:
		p.fail(pos, "unexpected indent")
	case tOp:
		if p.op == MatMul {
			return p.definition()
		}
	}
	return nil
}

func (p *parser) ifStmt() Stmt {
	s := &If{Pos: p.pos}
	p.deeper()
	p.next()
	s.Test, s.Body = p.namedExpr(), p.block()
	if p.tok == tElif {
		s.Else = []Stmt{p.ifStmt()}
	} else {
		s.Else = p.blockAfter(tElse)
	}
	p.depth--
	return s
}

// withItems tries "(a, b)" as two items first, and then as one expression.
func (p *parser) withItems() (items []WithItem) {
	parenthesized := func() {
		p.next()
		items = p.withItemList(true)
		p.want(tRParen)
		if p.tok != tColon {
			p.expected("':'")
		}
	}
	if p.tok == tLParen && p.attempt(parenthesized) {
		return items
	}
	return p.withItemList(false)
}

func (p *parser) withItemList(inParens bool) (items []WithItem) {
	for {
		item := WithItem{Context: p.expr()}
		if p.got(tAs) {
			item.Target = p.target(p.binary(precBitOr))
		}
		items = append(items, item)
		if !p.got(tComma) || inParens && p.tok == tRParen {
			return items
		}
	}
}

func (p *parser) tryStmt() Stmt {
	s := &Try{Pos: p.pos}
	s.Body = p.blockAfter(tTry)
	for p.tok == tExcept {
		if n := len(s.Handlers); n > 0 && s.Handlers[n-1].Type == nil {
			p.fail(s.Handlers[n-1].Pos, "an 'except' without a type must be the last")
		}
		s.Handlers = append(s.Handlers, p.handler())
	}
	if s.Handlers != nil {
		s.Else = p.blockAfter(tElse)
	} else if p.tok != tFinally {
		p.expected("'except' or 'finally'")
	}
	s.Finally = p.blockAfter(tFinally)
	return s
}

func (p *parser) handler() Handler {
	h := Handler{Pos: p.pos}
	p.next()
	if p.atOp(Mul) {
		p.unsupported(h.Pos, "except*")
	}
	if p.tok != tColon {
		h.Type = p.expr()
		h.Name = p.asName()
	}
	h.Body = p.block()
	return h
}

func (p *parser) asName() string {
	if !p.got(tAs) {
		return ""
	}
	return p.identifier()
}

// definition parses a def or class statement with its decorators.
func (p *parser) definition() Stmt {
	mark := p.exprs.mark()
	for p.gotOp(MatMul) {
		p.exprs.push(p.namedExpr())
		p.want(tNewline)
	}
	decorators, pos, kind := p.exprs.finish(mark), p.pos, p.tok
	if !p.got(tDef) && !p.got(tClass) {
		p.expected("'def' or 'class'")
	}
	name := p.identifier()
	if p.tok == tLBrack {
		p.unsupported(p.pos, "type parameters")
	}
	if kind == tClass {
		return p.classDef(&ClassDef{Pos: pos, Name: name, Decorators: decorators})
	}
	return p.funcDef(&FuncDef{Pos: pos, Name: name, Decorators: decorators})
}

func (p *parser) classDef(s *ClassDef) Stmt {
	if p.tok == tLParen {
		var call Call
		p.arguments(&call)
		s.Bases, s.Keywords = call.Args, call.Keywords
	}
	outer := p.scope
	p.scope = scope{nested: true}
	s.Body = p.block()
	p.scope = outer
	return s
}

func (p *parser) funcDef(s *FuncDef) Stmt {
	p.want(tLParen)
	p.params(&s.Params, tRParen)
	p.want(tRParen)
	if p.got(tArrow) {
		s.Returns = p.expr()
	}
	outer := p.scope
	p.scope = scope{nested: true, function: true}
	s.Body = p.block()
	s.IsGenerator = p.scope.yields > 0
	p.scope = outer
	return s
}

// params parses parameters up to end, which is a colon for a lambda.
func (p *parser) params(ps *Params, end token) {
	start, starred := p.pos, false
	for p.tok != end {
		switch {
		case ps.KwArgs != nil:
			p.fail(p.pos, "no parameter can follow **%s", ps.KwArgs.Name)
		case !starred && ps.PosOnly == 0 && len(ps.Positional) > 0 && p.gotOp(Div):
			ps.PosOnly = len(ps.Positional)
		case p.gotOp(Pow):
			ps.KwArgs = new(p.param(end))
		case !starred && p.gotOp(Mul):
			starred = true
			if p.tok != tComma {
				ps.VarArgs = new(p.param(end))
			}
		case starred:
			ps.KwOnly = append(ps.KwOnly, p.paramWithDefault(end))
		default:
			ps.Positional = append(ps.Positional, p.paramWithDefault(end))
		}
		if !p.got(tComma) {
			break
		}
	}
	if starred && ps.VarArgs == nil && ps.KwOnly == nil {
		p.fail(start, "a named parameter must follow a bare *")
	}
	p.checkParams(ps, start)
}

// maxNames bounds parameters and keyword arguments, whose names are compared in pairs.
const maxNames = 1000

func (p *parser) checkParams(ps *Params, pos Pos) {
	all := ps.All()
	if len(all) > maxNames {
		p.fail(pos, "too many parameters")
	}
	for i, param := range all {
		if slices.ContainsFunc(all[:i], func(q Param) bool { return q.Name == param.Name }) {
			p.fail(pos, "duplicate parameter %q", param.Name)
		}
		if 0 < i && i < len(ps.Positional) && param.Default == nil && all[i-1].Default != nil {
			p.fail(pos, "parameter %q has no default but follows one that has", param.Name)
		}
	}
}

func (p *parser) param(end token) Param {
	param := Param{Name: p.identifier()}
	if end != tColon && p.got(tColon) {
		param.Annotation = p.expr()
	}
	return param
}

func (p *parser) paramWithDefault(end token) Param {
	param := p.param(end)
	if p.got(tAssign) {
		param.Default = p.expr()
	}
	return param
}
