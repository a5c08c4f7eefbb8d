package maintain

import (
	"context"
	"errors"
	"fmt"
	"time"
	"unique"

	json "github.com/go-json-experiment/json/v1"

	"rcache/buildcache"
	"rcache/buildcache/internal/layout"
	"rcache/cache"
	"rcache/verify"
)

// A holding is what a prune keeps in mind of an entry, whoever signed it.
type holding struct {
	buildcache.Listed
	stored    cache.Info
	content   verify.Digest // of the pointer
	withdrawn bool
	blobs     []buildcache.Blob
	needs     []unique.Handle[string] // the hashes of all that it was built with
	// graphFault says why needs may be incomplete.
	graphFault error

	// settled says that any rewrite of the pointer will show in a listing, although times there may be whole seconds.
	settled bool
	doomed  bool
}

func (h *holding) isListedAs(info cache.Info) bool {
	return h.stored.Size == info.Size && h.stored.ModTime.Equal(info.ModTime)
}

// An inventory is all entries of a cache.
type inventory struct {
	cache     *buildcache.Cache
	place     layout.Place
	withNeeds bool
	byKey     map[string]*holding
	byHash    map[string]*holding
	stored    map[verify.Digest]cache.Info // the blobs
	listTime  time.Duration
	unread    []string        // the pointers that the last listing had, but that were not found
	deleted   map[string]bool // the pointers that this prune has deleted
}

// refresh reads the pointers that are new or may have changed, and returns those
// that are. One that has left the listing stays known, which errs towards keeping.
func (s *inventory) refresh(ctx context.Context) ([]*holding, error) {
	start := time.Now()
	var suspects []*holding
	for info, err := range s.place.Store.List(ctx, layout.EntriesFolder) {
		if err != nil {
			return nil, err
		}
		if old := s.byKey[info.Key]; old != nil && old.settled && old.isListedAs(info) {
			continue
		}
		ref, isPointer := layout.ParsePointerKey(info.Key)
		if !isPointer {
			if err := s.checkStray(info.Key); err != nil {
				return nil, err
			}
			continue
		}
		listed := buildcache.Listed{Ref: buildcache.Ref(ref), Time: info.ModTime.UTC()}
		settled := !info.ModTime.IsZero() && start.Sub(info.ModTime) > time.Minute
		suspects = append(suspects, &holding{Listed: listed, stored: info, settled: settled})
	}
	s.listTime = time.Since(start)
	if err := layout.Every(ctx, suspects, s.read); err != nil {
		return nil, err
	}
	return s.takeIn(suspects), nil
}

// takeIn records pointers that were just read, and returns those that are new or have changed.
func (s *inventory) takeIn(suspects []*holding) (changed []*holding) {
	s.unread = nil
	for _, h := range suspects {
		old := s.byKey[h.stored.Key]
		switch {
		case h.content.IsZero():
			s.unread = append(s.unread, h.stored.Key)
		// Equal content is not enough: it may have been read after a push, and judged by the time of the one before.
		case old != nil && old.content == h.content && old.isListedAs(h.stored):
			old.settled = h.settled
		default:
			if old != nil {
				old.doomed = false
			}
			s.byKey[h.stored.Key] = h
			s.byHash[h.Hash] = h
			changed = append(changed, h)
		}
	}
	return changed
}

func (s *inventory) read(ctx context.Context, h *holding) error {
	found, err := s.cache.Inspect(ctx, h.Ref)
	switch {
	case errors.Is(err, cache.ErrNotFound):
		return nil
	case errors.Is(err, buildcache.ErrDamaged):
		return fmt.Errorf("%w\n  Nobody can tell which blobs it needs. Repair it, or withdraw %s/%s",
			err, h.Name, h.Hash)
	case err != nil:
		return err
	}
	h.content = verify.Sum(found.Pointer)
	h.withdrawn = found.Withdrawn != ""
	if h.Time.IsZero() {
		h.Time = found.Built
	}
	for _, o := range blobsOf(found) {
		h.blobs = append(h.blobs, buildcache.Blob{Digest: o.Digest, Size: o.Size})
	}
	for _, o := range DeltaObjects(found) {
		// A delta that is absent takes no room.
		h.blobs = append(h.blobs, buildcache.Blob{Digest: o.Digest, Size: s.stored[o.Digest].Size})
	}
	if s.withNeeds && !h.withdrawn {
		return h.readGraph(ctx, found)
	}
	return nil
}

// readGraph finds the hashes of all that an entry was built with, at much less cost than its Node.
// If the graph is lost, the prefixes that the files name still give the order of deleting.
func (h *holding) readGraph(ctx context.Context, e *buildcache.Entry) error {
	type node struct{ Hash string }
	var file struct{ Spec struct{ Nodes []node } }
	text, err := e.Blob(ctx, buildcache.SpecBlob)
	if err != nil && !errors.Is(err, buildcache.ErrDamaged) {
		return err
	}
	if err == nil {
		err = json.Unmarshal(text, &file)
	}
	if err != nil {
		h.graphFault = err
		for _, p := range e.Prefixes {
			file.Spec.Nodes = append(file.Spec.Nodes, node{p.Hash})
		}
	}
	for _, n := range file.Spec.Nodes {
		if n.Hash != e.Hash && n.Hash != "" {
			h.needs = append(h.needs, unique.Make(n.Hash))
		}
	}
	return nil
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
