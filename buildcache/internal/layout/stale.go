package layout

import (
	"context"
	"errors"
	"maps"
	"slices"

	"rcache/cache"
)

// A StaleIndex is the parts of an index that disagree with the listing.
type StaleIndex struct {
	Packages []string // by name

	names     bool
	withdrawn bool
}

// Keys returns the files of the index that are wrong.
func (s StaleIndex) Keys() []string {
	var keys []string
	for _, name := range s.Packages {
		keys = append(keys, packageIndexKey(name))
	}
	if s.names {
		keys = append(keys, NamesKey)
	}
	if s.withdrawn {
		keys = append(keys, WithdrawnKey)
	}
	return keys
}

// CompareIndex compares the index with a listing of the whole cache.
func (p Place) CompareIndex(ctx context.Context, listed []Listed) (StaleIndex, error) {
	byName := map[string][]Listed{}
	for _, l := range listed {
		byName[l.Name] = append(byName[l.Name], l)
	}
	names := slices.Sorted(maps.Keys(byName))
	indexed, err := p.indexedNames(ctx)
	if err != nil {
		return StaleIndex{}, err
	}
	withdrawn, err := p.listWithdrawn(ctx)
	if err != nil {
		return StaleIndex{}, err
	}

	var stale StaleIndex
	all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(names, indexed))))
	agree, errs := Each(all, func(name string) (bool, error) {
		indexed, err := p.readPackageIndex(ctx, name)
		return len(indexed) > 0 && maps.Equal(hashesOf(indexed), hashesOf(byName[name])), err
	})
	for i, name := range all {
		if !agree[i] {
			stale.Packages = append(stale.Packages, name)
		}
	}
	storedNames, namesErr := p.StoredNames(ctx)
	stale.names = !slices.Equal(storedNames, names)
	storedWithdrawn, withdrawnErr := ReadJSON[WithdrawnList](ctx, p, WithdrawnKey)
	stale.withdrawn = !slices.Equal(storedWithdrawn.Hashes, withdrawn)

	// A file that is absent or damaged is stale. Of one that could not be read, nothing is known.
	for _, err := range append(errs, namesErr, withdrawnErr) {
		_, isOfStore := errors.AsType[*cache.Error](err)
		if isOfStore && !errors.Is(err, cache.ErrNotFound) && !errors.Is(err, cache.ErrTooLarge) {
			return stale, err
		}
	}
	return stale, nil
}

// MendIndex rewrites the stale parts of the index.
func (p Place) MendIndex(ctx context.Context, stale StaleIndex) error {
	if err := Every(ctx, stale.Packages, p.RebuildPackageIndex); err != nil {
		return err
	}
	if stale.names || len(stale.Packages) > 0 {
		if err := p.renewNames(ctx); err != nil {
			return err
		}
	}
	if stale.withdrawn {
		return p.renewWithdrawn(ctx)
	}
	return nil
}
