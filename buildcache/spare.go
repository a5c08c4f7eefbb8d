package buildcache

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"rcache/cache"
	"rcache/verify"
)

// UseSound calls use with e. While that fails with [ErrDamaged], it warns and tries the
// entry that another of the caches has of the same hash, revision and inputs.
// Each must pass its own cache's policy and that of e's, so that damage never lets a
// lax cache stand in for a strict one. One that does not is named in a warning or the error.
func (s Set) UseSound(ctx context.Context, e *Entry, use func(*Entry) error) error {
	first, untried := e.Cache, slices.Clone(s)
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
		if err := spare.passes(first.Policy); err != nil {
			return errors.Join(damage, fmt.Errorf("%s has a copy, which %s would not accept: %w", spare.Cache, first, err))
		}
		e.Cache.warn(fmt.Errorf("%w; using %s instead", damage, spare.Cache))
		e = spare
	}
}

func (e *Entry) passes(policy verify.Policy) (err error) {
	if e.Foreign != nil {
		_, err = policy.OpenClearsigned(e.Foreign.Signed)
	} else {
		_, err = OpenPointer(e.Pointer, e.Ref, policy)
	}
	return err
}
