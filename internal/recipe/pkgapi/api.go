// Package pkgapi is Spack's package API as a recipe meets it while it loads:
// the spack and llnl modules, directives, specs, versions and PackageBase. It
// turns the class of a recipe into a recipe.Recipe.
//
// What only a build needs is plugged in through an Extension.
package pkgapi

import (
	"fmt"
	"io"
	"sync"

	"rcache/internal/python/interp"
	"rcache/spec"
)

// A Lazy builds a value on its first use in one interpreter.
type Lazy func(*API) (interp.Value, error)

// An Extension adds the build-time part of the package API.
type Extension struct {
	// Names can be imported from any spack or llnl module. A dotted key, such
	// as "spack.store.STORE", gives a name to that module alone.
	Names map[string]Lazy
	// PackageMembers become attributes of PackageBase.
	PackageMembers map[string]Lazy
	// ClassCreated, if set, sees each subclass of PackageBase once its body has run.
	ClassCreated func(*API, *interp.Class) error
}

// Repositories finds Python code in recipe repositories.
type Repositories interface {
	// Locate returns the name of the module that holds the recipe "name" or
	// "namespace.name", or an error that wraps recipe.ErrNotFound.
	Locate(name string) (module string, err error)
	// LocateCurrent is Locate among the API v2 repositories alone. It returns "" if none has the recipe.
	LocateCurrent(name string) (module string)
	// Module returns the module with a dotted name, or nil if there is none.
	Module(name string) (*Module, error)
}

// A Module is a Python module of a repository.
type Module struct {
	// AliasOf, if set, names the module that this one stands for, and no other field counts.
	AliasOf string
	// Path is the source file, or "" for a folder without __init__.py.
	Path     string
	Content  []byte
	Embedded bool
	IsFolder bool

	Namespace string
	// Package is the name of the recipe, if the module is a package.py.
	Package string
	// Dialect is Legacy in an API v1 repository, whose recipes also get the
	// old package API without importing it.
	Dialect spec.Dialect
}

// Config sets up an API.
type Config struct {
	// Python configures the interpreter. Its importer serves the standard modules.
	Python       interp.Config
	Repositories Repositories
	Extension    Extension
	// Arch is what host_platform reports.
	Arch spec.Arch
	// Attributes holds package_attributes by package.
	Attributes map[string]map[string]any
}

// An API is one interpreter with the package API in it. Load, and the functions
// in the recipes that it returns, may be called from any goroutine; all else
// belongs to one goroutine at a time.
type API struct {
	// PrefixOf says where a node that is not external is installed.
	PrefixOf func(*spec.Node) string
	// Log receives what recipes print through tty; nil discards it.
	Log io.Writer

	mu     sync.Mutex
	config Config
	in     *interp.Interp

	builders map[string]Lazy
	values   map[string]interp.Value
	origins  map[string]*origin
	classes  map[string]*interp.Class
	parsed   [2]map[string]*spec.Spec // by dialect
	digests  map[string]string        // of patch files
	nodes    map[*spec.Node]*specState

	body classBody
	// defaultURLForVersion is the method of PackageBase, by which an override is told.
	defaultURLForVersion interp.Value
}

// New returns an API with an interpreter of its own.
func New(config Config) *API {
	python := config.Python
	python.Importer = func(in *interp.Interp, name string) (*interp.ModuleCode, error) { return of(in).find(name) }
	in := interp.New(python)
	a := of(in)
	a.in, a.config = in, config
	a.builders = a.ownNames()
	a.values = map[string]interp.Value{}
	a.origins = map[string]*origin{}
	a.classes = map[string]*interp.Class{}
	a.parsed = [2]map[string]*spec.Spec{{}, {}}
	a.digests = map[string]string{}
	a.nodes = map[*spec.Node]*specState{}
	return a
}

func of(in *interp.Interp) *API { return interp.State[API](in) }

// Interp returns the interpreter.
func (a *API) Interp() *interp.Interp { return a.in }

// Name returns a value of the package API, such as "InstallError" or "Executable".
func (a *API) Name(name string) (interp.Value, error) {
	v, err := a.lookup(name)
	if v == nil && err == nil {
		return nil, fmt.Errorf("the package API has no %s", name)
	}
	return v, err
}

// lookup is Name, but returns nil, nil for a name that nobody defines.
func (a *API) lookup(name string) (interp.Value, error) {
	if v, ok := a.values[name]; ok {
		return v, nil
	}
	build, ok := a.config.Extension.Names[name]
	if !ok {
		if build, ok = a.builders[name]; !ok {
			return nil, nil
		}
	}
	v, err := build(a)
	if err != nil {
		return nil, err
	}
	a.values[name] = v
	return v, nil
}

// dialect is the spec syntax of the Python code that is running.
func (a *API) dialect() spec.Dialect {
	if o := originOf(a.in.CallerModule()); o != nil {
		return o.Dialect
	}
	return spec.Current
}

// parse reads a spec as the running code means it. Recipes repeat a few
// thousand strings, so each is parsed once.
func (a *API) parse(text string) (*spec.Spec, error) {
	dialect := a.dialect()
	if s, ok := a.parsed[dialect][text]; ok {
		return s, nil
	}
	s, err := dialect.Parse(text)
	if err != nil {
		return nil, specError.Errorf("%w", err)
	}
	a.parsed[dialect][text] = s
	return s, nil
}

// toSpec converts a str or a Spec.
func (a *API) toSpec(v interp.Value) (*spec.Spec, error) {
	if text, ok := interp.AsStr(v); ok {
		return a.parse(text)
	}
	if s, ok := v.(*specValue); ok {
		return s.constraints(), nil
	}
	return nil, interp.TypeError.Errorf("expected a spec, not %s", interp.TypeName(v))
}
