package buildapi

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"rcache/buildcache/runenv"
	"rcache/internal/python/interp"
	"rcache/internal/python/world"
	"rcache/internal/recipe/pkgapi"
	"rcache/spec"
)

// Globals sets names in the modules of a recipe and of its base classes. Recipes know it as
// ModuleChangePropagator.
type Globals struct{ modules []*interp.Module }

var globalsType = interp.NewType("spack.package.ModuleChangePropagator")

func init() {
	globalsType.Define(func() interp.Members {
		return interp.Members{
			"__new__": interp.Constructor(ofNode(func(s *Session, node *spec.Node) (interp.Value, error) {
				return s.Globals(node)
			})),
			// Each change has reached all modules already.
			"propagate_changes_to_mro": nullary(func(*interp.Interp, *Globals) (interp.Value, error) {
				return interp.None, nil
			}),
		}
	})
}

// Globals returns the globals of a node's recipe.
func (s *Session) Globals(node *spec.Node) (*Globals, error) {
	pkg, err := s.Package(node)
	if err != nil {
		return nil, err
	}
	own, err := s.in.GetAttr(pkg, "module")
	if err != nil {
		return nil, err
	}
	module, ok := own.(*interp.Module)
	if !ok {
		return nil, interp.TypeError.Errorf("the module of a package cannot be a %s", interp.TypeName(own))
	}
	g := &Globals{modules: []*interp.Module{module}}
	for _, class := range pkg.Type().MRO {
		if class.Module != nil && class.Lookup("module") != nil {
			g.modules = append(g.modules, class.Module)
		}
	}
	return g, nil
}

// Type implements interp.Value.
func (*Globals) Type() *interp.Class { return globalsType }

// GetAttr implements interp.AttrGetter.
func (g *Globals) GetAttr(in *interp.Interp, name string) (interp.Value, error) {
	return g.modules[0].Get(in, name)
}

// SetAttr implements interp.AttrSetter.
func (g *Globals) SetAttr(_ *interp.Interp, name string, v interp.Value) error {
	g.Set(name, v)
	return nil
}

// Set gives a global its value.
func (g *Globals) Set(name string, v interp.Value) {
	for _, module := range g.modules {
		module.Set(name, v)
	}
}

// SetGlobals gives a recipe the names that it may use without importing them. Its dependencies add
// more, and replace some, in setup_dependent_package.
func (s *Session) SetGlobals(node *spec.Node) error {
	g, err := s.Globals(node)
	if err != nil {
		return err
	}
	parallel, err := s.PackageFlag(node, "parallel")
	if err != nil {
		return err
	}
	jobs := effectiveJobs(s.Jobs, parallel, false)
	g.Set("make_jobs", interp.Int(jobs))
	g.Set("prefix", s.Prefix(s.Location(node)))
	g.Set("dso_suffix", interp.Str("so"))
	g.Set("configure", newExecutable("./configure"))
	g.Set("static_to_shared_library", interp.NewBuiltin("static_to_shared_library", staticToSharedLibrary))
	for name, program := range map[string]string{"make": "make", "gmake": "make", "ninja": "ninja"} {
		g.Set(name, newMake(s.tool(node, program), jobs))
	}
	return s.setTools(node, g)
}

// setTools stands in for the recipes of build tools, which a site need not have.
func (s *Session) setTools(node *spec.Node, g *Globals) error {
	const tools = "aclocal autoconf autoheader automake autoreconf cmake ctest libtoolize meson perl python scons"
	direct := node.Direct(spec.Build | spec.Test)
	for name := range strings.FieldsSeq(tools) {
		known, err := g.GetAttr(s.in, name)
		if err != nil {
			return err
		}
		// A recipe may have imported the build system's module under the tool's name.
		isTool := func(dep *spec.Node) bool { return dep.Name == name }
		if known == nil || slices.ContainsFunc(direct, isTool) {
			g.Set(name, newExecutable(s.tool(node, name)))
		}
	}
	// Recipes from before builders have these.
	for system, builder := range map[string]string{"cmake": "CMakeBuilder", "meson": "MesonBuilder"} {
		g.modules[0].SetLazy("std_"+system+"_args", func(in *interp.Interp) (interp.Value, error) {
			class, err := in.ImportAttr(pkgapi.BuildSystems+"."+system, builder)
			if err != nil {
				return nil, err
			}
			pkg, err := s.Package(node)
			if err != nil {
				return nil, err
			}
			return in.CallMethod(class, "std_args", pkg)
		})
	}
	return nil
}

// tool finds a program in a node's build dependencies, those in the system's folders last.
// Failing that, it leaves the search to PATH.
func (s *Session) tool(node *spec.Node, name string) string {
	found := name
	for _, dep := range s.withPrograms(node) {
		path := string(s.below(dep, "bin", name))
		switch {
		case !world.IsExecutable(path):
		case dep.Name == name || !runenv.IsSystemPath(s.Location(dep)):
			return path
		default:
			found = path
		}
	}
	return found
}

// withPrograms returns those of a node's build dependencies that have a folder bin.
func (s *Session) withPrograms(node *spec.Node) []*spec.Node {
	return s.toolSources.Get(node, func(node *spec.Node) []*spec.Node {
		return slices.DeleteFunc(node.Direct(spec.Build|spec.Test), func(dep *spec.Node) bool {
			bin := string(s.below(dep, "bin"))
			return !filepath.IsAbs(bin) || !world.IsDir(bin)
		})
	})
}

// staticToSharedLibrary links all of an archive into a shared library, with links for its versions.
func staticToSharedLibrary(in *interp.Interp, a interp.Args) (interp.Value, error) {
	var (
		archive, shared, compiler interp.Path
		extra                     []interp.Value
		version, compatible       interp.Value = interp.None, interp.None
		output                    interp.Value = interp.None
	)
	err := in.Unpack("static_to_shared_library", a, "static_lib", &archive, "shared_lib?", &shared,
		"*", nil, "compiler?", &compiler, "arguments?", &extra,
		"version?", &version, "compat_version?", &compatible, "compiler_output?", &output)
	if err != nil {
		return nil, err
	}
	plain := cmp.Or(string(shared), strings.TrimSuffix(string(archive), filepath.Ext(string(archive)))+".so")
	names := []string{plain} // each a link to the last
	for _, v := range []interp.Value{compatible, version} {
		suffix, err := text(in, v)
		if err != nil {
			return nil, err
		}
		if suffix != "" {
			names = slices.Compact(append(names, plain+"."+suffix))
		}
	}
	file := names[len(names)-1]
	soname := filepath.Base(names[min(1, len(names)-1)])
	args := interp.StrList([]string{
		"-shared", "-o", file, "-Wl,-soname," + soname,
		"-Wl,--whole-archive", string(archive), "-Wl,--no-whole-archive",
	})
	printed, err := in.CallArgs(newExecutable(cmp.Or(string(compiler), os.Getenv("CC"))),
		interp.Args{Pos: append(args.Items, extra...), Kw: []interp.KwArg{{Name: "output", Value: output}}})
	for _, link := range names[:len(names)-1] {
		if err == nil {
			err = world.Symlink(filepath.Base(file), link)
		}
	}
	return printed, err
}
