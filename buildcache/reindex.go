package buildcache

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"rcache/cache"
)

// Index makes the index cover refs, with one update for each name. It writes nothing where it does already.
func (c *Cache) Index(ctx context.Context, refs []Ref) error {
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

// staleIndex is the parts of the index that disagree with the listing.
type staleIndex struct {
	packages         []string // by name
	names, withdrawn bool
}

func (s staleIndex) keys() []string {
	var keys []string
	for _, name := range s.packages {
		keys = append(keys, packageIndexKey(name))
	}
	if s.names {
		keys = append(keys, namesKey)
	}
	if s.withdrawn {
		keys = append(keys, withdrawnIndexKey)
	}
	return keys
}

// staleIndexFiles compares the index with a listing of the whole cache.
func (c *Cache) staleIndexFiles(ctx context.Context, listed []Listed) (stale staleIndex, err error) {
	byName := map[string][]Listed{}
	for _, l := range listed {
		byName[l.Name] = append(byName[l.Name], l)
	}
	names := slices.Sorted(maps.Keys(byName))
	indexed, indexedErr := c.indexedNames(ctx)
	withdrawn, withdrawnErr := c.listWithdrawn(ctx)
	if err := cmp.Or(indexedErr, withdrawnErr); err != nil {
		return stale, err
	}
	all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(names, indexed))))
	agree, errs := each(all, func(name string) (bool, error) {
		indexed, err := c.readPackageIndex(ctx, name)
		return len(indexed) > 0 && maps.Equal(hashesOf(indexed), hashesOf(byName[name])), err
	})
	for i, name := range all {
		if !agree[i] {
			stale.packages = append(stale.packages, name)
		}
	}
	storedNames, namesErr := readJSON[nameList](ctx, c, namesKey)
	storedWithdrawn, withdrawnErr := readJSON[withdrawnList](ctx, c, withdrawnIndexKey)
	stale.names, stale.withdrawn = !slices.Equal(storedNames.Names, names), !slices.Equal(storedWithdrawn.Hashes, withdrawn)
	for _, err := range append(errs, namesErr, withdrawnErr) {
		if _, ofStore := errors.AsType[*cache.Error](err); ofStore && !errors.Is(err, cache.ErrNotFound) && !errors.Is(err, cache.ErrTooLarge) {
			return stale, err
		}
	}
	return stale, nil
}

func (c *Cache) mendIndex(ctx context.Context, stale staleIndex) error {
	err := every(ctx, stale.packages, c.rebuildPackageIndex)
	if err == nil && (stale.names || len(stale.packages) > 0) {
		err = c.renewNames(ctx)
	}
	if err == nil && stale.withdrawn {
		err = c.renewWithdrawn(ctx)
	}
	return err
}
