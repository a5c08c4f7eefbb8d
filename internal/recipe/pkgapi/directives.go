package pkgapi

import (
	"fmt"
	"slices"

	"rcache/internal/python/interp"
	"rcache/internal/recipe"
	"rcache/spec"
)

// classBody is the state of the class statement that is running.
type classBody struct {
	pending    []*directive
	conditions []condition // of the open "with when" blocks, each joined to those outside it
	defaults   [][]interp.KwArg
}

// aside lets other classes be defined in the midst of a class body, until the function that it returns is called.
func (a *API) aside() func() {
	outer := a.body
	a.body = classBody{}
	return func() { a.body = outer }
}

// A directive is one call such as depends_on(...). Its arguments are read at
// once; its effect is replayed for the class and for each that inherits from it.
type directive struct {
	pos   recipe.Pos
	when  condition
	apply func(*declarations) error
	// patch is set for patch(), whose result may be given to depends_on.
	patch *recipe.Patch
	// isVersion and dependency say what other common directives declare.
	isVersion  bool
	dependency string
}

var directiveType = interp.NewType("directive")

func (*directive) Type() *interp.Class { return directiveType }

// A declarer reads the arguments of a directive into d.
type declarer func(a *API, d *directive, args interp.Args) error

func directives() map[string]declarer {
	return map[string]declarer{
		"version": (*API).version, "variant": (*API).variant, "build_system": (*API).buildSystem,
		"depends_on": (*API).dependsOn, "extends": (*API).extends, "provides": (*API).provides,
		"conflicts": (*API).conflicts, "requires": (*API).requires, "can_splice": (*API).canSplice,
		"patch": (*API).patch, "resource": (*API).resource,
		"license": (*API).license, "maintainers": (*API).maintainers, "redistribute": (*API).redistribute,
	}
}

const (
	// directiveSize is about what a directive and its effect hold in memory.
	directiveSize = 400
	// maxDirectives bounds the work on a class that is done outside the evaluator's budget.
	maxDirectives = 20_000
)

func tooManyDirectives() error {
	return interp.BudgetError.Errorf("a class may have at most %d directives", maxDirectives)
}

func (a *API) directiveFunc(declare declarer) interp.Func {
	return func(in *interp.Interp, args interp.Args) (interp.Value, error) {
		if err := in.Alloc(1, directiveSize); err != nil {
			return nil, err
		}
		if len(a.body.pending) >= maxDirectives {
			return nil, tooManyDirectives()
		}
		for _, defaults := range slices.Backward(a.body.defaults) {
			for _, kw := range defaults {
				if args.Keyword(kw.Name) == nil {
					args.Kw = append(slices.Clip(args.Kw), kw)
				}
			}
		}
		caller := in.Caller()
		d := &directive{pos: recipe.Pos{File: caller.File, Line: caller.Line}}
		if err := declare(a, d, args); err != nil {
			return nil, err
		}
		a.body.pending = append(a.body.pending, d)
		return d, nil
	}
}

// restrict gives d its when= argument, and converts the specs among its other arguments.
func (a *API) restrict(d *directive, when interp.Value, specs ...interp.Value) (_ []*spec.Spec, err error) {
	if d.when, err = a.inContext(when); err != nil || d.when.never {
		return make([]*spec.Spec, len(specs)), err
	}
	converted := make([]*spec.Spec, len(specs))
	for i, s := range specs {
		if converted[i], err = a.toSpec(s); err != nil {
			return nil, err
		}
	}
	return converted, nil
}

func (a *API) dependsOn(d *directive, args interp.Args) error {
	var dep, when, types, patches interp.Value
	err := a.in.Unpack("depends_on", args, "spec", &dep, "when?", &when, "type?", &types, "patches?", &patches)
	if err != nil {
		return err
	}
	return a.declareDependency(d, recipe.Dependency{Types: spec.Build | spec.Link}, dep, when, types, patches)
}

