package maintain

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"rcache/spec"
	"rcache/verify"
)

// A Retention says which entries a prune keeps: those of Locked, and those that
// all of the limits that are set allow. An entry keeps all its dependencies, and
// withdrawals always stay. The zero value keeps every entry.
type Retention struct {
	Locked []*spec.Node

	Since   time.Time // the earliest push to keep
	MaxSize *int64    // bytes of pointers and blobs; the latest pushes that fit stay
}

// ErrNoneLocked stops a prune whose locks are likely meant for another cache.
var ErrNoneLocked = errors.New("none of the locked packages")

func (r Retention) hasLimit() bool { return !r.Since.IsZero() || r.MaxSize != nil }

func (r Retention) keepsAll() bool { return len(r.Locked) == 0 && !r.hasLimit() }

// apply dooms the entries that r does not keep.
func (r Retention) apply(s *inventory) error {
	if r.keepsAll() {
		return nil
	}
	for _, h := range s.byKey {
		h.doomed = !h.withdrawn
	}
	matched := false
	for _, ref := range refsOf(spec.AllTypes, r.Locked...) {
		if h := s.byHash[ref.Hash]; h != nil {
			s.spare(h)
			matched = true
		}
	}
	if !r.hasLimit() {
		if !matched && len(s.byKey) > 0 {
			return fmt.Errorf("%s has %w, so all its entries would go", s.cache, ErrNoneLocked)
		}
		return nil
	}
	latestFirst := slices.SortedFunc(maps.Values(s.byKey), func(a, b *holding) int {
		return cmp.Or(b.Time.Compare(a.Time), cmp.Compare(a.Hash, b.Hash))
	})
	kept := tally{blobs: map[verify.Digest]bool{}}
	kept.add(slices.DeleteFunc(slices.Clone(latestFirst), func(h *holding) bool { return h.doomed }))
	if r.MaxSize != nil && matched && kept.size > *r.MaxSize {
		s.place.Warnf("what is locked takes %d bytes, which is over the limit; it stays", kept.size)
	}
	for _, h := range latestFirst {
		if !h.doomed || h.Time.Before(r.Since) {
			continue
		}
		closure := s.doomedClosure(h)
		if r.MaxSize == nil || kept.size+kept.growth(closure) <= *r.MaxSize {
			kept.add(closure)
			s.spare(h)
		}
	}
	return nil
}

// A tally adds up entries, and counts a shared blob once.
type tally struct {
	size  int64
	blobs map[verify.Digest]bool
}

func (t *tally) growth(entries []*holding) (size int64) {
	seen := map[verify.Digest]bool{}
	for _, h := range entries {
		size += h.stored.Size
		for _, blob := range h.blobs {
			if !t.blobs[blob.Digest] && !seen[blob.Digest] {
				seen[blob.Digest] = true
				size += blob.Size
			}
		}
	}
	return size
}

func (t *tally) add(entries []*holding) {
	t.size += t.growth(entries)
	for _, h := range entries {
		for _, blob := range h.blobs {
			t.blobs[blob.Digest] = true
		}
	}
}
