package buildcache

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"rcache/cache"
)

// Entry returns the trusted entry of ref with the highest revision, which may be
// a withdrawal; among equals, that of the first cache. If no cache has one, the
// error is the first fault, or else a *MissingError.
func (s Set) Entry(ctx context.Context, ref Ref) (*Entry, error) {
	if up := slices.DeleteFunc(slices.Clone(s), (*Cache).wasUnreachable); len(up) < len(s) {
		if e, err := up.latest(ctx, ref); err == nil {
			return e, nil
		}
	}
	return s.latest(ctx, ref)
}

func (s Set) latest(ctx context.Context, ref Ref) (*Entry, error) {
	entries, errs := s.findEach(ctx, ref)
	best := Latest(entries)
	passed := true // no cache so far has the entry
	for i, err := range errs {
		switch passed = passed && entries[i] == nil; {
		case err == nil, errors.Is(err, cache.ErrNotFound):
		case best == nil:
			return nil, err
		case s[i].noteUnreachable(err), passed && !errors.Is(err, cache.ErrUnreachable):
			s[i].warn(fmt.Errorf("%w; using %s instead", err, best.Cache))
		}
	}
	if best == nil {
		return nil, &MissingError{Wanted: []string{ref.String()}, Caches: s}
	}
	return best, nil
}

// Successor returns the withdrawal or higher revision by which another of the caches overrules e, or nil.
func (s Set) Successor(ctx context.Context, e *Entry) *Entry {
	if !slices.Contains(s, e.Cache) {
		s = append(Set{e.Cache}, s...)
	}
	entries, _ := each(s, func(c *Cache) (*Entry, error) { // a fault hides no more than an absent cache does
		switch {
		case c == e.Cache:
			return e, nil
		case c.wasUnreachable():
			return nil, nil
		}
		other, err := c.Entry(ctx, e.Ref)
		if c.noteUnreachable(err) {
			c.warn(err)
		}
		return other, err
	})
	if latest := Latest(entries); compareRevisions(&latest.Manifest, &e.Manifest) > 0 {
		return latest
	}
	return nil
}

// Latest chooses among the entries that several caches have of one hash, in
// the caches' order and nil where one has none. An entry supersedes that of an
// earlier cache only if that cache's policy accepts it too, so a lax cache
// cannot overrule a strict one.
func Latest(entries []*Entry) *Entry {
	var best *Entry
	for _, e := range entries {
		if e != nil && (best == nil || compareRevisions(&e.Manifest, &best.Manifest) > 0 && best.Cache.accepts(e)) {
			best = e
		}
	}
	return best
}

func (c *Cache) accepts(e *Entry) bool {
	_, err := OpenPointer(e.Pointer, e.Ref, c.Policy)
	return err == nil
}

// outageTime is how long a set asks an unreachable cache only for what the others lack.
const outageTime = time.Minute

// noteUnreachable reports whether err is the first sign of an outage.
func (c *Cache) noteUnreachable(err error) bool {
	return errors.Is(err, cache.ErrUnreachable) && !isRecent(c.unreachableAt.Swap(new(time.Now())))
}

func (c *Cache) wasUnreachable() bool { return isRecent(c.unreachableAt.Load()) }

func isRecent(at *time.Time) bool { return at != nil && time.Since(*at) < outageTime }
