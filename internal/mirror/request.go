package mirror

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"rcache/cache"
	"rcache/fetch"
	"rcache/internal/plan"
	"rcache/internal/plan/inputs"
	"rcache/internal/recipe"
	"rcache/internal/recipe/repo"
	"rcache/internal/workspace"
	"rcache/spec"
	"rcache/spec/target"
)

// filesAtOnce is the default for -j here: the work waits for the network, not for cores.
const filesAtOnce = 64

// Open returns the mirror at a path or URL, or the download cache for "".
// connections limits the transfers from one host; 0 leaves the default.
func Open(w *workspace.Workspace, location string, connections int) (*Mirror, error) {
	options := w.FetchOptions()
	options.ConnectionsPerHost = connections
	fetcher, err := fetch.New(options)
	if err != nil {
		return nil, err
	}
	store, err := w.OpenStore(cmp.Or(location, options.CacheDir))
	if err != nil {
		return nil, err
	}
	m := New(w, store, fetcher)
	if w.Options.JobsGiven {
		m.Jobs = w.Options.Jobs
	}
	// S3 keeps no half-copied object, and it charges for reading.
	_, m.RereadsFiles = store.(*cache.Dir)
	m.Ledgers, err = cache.OpenDir(filepath.Join(w.Home.Index, "mirrors"))
	return m, err
}

// New returns a mirror in a store, which heeds the workspace's permissions and takes none of its secrets.
func New(w *workspace.Workspace, store cache.Store, fetcher *fetch.Fetcher) *Mirror {
	return &Mirror{
		Store: store, Fetcher: fetcher, Jobs: filesAtOnce, Readers: w.Config.Readers, Secrets: w.Secrets(),
		Warn: w.Progress().Warn,
	}
}

// A Request says what a mirror is to hold. With no Specs it is the
// environment, or with All and no environment every version of every recipe.
type Request struct {
	Selection
	Specs        []*spec.Spec
	All          bool
	Dependencies bool
	Fresh        bool // solves as if the caches were empty
	// Target is the CPU target of the machine that will build, or "" for this one.
	Target string
}

// ForRequest lists the files that a request needs. It solves only for
// dependencies, and for an environment that its lock does not cover.
func ForRequest(ctx context.Context, w *workspace.Workspace, r Request) (*List, error) {
	if _, known := target.Lookup(r.Target); !known && r.Target != "" {
		return nil, fmt.Errorf("%q is not a CPU target; try x86_64, aarch64 or ppc64le", r.Target)
	}
	if r.All && len(r.Specs) > 0 {
		r.Versions = AllVersions
	}
	if len(r.Specs) == 0 && !r.All && w.Config.Environment == nil {
		return nil, errors.New("name the specs to mirror, or give --file, -e or --all")
	}
	recipes, err := w.RecipesFor(ctx, r.Target)
	if err != nil {
		return nil, err
	}
	everything := len(r.Specs) == 0 && w.Config.Environment == nil
	if everything {
		r.Versions, r.Dependencies = AllVersions, false
		for _, name := range recipes.Names() {
			r.Specs = append(r.Specs, &spec.Spec{Name: name})
		}
	}
	r.Preferred = func(name string) []spec.VersionList { return preferredVersions(w, name) }
	wanted, err := workOf(ctx, w, recipes, r)
	if err != nil {
		return nil, err
	}
	files, err := forNamed(ctx, w, recipes, wanted.named, r)
	if err != nil {
		return nil, err
	}
	if everything { // Some folders of a repository only describe a virtual package.
		lacksRecipe := func(item Item) bool { return errors.Is(item.Err, recipe.ErrNotFound) }
		files.Items = slices.DeleteFunc(files.Items, lacksRecipe)
	}
	files.Items = append(files.Items, wanted.unsolved...)
	files.Add(ForNodes(recipes, wanted.nodes, r.Selection))
	files.AddIncludes(w.Config.Fetched)
	for _, warning := range files.Warnings {
		w.Progress().Warnf("%s", warning)
	}
	return files, nil
}

// preferredVersions returns what packages.yaml says of a package's version without a condition, strongest first.
func preferredVersions(w *workspace.Workspace, name string) []spec.VersionList {
	p := w.Config.Solver.Packages[name]
	var lists []spec.VersionList
	for _, wish := range slices.Concat(p.Require, p.Prefer) {
		for _, s := range wish.Specs {
			if wish.When.IsEmpty() {
				lists = append(lists, s.Versions)
			}
		}
	}
	return append(lists, p.Versions...)
}

// work is what a request comes to.
type work struct {
	nodes    []*spec.Node
	named    []*spec.Spec // those that need no node
	unsolved []Item       // one for each spec or version that cannot be resolved
}

