// Package build brings caches up to date with a resolved graph: it finds what
// they lack, builds that under a padded root, and signs and pushes the result.
//
// Recipes run in a child process (package phases). Keys and credentials stay in this one.
package build

import (
	"context"
	"errors"
	"maps"
	"sync"

	"rcache/buildcache"
	"rcache/internal/build/gaps"
	"rcache/internal/build/phases"
	"rcache/internal/build/sandbox"
	"rcache/internal/build/stage"
	"rcache/internal/parallel"
	"rcache/internal/plan/inputs"
	"rcache/internal/progress"
	"rcache/internal/recipe"
	"rcache/internal/recipe/buildapi"
	"rcache/internal/recipe/repo"
	"rcache/spec"
	"rcache/verify"
)

// A Builder builds one graph.
type Builder struct {
	Lock   *spec.Lock
	Inputs map[*spec.Node]inputs.List

	Recipes *repo.Stack
	Job     phases.Job // what the jobs of all packages share
	Stager  *stage.Stager
	Places  Places

	// Public takes what is built, and Private what a recipe forbids to redistribute.
	Public, Private *Destination

	Rebuild   bool // build the roots even if they are cached
	Test      bool // run the checks of the roots that are built
	KeepGoing bool // build all that a failure does not block

	// Only, if set, are the packages to build. Other builders see to what they need.
	Only []*spec.Node
	// IgnoreMarkers builds what another builder says that it is building, and writes no markers.
	IgnoreMarkers bool

	// Sandbox returns what confines the builds, or nil. It is called if there are any.
	Sandbox      func() *sandbox.Sandbox
	Secrets      []string // files and folders that builds may not read
	AllowNetwork []string // the packages that may use it

	// SiteSymbols has the symbol versions of the C library that must run the results, if that is not this machine's.
	SiteSymbols map[string][]string

	Progress *progress.Reporter
	Report   func(Outcome) // is told of each package, one at a time

	jobs  *jobserver
	slots chan struct{}

	unreachable sync.Map // the caches that are asked no more

	mu      sync.Mutex
	entries map[string]*buildcache.Entry // by hash
	faults  map[string]error
}

// A Destination is where packages are looked for and pushed to.
type Destination struct {
	Search buildcache.Set
	Push   *buildcache.Cache
	Format Format // of what is pushed

	InHome  bool // Push is the home's own cache
	Staging bool // Push awaits promotion, so a builder vouches only for what it has built itself

	// Signer is called only when there is something to push, as it may make a key.
	Signer func() (verify.Signer, error)
}

// A Status is what became of a package.
type Status string

// The statuses. External also stands for the compiler wrapper, which is rcache itself.
const (
	Built    Status = "built"
	Cached   Status = "cached"
	External Status = "external"
	Failed   Status = "failed"
)

// An Outcome is the result for one package.
type Outcome struct {
	buildcache.Ref
	Status Status `json:"status"`
	Log    string `json:"log,omitempty"`
	Error  string `json:"error,omitempty"`
	// Seconds is how long a build took, whether or not it succeeded.
	Seconds float64 `json:"seconds,omitempty"`

	Entry   *buildcache.Entry   `json:"-"` // if it is built or cached
	Used    []*buildcache.Entry `json:"-"` // what it was built with
	Excerpt []string            `json:"-"` // of the log of a failure
	Blocked bool                `json:"-"` // it failed without being tried
}

// hasEntry reports whether a node is built and cached at all.
func hasEntry(n *spec.Node) bool { return n.External == nil && n.Name != buildapi.WrapperName }

// Run builds what a survey has found missing, and returns the entry of every package by hash.
func (b *Builder) Run(ctx context.Context, survey *Survey) (map[string]*buildcache.Entry, error) {
	for _, node := range survey.Nodes {
		if !hasEntry(node) {
			b.report(Outcome{Ref: buildcache.RefOf(node), Status: External})
		} else if !b.lacks(node) {
			b.report(Outcome{Ref: buildcache.RefOf(node), Status: Cached, Entry: b.entries[node.Hash]})
		}
	}
	if len(survey.Missing) == 0 {
		return b.entries, b.finish(ctx)
	}
	doomed, err := b.Preflight(ctx, survey.Missing)
	if err != nil {
		return nil, err
	}
	return b.entries, errors.Join(b.buildAll(ctx, survey.Missing, doomed), b.finish(ctx))
}

// Preflight finds whatever would waste the builds, and fetches their sources.
// With KeepGoing it returns, by hash, the error of each node that is sure to fail.
func (b *Builder) Preflight(ctx context.Context, missing []*spec.Node) (map[string]error, error) {
	if err := b.checkDestinations(ctx, missing); err != nil {
		return nil, err
	}
	doomed := b.checkRecipes(missing)
	if len(doomed) == 0 || b.KeepGoing {
		b.fetchAll(ctx, missing, doomed)
	}
	if err := ctx.Err(); err != nil || b.KeepGoing {
		return doomed, err
	}
	var errs []error
	for _, node := range missing {
		if err := doomed[node.Hash]; err != nil {
			errs = append(errs, b.fail(node, err))
		}
	}
	return nil, errors.Join(errs...)
}

func (b *Builder) setEntry(entry *buildcache.Entry) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.entries[entry.Hash] = entry
}

func (b *Builder) knownEntries() map[string]*buildcache.Entry {
	b.mu.Lock()
	defer b.mu.Unlock()
	return maps.Clone(b.entries)
}

// checkDestinations wants a key and the right to push.
func (b *Builder) checkDestinations(ctx context.Context, missing []*spec.Node) error {
	checked := map[*Destination]bool{}
	for _, node := range missing {
		to, err := b.destination(node)
		if err != nil {
			return err
		}
		if checked[to] {
			continue
		}
		checked[to] = true
		if err := to.CheckWritable(ctx); err != nil {
			return err
		}
	}
	return nil
}

// checkRecipes returns, by hash, the error of each node whose recipe is sure to need what rcache lacks.
func (b *Builder) checkRecipes(missing []*spec.Node) map[string]error {
	checker := gaps.NewChecker(b.Recipes.Session(false))
	doomed := map[string]error{}
	for _, node := range missing {
		if _, developed := node.Variants.Get("dev_path"); developed {
			doomed[node.Hash] = errors.New("it has a dev_path, but rcache builds only a recipe's own source; build it with Spack, or resolve without dev_path")
			continue
		}
		warnings, err := checker.Check(node)
		for _, gap := range warnings {
			b.Progress.Warnf("%s: %s", node.Short(), gap)
		}
		if err != nil {
			doomed[node.Hash] = err
		}
	}
	return doomed
}

// fetchAll adds to doomed each node whose sources cannot be had.
func (b *Builder) fetchAll(ctx context.Context, missing []*spec.Node, doomed map[string]error) {
	const parallelFetches = 16
	_, errs := parallel.Attempt(parallelFetches, missing, func(node *spec.Node) (struct{}, error) {
		return struct{}{}, b.Stager.Fetch(ctx, node, b.Lock.Nodes()...)
	})
	for i, err := range errs {
		if err != nil {
			doomed[missing[i].Hash] = err
		}
	}
}

func (b *Builder) destination(node *spec.Node) (*Destination, error) {
	r, err := recipe.Of(b.Recipes, node)
	if err != nil {
		return nil, err
	}
	if _, binary := r.Redistributable(node); !binary {
		return b.Private, nil
	}
	return b.Public, nil
}
