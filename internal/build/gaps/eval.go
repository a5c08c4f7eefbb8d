package gaps

import (
	"slices"

	"rcache/internal/python/interp"
	"rcache/internal/python/stdlib"
	"rcache/internal/python/syntax"
	"rcache/internal/recipe/buildapi"
	"rcache/internal/recipe/pkgapi"
)

// A value is what is known of an expression. The zero value knows nothing.
type value struct {
	interp.Value
	// exact says that this is the very value. Otherwise it only has the same attributes.
	exact bool
}

// eval walks an expression that is reached as r says. With never, it only looks.
func (s *scope) eval(e syntax.Expr, r reach) value {
	v := s.reference(e, r)
	s.use(e, v, min(r, perhaps))
	return v
}

// use reports v if it is the stand-in for something that rcache lacks.
func (s *scope) use(at syntax.Node, v value, r reach) {
	if name, lacks := stdlib.Lacks(v.Value); lacks {
		s.report(at, name, r)
	}
}

// below walks the expressions directly below a node.
func (s *scope) below(parent syntax.Node, r reach) {
	syntax.Inspect(parent, func(n syntax.Node) bool {
		if e, ok := n.(syntax.Expr); ok && n != parent {
			s.eval(e, r)
		}
		return n == parent
	})
}

func (s *scope) reference(e syntax.Expr, r reach) value {
	switch e := e.(type) {
	case nil:
	case *syntax.Name:
		return s.name(e, r)
	case *syntax.Attribute:
		return s.attribute(e, r, perhaps)
	case *syntax.Call:
		s.call(e, r)
	case *syntax.Subscript:
		s.eval(e.Index, r)
		return s.item(s.eval(e.Value, r))
	case *syntax.BoolOp:
		s.eval(e.Left, r)
		goesOn := s.decide(e.Left)
		if e.Op == syntax.Or {
			goesOn = goesOn.not()
		}
		s.eval(e.Right, min(r, goesOn))
	case *syntax.IfExp:
		s.eval(e.Test, r)
		s.eval(e.Body, min(r, s.decide(e.Test)))
		s.eval(e.Else, min(r, s.decide(e.Test).not()))
	case *syntax.Lambda, *syntax.Comp:
		s.below(e, min(r, perhaps))
	default:
		s.below(e, r)
	}
	return value{}
}

func (s *scope) call(e *syntax.Call, r reach) {
	var callee value
	if method, ok := e.Func.(*syntax.Attribute); ok {
		callee = s.attribute(method, r, surely)
	} else {
		callee = s.reference(e.Func, r)
	}
	s.use(e, callee, r)
	s.follow(buildapi.Definition{Member: callee.Value}, r)
	for _, arg := range e.Args {
		s.eval(arg, r)
	}
	for _, keyword := range e.Keywords {
		s.eval(keyword.Value, r)
	}
}

func (s *scope) name(e *syntax.Name, r reach) value {
	if s.bound[e.ID] > 0 {
		return s.locals[e.ID]
	}
	if s.isLent(e.ID) {
		return value{} // Whatever it is now, it may be replaced.
	}
	v, err := s.module.Get(s.in, e.ID)
	if v != nil || err != nil {
		return value{v, true}
	}
	if builtins, err := s.in.Import("builtins"); err == nil {
		if v, _ := s.in.LookupAttr(builtins, e.ID); v != nil || e.ID == "__class__" {
			return value{}
		}
	}
	if slices.ContainsFunc(s.offered, func(v *vocabulary) bool { return v.computes }) {
		r = min(r, perhaps)
	}
	s.report(e, e.ID, r)
	return value{}
}

// item knows that spec[name] is some spec.
func (s *scope) item(container value) value {
	if _, isSpec := pkgapi.NodeOf(container.Value); isSpec {
		return value{Value: container.Value}
	}
	return value{}
}

