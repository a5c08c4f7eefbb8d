package buildcache

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"rcache/buildcache/internal/layout"
	"rcache/cache"
)

// A Listed is an entry that a cache says it has. Nothing about it is verified.
type Listed struct {
	Ref
	Time time.Time `json:"time"` // when its pointer was written
}

func sortListed(listed []Listed) {
	slices.SortFunc(listed, func(a, b Listed) int { return layout.Ref(a.Ref).Compare(layout.Ref(b.Ref)) })
}

// distinct keeps the first of each hash, and sorts those.
func distinct(listed []Listed) []Listed {
	seen := make(map[string]bool, len(listed))
	listed = slices.DeleteFunc(listed, func(l Listed) bool {
		repeated := seen[l.Hash]
		seen[l.Hash] = true
		return repeated
	})
	sortListed(listed)
	return listed
}

// List returns the entries of one package, or of all if name is empty, whose
// hashes start with hash. They are sorted by name, version and hash. If a part
// of the index is damaged, the rest comes with the error or a warning.
func (c *Cache) List(ctx context.Context, name, hash string) ([]Listed, error) {
	if !layout.IsHashPrefix(hash) {
		return nil, fmt.Errorf("/%s is not a hash: a hash has the letters a-z and the digits 2-7", hash)
	}
	own, foreign, err := listFormats(ctx, c, name, hash, func() ([]layout.Listed, error) {
		return c.place().List(ctx, name, hash)
	})
	listed := make([]Listed, 0, len(own)+len(foreign))
	for _, l := range own {
		listed = append(listed, Listed{Ref(l.Ref), l.Time})
	}
	if len(foreign) > 0 {
		return distinct(append(listed, foreign...)), err
	}
	sortListed(listed)
	return listed, err
}

// Names returns the packages that the cache has entries for, sorted. It goes by the
// index where there is one, which may lack a name that is being pushed.
func (c *Cache) Names(ctx context.Context) ([]string, error) {
	names, foreign, err := listFormats(ctx, c, "", "", func() ([]string, error) { return c.place().Names(ctx) })
	for _, l := range foreign {
		names = append(names, l.Name)
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

// listFormats lists the foreign format while listOwn runs. A fault in either is only a warning if there are entries.
func listFormats[T any](
	ctx context.Context, c *Cache, name, hash string, listOwn func() ([]T, error),
) (own []T, foreign []Listed, err error) {
	var foreignErr error
	var listing sync.WaitGroup
	if c.Foreign != nil {
		listing.Go(func() { foreign, foreignErr = c.Foreign.List(ctx, c, name, hash) })
	}
	own, err = listOwn()
	listing.Wait()
	if err == nil || errors.Is(err, cache.ErrDenied) && len(foreign) > 0 {
		err = foreignErr
	}
	if err != nil && len(own)+len(foreign) > 0 && ctx.Err() == nil {
		c.warn(err)
		return own, foreign, nil
	}
	return own, foreign, err
}
