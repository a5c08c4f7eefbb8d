package buildapi

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"rcache/internal/python/interp"
	"rcache/internal/python/stdlib"
	"rcache/internal/python/world"
	"rcache/internal/recipe/pkgapi"
	"rcache/spec"
)

// builderClasses are the roots of every builder. Each interpreter has its own, as recipes change them.
type builderClasses struct {
	byName map[string]*interp.Class
	// defaults ends the MRO of each recipe that an adapter builds. See [Session.adapt].
	defaults *interp.Class
}

func builderNames() map[string]pkgapi.Lazy {
	names := map[string]pkgapi.Lazy{}
	for _, name := range []string{"BaseBuilder", "Builder", "BuilderWithDefaults", "GenericBuilder"} {
		names[name] = func(api *pkgapi.API) (interp.Value, error) {
			classes, err := SessionOf(api).builderClasses()
			if err != nil {
				return nil, err
			}
			return classes.byName[name], nil
		}
	}
	return names
}

func builderFunctions() functions {
	create := ofNode((*Session).builderObject)
	return functions{
		"register_builder":         registerBuilder,
		"spack.builder.builder":    registerBuilder,
		"create_builder":           create,
		"spack.builder.create":     create,
		"run_before":               callbackDecorator(before),
		"run_after":                callbackDecorator(after),
		"on_package_attributes":    onPackageAttributes,
		"filter_compiler_wrappers": filterCompilerWrappers,
	}
}

func hooks() []string {
	return []string{"setup_build_environment", "setup_dependent_build_environment"}
}

func (s *Session) builderClasses() (*builderClasses, error) {
	if s.classes != nil {
		return s.classes, nil
	}
	// These may be made while the body of a recipe's class runs, and must not take its callbacks.
	queued := s.queued
	defer func() { s.queued = queued }()
	classes := &builderClasses{byName: map[string]*interp.Class{}}
	var bases []*interp.Class
	for _, c := range []struct {
		name         string
		members      interp.Members
		afterInstall interp.Func
	}{
		{"BaseBuilder", baseBuilderMembers(), nil},
		{"Builder", builderMembers(), nil},
		{"BuilderWithDefaults", nil, checkPrefix},
		{"GenericBuilder", genericBuilderMembers(), runChecks("install")},
	} {
		if s.queued = nil; c.afterInstall != nil {
			s.queued = callbacks{{after, "install", interp.None, interp.NewBuiltin(c.name, c.afterInstall)}}
		}
		class, err := s.in.NewClass("spack.builder."+c.name, bases, c.members)
		if err != nil {
			return nil, err
		}
		if bases == nil {
			class.OnSubclass = s.adoptCallbacks
		}
		classes.byName[c.name], bases = class, []*interp.Class{class}
	}
	var err error
	if classes.defaults, err = s.in.NewClass("spack.builder.Defaults", nil, nil); err != nil {
		return nil, err
	}
	s.classes, s.systems["generic"] = classes, classes.byName["GenericBuilder"]
	return classes, nil
}

func baseBuilderMembers() interp.Members {
	members := interp.Members{
		"__init__": interp.Method(func(in *interp.Interp, self interp.Value, a interp.Args) (interp.Value, error) {
			var pkg interp.Value
			if err := in.Unpack("Builder", a, "pkg", &pkg); err != nil {
				return nil, err
			}
			return interp.None, in.SetAttr(self, "pkg", pkg)
		}),
	}
	for _, name := range []string{"spec", "stage", "prefix"} {
		members[name] = interp.Getter(func(in *interp.Interp, self interp.Value) (interp.Value, error) {
			return attr(in, self, "pkg", name)
		})
	}
	// A recipe may list a mixin with these hooks after the builder among its bases.
	for _, name := range hooks() {
		members[name] = interp.Method(func(in *interp.Interp, self interp.Value, a interp.Args) (interp.Value, error) {
			mro := self.Type().MRO
			for _, class := range mro[slices.Index(mro, session(in).classes.byName["BaseBuilder"])+1:] {
				if hook := class.Lookup(name); hook != nil {
					return in.CallArgs(&interp.BoundMethod{Self: self, Func: hook}, a)
				}
			}
			return interp.None, nil
		})
	}
	return members
}

