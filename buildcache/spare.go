package buildcache

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"rcache/cache"
)

// UseSound calls use with e. While that fails with [ErrDamaged], it warns and tries the
// entry that another of the caches has of the same hash, revision and inputs.
// Each must pass its own cache's policy; one that does not is named in a warning or the error.
func (s Set) UseSound(ctx context.Context, e *Entry, use func(*Entry) error) error {
	untried := slices.Clone(s)
	for {
		damage := use(e)
		if !errors.Is(damage, ErrDamaged) {
			return damage
		}
		untried = slices.DeleteFunc(untried, func(c *Cache) bool { return c.String() == e.Cache.String() })
		spare, err := untried.Entry(ctx, e.Ref)
		switch {
		case errors.Is(err, cache.ErrNotFound):
			return damage
		case err != nil:
			return errors.Join(damage, err)
		case compareRevisions(&spare.Manifest, &e.Manifest) != 0 || spare.InputDigest != e.InputDigest:
			return damage
		}
		e.Cache.warn(fmt.Errorf("%w; using %s instead", damage, spare.Cache))
		e = spare
	}
}
