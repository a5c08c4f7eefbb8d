// Package build brings caches up to date with a resolved graph: it finds what
// they lack, builds that under a padded root, and signs and pushes the result.
//
// Recipes run in a child process (package phases). Keys and credentials stay in this one.
package build

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"sync"

	"rcache/buildcache"
	"rcache/buildcache/masked"
	"rcache/buildcache/runenv"
	"rcache/cache"
	"rcache/internal/build/downloads"
	"rcache/internal/build/phases"
	"rcache/internal/build/sandbox"
	"rcache/internal/build/splice"
	"rcache/internal/build/stage"
	"rcache/internal/host/pace"
	"rcache/internal/install/tree"
	"rcache/internal/plan"
	"rcache/internal/progress"
	"rcache/internal/recipe/buildapi"
	"rcache/internal/recipe/repo"
	"rcache/internal/trust/secrets"
	"rcache/internal/workspace"
	"rcache/spec"
)

// Options adjust a build.
type Options struct {
	workspace.PushOptions
	Resolve plan.Options

	NoPush   bool     // keep the results in the home's own cache
	AlsoRead []string // caches that are read before the workspace's

	Rebuild       bool // build the roots even if they are cached
	NoReplay      bool // compile each missing package, even if an earlier build would serve
	KeepGoing     bool // build all that a failure does not block
	IgnoreMarkers bool // build what another builder says that it is building, and write no markers

	NoUpstreams bool // build and cache even what an upstream tree has

	NoSandbox    bool
	AllowNetwork []string // the packages whose builds may use it

	Report func(Outcome) // is told of each package, one at a time
}

// A Builder builds one graph. Its fields may be changed until it surveys the caches.
type Builder struct {
	Options
	Plan   *plan.Plan
	Job    phases.Job // what the jobs of all packages share
	Places Places

	// Public takes what is built, and Home what Public does not admit.
	Public, Home *Destination
	// Only, if set, are the packages to build. Other builders see to what they need.
	Only []*spec.Node
	// Secrets are what builds may not read.
	Secrets *secrets.Set

	readers  func(pkg string) cache.Readers
	stager   *stage.Stager
	splicer  func() *splice.Splicer
	progress *progress.Reporter
	sandbox  func() *sandbox.Sandbox // returns nil if builds are not confined
	// variables returns what the configuration and modules put into the environment of a node's build.
	variables func(*spec.Node) (runenv.Ops, error)
	// siteSymbols has the symbol versions of the C library that must run the results, if that is not this machine's.
	siteSymbols map[string][]string

	// developed has the hashes of what is built in a user's folder, or on such a package.
	developed map[string]bool

	found     findings
	reuse     *reuser
	downloads *provider
	kept      *keptBuilds
	stamps    *stamps
	jobs      *jobserver
	slots     chan struct{}
	reporting sync.Mutex
}

// A Status is what became of a package.
type Status string

// The statuses. External also stands for the compiler wrapper, which is rcache itself.
const (
	Built    Status = "built"
	Reused   Status = "reused"  // it has a new entry, with the files of an earlier build
	Spliced  Status = "spliced" // it has a new entry, with the files of its build spec
	Cached   Status = "cached"
	External Status = "external"
	Upstream Status = "upstream" // it is used in an upstream tree
	Failed   Status = "failed"
)

// IsNewEntry reports whether the builder has published the package, with or without a compiler.
func (s Status) IsNewEntry() bool { return s == Built || s == Reused || s == Spliced }

// An Outcome is the result for one package.
type Outcome struct {
	buildcache.Ref
	Status Status `json:"status"`
	Log    string `json:"log,omitempty"`
	Error  string `json:"error,omitempty"`
	// Reason says why a package was compiled, and From which build made the files of one that was reused.
	Reason string          `json:"reason,omitempty"`
	From   *buildcache.Ref `json:"from,omitempty"`
	// Seconds is how long a build took, whether or not it succeeded.
	Seconds float64 `json:"seconds,omitempty"`
	// Differences lead from the entry to what a check has compiled.
	Differences []masked.Difference `json:"differences,omitempty"`

	Entry   *buildcache.Entry   `json:"-"` // if it is built, reused or cached
	Used    []*buildcache.Entry `json:"-"` // what it was built with
	Excerpt []string            `json:"-"` // of the log of a failure
	Blocked bool                `json:"-"` // it failed without being tried
}

// hasEntry reports whether a node is built and cached at all.
func hasEntry(n *spec.Node) bool { return n.External == nil && n.Name != buildapi.WrapperName }

