package pkgapi

import (
	"fmt"

	"rcache/internal/python/interp"
	"rcache/internal/recipe"
	"rcache/spec"
)

var recorderType = interp.NewType("RuntimePropertyRecorder")

// runtimeRules runs a compiler's runtime_constraints, and records what it asks of other packages.
func (c *declarations) runtimeRules(compiler *spec.Node) ([]recipe.RuntimeRule, error) {
	a := c.api
	defer a.enter()()
	var rules []recipe.RuntimeRule
	recordRule := func(pkg string) interp.Func {
		return func(in *interp.Interp, args interp.Args) (_ interp.Value, err error) {
			var target, when, types interp.Value
			err = in.Unpack("runtime_constraints", args,
				"spec", &target, "when", &when, "type?", &types, "**kwargs", nil)
			if err != nil {
				return nil, err
			}
			rule := recipe.RuntimeRule{Package: pkg, Pos: recipe.Pos{File: in.Caller().File, Line: in.Caller().Line}}
			if rule.Spec, err = a.toSpec(target); err != nil {
				return nil, err
			}
			if rule.When, err = a.conditionSpec(when); err != nil {
				return nil, err
			}
			rule.Types, err = depTypes(in, types, 0)
			rules = append(rules, rule)
			return nil, err
		}
	}
	recorder := interp.NewBuiltin("pkg", func(in *interp.Interp, args interp.Args) (interp.Value, error) {
		var name string
		err := in.Unpack("pkg", args, "package_name", &name)
		return interp.NewRecord(recorderType, interp.Members{
			"depends_on": interp.NewBuiltin("depends_on", recordRule("")),
			"requires":   interp.NewBuiltin("requires", recordRule(name)),
			"propagate":  interp.NewBuiltin("propagate", recordRule("*")),
		}), err
	})
	method, err := a.in.GetAttr(c.class, "runtime_constraints")
	if err == nil {
		keywords := []interp.KwArg{{Name: "spec", Value: a.Spec(compiler)}, {Name: "pkg", Value: recorder}}
		_, err = a.in.CallArgs(method, interp.Args{Kw: keywords})
	}
	if err != nil {
		return nil, fmt.Errorf("runtime constraints of %s: %w", c.Name, err)
	}
	return rules, nil
}
