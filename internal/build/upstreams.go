package build

import (
	"cmp"
	"context"
	"slices"

	"rcache/buildcache"
	"rcache/internal/install/tree"
	"rcache/internal/plan"
	"rcache/internal/workspace"
	"rcache/spec"
)

// This file builds on the packages of upstream trees. A cache that others read must hold all that its
// entries need, and under a padded root, so only builds that go to the home's own cache do that.

// isForHome reports whether builds go to the home's own cache.
func isForHome(w *workspace.Workspace, o Options) (bool, error) {
	store, err := w.OpenStore(cmp.Or(o.To, slices.Concat(o.AlsoRead, w.CacheLocations())[0]))
	if err != nil {
		return false, err
	}
	return o.NoPush || w.IsHomeCache(&buildcache.Cache{Store: store}), nil
}

// open resolves the specs in args, or the environment, and returns their builder.
func open(ctx context.Context, w *workspace.Workspace, args []string, o Options) (*Builder, error) {
	if len(w.Config.Upstreams) > 0 && !o.NoUpstreams {
		var err error
		if o.Resolve.Upstreams, err = isForHome(w, o); err != nil {
			return nil, err
		}
		if !o.Resolve.Upstreams {
			w.Progress().Notef("upstreams are not built on, as others read the cache; --no-push builds on them")
		}
	}
	resolved, err := plan.Resolve(ctx, w, args, o.Resolve)
	if err != nil {
		return nil, err
	}
	return New(ctx, w, resolved, o)
}

// borrow returns the packages of a plan that are used in an upstream. A root that is to be compiled again is not.
func borrow(w *workspace.Workspace, resolved *plan.Plan, o Options) (tree.Borrowed, error) {
	if !o.Resolve.Upstreams {
		return nil, nil
	}
	upstreams, err := w.Upstreams()
	nodes := Distinct(resolved.Nodes()...)
	if o.Rebuild {
		nodes = slices.DeleteFunc(nodes, func(n *spec.Node) bool { return slices.Contains(resolved.Nodes(), n) })
	}
	return upstreams.Borrow(nodes), err
}
