// Package repo finds recipes in repositories of Spack's layouts and loads them.
// See docs/recipes.md.
package repo

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"

	"rcache/internal/parallel"
	"rcache/internal/python/interp"
	"rcache/internal/python/stdlib"
	"rcache/internal/recipe"
	"rcache/internal/recipe/buildapi"
	"rcache/internal/recipe/pkgapi"
	"rcache/spec"
	"rcache/spec/target"
)

// What one recipe may spend on loading. The largest public ones need about a hundredth.
const (
	maxSteps  = 10_000_000
	maxMemory = 256 << 20
)

// Options set up a Stack. The zero value keeps no index and describes this machine.
type Options struct {
	// IndexDir keeps the index of virtuals and tags between runs.
	IndexDir string
	// Arch is the machine that recipes believe they are on.
	Arch spec.Arch
	// Jobs limits how many recipes LoadAll loads at once; 0 is one for each core.
	Jobs int
	// Attributes holds package_attributes by package.
	Attributes map[string]map[string]any
}

// A Stack is repositories in order of precedence, with rcache's own at the
// bottom. Its methods may be called from several goroutines.
type Stack struct {
	repos   modules
	options Options
	loaded  parallel.Memo[string, *recipe.Recipe]
	present parallel.Memo[string, bool]
	names   func() []string
	index   func() *index

	mu   sync.Mutex
	idle []*pkgapi.API
}

// Open stacks the repositories in some folders. It reads no recipe.
func Open(dirs []string, options Options) (*Stack, error) {
	s := &Stack{options: options}
	for _, dir := range dirs {
		repos, err := Read(dir)
		if err != nil {
			return nil, err
		}
		s.repos = append(s.repos, repos...)
	}
	s.repos = append(s.repos, embeddedRepository())
	s.names = sync.OnceValue(s.listNames)
	s.index = sync.OnceValue(s.buildIndex)
	return s, nil
}

// Repositories returns the repositories that were given to Open.
func (s *Stack) Repositories() []*Repository { return s.repos[:len(s.repos)-1] }

// Dirs returns their folders, with which Open makes the same stack again.
func (s *Stack) Dirs() []string {
	var dirs []string
	for _, r := range s.Repositories() {
		dirs = append(dirs, r.Dir)
	}
	return dirs
}

// Has reports whether there is a recipe. It loads one only if it may be a
// virtual package's, which does not count.
func (s *Stack) Has(name string) bool { return s.present.Get(name, s.has) }

func (s *Stack) has(name string) bool {
	r, bare := s.repos.find(name)
	if r == nil {
		return false
	}
	if m, _ := r.read(r.recipePath(bare), bare); m == nil || !bytes.Contains(m.Content, []byte("virtual")) {
		return true
	}
	_, err := s.Recipe(name)
	return !errors.Is(err, recipe.ErrNotFound)
}

// Names lists all recipes, sorted, with those of virtual packages. The caller must not change the list.
func (s *Stack) Names() []string { return s.names() }

func (s *Stack) listNames() []string {
	var names []string
	for _, r := range s.repos {
		names = append(names, r.Names()...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Published returns "namespace.name" for the recipe that the repositories given
// to Open hold, even if rcache builds the package by one of its own.
func (s *Stack) Published(name string) (string, bool) {
	for _, r := range s.Repositories() {
		if r.has(name) {
			return r.Namespace + "." + name, true
		}
	}
	return name, false
}

// Recipe loads the recipe "name" or "namespace.name", once.
func (s *Stack) Recipe(name string) (*recipe.Recipe, error) {
	return s.loaded.Try(name, func() (*recipe.Recipe, error) {
		api := s.take()
		defer s.release(api)
		return api.Load(name)
	})
}

// LoadAll loads recipes on all cores, and gives each, or its error, to visit
// with its place among the names. Calls of visit run at once and in any order.
// Nothing is kept, so memory does not grow with the number of recipes.
func (s *Stack) LoadAll(ctx context.Context, names []string, visit func(int, *recipe.Recipe, error)) error {
	// With so little alive the collector would run all the time. Untouched, this costs no memory itself.
	ballast := make([]byte, min(len(names), 4096)*(16<<10))
	defer runtime.KeepAlive(ballast)
	next := make(chan int, len(names))
	for i := range names {
		next <- i
	}
	close(next)
	var workers sync.WaitGroup
	for range min(cmp.Or(max(s.options.Jobs, 0), runtime.GOMAXPROCS(0)), runtime.GOMAXPROCS(0), len(names)) {
		workers.Go(func() {
			api := s.Session(false)
			for i := range next {
				if ctx.Err() != nil {
					return
				}
				r, err := api.Load(names[i])
				visit(i, r, err)
				api.Forget(names[i])
			}
		})
	}
	workers.Wait()
	return ctx.Err()
}

func (s *Stack) take() *pkgapi.API {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.idle) == 0 {
		return s.Session(false)
	}
	api := s.idle[len(s.idle)-1]
	s.idle = s.idle[:len(s.idle)-1]
	return api
}

func (s *Stack) release(api *pkgapi.API) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.idle = append(s.idle, api)
}

// Session returns a new interpreter over the stack. With effects, which only a
// build needs, it has no budget and may write and start programs.
func (s *Stack) Session(effects bool) *pkgapi.API {
	python := interp.Config{Importer: stdlib.Importer(s.platform()), Builtins: stdlib.Builtins(), AllowEffects: effects}
	if !effects {
		python.Budget = interp.Budget{Steps: maxSteps, Memory: maxMemory}
	}
	return pkgapi.New(pkgapi.Config{
		Python: python, Repositories: s.repos, Extension: buildapi.Extension(),
		Arch: s.options.Arch, Attributes: s.options.Attributes,
	})
}

// platform is the machine as Python's platform module reports it.
func (s *Stack) platform() (p stdlib.Platform) {
	if name := s.options.Arch.Target; name != "" {
		t, _ := target.Lookup(name)
		p.Machine = t.Family().Name
	}
	return p
}
