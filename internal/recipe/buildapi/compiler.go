package buildapi

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"rcache/buildcache/runenv"
	"rcache/internal/python/interp"
	"rcache/internal/python/stdlib"
	"rcache/internal/python/world"
	"rcache/spec"
	"rcache/spec/target"
)

// A Driver is one of the compiler commands that a build may use.
type Driver struct {
	Variable  string // the environment variable that names it
	Language  string // the virtual that its compiler provides
	Attribute string // the attribute of the compiler's package that holds its path
}

// Drivers lists the compiler commands.
func Drivers() []Driver {
	return []Driver{
		{"CC", "c", "cc"},
		{"CXX", "cxx", "cxx"},
		{"FC", "fortran", "fortran"},
		{"F77", "fortran", "fortran"},
	}
}

// Compiler returns the node that compiles a language for another, or nil.
func Compiler(node *spec.Node, language string) *spec.Node {
	for _, dep := range node.Deps {
		if slices.Contains(dep.Virtuals, language) {
			return dep.Node
		}
	}
	return nil
}

// anyCompiler returns the compiler of the first language that a node uses, or nil.
func anyCompiler(node *spec.Node) *spec.Node {
	return cmp.Or(Compiler(node, "c"), Compiler(node, "cxx"), Compiler(node, "fortran"))
}

// Located returns the path of a compiler that may be a bare name, as PATH has it before the wrapper is put there.
func Located(program string) string {
	if program == "" || strings.Contains(program, "/") {
		return program
	}
	return cmp.Or(stdlib.Which(program, filepath.SplitList(os.Getenv("PATH"))), program)
}

// TargetFlags returns the options that make a compiler build for a CPU. There are none if it cannot.
func (s *Session) TargetFlags(cpu string, compiler *spec.Node) (string, error) {
	family, err := s.CallPackage(compiler, "archspec_name")
	if err != nil {
		return "", err
	}
	name, _ := interp.AsStr(family)
	t, _ := target.Lookup(cpu)
	flags, _ := t.Flags(name, compiler.Version.String())
	return flags, nil
}

func microarchitectureFlags(in *interp.Interp, a interp.Args) (interp.Value, error) {
	var owner interp.Value
	var language string
	if err := in.Unpack("microarchitecture_flags", a, "spec", &owner, "language", &language); err != nil {
		return nil, err
	}
	node, err := nodeOf(in, owner)
	if err != nil {
		return nil, err
	}
	compiler := Compiler(node, language)
	if compiler == nil {
		return nil, interp.ValueError.Errorf("%s does not depend on %s", node.Name, language)
	}
	flags, err := session(in).TargetFlags(node.Arch.Target, compiler)
	return interp.Str(flags), err
}

func microarchitectureFlagsFromTarget(in *interp.Interp, a interp.Args) (interp.Value, error) {
	var cpu, owner interp.Value
	if err := in.Unpack("microarchitecture_flags_from_target", a, "target", &cpu, "compiler", &owner); err != nil {
		return nil, err
	}
	compiler, err := nodeOf(in, owner)
	if err != nil {
		return nil, err
	}
	name, err := in.ToStr(cpu)
	if err != nil {
		return nil, err
	}
	flags, err := session(in).TargetFlags(name, compiler)
	return interp.Str(flags), err
}

// A compilerValue is pkg.compiler: all of a package's compilers as the one object that they once were.
type compilerValue struct{ concretePackage }

var compilerType = interp.NewType("Compiler")

func (p concretePackage) compiler() (interp.Value, error) {
	if anyCompiler(p.node) == nil {
		return nil, interp.AttributeError.Errorf(`%s has no compiler; add depends_on("c", type="build")`, p.node.Name)
	}
	return &compilerValue{p}, nil
}

func (*compilerValue) Type() *interp.Class { return compilerType }

func (c *compilerValue) GetAttr(in *interp.Interp, name string) (interp.Value, error) {
	first := anyCompiler(c.node)
	switch name {
	case "name", "version", "prefix":
		return in.GetAttr(c.Spec(first), name)
	case "spec":
		return c.Spec(first), nil
	case "extra_rpaths":
		return interp.StrList(ExtraRPaths(first)), nil
	case "stdcxx_libs":
		return c.languageAttr("cxx", name)
	case "implicit_rpaths":
		return interp.NewBuiltin(name, func(*interp.Interp, interp.Args) (interp.Value, error) {
			folders, err := c.ImplicitRPaths(first)
			return interp.StrList(folders), err
		}), nil
	}
	// Such as fc, and cxx_pic_flag.
	head, property, _ := strings.Cut(name, "_")
	for _, d := range Drivers() {
		if head == strings.ToLower(d.Variable) {
			return c.languageAttr(d.Language, cmp.Or(property, d.Attribute))
		}
	}
	// Such as c99_flag.
	if language := strings.TrimRight(head, "0123456789"); property == "flag" && language != head {
		method, err := c.languageAttr(language, "standard_flag")
		if err != nil {
			return nil, err
		}
		return in.CallArgs(method, interp.Args{Kw: []interp.KwArg{
			{Name: "language", Value: interp.Str(language)},
			{Name: "standard", Value: interp.Str(head[len(language):])},
		}})
	}
	return c.PackageAttr(first, name)
}

