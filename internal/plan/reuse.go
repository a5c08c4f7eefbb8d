package plan

import (
	"context"
	"slices"

	"rcache/internal/install/upstream"
	"rcache/internal/plan/reuse"
	"rcache/internal/recipe"
	"rcache/spec"
)

// reusePool opens the caches for reuse. With reuse off, or caches that cannot be listed, it offers nothing.
func (p *planner) reusePool(ctx context.Context, recipes recipe.Finder, r *request) (*reuse.Pool, error) {
	pool := &reuse.Pool{Recipes: recipes, Settings: p.buildSettings(ctx), Stale: p.ReuseStale}
	pool.Warn = func(err error) { p.w.Progress().Notef("resolving without reuse from a cache: %v", err) }
	allowed := p.w.Config.Reuse
	isOff := p.Fresh || p.Update || p.Refresh || len(allowed.Local)+len(allowed.Caches) == 0
	if isOff || len(r.open()) == 0 {
		return pool, nil
	}
	var err error
	pool.Caches, err = p.w.Caches()
	if err != nil {
		return nil, err
	}
	site := p.w.Config.Machine
	for _, c := range pool.Caches {
		filters := allowed.Caches
		if p.w.IsHomeCache(c) && len(p.w.Options.Caches) == 0 {
			if site != nil {
				continue // what is local to the site takes its place
			}
			filters = allowed.Local
		}
		if len(filters) > 0 {
			allows := func(n *spec.Node) bool { return filters.Allow(n.Satisfies) }
			pool.Suppliers = append(pool.Suppliers, reuse.Supplier{Cache: c, Allows: allows})
		}
	}
	if p.Upstreams && site == nil {
		upstreams, err := p.w.Upstreams()
		if err != nil {
			return nil, err
		}
		pool.Installed = func(name string) []upstream.Package {
			isBarred := func(p upstream.Package) bool { return !allowed.Local.Allow(p.Node.Satisfies) }
			return slices.DeleteFunc(upstreams.Named(name), isBarred)
		}
	}
	if site != nil {
		isBarred := func(n *spec.Node) bool { return !allowed.Local.Allow(n.Satisfies) }
		pool.Held = slices.DeleteFunc(slices.Clone(site.Installed), isBarred)
	}
	pool.Open(ctx)
	return pool, nil
}

// reusable returns what a pool offers. That leaves out the roots if concretizer:reuse
// says so, or if they are tested, as what is cached may lack their test dependencies.
func (p *planner) reusable(ctx context.Context, pool *reuse.Pool, r *request) func(name string) []*spec.Node {
	sparesRoots := p.w.Config.Reuse.NotRoots || p.Test
	return func(name string) []*spec.Node {
		if sparesRoots && slices.ContainsFunc(r.roots, func(root spec.Root) bool { return root.Spec.Name == name }) {
			return nil
		}
		return pool.Offer(ctx, name)
	}
}
