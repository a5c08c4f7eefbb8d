package syntax

// Inspect calls visit for n and, if visit returns true, for each statement and
// expression below n in turn, depth first.
func Inspect(n Node, visit func(Node) bool) {
	if n == nil || !visit(n) {
		return
	}
	switch n := n.(type) {
	case *Module:
		inspector(visit).stmts(n.Body)
	case Stmt:
		inspector(visit).belowStmt(n)
	case Expr:
		inspector(visit).belowExpr(n)
	}
}

type inspector func(Node) bool

func (v inspector) stmts(blocks ...[]Stmt) {
	for _, block := range blocks {
		for _, s := range block {
			if v(s) {
				v.belowStmt(s)
			}
		}
	}
}

func (v inspector) exprs(list ...Expr) {
	for _, e := range list {
		if e != nil && v(e) {
			v.belowExpr(e)
		}
	}
}

func (v inspector) keywords(list []Keyword) {
	for _, k := range list {
		v.exprs(k.Value)
	}
}

func (v inspector) params(ps *Params) {
	for _, p := range ps.All() {
		v.exprs(p.Annotation, p.Default)
	}
}

// All returns the parameters in the order of the source.
func (ps *Params) All() []Param {
	all := ps.Positional[:len(ps.Positional):len(ps.Positional)]
	if ps.VarArgs != nil {
		all = append(all, *ps.VarArgs)
	}
	all = append(all, ps.KwOnly...)
	if ps.KwArgs != nil {
		all = append(all, *ps.KwArgs)
	}
	return all
}

func (v inspector) belowStmt(s Stmt) {
	switch s := s.(type) {
	case *ExprStmt:
		v.exprs(s.Value)
	case *Assign:
		v.exprs(s.Targets...)
		v.exprs(s.Value)
	case *AugAssign:
		v.exprs(s.Target, s.Value)
	case *AnnAssign:
		v.exprs(s.Target, s.Annotation, s.Value)
	case *FuncDef:
		v.exprs(s.Decorators...)
		v.params(&s.Params)
		v.exprs(s.Returns)
		v.stmts(s.Body)
	case *ClassDef:
		v.exprs(s.Decorators...)
		v.exprs(s.Bases...)
		v.keywords(s.Keywords)
		v.stmts(s.Body)
	case *Return:
		v.exprs(s.Value)
	case *Delete:
		v.exprs(s.Targets...)
	case *If:
		v.exprs(s.Test)
		v.stmts(s.Body, s.Else)
	case *For:
		v.exprs(s.Target, s.Iter)
		v.stmts(s.Body, s.Else)
	case *While:
		v.exprs(s.Test)
		v.stmts(s.Body, s.Else)
	case *With:
		for _, item := range s.Items {
			v.exprs(item.Context, item.Target)
		}
		v.stmts(s.Body)
	case *Raise:
		v.exprs(s.Exc, s.Cause)
	case *Try:
		v.stmts(s.Body)
		for _, h := range s.Handlers {
			v.exprs(h.Type)
			v.stmts(h.Body)
		}
		v.stmts(s.Else, s.Finally)
	case *Assert:
		v.exprs(s.Test, s.Msg)
	}
}

func (v inspector) belowExpr(e Expr) {
	switch e := e.(type) {
	case *FString:
		v.exprs(e.Parts...)
	case *Formatted:
		v.exprs(e.Value, e.Spec)
	case *List:
		v.exprs(e.Elts...)
	case *Tuple:
		v.exprs(e.Elts...)
	case *Set:
		v.exprs(e.Elts...)
	case *Dict:
		for _, item := range e.Items {
			v.exprs(item.Key, item.Value)
		}
	case *Comp:
		v.exprs(e.Key, e.Elt)
		for _, c := range e.Clauses {
			v.exprs(c.Target, c.Iter)
			v.exprs(c.Ifs...)
		}
	case *Attribute:
		v.exprs(e.Value)
	case *Subscript:
		v.exprs(e.Value, e.Index)
	case *Slice:
		v.exprs(e.Lower, e.Upper, e.Step)
	case *Call:
		v.exprs(e.Func)
		v.exprs(e.Args...)
		v.keywords(e.Keywords)
	case *Starred:
		v.exprs(e.Value)
	case *UnaryOp:
		v.exprs(e.Operand)
	case *BinOp:
		v.exprs(e.Left, e.Right)
	case *BoolOp:
		v.exprs(e.Left, e.Right)
	case *Compare:
		v.exprs(e.Left)
		for _, c := range e.Rest {
			v.exprs(c.Right)
		}
	case *IfExp:
		v.exprs(e.Body, e.Test, e.Else)
	case *Lambda:
		v.params(&e.Params)
		v.exprs(e.Body)
	case *NamedExpr:
		v.exprs(e.Target, e.Value)
	case *Yield:
		v.exprs(e.Value)
	case *YieldFrom:
		v.exprs(e.Value)
	}
}
