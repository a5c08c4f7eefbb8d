package pkgapi

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"rcache/internal/python/interp"
	"rcache/internal/recipe"
	"rcache/spec"
)

// A packageValue is an instance of a recipe's class.
type packageValue = *interp.Instance

func (a *API) newPackageBase() (interp.Value, error) {
	members := interp.Members{
		"build_system_class": interp.Str("PackageBase"),
		"has_code":           interp.True,
		"virtual":            interp.False,
		"extendable":         interp.False,
		"manual_download":    interp.False,
		"homepage":           interp.None,
		"list_url":           interp.None,
		"list_depth":         interp.Int(0),
		"fetch_options":      interp.NewDict(),
		"license_required":   interp.False,
		"license_comment":    interp.Str("#"),
		"license_url":        interp.Str(""),
	}
	for _, name := range []string{
		"maintainers", "license_files", "license_vars", "non_bindable_shared_objects", "unresolved_libraries",
	} {
		members[name] = interp.NewList()
	}
	maps.Copy(members, a.classMembers())
	maps.Copy(members, a.instanceMembers())
	maps.Copy(members, tableMembers())
	for name, build := range a.config.Extension.PackageMembers {
		var err error
		if members[name], err = build(a); err != nil {
			return nil, err
		}
	}
	// Recipes of Spack 0.17 register these as callbacks themselves. The prefix is checked in any case.
	members["sanity_check_prefix"] = query(func(packageValue) interp.Value { return nil })
	if tests, _ := a.lookup("execute_install_time_tests"); tests != nil {
		members["_run_default_install_time_test_callbacks"] = tests
	}
	cls, err := a.in.NewClass("spack.package_base.PackageBase", nil, members)
	if err != nil {
		return nil, err
	}
	cls.Data, cls.OnSubclass = &classInfo{}, a.adoptClass
	a.defaultURLForVersion = cls.Lookup("url_for_version")
	return cls, nil
}

// newPackage makes the base class of recipes that write their own install phase.
func (a *API) newPackage() (interp.Value, error) {
	base, err := a.Name("PackageBase")
	if err != nil {
		return nil, err
	}
	defer a.aside()()
	generic := interp.Str("generic")
	if _, err := a.directiveFunc((*API).buildSystem)(a.in, interp.Args{Pos: []interp.Value{generic}}); err != nil {
		return nil, err
	}
	a.body.pending[0].pos = recipe.Pos{}
	return a.in.NewClass("spack.builder.Package", []*interp.Class{base.(*interp.Class)},
		interp.Members{"build_system_class": interp.Str("Package"), "default_buildsystem": generic})
}

// classMembers are the attributes of PackageBase that need no spec.
func (a *API) classMembers() interp.Members {
	located := func(get func(*origin) string) interp.Value {
		return onClass(func(_ *interp.Interp, cls *interp.Class) (interp.Value, error) {
			o := recipeOrigin(cls)
			if o == nil {
				return nil, interp.AttributeError.Errorf("%s is not the class of a recipe", cls.Name)
			}
			return interp.Str(get(o)), nil
		})
	}
	declared := func(get func(*declarations, interp.Args) (interp.Value, error)) interp.Value {
		return interp.ClassMethod(func(_ *interp.Interp, cls *interp.Class, args interp.Args) (interp.Value, error) {
			c, err := a.declarations(cls)
			if err != nil {
				return nil, err
			}
			return get(c, args)
		})
	}
	return interp.Members{
		"name":        located(func(o *origin) string { return o.Package }),
		"namespace":   located(func(o *origin) string { return o.Namespace }),
		"fullname":    located(func(o *origin) string { return o.Namespace + "." + o.Package }),
		"package_dir": located(func(o *origin) string { return filepath.Dir(o.Path) }),
		"module": onClass(func(in *interp.Interp, cls *interp.Class) (interp.Value, error) {
			if m := recipeClass(cls).Module; m != nil {
				return m, nil
			}
			return in.Import(currentAPI)
		}),
		"versions": onClass(func(_ *interp.Interp, cls *interp.Class) (interp.Value, error) {
			c, err := a.declarations(cls)
			if err != nil {
				return nil, err
			}
			return c.versions()
		}),
		"variant_names": declared(func(c *declarations, _ interp.Args) (interp.Value, error) {
			return interp.StrList(c.variantNames()), nil
		}),
		"has_variant": declared(func(c *declarations, args interp.Args) (interp.Value, error) {
			var name string
			err := a.in.Unpack("has_variant", args, "name", &name)
			return interp.Bool(slices.Contains(c.variantNames(), name)), err
		}),
	}
}

