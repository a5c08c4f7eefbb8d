package syntax

// Precedence of the binary and prefix operators, loosest first.
const (
	precOr = iota + 1
	precAnd
	precNot
	precCompare
	precBitOr
	precBitXor
	precBitAnd
	precShift
	precSum
	precTerm
	precUnary
	precPow
)

var opPrec = [NotIn + 1]int{
	Eq: precCompare, NotEq: precCompare, Lt: precCompare, LtE: precCompare, Gt: precCompare, GtE: precCompare,
	BitOr: precBitOr, BitXor: precBitXor, BitAnd: precBitAnd, LShift: precShift, RShift: precShift,
	Add: precSum, Sub: precSum, Pow: precPow,
	Mul: precTerm, MatMul: precTerm, Div: precTerm, FloorDiv: precTerm, Mod: precTerm,
}

// atExpr reports whether an expression, starred or not, can begin here.
func (p *parser) atExpr() bool {
	switch p.tok {
	case tName, tNumber, tString, tFString, tLParen, tLBrack, tLBrace, tEllipsis,
		tTrue, tFalse, tNone, tNot, tLambda, tAwait, tOp:
		return true
	default:
		return false
	}
}

// elements parses the rest of a list that begins with first and may end with a comma.
func (p *parser) elements(first Expr, element func(*parser) Expr) []Expr {
	mark := p.exprs.mark()
	p.exprs.push(first)
	for p.got(tComma) && (p.atExpr() || p.tok == tColon && p.inSubscript()) {
		p.exprs.push(element(p))
	}
	return p.exprs.finish(mark)
}

func (p *parser) inSubscript() bool {
	return len(p.brackets) > 0 && p.brackets[len(p.brackets)-1].tok == tLBrack
}

// tupleOf parses one element, or a tuple without parentheses.
func (p *parser) tupleOf(element func(*parser) Expr) Expr {
	pos := p.pos
	first := element(p)
	if p.tok != tComma {
		return p.unstarred(first)
	}
	return &Tuple{Pos: pos, Elts: p.elements(first, element)}
}

func (p *parser) unstarred(e Expr) Expr {
	if _, ok := e.(*Starred); ok {
		p.fail(e.Start(), "cannot use a starred expression here")
	}
	return e
}

func (p *parser) exprList() Expr { return p.tupleOf((*parser).starOrExpr) }

func (p *parser) optionalExprList() Expr {
	if !p.atExpr() {
		return nil
	}
	return p.exprList()
}

func (p *parser) yieldOrExprList() Expr {
	if p.tok != tYield {
		return p.exprList()
	}
	pos := p.pos
	p.keywordIn(p.scope.function, "a function")
	p.scope.yields++
	if p.got(tFrom) {
		return &YieldFrom{Pos: pos, Value: p.expr()}
	}
	return &Yield{Pos: pos, Value: p.optionalExprList()}
}

func (p *parser) starred() Expr {
	e := &Starred{Pos: p.pos}
	p.next()
	e.Value = p.binary(precBitOr)
	return e
}

func (p *parser) starOrExpr() Expr {
	if p.atOp(Mul) {
		return p.starred()
	}
	return p.expr()
}

func (p *parser) starOrNamedExpr() Expr {
	if p.atOp(Mul) {
		return p.starred()
	}
	return p.namedExpr()
}

// namedExpr parses an expression where ":=" needs no parentheses.
func (p *parser) namedExpr() Expr {
	pos := p.pos
	e := p.expr()
	if p.tok != tWalrus {
		return e
	}
	name := bareName(e, pos)
	if name == nil {
		p.fail(pos, "only a name can stand before ':='")
	}
	p.next()
	return &NamedExpr{Pos: pos, Target: name, Value: p.expr()}
}

// bareName returns e if it is a name that begins at pos, and so has no parentheses.
func bareName(e Expr, pos Pos) *Name {
	if name, ok := e.(*Name); ok && name.Pos == pos {
		return name
	}
	return nil
}

// exprAfter parses an expression that is introduced by tok, if there is one.
func (p *parser) exprAfter(tok token) Expr {
	if !p.got(tok) {
		return nil
	}
	return p.expr()
}

func (p *parser) expr() Expr {
	if p.tok == tLambda {
		return p.lambda()
	}
	pos := p.pos
	e := p.binary(precOr)
	if !p.got(tIf) {
		return e
	}
	p.deeper()
	choice := &IfExp{Pos: pos, Body: e, Test: p.binary(precOr)}
	p.want(tElse)
	choice.Else = p.expr()
	p.depth--
	return choice
}

func (p *parser) lambda() Expr {
	e := &Lambda{Pos: p.pos}
	p.deeper()
	p.next()
	p.params(&e.Params, tColon)
	p.want(tColon)
	outer := p.scope
	p.scope = scope{nested: true, function: true}
	e.Body = p.expr()
	e.IsGenerator = p.scope.yields > 0
	p.scope = outer
	p.depth--
	return e
}

// infixPrec returns the precedence of the current token as a binary operator, or 0.
func (p *parser) infixPrec() int {
	switch p.tok {
	case tOp:
		return opPrec[p.op]
	case tIn, tNot, tIs:
		return precCompare
	case tAnd:
		return precAnd
	case tOr:
		return precOr
	default:
		return 0
	}
}

// binary parses an expression whose operators bind at least as tightly as least.
func (p *parser) binary(least int) Expr {
	pos, depth := p.pos, p.depth
	p.deeper()
	left := p.operand(least)
	for prec := p.infixPrec(); prec >= least; prec = p.infixPrec() {
		p.deeper()
		left = p.infix(pos, left, prec)
	}
	p.depth = depth
	return left
}

