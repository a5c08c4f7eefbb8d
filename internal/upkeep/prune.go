package upkeep

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"rcache/buildcache"
	"rcache/buildcache/maintain"
	"rcache/cache"
	"rcache/internal/plan"
	"rcache/internal/workspace"
)

// CacheToPrune opens the one cache that is named, here or with --cache. A shared cache is never pruned by default.
func CacheToPrune(w *workspace.Workspace, named []string) (*buildcache.Cache, error) {
	named = slices.Concat(named, w.Options.Caches)
	if len(named) == 0 {
		named = w.ConfiguredCaches()
	}
	caches, err := w.OpenCaches(named)
	if err != nil {
		return nil, err
	}
	if len(caches) > 1 {
		return nil, fmt.Errorf("name the one cache to prune, of %s", caches)
	}
	caches[0].Store = cache.ForWriting(caches[0].Store) // The reader of a mirror need not be able to list it.
	return caches[0], nil
}

// Prune prunes a cache, and also keeps what the environment and the locks name.
func Prune(
	ctx context.Context, w *workspace.Workspace, c *buildcache.Cache, locks []string, o maintain.PruneOptions,
) (maintain.Pruned, error) {
	ofEnvironment, err := plan.Selection(w, nil)
	if err != nil {
		return maintain.Pruned{}, err
	}
	ofLocks, err := plan.ReadRoots(locks)
	if err != nil {
		return maintain.Pruned{}, err
	}
	o.Locked = slices.Concat(o.Locked, ofEnvironment.Nodes, ofLocks)
	err = checkIsCache(ctx, w, c)
	if errors.Is(err, errNoEntries) {
		w.Progress().Warn(err) // Its first push may be about to start.
		return maintain.Pruned{}, nil
	}
	if err != nil {
		return maintain.Pruned{}, fmt.Errorf("prune %s: nothing was deleted: %w", c, err)
	}
	task := w.Progress().Start("prune", 0)
	defer task.Done()
	return maintain.Prune(ctx, c, o)
}

var errNoEntries = errors.New("no entries")

// checkIsCache keeps a mistyped location from passing for an empty cache.
func checkIsCache(ctx context.Context, w *workspace.Workspace, c *buildcache.Cache) error {
	if w.IsHomeCache(c) {
		return nil
	}
	isUsed, err := maintain.IsUsed(ctx, c)
	if isUsed || err != nil {
		return err
	}
	return fmt.Errorf("%w in %s, in rcache's format", errNoEntries, c)
}