func (c *declarations) variantNames() []string {
	names := make([]string, len(c.Variants))
	for i, v := range c.Variants {
		names[i] = v.Name
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// versions returns the dict from each version to its keywords.
func (c *declarations) versions() (interp.Value, error) {
	if c.versionDict != nil {
		return c.versionDict, nil
	}
	c.versionDict = interp.NewDict()
	for i, v := range c.Versions {
		keywords := interp.NewDict()
		for _, kw := range c.versionArgs[i] {
			keywords.SetStr(kw.Name, kw.Value)
		}
		if err := c.versionDict.Set(c.api.in, version{v.Version}, keywords); err != nil {
			return nil, err
		}
	}
	return c.versionDict, nil
}

// specOf returns the spec of a package or builder.
func specOf(in *interp.Interp, owner interp.Value) (*specValue, error) {
	v, err := in.GetAttr(owner, "spec")
	if err != nil {
		return nil, err
	}
	s, ok := v.(*specValue)
	if !ok {
		return nil, interp.TypeError.Errorf("the spec of a package must be a Spec, not %s", interp.TypeName(v))
	}
	return s, nil
}

// A bound package is an instance with its spec and its class's declarations at hand.
type bound struct {
	*declarations
	self packageValue
	spec *specValue
}

func (a *API) bind(self packageValue) (bound, error) {
	s, err := specOf(a.in, self)
	if err != nil {
		return bound{}, err
	}
	c, err := a.declarations(self.Class)
	return bound{c, self, s}, err
}

// instanceMembers are the attributes of PackageBase that go with a spec.
func (a *API) instanceMembers() interp.Members {
	property := func(get func(bound) (interp.Value, error)) interp.Value {
		return interp.Getter(func(_ *interp.Interp, self packageValue) (interp.Value, error) {
			p, err := a.bind(self)
			if err != nil {
				return nil, err
			}
			return get(p)
		})
	}
	method := func(name, param string, fn func(bound, interp.Value) (interp.Value, error)) interp.Value {
		return unary(name, param, func(_ *interp.Interp, self packageValue, arg interp.Value) (interp.Value, error) {
			p, err := a.bind(self)
			if err != nil {
				return nil, err
			}
			return fn(p, arg)
		})
	}
	return interp.Members{
		"__init__": unary("__init__", "spec",
			func(_ *interp.Interp, self packageValue, s interp.Value) (interp.Value, error) {
				self.Attrs.SetStr("spec", s)
				return nil, nil
			}),
		"url_version": unary("url_version", "version",
			func(in *interp.Interp, _ packageValue, v interp.Value) (interp.Value, error) {
				s, err := in.ToStr(v)
				return interp.Str(s), err
			}),
		"version":       property(func(p bound) (interp.Value, error) { return p.spec.version() }),
		"prefix":        property(func(p bound) (interp.Value, error) { return a.in.GetAttr(p.spec, "prefix") }),
		"extendee_spec": property(func(p bound) (interp.Value, error) { return p.extendee(), nil }),
		"is_extension": property(func(p bound) (interp.Value, error) {
			return interp.Bool(!interp.IsNone(p.extendee())), nil
		}),
		"virtuals_provided": property(func(p bound) (interp.Value, error) { return p.virtuals(), nil }),
		"download_instr":    property(bound.downloadInstructions),
		"_get_needed_resources": interp.Method(func(
			_ *interp.Interp, self packageValue, _ interp.Args,
		) (interp.Value, error) {
			p, err := a.bind(self)
			if err != nil {
				return nil, err
			}
			return p.neededResources()
		}),

		"__getitem__":          method("__getitem__", "key", bound.dependency),
		"extends":              method("extends", "spec", bound.extends),
		"provides":             method("provides", "vpkg_name", bound.provides),
		"get_variant":          method("get_variant", "name", bound.getVariant),
		"url_for_version":      method("url_for_version", "version", bound.urlForVersion),
		"all_urls_for_version": method("all_urls_for_version", "version", bound.allURLsForVersion),
	}
}

func (p bound) dependency(name interp.Value) (interp.Value, error) {
	dep, err := p.spec.GetItem(p.api.in, name)
	if err != nil {
		return nil, err
	}
	return p.api.in.GetAttr(dep, "package")
}

func (p bound) downloadInstructions() (interp.Value, error) {
	advice := fmt.Sprintf("See %s for how to download it.", p.Homepage)
	if p.ManualDownload {
		advice = p.Name + " must be downloaded by hand. " + advice
	}
	return interp.Str(advice), nil
}

// extendee returns the dependency that the package extends, or None.
func (p bound) extendee() interp.Value {
	for _, d := range p.Dependencies {
		if !d.Extends || !p.spec.satisfies(d.When) {
			continue
		}
		if p.spec.node == nil {
			return p.api.abstract(d.Spec)
		}
		for _, dep := range p.spec.node.Direct(spec.Link | spec.Run) {
			if s := p.api.concrete(dep); s.satisfies(d.Spec) {
				return s
			}
		}
	}
	return interp.None
}

func (p bound) extends(other interp.Value) (interp.Value, error) {
	candidate, isSpec := other.(*specValue)
	if n := p.spec.node; isSpec && n != nil && n.External != nil { // it has no edges to go by
		return interp.Bool(slices.ContainsFunc(p.Dependencies, func(d recipe.Dependency) bool {
			return d.Extends && p.spec.satisfies(d.When) && candidate.name() == d.Spec.Name
		})), nil
	}
	extendee, ok := p.extendee().(*specValue)
	return interp.Bool(ok && isSpec && candidate.satisfies(extendee.constraints())), nil
}

func (p bound) virtuals() *interp.List {
	list := interp.NewList()
	for _, provision := range p.Provides {
		if p.spec.satisfies(provision.When) {
			for _, virtual := range provision.Virtuals {
				list.Items = append(list.Items, p.api.abstract(virtual))
			}
		}
	}
	return list
}

func (p bound) provides(virtual interp.Value) (interp.Value, error) {
	name, err := p.api.in.ToStr(virtual)
	hasName := func(v interp.Value) bool { return v.(*specValue).name() == name }
	return interp.Bool(slices.ContainsFunc(p.virtuals().Items, hasName)), err
}

func (p bound) getVariant(arg interp.Value) (interp.Value, error) {
	name, _ := interp.AsStr(arg)
	for _, v := range slices.Backward(p.variantDefs) {
		if v.Name == name && p.spec.satisfies(v.When) {
			return v.describe(), nil
		}
	}
	return nil, interp.ValueError.Errorf("%s has no variant %q", p.spec.constraints(), name)
}

func (p bound) urlsFor(arg interp.Value, custom bool) ([]string, error) {
	v, err := toVersion(p.api.in, arg)
	if err != nil {
		return nil, err
	}
	return p.urls(p.self, v, custom)
}

func (p bound) urlForVersion(v interp.Value) (interp.Value, error) {
	urls, err := p.urlsFor(v, false)
	if err != nil {
		return nil, err
	}
	return interp.Str(urls[0]), nil
}

func (p bound) allURLsForVersion(v interp.Value) (interp.Value, error) {
	urls, err := p.urlsFor(v, true)
	return interp.StrList(urls), err
}

// Package returns the one instance of its recipe's class that goes with a node.
// An external with no recipe gets a plain Package, which for a compiler takes the options of GCC.
func (a *API) Package(n *spec.Node) (interp.Value, error) { return a.concrete(n).instance() }

func (s *specValue) instance() (_ interp.Value, err error) {
	if s.pkg != nil {
		return s.pkg, nil
	}
	a, name := s.api, s.name()
	cls, err := a.classOf(s)
	if errors.Is(err, recipe.ErrNotFound) && s.node != nil && s.node.External != nil {
		cls, err = a.standIn(name, s.external().Attributes["compilers"] != nil)
	}
	if err != nil {
		return nil, err
	}
	pkg, err := a.in.Call(cls, s.self)
	if err != nil {
		return nil, err
	}
	s.pkg = pkg
	return pkg, nil
}

func (a *API) classOf(s *specValue) (*interp.Class, error) {
	if s.node == nil {
		return a.Class(s.name())
	}
	r, err := recipe.Of(a.Finder(), s.node)
	if err != nil {
		return nil, err
	}
	// Spack 0.x knew compilers itself, so their recipes of that age cannot say how to call them.
	if r.Dialect == spec.Legacy && s.external().Attributes["compilers"] != nil {
		if module := a.config.Repositories.LocateCurrent(r.Name); module != "" {
			defer a.aside()()
			return a.importClass(module)
		}
	}
	if first, err := a.Finder().Recipe(r.Name); first == r || err != nil {
		return a.Class(r.Name)
	}
	return a.Class(r.Namespace + "." + r.Name)
}

func (a *API) standIn(name string, isCompiler bool) (*interp.Class, error) {
	base, err := a.Name("Package")
	if err != nil {
		return nil, err
	}
	bases := []*interp.Class{base.(*interp.Class)}
	if isCompiler {
		imported, err := a.in.ImportAttr(BuildSystems+".compiler", "CompilerPackage")
		if err != nil {
			return nil, err
		}
		if mixin, isClass := imported.(*interp.Class); isClass {
			bases = append(bases, mixin)
		}
	}
	module := interp.NewModule(name)
	return a.in.NewClass(className(name), bases,
		interp.Members{"name": interp.Str(name), "module": module, "has_code": interp.False})
}