func workOf(ctx context.Context, w *workspace.Workspace, recipes *repo.Stack, r Request) (*work, error) {
	lock, err := plan.EnvironmentLock(w)
	if err != nil {
		return nil, err
	}
	options := plan.Options{Target: r.Target, Fresh: r.Fresh, AssumeCompiler: true, ReadOnly: true}
	if len(r.Specs) == 0 {
		if lock == nil || plan.CheckLockCovers(w.Config.Environment, lock) != nil {
			resolved, err := plan.Resolve(ctx, w, nil, options)
			if err != nil {
				return nil, err
			}
			lock = &resolved.Lock
		}
		nodes := spec.WithBuildSpecs(lock.Nodes()...)
		warnOfOtherSources(w, recipes, lock, nodes)
		return &work{nodes: nodes}, nil
	}
	var locked []*spec.Node
	if lock != nil && r.Versions == 0 {
		locked = spec.PostOrder(spec.AllTypes, lock.Nodes()...)
	}
	wanted := &work{}
	for _, s := range r.Specs {
		isWanted := func(n *spec.Node) bool {
			matches, _ := n.Matches(s) // if in doubt, the recipes decide
			return matches
		}
		switch i := slices.IndexFunc(locked, isWanted); {
		case i >= 0:
			wanted.nodes = append(wanted.nodes, locked[i])
		case r.Dependencies:
			solveVersions(ctx, w, wanted, recipes, s, r.Selection, options)
		default:
			wanted.named = append(wanted.named, s)
		}
	}
	for _, n := range wanted.nodes {
		if n.External != nil {
			w.Progress().Notef("%s is an external, so its source is not mirrored", n.Short())
		}
	}
	if r.Dependencies {
		wanted.nodes = spec.WithBuildSpecs(wanted.nodes...)
	}
	if lock != nil {
		warnOfOtherSources(w, recipes, lock, wanted.nodes)
	}
	return wanted, ctx.Err()
}

// warnOfOtherSources names the locked packages that cannot be built from what today's recipes fetch.
func warnOfOtherSources(w *workspace.Workspace, recipes recipe.Finder, lock *spec.Lock, nodes []*spec.Node) {
	for _, n := range nodes {
		if inputs.HasOtherSources(recipes, n, lock.PackageInputs[n.PackageHash]) {
			w.Progress().Warnf("%s was locked with other sources than today's recipe names; "+
				"today's are taken, which can be built only with --refresh", n.Short())
		}
	}
}

// solveVersions solves a spec by itself, once for each version that the
// selection asks for. A failure does not stop the others.
func solveVersions(
	ctx context.Context, w *workspace.Workspace, wanted *work, recipes recipe.Finder,
	s *spec.Spec, sel Selection, o plan.Options,
) {
	requests, err := eachVersion(recipes, s, sel)
	if err != nil {
		wanted.unsolved = append(wanted.unsolved, Item{Package: s.Name, Role: Code, Err: err})
	}
	for _, request := range requests {
		resolved, err := plan.Resolve(ctx, w, []string{request.Qualified()}, o)
		if err != nil {
			version, _ := request.Versions.Concrete()
			failed := Item{Package: s.Name, Version: version.String(), Role: Code, Err: err}
			wanted.unsolved = append(wanted.unsolved, failed)
			continue
		}
		wanted.nodes = append(wanted.nodes, resolved.Nodes()...)
	}
}

func eachVersion(recipes recipe.Finder, s *spec.Spec, sel Selection) ([]*spec.Spec, error) {
	if sel.Versions == 0 {
		return []*spec.Spec{s}, nil
	}
	r, err := recipes.Recipe(s.Name)
	if err != nil {
		return nil, err
	}
	versions, err := sel.VersionsOf(r, s)
	var specs []*spec.Spec
	for _, v := range versions {
		exact := *s
		exact.Versions = spec.Exactly(v)
		specs = append(specs, &exact)
	}
	return slices.DeleteFunc(specs, sel.Excludes), err
}

// forNamed plans for specs without a solve, and warns of those whose recipes choose other files on other machines.
func forNamed(
	ctx context.Context, w *workspace.Workspace, recipes *repo.Stack, specs []*spec.Spec, r Request,
) (*List, error) {
	specs, err := plan.PlaceGitVersions(ctx, w, recipes, specs)
	if err != nil {
		return nil, err
	}
	watcher := &machineWatcher{Stack: recipes}
	files, err := ForSpecs(ctx, watcher, specs, r.Selection)
	if err != nil {
		return nil, err
	}
	specs = slices.DeleteFunc(specs, func(s *spec.Spec) bool {
		_, asks := watcher.asking.Load(s.Name)
		return !asks
	})
	for _, family := range []string{"x86_64", "aarch64", "ppc64le"} {
		if len(specs) == 0 || target.Satisfies(cmp.Or(r.Target, w.Arch().Target), family+":") {
			continue
		}
		elsewhere, err := w.RecipesFor(ctx, family)
		if err != nil {
			return nil, err
		}
		other, err := ForSpecs(ctx, elsewhere, specs, r.Selection)
		if err != nil {
			return nil, err
		}
		files.NoteOther(other, family)
	}
	return files, nil
}

// A machineWatcher notes the recipes that may ask what machine they are on, so that only those are loaded again.
type machineWatcher struct {
	*repo.Stack
	asking sync.Map
}

func (m *machineWatcher) LoadAll(ctx context.Context, names []string, visit func(int, *recipe.Recipe, error)) error {
	return m.Stack.LoadAll(ctx, names, func(i int, r *recipe.Recipe, err error) {
		if err == nil && len(r.Files) > 0 && mayAskForMachine(r.Files[0].Content) {
			m.asking.Store(r.Name, true)
		}
		visit(i, r, err)
	})
}

func mayAskForMachine(code []byte) bool {
	calls := []string{"machine(", "processor(", "uname(", "host(", "host_platform("}
	return slices.ContainsFunc(calls, func(call string) bool { return bytes.Contains(code, []byte(call)) })
}
