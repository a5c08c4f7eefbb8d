package buildcache

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"rcache/buildcache/internal/layout"
	"rcache/cache"
	"rcache/internal/parallel"
	"rcache/verify"
)

// This file is the one place that decides which entry of a hash counts.

// A Set is several caches, in the order in which they are tried.
type Set []*Cache

// String lists the caches' paths and URLs.
func (s Set) String() string {
	names := make([]string, len(s))
	for i, c := range s {
		names[i] = c.String()
	}
	return strings.Join(names, ", ")
}

// has reports whether one of the caches is at the same place as c.
func (s Set) has(c *Cache) bool {
	return slices.ContainsFunc(s, func(other *Cache) bool { return other.String() == c.String() })
}

// compareRevisions orders two entries of one hash. At equal revisions a withdrawal is the later.
// An entry of a foreign format that states no revision counts as the first.
func compareRevisions(a, b *Manifest) int {
	if order := cmp.Compare(max(a.Revision, 1), max(b.Revision, 1)); order != 0 {
		return order
	}
	return cmp.Compare(min(len(a.Withdrawn), 1), min(len(b.Withdrawn), 1))
}

// Replaces reports whether a cache that holds old should take m, of the same hash, in its place.
// A higher revision does. Within a revision a later build of the same inputs does; for other inputs, the first stands.
func (m *Manifest) Replaces(old *Manifest) bool {
	if order := compareRevisions(m, old); order != 0 {
		return order > 0
	}
	return m.hasInputsOf(old) && m.Built.After(old.Built)
}

// hasInputsOf reports whether two builds of one hash were made from the same, their dependencies included.
// A foreign format tells only a package's own inputs.
func (m *Manifest) hasInputsOf(other *Manifest) bool {
	areBothOwn := m.Kind == ownKind && other.Kind == ownKind
	return m.InputDigest == other.InputDigest && (!areBothOwn || maps.Equal(m.DependencyInputs, other.DependencyInputs))
}

// Entry returns the trusted entry of ref with the highest revision, which may be a withdrawal;
// among equals, that of the first cache. Foreign formats are asked only if no cache has one in
// rcache's. If there is none at all, the error is the first fault, or else a *MissingError.
// A cache that cannot be used as it is configured is an error even if another has the entry.
func (s Set) Entry(ctx context.Context, ref Ref) (*Entry, error) {
	entries, errs := layout.Each(s, func(c *Cache) (*Entry, error) { return c.ownEntry(ctx, ref) })
	if !slices.Contains(errs, nil) {
		misses := errs
		entries, errs = layout.Each(s, func(c *Cache) (*Entry, error) {
			return c.foreignEntry(ctx, ref, misses[slices.Index(s, c)])
		})
	}
	best := winner(entries)
	foundEarlier := false
	for i, err := range errs {
		switch {
		case err == nil:
			foundEarlier = true
		case errors.Is(err, cache.ErrNotFound):
		case best == nil, errors.Is(err, cache.ErrMisconfigured):
			return nil, err
		case errors.Is(err, cache.ErrUnreachable):
			s[i].warnOfOutage(fmt.Errorf("%w; using %s instead", err, best.Cache))
		case !foundEarlier:
			s[i].warn(fmt.Errorf("%w; using %s instead", err, best.Cache))
		}
	}
	if best == nil {
		return nil, &MissingError{Wanted: []string{ref.String()}, Caches: s}
	}
	return best, nil
}

// winner chooses among the entries of one hash, which are in the caches' order and nil where one
// has none. An entry supersedes that of an earlier cache only if that cache's policy accepts it
// too, so that a lax cache cannot overrule a strict one.
func winner(entries []*Entry) *Entry {
	var best *Entry
	for _, e := range entries {
		switch {
		case e == nil:
		case best == nil:
			best = e
		case compareRevisions(&e.Manifest, &best.Manifest) > 0 && e.passes(best.Cache.Policy) == nil:
			best = e
		}
	}
	return best
}

// passes judges an entry by the policy of another cache than its own.
func (e *Entry) passes(policy verify.Policy) error {
	_, err := e.content().signers(e, policy)
	return err
}

// warnOfOutage speaks only once, as an outage is the same for every package.
func (c *Cache) warnOfOutage(fault error) {
	if !c.outageTold.Swap(true) {
		c.warn(fault)
	}
}

// Entries is Entry for many at once. A *MissingError names all that are missing.
func (s Set) Entries(ctx context.Context, refs []Ref) ([]*Entry, error) {
	entries, errs := layout.Each(refs, func(ref Ref) (*Entry, error) { return s.Entry(ctx, ref) })
	all := &MissingError{Caches: s}
	for _, err := range errs {
		if missing, ok := errors.AsType[*MissingError](err); ok {
			all.Wanted = append(all.Wanted, missing.Wanted...)
		} else if err != nil {
			return nil, err
		}
	}
	if len(all.Wanted) > 0 {
		return nil, all
	}
	return entries, nil
}

// Installable returns, for each of refs, the entry that an install would unpack, or else why there is
// none. That is the winner of Entry if all its blobs are there, or its sound copy. It reads no blob.
// The error for a withdrawal or a damaged entry comes with that entry.
func (s Set) Installable(ctx context.Context, refs []Ref) ([]*Entry, []error) {
	var listings parallel.Memo[*Cache, blobSizes]
	listBlobs := func(c *Cache) blobSizes { return c.listBlobs(ctx, len(refs)) }
	return layout.Each(refs, func(ref Ref) (*Entry, error) {
		entry, err := s.Entry(ctx, ref)
		if err != nil {
			return nil, err
		}
		if err := entry.Withdrawal(); err != nil {
			return entry, err
		}
		err = s.UseSound(ctx, entry, func(e *Entry) error {
			entry = e
			return e.content().checkPresent(ctx, e, listings.Get(e.Cache, listBlobs))
		})
		return entry, err
	})
}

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
		if tried.has(c) {
			continue
		}
		spare, err := c.Entry(ctx, e.Ref)
		switch {
		case errors.Is(err, cache.ErrNotFound):
		case err != nil:
			refusals = errors.Join(refusals, err)
		case spare.standsFor(e):
			err = spare.passes(first.Policy)
			if err == nil {
				spare.triedBefore = tried
				return spare, refusals
			}
			refusals = errors.Join(refusals, fmt.Errorf("%s has a copy, which %s would not accept: %w", c, first, err))
		}
		tried = append(tried, c)
	}
	return nil, refusals
}

// standsFor reports whether an entry is of the same revision as another, and was made from the same.
func (e *Entry) standsFor(other *Entry) bool {
	return compareRevisions(&e.Manifest, &other.Manifest) == 0 &&
		e.InputDigest == other.InputDigest &&
		maps.Equal(e.DependencyInputs, other.DependencyInputs)
}
