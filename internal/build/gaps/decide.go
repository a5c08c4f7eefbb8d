package gaps

import (
	"slices"
	"strings"

	"rcache/internal/python/interp"
	"rcache/internal/python/syntax"
	"rcache/internal/recipe/pkgapi"
	"rcache/spec"
)

// decide says whether a condition holds. It knows tests of the node's spec and of the platform.
func (s *scope) decide(test syntax.Expr) reach {
	switch e := test.(type) {
	case *syntax.UnaryOp:
		if e.Op == syntax.Not {
			return s.decide(e.Operand).not()
		}
	case *syntax.BoolOp:
		if e.Op == syntax.And {
			return min(s.decide(e.Left), s.decide(e.Right))
		}
		return max(s.decide(e.Left), s.decide(e.Right))
	case *syntax.Compare:
		if len(e.Rest) == 1 {
			return s.compare(e.Left, e.Rest[0].Op, e.Rest[0].Right)
		}
	case *syntax.Call:
		method, isMethod := e.Func.(*syntax.Attribute)
		if isMethod && method.Attr == "satisfies" && len(e.Args) == 1 && len(e.Keywords) == 0 {
			return s.ask(method.Value, "satisfies", e.Args[0])
		}
	case *syntax.Attribute:
		if e.Attr == "run_tests" {
			return never // Checks do not count.
		}
		return s.variantIsOn(e)
	case *syntax.Name:
		// Such as IS_WINDOWS.
		if on, ok := s.eval(e, never).Value.(interp.Bool); ok && s.bound[e.ID] == 0 && !s.isLent(e.ID) {
			return verdict(bool(on), nil)
		}
	}
	return perhaps
}

// variantIsOn decides spec.variants["name"].value.
func (s *scope) variantIsOn(e *syntax.Attribute) reach {
	if item, ok := e.Value.(*syntax.Subscript); ok && e.Attr == "value" {
		table, isAttribute := item.Value.(*syntax.Attribute)
		name, isText := item.Index.(*syntax.Str)
		if isAttribute && isText && table.Attr == "variants" {
			if v, _ := s.node.Variants.Get(name.Value); v.Name != "" && v.Kind == spec.Bool {
				return s.ask(table.Value, "satisfies", &syntax.Str{Value: "+" + v.Name})
			}
		}
	}
	return perhaps
}

func (s *scope) compare(left syntax.Expr, op syntax.Op, right syntax.Expr) reach {
	if op == syntax.In {
		return s.ask(right, "__contains__", left)
	}
	if op == syntax.NotIn {
		return s.ask(right, "__contains__", left).not()
	}
	wanted, isText := right.(*syntax.Str)
	call, isCall := left.(*syntax.Call)
	if isCall {
		left = call.Func
	}
	attribute, ok := left.(*syntax.Attribute)
	if !ok || !isText || op != syntax.Eq && op != syntax.NotEq {
		return perhaps
	}
	if attribute.Attr == "platform" && !isCall {
		if _, isSpec := pkgapi.NodeOf(s.eval(attribute.Value, never).Value); isSpec {
			return verdict((s.node.Arch.Platform == wanted.Value) == (op == syntax.Eq), nil)
		}
	}
	module, _ := s.eval(attribute.Value, never).Value.(*interp.Module)
	platformNames := []string{"sys.platform", "platform.system", "os.name"}
	if module == nil || !slices.Contains(platformNames, module.Name+"."+attribute.Attr) {
		return perhaps
	}
	actual, err := s.in.GetAttr(module, attribute.Attr)
	if isCall && err == nil {
		actual, err = s.in.Call(actual)
	}
	return verdict((actual == interp.Str(wanted.Value)) == (op == syntax.Eq), err)
}

// ask puts a question in the form of a literal spec to the node's own spec.
func (s *scope) ask(subject syntax.Expr, method string, argument syntax.Expr) reach {
	v := s.eval(subject, never)
	question, isText := argument.(*syntax.Str)
	if _, isSpec := pkgapi.NodeOf(v.Value); !isSpec || !isText {
		return perhaps
	}
	aboutPlatform := strings.HasPrefix(question.Value, "platform=") && !strings.Contains(question.Value, " ")
	dependsOnDialect := strings.Contains(question.Value, "%") && strings.ContainsAny(question.Value, " +~")
	if !aboutPlatform && (!v.exact || s.anySpec || dependsOnDialect) {
		return perhaps
	}
	if method == "__contains__" {
		return verdict(s.in.Contains(v.Value, interp.Str(question.Value)))
	}
	answer, err := s.in.CallMethod(v.Value, method, interp.Str(question.Value))
	return verdict(answer == interp.True, err)
}

func verdict(holds bool, err error) reach {
	switch {
	case err != nil:
		return perhaps
	case holds:
		return surely
	default:
		return never
	}
}
