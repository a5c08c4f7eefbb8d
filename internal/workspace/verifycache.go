package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"rcache/buildcache"
	"rcache/cache"
	"rcache/spec"
)

// VerifyCaches checks the cache or bundle at location, or for "" those that are
// configured. Specs in args, or an environment, narrow the check to those entries
// and their dependencies. Repairs draw on the configured caches.
func (w *Workspace) VerifyCaches(ctx context.Context, location string, args []string, o buildcache.VerifyOptions) ([]buildcache.Verdict, error) {
	var err error
	if o.Others, err = w.Caches(); err != nil {
		return nil, err
	}
	locations := w.cacheLocations()
	if location != "" {
		locations = []string{location}
	}
	targets, err := w.openCaches(locations)
	if err != nil {
		return nil, err
	}
	named, err := w.namedEntries(ctx, targets, args)
	if err != nil {
		return nil, err
	}
	task := w.Progress().Start("verify", 0)
	defer task.Done()
	o.Progress, o.Only = task.Add, named
	var verdicts []buildcache.Verdict
	for _, c := range targets {
		_, o.Part = c.Store.(*cache.Bundle)
		found, err := c.Verify(ctx, o)
		if verdicts = append(verdicts, found...); err != nil {
			return verdicts, err
		}
		if len(found) == 0 && named == nil && (location != "" || len(w.Options.Caches) == 1) {
			return nil, fmt.Errorf("no entries in %s", c)
		}
	}
	return verdicts, nil
}

// namedEntries returns what args or the environment name, with their dependencies, or nil if there is neither.
func (w *Workspace) namedEntries(ctx context.Context, caches buildcache.Set, args []string) ([]buildcache.Ref, error) {
	roots, err := w.lockedRoots(args)
	if err != nil || roots == nil && len(args) == 0 {
		return nil, err
	}
	refs := builtRefs(roots)
	if roots == nil {
		refs, err = everyMatch(ctx, caches, args)
	}
	if err != nil {
		return nil, err
	}
	missing := &buildcache.MissingError{Caches: caches}
	for i, graph := range attemptAll(refs, func(ref buildcache.Ref) (*spec.Node, error) {
		e, err := caches.Entry(ctx, ref)
		if err != nil || e.Withdrawn != "" {
			return nil, err
		}
		return e.Node(ctx)
	}) {
		if errors.Is(graph.err, cache.ErrNotFound) {
			missing.Wanted = append(missing.Wanted, refs[i].String())
		} else if graph.value != nil { // any other fault is for the check to report
			roots = append(roots, graph.value)
		}
	}
	if len(missing.Wanted) > 0 {
		return nil, missing
	}
	refs = append(refs, builtRefs(spec.PostOrder(spec.AllTypes, roots...))...)
	slices.SortFunc(refs, func(a, b buildcache.Ref) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Hash, b.Hash)) })
	return slices.CompactFunc(append([]buildcache.Ref{}, refs...), func(a, b buildcache.Ref) bool { return a.Hash == b.Hash }), nil
}
