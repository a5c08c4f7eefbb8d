package buildcache

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"rcache/cache"
)

// indexAll makes the index cover refs, with one update for each name. It writes nothing where it does already.
func (c *Cache) indexAll(ctx context.Context, refs []Ref) error {
	byName := map[string][]Ref{}
	for _, ref := range refs {
		byName[ref.Name] = append(byName[ref.Name], ref)
	}
	names := slices.Sorted(maps.Keys(byName))
	err := every(ctx, names, func(ctx context.Context, name string) error {
		indexed, err := c.readPackageIndex(ctx, name)
		known := hashesOf(indexed)
		lacking := slices.DeleteFunc(byName[name], func(ref Ref) bool { return known[ref.Hash] })
		switch {
		case len(lacking) == 0:
			return nil
		case len(lacking) == 1 && (err == nil || errors.Is(err, cache.ErrNotFound)):
			return c.renewShard(ctx, lacking[0])
		}
		return c.rebuildPackageIndex(ctx, name)
	})
	if err != nil || len(names) == 0 {
		return err
	}
	return c.indexNames(ctx, names...)
}

func hashesOf(listed []Listed) map[string]bool {
	hashes := make(map[string]bool, len(listed))
	for _, l := range listed {
		hashes[l.Hash] = true
	}
	return hashes
}

// rebuildPackageIndex rewrites all of a package's index, and removes the files that it no longer needs.
func (c *Cache) rebuildPackageIndex(ctx context.Context, name string) error {
	return c.converge(ctx, func() ([]indexFile, error) {
		unused, shardsErr := c.listKeys(ctx, shardFolder(name))
		listed, err := c.listPointers(ctx, nameFolder(name))
		files := shareOut(name, listed)
		if len(listed) == 0 {
			files[0].data = nil
		}
		for _, f := range files {
			delete(unused, f.key)
		}
		for key := range unused {
			files = append(files, indexFile{key: key})
		}
		return files, cmp.Or(shardsErr, err)
	})
}