// Specs resolves the specs in args, or the environment, and builds what the
// caches lack. It returns the roots, and every package's entry by hash.
func Specs(
	ctx context.Context, w *workspace.Workspace, args []string, o Options,
) ([]*spec.Node, map[string]*buildcache.Entry, error) {
	builder, err := open(ctx, w, args, o)
	if err != nil {
		return nil, nil, err
	}
	err = builder.Run(ctx)
	return builder.Plan.Nodes(), builder.found.all(), err
}

// New returns a builder for a plan, with the workspace's caches, sources and folders.
func New(ctx context.Context, w *workspace.Workspace, resolved *plan.Plan, o Options) (*Builder, error) {
	public, home, err := Destinations(w, o)
	if err != nil {
		return nil, err
	}
	fetcher, err := w.Fetcher()
	if err != nil {
		return nil, err
	}
	borrowed, err := borrow(w, resolved, o)
	if err != nil {
		return nil, err
	}
	b := &Builder{
		Options:  o,
		Plan:     resolved,
		Job:      sharedJob(w, resolved.Recipes),
		Places:   PlacesOf(w),
		Public:   public,
		Home:     home,
		Secrets:  w.Secrets(o.Key),
		readers:  w.Config.Readers,
		stager:   stage.New(fetcher, resolved.Recipes, w.Config.Readers),
		progress: w.Progress(),
		found:    findings{plan: resolved, borrowed: borrowed},
	}
	b.Places.Borrowed = borrowed
	b.developed = developedIn(resolved.Nodes())
	b.reuse = newReuser(b)
	b.downloads = &provider{Supplier: downloads.NewSupplier(fetcher), builder: b, offline: w.Options.Offline}
	b.kept = &keptBuilds{builder: b}
	b.stamps = &stamps{dir: filepath.Join(b.Places.Root, "developed"), found: &b.found, developed: b.developed}
	b.splicer = sync.OnceValue(func() *splice.Splicer {
		splicer := splice.New(w, b.Public.Others)
		splicer.Known = b.found.entry
		return splicer
	})
	b.variables = func(node *spec.Node) (runenv.Ops, error) { return plan.Variables(ctx, w, node) }
	b.sandbox = sync.OnceValue(func() *sandbox.Sandbox { return b.probeSandbox(ctx) })
	if site := w.Config.Machine; site != nil {
		b.siteSymbols = site.Symbols
	}
	return b, nil
}

// sharedJob returns the settings that every build gets.
func sharedJob(w *workspace.Workspace, recipes *repo.Stack) phases.Job {
	job := phases.Job{
		Repos:        recipes.Dirs(),
		Attributes:   w.Config.Attributes,
		Logins:       w.Config.Logins,
		Licenses:     w.Config.LicenseDir,
		TreeLicenses: tree.LicensesFolder,
		Runpath:      w.Config.Runpath,
		Jobs:         w.Options.Jobs,
	}
	if w.Config.Ccache {
		job.Ccache = filepath.Join(w.Home.Index, "ccache")
	}
	return job
}

func (b *Builder) probeSandbox(ctx context.Context) *sandbox.Sandbox {
	if b.NoSandbox {
		return nil
	}
	probed := sandbox.Probe(ctx)
	for _, gap := range probed.Gaps {
		b.progress.Warnf("%s", gap)
	}
	return probed
}

// Run builds what the caches lack.
func (b *Builder) Run(ctx context.Context) error {
	survey, err := b.Survey(ctx)
	if err != nil {
		return err
	}
	if survey.Refusal != nil {
		return survey.Refusal
	}
	for _, node := range survey.Nodes {
		if !hasEntry(node) {
			b.report(Outcome{Ref: buildcache.RefOf(node), Status: External})
		} else if b.found.borrowed.Has(node) {
			b.report(Outcome{Ref: buildcache.RefOf(node), Status: Upstream})
		} else if entry := survey.Entries[node.Hash]; entry != nil {
			b.report(Outcome{Ref: entry.Ref, Status: Cached, Entry: entry})
		}
	}
	if len(survey.Missing) == 0 {
		return b.finish(ctx)
	}
	doomed, err := b.Preflight(ctx, survey.Missing)
	if err != nil {
		return err
	}
	pace.Set(pace.Archives)
	buildErr := b.buildAll(ctx, survey.Missing, doomed)
	// What was built before a failure is announced too.
	return errors.Join(buildErr, b.finish(ctx))
}

func (b *Builder) finish(ctx context.Context) error {
	entries := slices.Collect(maps.Values(b.found.all()))
	if b.Public.Formats != buildcache.SpackFormat && b.Public.Formats != buildcache.BothFormats {
		return nil
	}
	pace.Set(pace.Archives)
	err := b.Public.NeedSigner()
	if err == nil {
		err = Finish(ctx, b.Public.Publisher, entries, b.Job.Jobs, b.progress)
	}
	if err != nil {
		return fmt.Errorf("--format %s: %w", b.Public.Formats, err)
	}
	return nil
}
