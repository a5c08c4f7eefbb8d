package workspace

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"rcache/buildcache"
	"rcache/internal/plan/reuse"
	"rcache/internal/recipe"
	"rcache/spec"
)

// reusePool opens the caches for reuse. With reuse off, or caches that cannot be listed, it offers nothing.
func (w *Workspace) reusePool(ctx context.Context, recipes recipe.Finder, r *request, o ResolveOptions) (*reuse.Pool, error) {
	pool := &reuse.Pool{Recipes: recipes, Settings: w.buildSettings, Stale: o.ReuseStale}
	pool.Warn = func(err error) { w.notef("resolving without reuse from a cache: %v", err) }
	allowed, site := w.Config.Reuse, w.Config.Machine
	if o.Fresh || o.Update || len(allowed.Local)+len(allowed.Caches) == 0 || len(r.open()) == 0 {
		return pool, nil
	}
	caches, err := w.Caches()
	if err != nil {
		return nil, err
	}
	for _, c := range caches {
		filters := allowed.Caches
		if w.isAt(c, w.Home.Cache) && len(w.Options.Caches) == 0 {
			if filters = allowed.Local; site != nil { // what is local to the site takes its place
				continue
			}
		}
		if len(filters) > 0 {
			pool.Sources = append(pool.Sources, reuse.Source{Cache: c, Allows: func(n *spec.Node) bool { return filters.Allow(n.Satisfies) }})
		}
	}
	if site != nil {
		pool.Held = slices.DeleteFunc(slices.Clone(site.Installed), func(n *spec.Node) bool { return !allowed.Local.Allow(n.Satisfies) })
	}
	pool.Open(ctx)
	return pool, nil
}

// reusable returns what a pool offers, but for the roots if concretizer:reuse says so, or if
// they are tested: what is cached may lack their test dependencies.
func (w *Workspace) reusable(ctx context.Context, pool *reuse.Pool, r *request, o ResolveOptions) func(string) []*spec.Node {
	return func(name string) []*spec.Node {
		if (w.Config.Reuse.NotRoots || o.Test) && slices.ContainsFunc(r.roots, func(root spec.Root) bool { return root.Spec.Name == name }) {
			return nil
		}
		return pool.Offer(ctx, name)
	}
}

// Graphs reads one side of a comparison: a lock, the folder of an environment, or a spec that picks a cache entry.
func (w *Workspace) Graphs(ctx context.Context, arg string) (*spec.Lock, error) {
	info, statErr := os.Stat(arg)
	switch {
	case statErr == nil && info.IsDir():
		return ReadLock(filepath.Join(arg, "spack.lock"))
	case statErr == nil:
		return ReadLock(arg)
	}
	want, err := spec.Parse(arg)
	if err != nil || want.Namespace != "" || want.Name+want.Hash == "" {
		return nil, statErr
	}
	caches, err := w.Caches()
	if err != nil {
		return nil, err
	}
	entry, err := caches.Newest(ctx, want, func(*buildcache.Manifest) error { return nil })
	if err != nil {
		return nil, err
	}
	return entryGraph(ctx, caches, entry)
}

// entryGraph returns the graph of an entry, with the inputs of those nodes that the caches have.
func entryGraph(ctx context.Context, caches buildcache.Set, entry *buildcache.Entry) (*spec.Lock, error) {
	root, err := entry.Node(ctx)
	if err != nil {
		return nil, err
	}
	lock := &spec.Lock{Roots: []spec.Root{{Node: root}}, PackageInputs: map[string]map[string]string{}}
	for _, n := range spec.PostOrder(spec.AllTypes, root) {
		entry, err := caches.Entry(ctx, buildcache.RefOf(n))
		if _, missing := errors.AsType[*buildcache.MissingError](err); missing {
			continue
		} else if err != nil {
			return nil, err
		}
		list, err := reuse.Inputs(ctx, entry)
		if err != nil {
			return nil, err
		}
		recordInputs(lock, n, list)
	}
	return lock, nil
}
