package workspace

import (
	"context"
	"os"

	"rcache/buildcache"
	"rcache/cache"
	"rcache/internal/bundle"
	"rcache/internal/install/tree"
)

// VerifyTargets returns the install tree, or "", and the caches that a check of place is about.
// With no place, they are those of --root and --cache, but a repair of a tree only draws on the caches.
func (w *Workspace) VerifyTargets(place string, hasSpecs, repair bool) (root string, caches buildcache.Set, err error) {
	var locations []string
	switch {
	case place != "" && tree.IsTree(place):
		root = place
	case place != "":
		locations = []string{place}
	case w.Options.Root != "":
		if root = w.Config.Root; !repair {
			locations = w.Options.Caches
		}
	case len(w.Options.Caches) > 0:
		locations = w.Options.Caches
	case !tree.IsTree(w.Config.Root):
		locations = []string{w.Home.Cache}
	default:
		root = w.Config.Root
		if _, err := os.Stat(w.Home.Cache); err == nil && !hasSpecs && w.Config.Environment == nil {
			locations = []string{w.Home.Cache}
		}
	}
	caches, err = w.openCaches(locations)
	return root, caches, err
}

// VerifyCaches checks caches and bundles. Specs in args, or an environment, narrow
// the check to those entries and their dependencies. Repairs draw on the configured caches.
func (w *Workspace) VerifyCaches(ctx context.Context, targets buildcache.Set, args []string, o buildcache.VerifyOptions) ([]buildcache.Verdict, error) {
	var err error
	if o.Others, err = w.Caches(); err != nil {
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
		var file *cache.Bundle
		if file, o.Part = c.Store.(*cache.Bundle); o.Part && named == nil {
			faults, err := bundle.Check(ctx, file)
			if verdicts = append(verdicts, faults...); err != nil {
				return verdicts, err
			}
		}
		found, err := c.Verify(ctx, o)
		if verdicts = append(verdicts, found...); err != nil {
			return verdicts, err
		}
		if len(found) == 0 && len(targets) == 1 && !o.Part {
			return nil, w.checkIsCache(ctx, c)
		}
	}
	return verdicts, nil
}

// namedEntries returns what args or the environment name, with their dependencies, or nil if there is neither.
func (w *Workspace) namedEntries(ctx context.Context, caches buildcache.Set, args []string) ([]buildcache.Ref, error) {
	named, err := w.selection(args)
	if err != nil || namesNothing(named) {
		return nil, err
	}
	named.BuildDeps, named.Partial = true, true // the check itself reports what an entry lacks
	return caches.SelectRefs(ctx, named)
}