// attribute walks owner.name. called says whether a method of that name is thereby run.
func (s *scope) attribute(e *syntax.Attribute, r, called reach) value {
	if call, ok := e.Value.(*syntax.Call); ok && isName(call.Func, "super") && s.self != nil {
		s.inherited(e.Attr, min(r, perhaps))
		return value{}
	}
	owner := s.eval(e.Value, r)
	if _, lacks := stdlib.Lacks(owner.Value); lacks {
		s.use(e, owner, r)
		return value{}
	}
	switch o := owner.Value.(type) {
	case nil:
	case *interp.Module:
		v, err := s.in.LookupAttr(o, e.Attr)
		if v == nil && err == nil && !s.isLent(e.Attr) {
			s.report(e, o.Name+"."+e.Attr, min(r, perhaps)) // It may be a module that is yet to be imported.
		}
		return value{v, true}
	case *interp.Class:
		s.follow(buildapi.Definition{Member: o.Lookup(e.Attr)}, min(r, perhaps))
	default:
		if o == s.builder.Package || o == s.builder.Object {
			return s.member(e, owner, r, called)
		}
		return s.native(e, owner, r)
	}
	return value{}
}

// inherited follows every definition that super() might reach.
func (s *scope) inherited(name string, r reach) {
	for _, class := range s.self.Type().MRO {
		s.follow(buildapi.Definition{Member: class.Lookup(name), Self: s.self}, r)
	}
}

// member walks an attribute of the package or its builder.
func (s *scope) member(e *syntax.Attribute, owner value, r, called reach) value {
	d := s.builder.Definition(owner.Value, e.Attr)
	if _, isProperty := d.Member.(*interp.Property); isProperty {
		called = surely
	}
	if !owner.exact {
		called = perhaps
	}
	s.follow(d, min(r, called))
	switch {
	case e.Attr == "spec":
		return value{s.session.Spec(s.node), owner.exact}
	case e.Attr == "pkg":
		return value{s.builder.Package, owner.exact}
	case s.isOwnMember(e.Attr) || s.isOwnMember("__getattr__"):
	case d.Member != nil:
		return s.native(e, value{Value: owner.Value}, never)
	case owner.Value == s.builder.Package:
		s.report(e, "PackageBase."+e.Attr, min(r, perhaps))
	default:
		s.report(e, "Builder."+e.Attr, min(r, perhaps))
	}
	return value{}
}

// native walks an attribute of a value of the package API. A recipe may have added it, or the
// value may be another than was guessed, so its absence is never fatal.
func (s *scope) native(e *syntax.Attribute, owner value, r reach) value {
	if owner.Type().Lookup("__getattr__") != nil || owner.Value == interp.None {
		return value{}
	}
	if _, isSpec := pkgapi.NodeOf(owner.Value); isSpec || owner.Value == s.builder.Package {
		// These would search the disk, or run another recipe's code.
		switch e.Attr {
		case "libs":
			return s.emptyList("LibraryList")
		case "headers":
			return s.emptyList("HeaderList")
		case "command", "home", "package", "module", "builder", "compiler_flags":
			return value{}
		}
	} else if class := owner.Type(); class.Module != nil || owner.exact {
		return value{} // It is one of the recipe's own.
	}
	v, err := s.in.LookupAttr(owner.Value, e.Attr)
	switch {
	case interp.IsError(err, interp.Unsupported):
		s.report(e, owner.Type().Name+"."+e.Attr, min(r, perhaps))
	case v == nil && err == nil && owner.Type().Lookup(e.Attr) == nil && !s.isLent(e.Attr):
		s.report(e, owner.Type().Name+"."+e.Attr, min(r, perhaps))
	case v != nil && !interp.IsCallable(v):
		return value{Value: v}
	}
	return value{}
}

func (s *scope) emptyList(class string) value {
	v, err := s.session.Name(class)
	if err == nil {
		v, _ = s.in.Call(v, interp.NewList())
	}
	return value{Value: v}
}
