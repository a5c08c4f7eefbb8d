package buildcache

import (
	"context"
	"errors"
	"slices"

	"rcache/cache"
)

// Names returns the packages that the cache has entries for, sorted. It takes one
// request where there is an index, which may lack a name that is being pushed.
func (c *Cache) Names(ctx context.Context) ([]string, error) {
	list, err := readJSON[nameList](ctx, c, namesKey)
	if err != nil && !errors.Is(err, cache.ErrUnreachable) {
		var listed []Listed
		listed, err = c.List(ctx, "", "")
		for _, l := range listed {
			list.Names = append(list.Names, l.Name)
		}
	}
	slices.Sort(list.Names)
	return slices.Compact(list.Names), err
}