func builderMembers() interp.Members {
	return interp.Members{
		"phases": interp.Tuple{}, "archive_files": interp.NewList(),
		"legacy_methods": interp.Tuple{}, "legacy_long_methods": interp.Tuple{}, "legacy_attributes": interp.Tuple{},
	}
}

func genericBuilderMembers() interp.Members {
	attributes := interp.Tuple{interp.Str("archive_files"), interp.Str("install_time_test_callbacks")}
	return interp.Members{
		"build_system":                interp.Str("generic"),
		"phases":                      interp.Tuple{interp.Str("install")},
		"package_methods":             interp.Tuple{},
		"package_long_methods":        interp.Tuple{},
		"package_attributes":          attributes,
		"install_time_test_callbacks": interp.NewList(),
		"install": interp.Method(func(*interp.Interp, interp.Value, interp.Args) (interp.Value, error) {
			return nil, interp.NotImplementedError.Errorf("the recipe has no install method")
		}),
	}
}

func registerBuilder(in *interp.Interp, a interp.Args) (interp.Value, error) {
	var system string
	err := in.Unpack("register_builder", a, "build_system_name", &system)
	return interp.NewBuiltin("register_builder", func(in *interp.Interp, a interp.Args) (interp.Value, error) {
		var class *interp.Class
		if err := in.Unpack("register_builder", a, "cls", &class); err != nil {
			return nil, err
		}
		session(in).systems[system] = class
		return class, in.SetAttr(class, "build_system", interp.Str(system))
	}), err
}

// A Builder builds one package.
type Builder struct {
	Package interp.Value
	// Object is the Python builder: of the recipe's own class, or an adapter to the package's methods.
	Object interp.Value

	in *interp.Interp
	// stock is the class behind an adapter, and nil otherwise. roles are the names that it shares with the package.
	stock *interp.Class
	roles map[string]role
}

// Builder returns the one builder of a node.
func (s *Session) Builder(node *spec.Node) (*Builder, error) {
	pkg, err := s.Package(node)
	if err != nil {
		return nil, err
	}
	if b, ok := s.builders[pkg]; ok {
		return b, nil
	}
	stock, err := s.stockBuilder(node, pkg)
	if err != nil {
		return nil, err
	}
	b := &Builder{Package: pkg, in: s.in}
	class, err := s.recipeBuilder(pkg, stock.Name)
	if class == nil && err == nil {
		class, err = s.adapt(b, stock)
	}
	if err != nil {
		return nil, err
	}
	if b.Object, err = s.in.Call(class, pkg); err != nil {
		return nil, err
	}
	s.builders[pkg] = b
	return b, nil
}

func (s *Session) builderObject(node *spec.Node) (interp.Value, error) {
	b, err := s.Builder(node)
	if err != nil {
		return nil, err
	}
	return b.Object, nil
}

// stockBuilder returns the class that is registered for the node's build system.
func (s *Session) stockBuilder(node *spec.Node, pkg interp.Value) (*interp.Class, error) {
	if _, err := s.builderClasses(); err != nil {
		return nil, err
	}
	systems, err := s.firstOf(pkg, "default_buildsystem", "legacy_buildsystem")
	if err != nil {
		return nil, err
	}
	if chosen, ok := node.Variants.Get("build_system"); ok {
		systems = chosen.Values
	}
	system := strings.Join(systems, ",")
	if class, ok := s.systems[system]; ok {
		return class, nil
	}
	return nil, raise(s.in, "InstallError", "no builder is registered for %s's build system %q", node.Name, system)
}

// recipeBuilder returns the class with the given name that a recipe defines, or nil.
func (s *Session) recipeBuilder(pkg interp.Value, name string) (*interp.Class, error) {
	module, err := s.in.GetAttr(pkg, "module")
	if err != nil {
		return nil, err
	}
	v, err := s.in.LookupAttr(module, name)
	class, ok := v.(*interp.Class)
	if ok && class.Module != nil && strings.HasSuffix(class.Module.File, "/package.py") {
		return class, nil
	}
	return nil, err
}

