package resolve

import (
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"

	"rcache/internal/recipe"
	"rcache/spec"
)

const (
	libcVirtual     = "libc"
	compilerWrapper = "compiler-wrapper"
)

func languages() []string { return []string{"c", "cxx", "fortran"} }

func isLanguage(name string) bool { return name == "c" || name == "cxx" || name == "fortran" }

func isCompiler(e *spec.External) bool {
	return slices.ContainsFunc(languages(), func(language string) bool { return e.Compiler(language) != "" })
}

// A world is what all the searches of one call share. They only read it.
type world struct {
	Options
	recipes       Recipes
	externals     map[string][]*External
	externalsByID map[string]*External
	pinned        map[string][]*spec.Node
	// bound holds, by the name of a package or a virtual, what the kept roots
	// link to or run, if the other roots must share that.
	bound map[string][]*spec.Node
	// fallbacks are the compilers that serve only where no other can.
	fallbacks []External

	// builtCompilers have hashes. withCompilers holds them, and all that they need to run, by name.
	builtCompilers []*spec.Node
	withCompilers  map[string][]*spec.Node
	// waived are the compilers that this search is to resolve.
	waived []*spec.Spec

	// compilers are all that have a recipe, and compilerNames the packages that have a compiler.
	compilers     []*spec.Node
	compilerNames []string
	// withAnyCompiler and withSomeCompiler are the dependencies that no recipe
	// declares. Only the second have conditions.
	withAnyCompiler, withSomeCompiler []recipe.Dependency
	// runtimes has a key for each package that those dependencies name, with
	// the rules that tie its version to a compiler's.
	runtimes map[string][]recipe.RuntimeRule
	// ceilingRules bound the compilers of what a compiler's packages depend on.
	ceilingRules []recipe.RuntimeRule

	toLoad chan string
}

func newWorld(recipes Recipes, opts Options, builtCompilers []*spec.Node) (*world, error) {
	w := &world{
		Options:       opts,
		recipes:       recipes,
		externals:     map[string][]*External{},
		externalsByID: map[string]*External{},
		pinned:        map[string][]*spec.Node{},
		withCompilers: map[string][]*spec.Node{},
		runtimes:      map[string][]recipe.RuntimeRule{},
	}
	for _, n := range spec.PostOrder(spec.AllTypes, opts.Pinned...) {
		w.pinned[n.Name] = append(w.pinned[n.Name], n)
	}
	if opts.Binding {
		w.bind(opts.Kept)
	}
	for _, section := range slices.Sorted(maps.Keys(opts.Packages)) {
		for _, e := range opts.Packages[section].Externals {
			if err := w.addExternal(e); err != nil {
				return nil, err
			}
		}
	}
	if recipes.Has(compilerWrapper) {
		w.addToCompiled(&spec.Spec{Name: compilerWrapper}, spec.Build)
	}
	if libc := opts.Libc; libc != nil {
		version, _ := libc.Spec.Versions.Single()
		w.addToCompiled(&spec.Spec{Name: libcVirtual}, spec.Link)
		w.addToCompiled(&spec.Spec{Name: libc.Spec.Name, Versions: spec.Exactly(version)}, spec.Link)
		if err := w.addExternal(*libc); err != nil {
			return nil, err
		}
	}
	for _, compiler := range builtCompilers {
		if err := w.addBuiltCompiler(compiler); err != nil {
			return nil, err
		}
	}
	return w, nil
}

func (w *world) addToCompiled(s *spec.Spec, types spec.DepTypes) {
	w.withAnyCompiler = append(w.withAnyCompiler, recipe.Dependency{Spec: s, Types: types})
	w.runtimes[s.Name] = nil
}

func (w *world) bind(kept []*spec.Node) {
	w.bound = map[string][]*spec.Node{}
	for _, n := range spec.PostOrder(spec.Link|spec.Run, kept...) {
		w.bound[n.Name] = append(w.bound[n.Name], n)
		for _, d := range n.Deps {
			for _, virtual := range d.Virtuals {
				if d.Types.Has(spec.Link|spec.Run) && !isLanguage(virtual) {
					w.bound[virtual] = appendNew(w.bound[virtual], d.Node)
				}
			}
		}
	}
}