func (a *API) extends(d *directive, args interp.Args) error {
	var dep, when, types, patches interp.Value
	// Spack 0.x also took keywords about activating extensions in views.
	err := a.in.Unpack("extends", args,
		"spec", &dep, "when?", &when, "type?", &types, "patches?", &patches, "**kwargs", nil)
	if err != nil {
		return err
	}
	extension := recipe.Dependency{Types: spec.Build | spec.Run, Extends: true}
	return a.declareDependency(d, extension, dep, when, types, patches)
}

func (a *API) declareDependency(
	d *directive, dep recipe.Dependency, target, when, types, patches interp.Value,
) (err error) {
	if dep.Patches, err = a.dependencyPatches(d, patches); err != nil {
		return err
	}
	specs, err := a.restrict(d, when, target)
	if err != nil || d.when.never {
		return err
	}
	dep.Spec, dep.When, dep.Pos = specs[0], d.when.spec, d.pos
	if dep.Spec.Name == "" {
		return directiveError.Errorf("the dependency %q names no package", dep.Spec)
	}
	if a.dialect() == spec.Current && slices.ContainsFunc(dep.Spec.Edges, func(e spec.Edge) bool { return !e.Direct }) {
		return directiveError.Errorf("the dependency %q has a ^; declare each package with a depends_on of its own",
			dep.Spec)
	}
	if dep.Types, err = depTypes(a.in, types, dep.Types); err != nil {
		return err
	}
	o := originOf(a.in.CallerModule())
	inBase := o != nil && o.Package == ""
	d.dependency = dep.Spec.Name
	d.apply = func(c *declarations) error {
		if inBase && c.Dialect == spec.Legacy && a.predates(dep.Spec.Name) {
			return nil
		}
		return c.addDependency(dep)
	}
	return nil
}

// predates reports whether the recipe of a tool is from before base classes
// depended on it, which shows in its using one that now does: the old gmake was
// an AutotoolsPackage. Recipes of that age must take the tool for granted, or
// it and all that it needs would depend on themselves.
func (a *API) predates(tool string) bool {
	if module, err := a.config.Repositories.Locate(tool); err != nil || !within(module, "spack.pkg") {
		return false
	}
	cls, err := a.Class(tool)
	needsTool := func(d *directive) bool { return d.dependency == tool }
	return err == nil && slices.ContainsFunc(cls.Data.(*classInfo).directives, needsTool)
}

// depTypes reads a type name or several.
func depTypes(in *interp.Interp, v interp.Value, otherwise spec.DepTypes) (spec.DepTypes, error) {
	if interp.IsNone(v) {
		return otherwise, nil
	}
	if all, ok := v.(*interp.Builtin); ok && all.Name == "all" {
		return spec.AllTypes, nil
	}
	names, err := oneOrMany(in, v)
	if err != nil {
		return 0, err
	}
	types, err := spec.ParseDepTypes(names...)
	if err != nil {
		return 0, interp.ValueError.Errorf("%w", err)
	}
	return types, nil
}

func (c *declarations) addDependency(dep recipe.Dependency) error {
	if dep.Spec.Name == c.Name {
		return fmt.Errorf("%s cannot depend on itself", c.Name)
	}
	dep.Patches = slices.Clone(dep.Patches)
	for i := range dep.Patches {
		if err := c.adopt(&dep.Patches[i]); err != nil {
			return err
		}
	}
	c.Dependencies = append(c.Dependencies, dep)
	// Python extensions are installed through a virtual environment.
	const venv = "python-venv"
	if dep.Extends && dep.Spec.Name == "python" && c.Name != venv && c.api.hasVenv(c.Dialect) {
		c.Dependencies = append(c.Dependencies,
			recipe.Dependency{Spec: &spec.Spec{Name: venv}, Types: spec.Build | spec.Run, When: dep.When, Pos: dep.Pos})
	}
	return nil
}

// hasVenv is false only for a repository from before python-venv existed.
func (a *API) hasVenv(dialect spec.Dialect) bool {
	return dialect == spec.Current || a.hasRecipe("python-venv")
}

