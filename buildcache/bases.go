package buildcache

import (
	"context"
	"sync"
	"sync/atomic"

	"rcache/verify"
)

// Bases is what a receiver has already. None of it needs trust, as all that is made
// from it is checked against the manifest of the entry that is wanted.
type Bases struct {
	// Installed, if set, returns the installed packages of a name, the latest first.
	Installed func(name string) []InstalledBase
	// Caches are searched if they are folders or bundles, and the others only if nothing else will do.
	Caches Set
	// Destination, if set, is the cache that the entry is copied to. It is searched wherever it is.
	Destination *Cache

	// Always takes a delta even where the whole blobs would be quicker.
	Always bool
	Jobs   int // 0 means all cores
}

// An InstalledBase is a package in an install tree.
type InstalledBase struct {
	Archive verify.Digest
	Prefix  string
	Receipt func() (*Receipt, error)
}

// Using returns the same entry for a receiver that has some bases. Its blobs and its files are then
// made from those wherever that is quicker than reading them whole, or the cache lacks them.
func (e *Entry) Using(bases *Bases) *Entry {
	if e.IsForeign() || e.Withdrawn != "" || e.receiver != nil && e.receiver.Bases == bases {
		return e
	}
	using := *e
	using.receiver = &receiver{Bases: bases, entry: e.plain(), deltas: e.Deltas()}
	return &using
}

// plain returns the entry as it is without any bases.
func (e *Entry) plain() *Entry {
	if e.receiver != nil {
		return e.receiver.entry
	}
	return e
}

// at returns the entry with its blobs read from another cache. Their digests vouch for them.
func (e *Entry) at(c *Cache) *Entry {
	moved := *e.plain()
	moved.Cache = c
	return &moved
}

// A receiver gets one entry with the help of some bases.
type receiver struct {
	*Bases
	entry  *Entry // without them
	deltas []Delta

	quick, forced onceFound
	checked       onceFound // for an entry that is only a delta
	refusal       error     // why that has found nothing
	blobs         sync.Map  // by role, the stored bytes

	sparedBlobs   atomic.Int64 // bytes of the smaller blobs that were not read from the cache
	sparedArchive atomic.Int64 // the same for the archive, less the deltas that were
}

// onceFound keeps the outcome of a search, which may be nil.
type onceFound struct {
	once  sync.Once
	found shortcut
}

func (o *onceFound) get(find func() shortcut) shortcut {
	o.once.Do(func() { o.found = find() })
	return o.found
}

// quickWay returns a shortcut that should be quicker than the whole blobs, or nil.
func (r *receiver) quickWay(ctx context.Context) shortcut {
	if r.Always {
		return r.anyWay(ctx)
	}
	return r.quick.get(func() shortcut {
		if !isFar(r.entry.Cache.Store) {
			return nil
		}
		s := &search{receiver: r}
		found := s.twin(ctx)
		if found == nil {
			found = s.routeTo(ctx, r.entry, cheapStart(r.deltas, r.entry.Blobs[ArchiveBlob].Size))
		}
		if found == nil || !r.pays(ctx, found) {
			return nil
		}
		return found
	})
}

// anyWay returns a shortcut through the entry's deltas whatever it costs, or nil.
func (r *receiver) anyWay(ctx context.Context) shortcut {
	return r.forced.get(func() shortcut {
		s := &search{receiver: r, atAnyCost: true, seen: map[string]bool{}}
		return s.routeTo(ctx, r.entry, r.deltas)
	})
}