// addCompiler asks a compiler's recipe what the compiler adds to a build.
func (w *world) addCompiler(name string, nodeOf func(*recipe.Recipe) *spec.Node) error {
	w.compilerNames = appendNew(w.compilerNames, name)
	r, err := w.recipes.Recipe(name)
	if errors.Is(err, recipe.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	compiler := nodeOf(r)
	w.compilers = append(w.compilers, compiler)
	if r.Runtime == nil || r.Dialect == spec.Legacy {
		return nil
	}
	rules, err := r.Runtime(compiler)
	for _, rule := range rules {
		switch rule.Package {
		case "":
			d := recipe.Dependency{Spec: rule.Spec, Types: rule.Types, When: rule.When, Pos: rule.Pos}
			w.withSomeCompiler = append(w.withSomeCompiler, d)
			if !w.isRuntime(rule.Spec.Name) {
				w.runtimes[rule.Spec.Name] = nil
			}
		case "*":
			w.ceilingRules = append(w.ceilingRules, rule)
		default:
			w.runtimes[rule.Package] = append(w.runtimes[rule.Package], rule)
		}
	}
	return err
}

func (w *world) isRuntime(name string) bool {
	_, ok := w.runtimes[name]
	return ok
}

func (w *world) isLibc(name string) bool { return w.Libc != nil && name == w.Libc.Spec.Name }

// named gives a name to each root and ^ dependency that has only the hash of a pinned node.
func (w *world) named(roots []*spec.Spec) ([]*spec.Spec, error) {
	roots = slices.Clone(roots)
	for i, asked := range roots {
		root := w.withName(asked)
		if root.Name == "" {
			return nil, fmt.Errorf("cannot resolve %q: start the spec with a package's name", asked)
		}
		for j, e := range asked.Edges {
			if e.Direct || e.Spec.Name != "" {
				continue
			}
			root = root.WithName(root.Name)
			root.Edges = slices.Clone(root.Edges)
			root.Edges[j].Spec = w.withName(e.Spec)
			if root.Edges[j].Spec.Name == "" {
				return nil, fmt.Errorf("cannot resolve %q: put a package's name after ^", asked)
			}
		}
		roots[i] = root
	}
	return roots, nil
}

func (w *world) withName(s *spec.Spec) *spec.Spec {
	if s.Name == "" && s.Hash != "" {
		for _, n := range spec.PostOrder(spec.AllTypes, w.Pinned...) {
			if strings.HasPrefix(n.Hash, s.Hash) {
				return s.WithName(n.Name)
			}
		}
	}
	return s
}

// providersOf names what could provide a virtual, and nothing for any other name.
func (w *world) providersOf(name string) ([]string, error) {
	if name == libcVirtual && w.Libc != nil { // Old repositories have a package of this name.
		return []string{w.Libc.Spec.Name}, nil
	}
	if w.recipes.Has(name) {
		return nil, nil
	}
	names, err := w.recipes.Providers(name)
	names = slices.Clone(names)
	slices.Sort(names)
	for _, named := range w.Providers[name] {
		if !w.recipes.Has(named) {
			names = appendNew(names, named)
		}
	}
	if len(names) > 0 && len(w.externals[name]) > 0 {
		names = appendNew(names, name)
	}
	return names, err
}

func appendNew[T comparable](list []T, item T) []T {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

// copies returns how many nodes of a package one graph may hold.
func (w *world) copies(name string) int {
	if w.NoDupes {
		return 1
	}
	if n, ok := w.MaxDupes[name]; ok {
		return max(1, n)
	}
	switch name {
	case "c", "cxx", "cmake", "gcc", "gmake", "llvm", "python", "python-venv", "xcb-proto",
		"py-cython", "py-flit-core", "py-pip", "py-setuptools", "py-versioneer", "py-wheel":
		return 2
	}
	if n := w.MaxDupes["default"]; n > 1 {
		r, err := w.recipes.Recipe(name)
		if err == nil && (slices.Contains(r.Tags, "build-tools") || slices.Contains(r.Tags, "compiler")) {
			return n
		}
	}
	return 1
}

// notBuildable returns the section of packages.yaml that forbids building r, or "".
// The package's own section outranks those of its virtuals, and they outrank "all".
func (w *world) notBuildable(r *recipe.Recipe) string {
	if own := w.Packages[r.Name].Buildable; own != nil {
		if *own {
			return ""
		}
		return r.Name
	}
	allowed := w.All.Buildable == nil || *w.All.Buildable || w.isRuntime(r.Name)
	for _, provision := range r.Provides {
		for _, v := range provision.Virtuals {
			buildable := w.Packages[v.Name].Buildable
			if buildable != nil && !*buildable {
				return v.Name
			}
			allowed = allowed || buildable != nil
		}
	}
	if !allowed {
		return "all"
	}
	return ""
}

// provides is the test of virtuals for finished nodes. One with no recipe may have any version of its virtuals.
func (w *world) provides(n *spec.Node, virtual string, versions spec.VersionList) bool {
	if isLanguage(virtual) || !w.recipes.Has(n.Name) {
		return true
	}
	return recipe.Provides(w.recipes)(n, virtual, versions)
}

// hasDependency reports whether a finished node meets a ^ or % constraint.
func (w *world) hasDependency(n *spec.Node, want spec.Edge) bool {
	return n.SatisfiesWith(&spec.Spec{Edges: []spec.Edge{want}}, w.provides)
}

// startLoaders starts loading, on other cores, the recipes that prefetch names.
func (w *world) startLoaders() (stop func()) {
	w.toLoad = make(chan string, 1024)
	done := make(chan struct{})
	var loaders sync.WaitGroup
	for range max(runtime.GOMAXPROCS(0)-1, 1) {
		loaders.Go(func() {
			for {
				select {
				case name := <-w.toLoad:
					_, _ = w.recipes.Recipe(name) // The search meets any error when it asks itself.
				case <-done:
					return
				}
			}
		})
	}
	return func() {
		close(done)
		loaders.Wait()
	}
}

func (w *world) prefetch(name string) {
	select {
	case w.toLoad <- name:
	default:
	}
}
