package syntax

import (
	"cmp"
	"strings"
)

// Bound returns the name that an import binds.
func (a Alias) Bound() string {
	top, _, _ := strings.Cut(a.Name, ".")
	return cmp.Or(a.AsName, top)
}

// Elements returns the parts of a tuple or list display.
func Elements(e Expr) ([]Expr, bool) {
	switch e := e.(type) {
	case *Tuple:
		return e.Elts, true
	case *List:
		return e.Elts, true
	}
	return nil, false
}

// Targets returns the names, attributes and items that n itself assigns to or deletes.
func Targets(n Node) (targets []Expr) {
	switch n := n.(type) {
	case *Assign:
		return appendTargets(nil, n.Targets...)
	case *Delete:
		return appendTargets(nil, n.Targets...)
	case *AugAssign:
		return []Expr{n.Target}
	case *AnnAssign:
		return []Expr{n.Target}
	case *NamedExpr:
		return []Expr{n.Target}
	case *For:
		return appendTargets(nil, n.Target)
	case *With:
		for _, item := range n.Items {
			targets = appendTargets(targets, item.Target)
		}
	case *Comp:
		for _, clause := range n.Clauses {
			targets = appendTargets(targets, clause.Target)
		}
	}
	return targets
}

func appendTargets(flat []Expr, targets ...Expr) []Expr {
	for _, e := range targets {
		if parts, ok := Elements(e); ok {
			flat = appendTargets(flat, parts...)
		} else if starred, ok := e.(*Starred); ok {
			flat = appendTargets(flat, starred.Value)
		} else if e != nil {
			flat = append(flat, e)
		}
	}
	return flat
}

// Binds returns the variables that n itself binds. Those of a *Comp are local to it.
func Binds(n Node) (names []string) {
	var aliases []Alias
	switch n := n.(type) {
	case *FuncDef:
		return []string{n.Name}
	case *ClassDef:
		return []string{n.Name}
	case *Import:
		aliases = n.Names
	case *ImportFrom:
		aliases = n.Names
	case *Try:
		for _, handler := range n.Handlers {
			if handler.Name != "" {
				names = append(names, handler.Name)
			}
		}
	}
	for _, alias := range aliases {
		names = append(names, alias.Bound())
	}
	for _, target := range Targets(n) {
		if name, ok := target.(*Name); ok {
			names = append(names, name.ID)
		}
	}
	return names
}
