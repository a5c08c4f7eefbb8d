package gaps

import (
	"slices"
	"strings"

	"rcache/internal/python/interp"
	"rcache/internal/python/syntax"
	"rcache/internal/recipe"
	"rcache/internal/recipe/buildapi"
)

// A reach says whether a build gets to some code, or whether a condition holds.
type reach int

const (
	never reach = iota
	perhaps
	surely
)

func (r reach) not() reach { return surely - r }

// follow walks the Python function behind a definition, if there is one.
func (w *walk) follow(d buildapi.Definition, r reach) {
	switch member := w.session.MethodFor(d.Member, w.node).(type) {
	case nil:
	case *interp.Property:
		w.follow(buildapi.Definition{Member: member.Getter, Self: d.Self}, r)
	case *interp.Function:
		if def, ok := member.Node.(*syntax.FuncDef); ok && !w.anySpec && w.visited[member] < r {
			w.visited[member] = r
			w.function(member.Module, def, d.Self, r)
		}
	default:
		if member.Type().Lookup("__func__") != nil { // a static or class method
			fn, _ := w.in.LookupAttr(member, "__func__")
			w.follow(buildapi.Definition{Member: fn}, r)
		}
	}
}

// A scope is the walk of one function, together with those nested in it.
type scope struct {
	*walk
	module *interp.Module
	self   interp.Value // or nil
	bound  map[string]int
	locals map[string]value // of names that are bound once
}

func (w *walk) function(module *interp.Module, def *syntax.FuncDef, self interp.Value, r reach) {
	s := &scope{walk: w, module: module, self: self, bound: bindings(def.Body, true), locals: map[string]value{}}
	for _, p := range def.Params.All() {
		s.bound[p.Name]++
		s.bind(p.Name, s.parameter(def, p.Name))
	}
	if def.IsGenerator {
		r = min(r, perhaps)
	}
	s.block(def.Body, r)
}

// parameter goes by the names that the package API gives to parameters.
func (s *scope) parameter(def *syntax.FuncDef, name string) value {
	switch {
	case name == "self" && s.self != nil:
		return value{s.self, true}
	case name == "pkg":
		return value{s.builder.Package, s.self == s.builder.Object}
	case name == "spec" || name == "dependent_spec":
		phases, _ := s.builder.Phases()
		return value{s.session.Spec(s.node), slices.Contains(phases, def.Name)}
	case name == "env" && strings.HasPrefix(def.Name, "setup_"):
		return value{Value: &buildapi.EnvChanges{}}
	}
	return value{}
}

func (s *scope) bind(name string, v value) {
	if s.bound[name] == 1 {
		s.locals[name] = v
	}
}

func (s *scope) report(at syntax.Node, name string, r reach) {
	if r != never {
		s.gaps = append(s.gaps, Gap{recipe.Pos{File: s.module.File, Line: at.Start().Line()}, name, r == surely})
	}
}

// block walks statements that are reached as r says, and returns how their end is reached.
func (s *scope) block(body []syntax.Stmt, r reach) reach {
	for _, stmt := range body {
		if r != never {
			r = s.statement(stmt, r)
		}
	}
	return r
}

func (s *scope) statement(stmt syntax.Stmt, r reach) reach {
	switch stmt := stmt.(type) {
	case *syntax.If:
		s.eval(stmt.Test, r)
		holds := s.decide(stmt.Test)
		return s.branches(r, branch{stmt.Body, holds}, branch{stmt.Else, holds.not()})
	case *syntax.For:
		s.eval(stmt.Iter, r)
		return s.branches(r, branch{stmt.Body, perhaps}, branch{stmt.Else, perhaps})
	case *syntax.While:
		s.eval(stmt.Test, r)
		return s.branches(r, branch{stmt.Body, perhaps}, branch{stmt.Else, perhaps})
	case *syntax.Try:
		parts := []branch{{stmt.Body, perhaps}, {stmt.Else, perhaps}, {stmt.Finally, perhaps}}
		for _, handler := range stmt.Handlers {
			parts = append(parts, branch{handler.Body, perhaps})
		}
		return s.branches(r, parts...)
	case *syntax.With:
		for _, item := range stmt.Items {
			s.eval(item.Context, r)
		}
		return s.block(stmt.Body, r)
	case *syntax.FuncDef:
		s.block(stmt.Body, perhaps)
	case *syntax.ClassDef:
		s.block(stmt.Body, perhaps)
	case *syntax.Assign:
		s.assign(stmt, stmt.Targets, stmt.Value, r)
	case *syntax.AnnAssign:
		s.assign(stmt, []syntax.Expr{stmt.Target}, stmt.Value, r)
	case *syntax.Import:
		for _, alias := range stmt.Names {
			if m := s.load(stmt, alias.Name, r); m != nil && alias.AsName == "" {
				s.bind(alias.Bound(), value{s.load(stmt, alias.Bound(), r), true})
			} else {
				s.bind(alias.Bound(), value{m, true})
			}
		}
	case *syntax.ImportFrom:
		s.importFrom(stmt, r)
	case *syntax.Return, *syntax.Raise, *syntax.Break, *syntax.Continue:
		s.below(stmt, r)
		return never
	default:
		s.below(stmt, r)
	}
	return r
}

type branch struct {
	body  []syntax.Stmt
	taken reach
}

// branches returns how the code after some alternatives is reached: no longer surely, if one may return.
func (s *scope) branches(r reach, list ...branch) reach {
	after, stays := r, false
	for _, b := range list {
		if b.taken == never {
			continue
		}
		stays = s.block(b.body, min(r, b.taken)) != never || stays
		if slices.ContainsFunc(b.body, mayReturn) {
			after = min(after, perhaps)
		}
	}
	if !stays {
		return never
	}
	return after
}

func mayReturn(stmt syntax.Stmt) (returns bool) {
	syntax.Inspect(stmt, func(n syntax.Node) bool {
		_, isReturn := n.(*syntax.Return)
		returns = returns || isReturn
		return !returns
	})
	return returns
}

func (s *scope) assign(stmt syntax.Stmt, to []syntax.Expr, from syntax.Expr, r reach) {
	v := s.eval(from, r)
	for _, target := range to {
		if name, ok := target.(*syntax.Name); ok {
			s.bind(name.ID, v)
		}
	}
	for _, target := range syntax.Targets(stmt) {
		s.below(target, r)
	}
}

func (s *scope) load(at syntax.Node, module string, r reach) interp.Value {
	m, err := s.in.Import(module)
	if interp.IsError(err, interp.ModuleNotFoundError) {
		s.report(at, module, min(r, perhaps)) // The build may add to sys.path.
	}
	if err != nil {
		return nil
	}
	return m
}

func (s *scope) importFrom(stmt *syntax.ImportFrom, r reach) {
	if stmt.Level > 0 {
		return // It stays in the repository.
	}
	m := s.load(stmt, stmt.Module, r)
	for _, alias := range stmt.Names {
		if m != nil {
			v, _ := s.in.LookupAttr(m, alias.Name)
			s.bind(alias.Bound(), value{v, true})
		}
	}
}