func (a *API) provides(d *directive, args interp.Args) error {
	var virtuals []interp.Value
	var when interp.Value
	if err := a.in.Unpack("provides", args, "*specs", &virtuals, "when?", &when); err != nil {
		return err
	}
	specs, err := a.restrict(d, when, virtuals...)
	d.apply = func(c *declarations) error {
		if slices.ContainsFunc(specs, func(s *spec.Spec) bool { return s.Name == c.Name }) {
			return fmt.Errorf("%s cannot provide itself", c.Name)
		}
		c.Provides = append(c.Provides, recipe.Provision{Virtuals: specs, When: d.when.spec, Pos: d.pos})
		return nil
	}
	return err
}

func (a *API) conflicts(d *directive, args interp.Args) error {
	var other, when, msg interp.Value
	if err := a.in.Unpack("conflicts", args, "conflict_spec", &other, "when?", &when, "msg?", &msg); err != nil {
		return err
	}
	specs, err := a.restrict(d, when, other)
	if err != nil {
		return err
	}
	message, err := text(a.in, msg)
	d.apply = func(c *declarations) error {
		conflict := recipe.Conflict{Spec: specs[0], When: d.when.spec, Message: message, Pos: d.pos}
		c.Conflicts = append(c.Conflicts, conflict)
		return nil
	}
	return err
}

func (a *API) requires(d *directive, args interp.Args) error {
	var choices []interp.Value
	var when, msg interp.Value
	policy := "one_of"
	err := a.in.Unpack("requires", args, "*specs", &choices, "policy?", &policy, "when?", &when, "msg?", &msg)
	if err != nil {
		return err
	}
	if policy != "one_of" && policy != "any_of" {
		return directiveError.Errorf("the policy of requires must be one_of or any_of, not %q", policy)
	}
	specs, err := a.restrict(d, when, choices...)
	if err != nil {
		return err
	}
	message, err := text(a.in, msg)
	d.apply = func(c *declarations) error {
		c.Requirements = append(c.Requirements, recipe.Requirement{
			Specs: specs, AnyOf: policy == "any_of", When: d.when.spec, Message: message, Pos: d.pos,
		})
		return nil
	}
	return err
}

// canSplice checks its arguments and declares nothing, since rcache never splices.
func (a *API) canSplice(d *directive, args interp.Args) error {
	var target, when, variants interp.Value
	err := a.in.Unpack("can_splice", args, "target", &target, "*", nil, "when", &when, "match_variants?", &variants)
	if err != nil {
		return err
	}
	_, err = a.restrict(d, when, target)
	return err
}

func (a *API) license(d *directive, args interp.Args) error {
	var id, checkedBy, when interp.Value
	err := a.in.Unpack("license", args, "license_identifier", &id, "checked_by?", &checkedBy, "when?", &when)
	if err != nil {
		return err
	}
	spdx, err := text(a.in, id)
	if err != nil {
		return err
	}
	d.apply = func(c *declarations) error {
		c.Licenses = append(c.Licenses, recipe.License{SPDX: spdx, When: d.when.spec, Pos: d.pos})
		return nil
	}
	_, err = a.restrict(d, when)
	return err
}

func (a *API) maintainers(d *directive, args interp.Args) error {
	names, err := a.in.Strings(interp.Tuple(args.Pos))
	d.apply = func(c *declarations) error {
		c.Maintainers = append(c.Maintainers, names...)
		return nil
	}
	return err
}

func (a *API) redistribute(d *directive, args interp.Args) error {
	var source, binary, when interp.Value
	if err := a.in.Unpack("redistribute", args, "source?", &source, "binary?", &binary, "when?", &when); err != nil {
		return err
	}
	for _, arg := range []interp.Value{source, binary} {
		if !interp.IsNone(arg) && !isFalse(arg) {
			return directiveError.Errorf("redistribute takes only False, since all is allowed by default")
		}
	}
	d.apply = func(c *declarations) error {
		c.Restrictions = append(c.Restrictions,
			recipe.Restriction{NoSource: isFalse(source), NoBinary: isFalse(binary), When: d.when.spec, Pos: d.pos})
		return nil
	}
	_, err := a.restrict(d, when)
	return err
}
