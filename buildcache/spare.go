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
// A copy that is given to a later call still answers to the policy of the first cache.
func (s Set) UseSound(ctx context.Context, e *Entry, use func(*Entry) error) error {
	for {
		damage := use(e)
		if !errors.Is(damage, ErrDamaged) {
			return damage
		}
		spare, refusals := s.spareOf(ctx, e)
		if spare == nil {
			return errors.Join(damage, refusals)
		}
		if refusals != nil {
			e.Cache.warn(refusals)
		}
		e.Cache.warn(fmt.Errorf("%w; using %s instead", damage, spare.Cache))
		e = spare
	}
}

// spareOf returns the next copy of e, or nil, and why those before it would not do.
func (s Set) spareOf(ctx context.Context, e *Entry) (_ *Entry, refusals error) {
	tried := append(slices.Clip(e.triedBefore), e.Cache)
	first := tried[0]
	for _, c := range s {
		if slices.ContainsFunc(tried, func(other *Cache) bool { return other.String() == c.String() }) {
			continue
		}
		switch spare, err := c.Find(ctx, e.Ref); {
		case errors.Is(err, cache.ErrNotFound):
		case err != nil:
			refusals = errors.Join(refusals, err)
		case compareRevisions(&spare.Manifest, &e.Manifest) == 0 && spare.InputDigest == e.InputDigest:
			if err = spare.passes(first.Policy); err == nil {
				spare.triedBefore = tried
				return spare, refusals
			}
			refusals = errors.Join(refusals, fmt.Errorf("%s has a copy, which %s would not accept: %w", c, first, err))
		}
		tried = append(tried, c)
	}
	return nil, refusals
}

func (e *Entry) passes(policy verify.Policy) (err error) {
	if e.Foreign != nil {
		_, err = policy.OpenClearsigned(e.Foreign.Signed)
	} else {
		_, err = OpenPointer(e.Pointer, e.Ref, policy)
	}
	return err
}
