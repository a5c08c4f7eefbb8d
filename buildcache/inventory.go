package buildcache

import (
	"context"
	"errors"
	"fmt"
	"time"
	"unique"

	json "github.com/go-json-experiment/json/v1"

	"rcache/cache"
	"rcache/verify"
)

// A holding is what a prune keeps in mind of an entry, whoever signed it.
type holding struct {
	Listed
	stored    cache.Info
	content   verify.Digest // of the pointer
	withdrawn bool
	blobs     []Blob
	needs     []unique.Handle[string] // the hashes of all that it was built with

	// settled says that any rewrite of the pointer will show in a listing, although times there may be whole seconds.
	settled bool
	doomed  bool
}

func (h *holding) isListedAs(info cache.Info) bool {
	return h.stored.Size == info.Size && h.stored.ModTime.Equal(info.ModTime)
}

// An inventory is all entries of a cache.
type inventory struct {
	cache     *Cache
	withNeeds bool
	byKey     map[string]*holding
	byHash    map[string]*holding
	listTime  time.Duration
}

// refresh reads the pointers that are new or may have changed, and returns those
// that are. One that has left the listing stays known, which errs towards keeping.
func (s *inventory) refresh(ctx context.Context) ([]*holding, error) {
	start := time.Now()
	var suspects []*holding
	for info, err := range s.cache.Store.List(ctx, entriesFolder) {
		if err != nil {
			return nil, err
		}
		if old := s.byKey[info.Key]; old != nil && old.settled && old.isListedAs(info) {
			continue
		}
		if ref, ok := parsePointerKey(info.Key); ok {
			settled := !info.ModTime.IsZero() && start.Sub(info.ModTime) > time.Minute
			suspects = append(suspects, &holding{Listed: Listed{Ref: ref, Time: info.ModTime.UTC()}, stored: info, settled: settled})
		}
	}
	s.listTime = time.Since(start)
	if err := every(ctx, suspects, s.read); err != nil {
		return nil, err
	}
	var changed []*holding
	for _, h := range suspects {
		switch old := s.byKey[h.stored.Key]; {
		case h.content.IsZero(): // it has gone since the listing
		// Equal content is not enough: it may have been read after a push, and judged by the time of the one before.
		case old != nil && old.content == h.content && old.isListedAs(h.stored):
			old.settled = h.settled
		default:
			if old != nil {
				old.doomed = false
			}
			s.byKey[h.stored.Key], s.byHash[h.Hash] = h, h
			changed = append(changed, h)
		}
	}
	return changed, nil
}

func (s *inventory) read(ctx context.Context, h *holding) error {
	found, err := s.cache.readStated(ctx, h.Ref)
	switch {
	case errors.Is(err, cache.ErrNotFound):
		return nil
	case errors.Is(err, ErrDamaged):
		return fmt.Errorf("%w\n  Nobody can tell which blobs it needs. Mend it with `rcache verify --repair`, or give it up with `rcache yank %s/%s`", err, h.Name, h.Hash)
	case err != nil:
		return err
	}
	h.content, h.withdrawn = verify.Sum(found.pointer), found.Withdrawn != ""
	if h.Time.IsZero() {
		h.Time = found.Built
	}
	for _, o := range found.blobObjects() {
		h.blobs = append(h.blobs, Blob{Digest: o.Digest, Size: o.Size})
	}
	if s.withNeeds && !h.withdrawn {
		h.needs, err = found.entry(s.cache).graphHashes(ctx)
	}
	return err
}

// graphHashes is much cheaper than Node. If the graph is lost, it goes by the prefixes that the files name.
func (e *Entry) graphHashes(ctx context.Context) ([]unique.Handle[string], error) {
	type node struct{ Hash string }
	var file struct{ Spec struct{ Nodes []node } }
	if err := readBlob(ctx, e, SpecBlob, &file); errors.Is(err, ErrDamaged) {
		e.Cache.warn(err)
		for _, p := range e.Prefixes {
			file.Spec.Nodes = append(file.Spec.Nodes, node{p.Hash})
		}
	} else if err != nil {
		return nil, err
	}
	var hashes []unique.Handle[string]
	for _, n := range file.Spec.Nodes {
		if n.Hash != e.Hash && n.Hash != "" {
			hashes = append(hashes, unique.Make(n.Hash))
		}
	}
	return hashes, nil
}

// doomedClosure returns h and its dependencies, as far as they are doomed.
func (s *inventory) doomedClosure(h *holding) []*holding {
	var closure []*holding
	if h.doomed {
		closure = append(closure, h)
	}
	for _, hash := range h.needs {
		if needed := s.byHash[hash.Value()]; needed != nil && needed.doomed {
			closure = append(closure, needed)
		}
	}
	return closure
}

// spare keeps an entry with its dependencies.
func (s *inventory) spare(h *holding) {
	for _, spared := range s.doomedClosure(h) {
		spared.doomed = false
	}
}

// blobSizes returns the blobs of the entries that counts accepts.
func (s *inventory) blobSizes(counts func(*holding) bool) map[verify.Digest]int64 {
	sizes := make(map[verify.Digest]int64, len(s.byKey))
	for _, h := range s.byKey {
		if counts(h) {
			for _, blob := range h.blobs {
				sizes[blob.Digest] = blob.Size
			}
		}
	}
	return sizes
}

// readLeases returns the leases in force, and the keys of those that have expired.
func (c *Cache) readLeases(ctx context.Context, folder string) (live []*lease, expired []string, err error) {
	var leases []*lease
	for info, err := range c.Store.List(ctx, folder) {
		if err != nil {
			return nil, nil, err
		}
		leases = append(leases, &lease{key: info.Key, Expires: info.ModTime.Add(leaseTime)})
	}
	err = every(ctx, leases, func(ctx context.Context, l *lease) error {
		data, err := cache.ReadAll(ctx, c.Store, l.key, largestBlob)
		switch {
		case errors.Is(err, cache.ErrNotFound):
			l.key = ""
		case err != nil:
			return err
		case json.Unmarshal(data, l) != nil && time.Now().Before(l.Expires):
			return fmt.Errorf("%s is damaged; remove it once no push is running", c.Store.Location(l.key))
		}
		return nil
	})
	for _, l := range leases {
		switch {
		case l.key == "":
		case time.Now().After(l.Expires):
			expired = append(expired, l.key)
		default:
			live = append(live, l)
		}
	}
	return live, expired, err
}
