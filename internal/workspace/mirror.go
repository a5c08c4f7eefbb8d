package workspace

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
	"rcache/internal/mirror"
	"rcache/internal/recipe"
	"rcache/internal/recipe/repo"
	"rcache/spec"
	"rcache/spec/target"
)

// OpenMirror returns the mirror at a path or URL, or the download cache for "".
// connections limits the transfers from one host; 0 leaves the default.
func (w *Workspace) OpenMirror(location string, connections int) (*mirror.Mirror, error) {
	options := w.fetchOptions()
	options.ConnectionsPerHost = connections
	fetcher, err := fetch.New(options)
	if err != nil {
		return nil, err
	}
	store, err := w.OpenStore(cmp.Or(location, options.CacheDir))
	m := &mirror.Mirror{Store: store, Fetcher: fetcher}
	if _, isFolder := store.(*cache.Dir); isFolder && err == nil { // S3 keeps no half-copied object, and charges for reading.
		m.Ledgers, err = cache.OpenDir(filepath.Join(w.Home.Index, "mirrors"))
	}
	return m, err
}

// A MirrorRequest says what a mirror is to hold. With no Specs it is the
// environment, or with All and no environment every version of every recipe.
type MirrorRequest struct {
	mirror.Selection
	Specs        []*spec.Spec
	All          bool
	Dependencies bool
	Fresh        bool // solves as if the caches were empty
	// Target is the CPU target of the machine that will build, or "" for this one.
	Target string
}

// PlanMirror lists the files that a request needs. It solves only for
// dependencies, and for an environment that its lock does not cover.
func (w *Workspace) PlanMirror(ctx context.Context, r MirrorRequest) (*mirror.Plan, error) {
	if _, known := target.Lookup(r.Target); !known && r.Target != "" {
		return nil, fmt.Errorf("%q is not a CPU target; try x86_64, aarch64 or ppc64le", r.Target)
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
		r.Versions, r.Dependencies = mirror.AllVersions, false
		for _, name := range recipes.Names() {
			r.Specs = append(r.Specs, &spec.Spec{Name: name})
		}
	}
	r.Preferred = w.preferredVersions
	work, err := w.workToMirror(ctx, recipes, r)
	if err != nil {
		return nil, err
	}
	plan, err := w.planNamed(ctx, recipes, work.named, r)
	if err != nil {
		return nil, err
	}
	if everything { // Some folders of a repository only describe a virtual package.
		plan.Items = slices.DeleteFunc(plan.Items, func(item mirror.Item) bool { return errors.Is(item.Err, recipe.ErrNotFound) })
	}
	plan.Items = append(plan.Items, work.unsolved...)
	plan.Add(mirror.ForNodes(recipes, work.nodes, r.Selection))
	plan.AddIncludes(w.Config.Fetched)
	return plan, nil
}

// preferredVersions returns what packages.yaml says of a package's version without a condition, strongest first.
func (w *Workspace) preferredVersions(name string) []spec.VersionList {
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

// mirrorWork is what a request comes to.
type mirrorWork struct {
	nodes    []*spec.Node
	named    []*spec.Spec  // those that need no node
	unsolved []mirror.Item // one for each spec or version that cannot be resolved
}

func (w *Workspace) workToMirror(ctx context.Context, recipes *repo.Stack, r MirrorRequest) (*mirrorWork, error) {
	lock, err := w.Lock()
	if err != nil {
		return nil, err
	}
	options := ResolveOptions{Target: r.Target, Fresh: r.Fresh, AssumeCompiler: true, ReadOnly: true}
	if len(r.Specs) == 0 {
		if lock == nil || w.checkLockCovers(lock) != nil {
			plan, err := w.Resolve(ctx, nil, options)
			if err != nil {
				return nil, err
			}
			lock = &plan.Lock
		}
		return &mirrorWork{nodes: spec.PostOrder(spec.AllTypes, lock.Nodes()...)}, nil
	}
	var locked []*spec.Node
	if lock != nil && r.Versions == 0 {
		locked = spec.PostOrder(spec.AllTypes, lock.Nodes()...)
	}
	work := &mirrorWork{}
	for _, s := range r.Specs {
		switch i := slices.IndexFunc(locked, func(n *spec.Node) bool { return n.Satisfies(s) }); {
		case i >= 0:
			work.nodes = append(work.nodes, locked[i])
		case r.Dependencies:
			w.solveVersions(ctx, work, recipes, s, r.Selection, options)
		default:
			work.named = append(work.named, s)
		}
	}
	for _, n := range work.nodes {
		if n.External != nil {
			w.notef("%s is an external, so its source is not mirrored", n.Short())
		}
	}
	if r.Dependencies {
		work.nodes = spec.PostOrder(spec.AllTypes, work.nodes...)
	}
	return work, ctx.Err()
}

// solveVersions solves a spec by itself, once for each version that the selection asks for. A failure does not stop the others.
func (w *Workspace) solveVersions(ctx context.Context, work *mirrorWork, recipes recipe.Finder, s *spec.Spec, sel mirror.Selection, o ResolveOptions) {
	requests, err := eachVersion(recipes, s, sel)
	if err != nil {
		work.unsolved = append(work.unsolved, mirror.Item{Package: s.Name, Role: mirror.Code, Err: err})
	}
	for _, request := range requests {
		plan, err := w.Resolve(ctx, []string{request.String()}, o)
		if err != nil {
			version, _ := request.Versions.Concrete()
			work.unsolved = append(work.unsolved, mirror.Item{Package: s.Name, Version: version.String(), Role: mirror.Code, Err: err})
			continue
		}
		work.nodes = append(work.nodes, plan.Nodes()...)
	}
}

func eachVersion(recipes recipe.Finder, s *spec.Spec, sel mirror.Selection) ([]*spec.Spec, error) {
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

// planNamed plans for specs without a solve, and warns of those whose recipes choose other files on other machines.
func (w *Workspace) planNamed(ctx context.Context, recipes *repo.Stack, specs []*spec.Spec, r MirrorRequest) (*mirror.Plan, error) {
	specs, err := w.placeGitVersions(ctx, recipes, specs)
	if err != nil {
		return nil, err
	}
	watcher := &machineWatcher{Stack: recipes}
	plan, err := mirror.ForSpecs(ctx, watcher, specs, r.Selection)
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
		other, err := mirror.ForSpecs(ctx, elsewhere, specs, r.Selection)
		if err != nil {
			return nil, err
		}
		plan.NoteOther(other, family)
	}
	return plan, nil
}

// A machineWatcher notes the recipes that may ask what machine they are on, so that only those are loaded again.
type machineWatcher struct {
	*repo.Stack
	asking sync.Map
}

func (m *machineWatcher) LoadAll(ctx context.Context, names []string, visit func(int, *recipe.Recipe, error)) error {
	return m.Stack.LoadAll(ctx, names, func(i int, r *recipe.Recipe, err error) {
		if err == nil && len(r.Files) > 0 && slices.ContainsFunc([]string{"machine(", "processor(", "uname(", "host(", "host_platform("}, func(call string) bool {
			return bytes.Contains(r.Files[0].Content, []byte(call))
		}) {
			m.asking.Store(r.Name, true)
		}
		visit(i, r, err)
	})
}