// Oversight says so if the package is a subclass of a recipe whose own builder it does not get. As in
// Spack, a builder counts only in the module of the package's class.
func (b *Builder) Oversight() string {
	if b.stock == nil {
		return ""
	}
	for _, base := range b.Package.Type().MRO[1:] {
		if base.Module == nil || !strings.HasSuffix(base.Module.File, "/package.py") {
			continue
		}
		found, _ := b.in.LookupAttr(base.Module, b.stock.Name) // a module that cannot say has none
		if class, ok := found.(*interp.Class); ok && class.Module == base.Module {
			return fmt.Sprintf("a subclass does not inherit the %s of %s; import that in its recipe too",
				class.Name, base.Module.Name)
		}
	}
	return ""
}

// firstOf returns the words in the first attribute that v has. The API has renamed several.
func (s *Session) firstOf(v interp.Value, names ...string) ([]string, error) {
	for _, name := range names {
		found, err := s.in.LookupAttr(v, name)
		if err != nil {
			return nil, err
		}
		if found != nil {
			return Texts(s.in, found)
		}
	}
	return nil, nil
}

// Phases lists the names of the phases, in order.
func (b *Builder) Phases() ([]string, error) { return session(b.in).firstOf(b.Object, "phases") }

// Run runs one phase with its callbacks.
func (b *Builder) Run(name string) error {
	args := []interp.Value{b.Package}
	for _, attribute := range []string{"spec", "prefix"} {
		v, err := b.in.GetAttr(b.Package, attribute)
		if err != nil {
			return err
		}
		args = append(args, v)
	}
	if err := b.runCallbacks(before, name); err != nil {
		return err
	}
	if _, err := b.in.CallMethod(b.Object, name, args...); err != nil {
		return err
	}
	return b.runCallbacks(after, name)
}

// Arguments returns what the recipe adds to its build system's first command: the result of
// cmake_args, configure_args or the like. It is empty if the build system has no such method.
func (b *Builder) Arguments() ([]string, error) {
	phases, err := b.Phases()
	if err != nil {
		return nil, err
	}
	for _, name := range phases {
		method, err := b.in.LookupAttr(b.Object, name+"_args")
		if err != nil {
			return nil, err
		}
		if method == nil {
			continue
		}
		if interp.IsCallable(method) {
			if method, err = b.callArguments(name+"_args", method); err != nil {
				return nil, err
			}
		}
		return Texts(b.in, method)
	}
	return nil, nil
}

func (b *Builder) callArguments(name string, method interp.Value) (interp.Value, error) {
	long, err := session(b.in).firstOf(b.Object, "package_long_methods", "legacy_long_methods")
	if err != nil {
		return nil, err
	}
	if !slices.Contains(long, name) {
		return b.in.Call(method)
	}
	owned, err := b.in.GetAttr(b.Package, "spec")
	if err != nil {
		return nil, err
	}
	prefix, err := b.in.GetAttr(owned, "prefix")
	if err != nil {
		return nil, err
	}
	return b.in.Call(method, owned, prefix)
}

// checkPrefix fails an install that left out what the recipe promises, or everything.
func checkPrefix(in *interp.Interp, a interp.Args) (interp.Value, error) {
	pkg, err := in.GetAttr(a.Pos[0], "pkg")
	if err != nil {
		return nil, err
	}
	prefix, err := text(in, pkg, "prefix")
	if err != nil {
		return nil, err
	}
	tests := map[string]func(string) bool{"sanity_check_is_file": world.IsFile, "sanity_check_is_dir": world.IsDir}
	for _, attribute := range slices.Sorted(maps.Keys(tests)) {
		promised, err := session(in).firstOf(pkg, attribute)
		if err != nil {
			return nil, err
		}
		for _, path := range promised {
			if !tests[attribute](stdlib.JoinPath(prefix, path)) {
				return nil, raise(in, "InstallError", "%s was not installed, though %s names it", path, attribute)
			}
		}
	}
	entries, err := world.ReadDir(prefix)
	if err == nil && !slices.ContainsFunc(entries, func(e world.Entry) bool { return e.Name != metadataFolder }) {
		err = raise(in, "InstallError", "nothing was installed into the prefix")
	}
	return interp.None, err
}
