package workspace

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"rcache/buildcache"
	"rcache/cache"
)

// CacheToPrune opens the one cache that is named, here or with --cache. A shared cache is never pruned by default.
func (w *Workspace) CacheToPrune(named []string) (*buildcache.Cache, error) {
	named = slices.Concat(named, w.Options.Caches)
	if len(named) == 0 {
		named = w.configuredCaches()
	}
	caches, err := w.openCaches(named)
	if err != nil {
		return nil, err
	}
	if len(caches) > 1 {
		return nil, fmt.Errorf("name the one cache to prune, of %s", caches)
	}
	return caches[0], nil
}

// Prune also keeps what the environment and the locks name.
func (w *Workspace) Prune(ctx context.Context, c *buildcache.Cache, locks []string, o buildcache.PruneOptions) (buildcache.Pruned, error) {
	ofEnvironment, err := w.lockedRoots(nil)
	if err != nil {
		return buildcache.Pruned{}, err
	}
	ofLocks, err := readRoots(locks)
	if err != nil {
		return buildcache.Pruned{}, err
	}
	o.Locked = slices.Concat(o.Locked, ofEnvironment, ofLocks)
	if err := w.checkIsCache(ctx, c); errors.Is(err, errNoEntries) {
		w.Progress().Warn(err) // its first push may be about to start
		return buildcache.Pruned{}, nil
	}
	task := w.Progress().Start("prune", 0)
	defer task.Done()
	return c.Prune(ctx, o)
}

var errNoEntries = errors.New("no entries")

// checkIsCache keeps a mistyped location from passing for an empty cache.
func (w *Workspace) checkIsCache(ctx context.Context, c *buildcache.Cache) error {
	if _, err := c.Store.Stat(ctx, buildcache.Landmark); err == nil || w.isAt(c, w.Home.Cache) {
		return nil
	}
	for _, err := range c.Store.List(ctx, buildcache.Folder) {
		if !errors.Is(err, cache.ErrNoListing) {
			return err
		}
	}
	return fmt.Errorf("%w in %s, in rcache's format", errNoEntries, c)
}
