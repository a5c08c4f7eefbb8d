package syntax

func (p *parser) atom() Expr {
	pos := p.pos
	switch p.tok {
	case tName:
		name := p.names.new()
		name.Pos, name.ID = pos, p.identifier()
		return name
	case tString, tFString:
		return p.stringLiterals()
	case tNumber:
		return p.consumed(p.number())
	case tTrue, tFalse:
		return p.consumed(&Bool{Pos: pos, Value: p.tok == tTrue})
	case tNone:
		return p.consumed(&None{pos})
	case tEllipsis:
		return p.consumed(&Ellipsis{pos})
	case tLParen:
		return p.bracketed(p.inParens, tRParen)
	case tLBrack:
		return p.bracketed(p.inBrackets, tRBrack)
	case tLBrace:
		return p.bracketed(p.inBraces, tRBrace)
	default:
		p.expected("an expression")
		return nil
	}
}

// consumed moves past the token that e was made from.
func (p *parser) consumed(e Expr) Expr {
	p.next()
	return e
}

func (p *parser) bracketed(contents func(Pos) Expr, closer token) Expr {
	pos := p.pos
	p.next()
	e := contents(pos)
	p.want(closer)
	return e
}

func (p *parser) inParens(pos Pos) Expr {
	if p.tok == tRParen {
		return &Tuple{Pos: pos}
	}
	if p.tok == tYield {
		return p.yieldOrExprList()
	}
	yields := p.scope.yields
	first := p.starOrNamedExpr()
	switch p.tok {
	case tFor:
		return p.comprehension(&Comp{Pos: pos, Kind: GeneratorExp, Elt: first}, yields)
	case tComma:
		return &Tuple{Pos: pos, Elts: p.elements(first, (*parser).starOrNamedExpr)}
	default:
		return p.unstarred(first)
	}
}

func (p *parser) inBrackets(pos Pos) Expr {
	if p.tok == tRBrack {
		return &List{Pos: pos}
	}
	yields := p.scope.yields
	first := p.starOrNamedExpr()
	if p.tok == tFor {
		return p.comprehension(&Comp{Pos: pos, Kind: ListComp, Elt: first}, yields)
	}
	return &List{Pos: pos, Elts: p.elements(first, (*parser).starOrNamedExpr)}
}

func (p *parser) inBraces(pos Pos) Expr {
	if p.tok == tRBrace {
		return &Dict{Pos: pos}
	}
	if p.atOp(Pow) {
		return p.dict(pos, p.dictItem())
	}
	yields := p.scope.yields
	first := p.starOrNamedExpr()
	if p.tok == tFor {
		return p.comprehension(&Comp{Pos: pos, Kind: SetComp, Elt: first}, yields)
	}
	if !p.got(tColon) {
		return &Set{Pos: pos, Elts: p.elements(first, (*parser).starOrNamedExpr)}
	}
	item := DictItem{Key: p.unstarred(first), Value: p.expr()}
	if p.tok == tFor {
		return p.comprehension(&Comp{Pos: pos, Kind: DictComp, Key: item.Key, Elt: item.Value}, yields)
	}
	return p.dict(pos, item)
}

func (p *parser) dict(pos Pos, first DictItem) Expr {
	e := &Dict{Pos: pos, Items: []DictItem{first}}
	for p.got(tComma) && p.tok != tRBrace {
		e.Items = append(e.Items, p.dictItem())
	}
	return e
}

func (p *parser) dictItem() DictItem {
	if p.gotOp(Pow) {
		return DictItem{Value: p.binary(precBitOr)}
	}
	key := p.expr()
	p.want(tColon)
	return DictItem{Key: key, Value: p.expr()}
}

// comprehension parses the clauses of e. The function had seen yields yield
// expressions before e began.
func (p *parser) comprehension(e *Comp, yields int) Expr {
	p.unstarred(e.Elt)
	depth := p.depth
	for p.tok == tFor {
		p.deeper()
		before := p.scope.yields
		clause := CompClause{Target: p.loopTarget(), Iter: p.binary(precOr)}
		if e.Clauses == nil {
			// The first iterable belongs to the enclosing function.
			yields += p.scope.yields - before
		}
		for p.got(tIf) {
			clause.Ifs = append(clause.Ifs, p.binary(precOr))
		}
		e.Clauses = append(e.Clauses, clause)
	}
	if p.scope.yields != yields {
		p.fail(e.Pos, "'yield' inside a comprehension")
	}
	p.depth = depth
	return e
}