// languageAttr gives None for the path of a compiler that the package lacks: recipes test for that.
func (c *compilerValue) languageAttr(language, name string) (interp.Value, error) {
	compiler := Compiler(c.node, language)
	switch {
	case compiler != nil:
		return c.PackageAttr(compiler, name)
	case slices.ContainsFunc(Drivers(), func(d Driver) bool { return d.Attribute == name }):
		return interp.None, nil
	default:
		return c.PackageAttr(anyCompiler(c.node), name)
	}
}

// ExtraRPaths returns the extra_rpaths that the configuration gives an external compiler.
func ExtraRPaths(compiler *spec.Node) []string {
	if compiler.External == nil {
		return nil
	}
	var folders []string
	listed, _ := compiler.External.Attributes["extra_rpaths"].([]any)
	for _, item := range listed {
		if folder, ok := item.(string); ok {
			folders = append(folders, folder)
		}
	}
	return folders
}

// filterCompilerWrappers declares a callback that puts the real compilers in place of the wrapper in
// installed files, such as mpicc.
func filterCompilerWrappers(in *interp.Interp, a interp.Args) (interp.Value, error) {
	var (
		files     []interp.Value
		folder    string
		recursive bool
	)
	c := callback{moment: after, phase: "install", when: interp.None}
	err := in.Unpack("filter_compiler_wrappers", a, "*files", &files, "after?", &c.phase, "relative_root?", &folder,
		"recursive?", &recursive, "**kwargs", nil)
	if err != nil {
		return nil, err
	}
	patterns, err := in.FSPaths(files)
	unwrapFiles := func(s *Session, node *spec.Node) (interp.Value, error) {
		found := find(in, []string{string(s.below(node, folder))}, patterns, depthFor(recursive, anyDepth))
		found = slices.DeleteFunc(found, func(file string) bool { return world.IsLink(file) || world.IsDir(file) })
		return interp.None, s.unwrap(node, found)
	}
	c.fn = interp.NewBuiltin("filter_compiler_wrappers", ofNode(unwrapFiles))
	session(in).queued = append(session(in).queued, c)
	return interp.None, err
}

func (s *Session) unwrap(node *spec.Node, files []string) error {
	// A replacer tries its pairs in order, so a wrapper's name must come before any that it begins with.
	drivers := Drivers()
	wrapperLength := func(d Driver) int { return len(os.Getenv(d.Variable)) }
	slices.SortStableFunc(drivers, func(a, b Driver) int { return wrapperLength(b) - wrapperLength(a) })
	pairs := []string{"-Wl,--enable-new-dtags", ""}
	for _, d := range drivers {
		if compiler, wrapper := Compiler(node, d.Language), os.Getenv(d.Variable); compiler != nil && wrapper != "" {
			path, err := s.PackageText(compiler, d.Attribute)
			if err != nil {
				return err
			}
			pairs = append(pairs, wrapper, cmp.Or(path, wrapper))
		}
	}
	replacer := strings.NewReplacer(pairs...)
	for _, file := range files {
		filter := func() error {
			return new(lineFilter).file(file, func(line string) (string, error) { return replacer.Replace(line), nil })
		}
		if err := world.Change(world.On("filter_compiler_wrappers", file, pairs...), filter); err != nil {
			return err
		}
	}
	return nil
}

// ImplicitRPaths returns the folders, other than the system's, in which a compiler keeps the shared
// libraries that its recipe lists in implicit_rpath_libs.
func (s *Session) ImplicitRPaths(compiler *spec.Node) ([]string, error) {
	pkg, err := s.Package(compiler)
	if err != nil {
		return nil, err
	}
	libraries, err := s.firstOf(pkg, "implicit_rpath_libs")
	if err != nil {
		return nil, err
	}
	driver, err := s.PackageText(compiler, "cc")
	driver = Located(driver)
	if err != nil || !world.IsExecutable(driver) || len(libraries) == 0 {
		return nil, err
	}
	if err := s.in.RequireEffects("running a compiler"); err != nil {
		return nil, err
	}
	call := world.On("ask for the folders of", driver, libraries...)
	return world.Do(call, func() ([]string, error) { return runtimeFolders(s.in, driver, libraries), nil })
}

func runtimeFolders(in *interp.Interp, driver string, libraries []string) []string {
	// A driver that lacks the option lists nothing.
	var listing strings.Builder
	args := []string{driver, "-print-search-dirs"}
	ask := world.Command{Path: driver, Args: args, Env: os.Environ(), Stdout: &listing}
	_, _ = world.Run(in.Context, ask)
	_, searched, _ := strings.Cut(listing.String(), "\nlibraries: =")
	var folders []string
	for _, folder := range filepath.SplitList(strings.TrimSpace(searched)) {
		folder, err := world.EvalSymlinks(folder)
		holdsFolder := func(system string) bool { return within(folder, system) }
		if err != nil || slices.ContainsFunc([]string{"/lib", "/lib64", "/usr/lib", "/usr/lib64"}, holdsFolder) {
			continue
		}
		if len(find(in, []string{folder}, withSuffixes(libraries, "so*"), 0)) > 0 {
			folders = append(folders, folder)
		}
	}
	return runenv.Unique(folders)
}