func (p *parser) infix(pos Pos, left Expr, prec int) Expr {
	if prec == precCompare {
		e := &Compare{Pos: pos, Left: left}
		for p.infixPrec() == precCompare {
			e.Rest = append(e.Rest, Comparison{Op: p.compareOp(), Right: p.binary(precBitOr)})
		}
		return e
	}
	op := p.op
	p.next()
	switch prec {
	case precOr:
		return &BoolOp{Pos: pos, Op: Or, Left: left, Right: p.binary(precAnd)}
	case precAnd:
		return &BoolOp{Pos: pos, Op: And, Left: left, Right: p.binary(precNot)}
	case precPow:
		return &BinOp{Pos: pos, Op: op, Left: left, Right: p.binary(precUnary)}
	default:
		return &BinOp{Pos: pos, Op: op, Left: left, Right: p.binary(prec + 1)}
	}
}

func (p *parser) compareOp() Op {
	tok, op := p.tok, p.op
	p.next()
	switch {
	case tok == tIn:
		return In
	case tok == tNot:
		p.want(tIn)
		return NotIn
	case tok == tIs && p.got(tNot):
		return IsNot
	case tok == tIs:
		return Is
	}
	return op
}

var prefixOps = [NotIn + 1]Op{Sub: Neg, Add: Plus, Invert: Invert}

func (p *parser) operand(least int) Expr {
	pos := p.pos
	switch {
	case p.tok == tNot && least <= precNot:
		p.next()
		return &UnaryOp{Pos: pos, Op: Not, Operand: p.binary(precNot)}
	case p.tok == tOp && prefixOps[p.op] != 0:
		op := prefixOps[p.op]
		p.next()
		return &UnaryOp{Pos: pos, Op: op, Operand: p.binary(precUnary)}
	}
	return p.trailers(pos, p.atom())
}

// trailers parses the calls, attributes and subscripts that follow e.
func (p *parser) trailers(pos Pos, e Expr) Expr {
	for ; ; p.deeper() {
		switch p.tok {
		case tLParen:
			call := p.calls.new()
			call.Pos, call.Func = pos, e
			p.arguments(call)
			e = call
		case tDot:
			p.next()
			attr := p.attrs.new()
			attr.Pos, attr.Value, attr.Attr = pos, e, p.identifier()
			e = attr
		case tLBrack:
			p.next()
			e = &Subscript{Pos: pos, Value: e, Index: p.index()}
			p.want(tRBrack)
		default:
			return e
		}
	}
}

func (p *parser) index() Expr {
	pos := p.pos
	first := p.sliceOrExpr()
	if _, star := first.(*Starred); !star && p.tok != tComma {
		return first
	}
	return &Tuple{Pos: pos, Elts: p.elements(first, (*parser).sliceOrExpr)}
}

func (p *parser) sliceOrExpr() Expr {
	pos := p.pos
	var lower Expr
	if p.tok != tColon {
		if lower = p.starOrNamedExpr(); p.tok != tColon {
			return lower
		}
	}
	slice := &Slice{Pos: pos, Lower: p.unstarred(lower)}
	if p.next(); p.atExpr() {
		slice.Upper = p.expr()
	}
	if p.got(tColon) && p.atExpr() {
		slice.Step = p.expr()
	}
	return slice
}

// arguments parses a parenthesised argument list into call.
func (p *parser) arguments(call *Call) {
	args, keywords := p.exprs.mark(), p.keywords.mark()
	for p.next(); p.tok != tRParen; {
		p.argument(call, args, keywords)
		if !p.got(tComma) {
			break
		}
	}
	p.want(tRParen)
	call.Args, call.Keywords = p.exprs.finish(args), p.keywords.finish(keywords)
}

// argument pushes one argument. Those before it begin at the two marks.
func (p *parser) argument(call *Call, args, keywords int) {
	pos, yields := p.pos, p.scope.yields
	switch {
	case p.tok == tName && p.src[p.off] == '=' && p.src[p.off+1] != '=':
		p.keywordArgument(p.identifier(), keywords)
	case p.gotOp(Pow):
		call.HasStar = true
		p.keywords.push(Keyword{Value: p.expr()})
	case p.gotOp(Mul):
		call.HasStar = true
		for _, k := range p.keywords.stack[keywords:] {
			if k.Name == "" {
				p.fail(pos, "a * argument cannot follow a ** argument")
			}
		}
		p.exprs.push(&Starred{Pos: pos, Value: p.expr()})
	default:
		e := p.namedExpr()
		if name := bareName(e, pos); name != nil && p.tok == tAssign {
			p.keywordArgument(name.ID, keywords)
			return
		}
		if p.keywords.mark() > keywords {
			p.fail(pos, "a positional argument cannot follow a keyword argument")
		}
		if p.tok == tFor {
			e = p.comprehension(&Comp{Pos: pos, Kind: GeneratorExp, Elt: e}, yields)
			if p.exprs.mark() > args || p.tok == tComma {
				p.fail(pos, "a generator expression needs parentheses unless it is the only argument")
			}
		}
		p.exprs.push(e)
	}
}

// keywordArgument parses "=value".
func (p *parser) keywordArgument(name string, mark int) {
	earlier := p.keywords.stack[mark:]
	if len(earlier) == maxNames {
		p.fail(p.pos, "too many keyword arguments")
	}
	for _, k := range earlier {
		if k.Name == name {
			p.fail(p.pos, "keyword argument repeated: %s", name)
		}
	}
	p.next()
	p.keywords.push(Keyword{Name: name, Value: p.expr()})
}
