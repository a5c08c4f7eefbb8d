package buildcache

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"rcache/buildcache/archive"
	"rcache/buildcache/internal/layout"
	"rcache/cache"
	"rcache/verify"
)

// This file finds, among what a receiver has, the base from which an entry can be made.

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
	blobs         sync.Map // by role, the stored bytes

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
		if found := s.twinOf(ctx, r.entry); found != nil {
			return found
		}
		found := s.routeTo(ctx, r.entry, cheapStart(r.deltas, r.entry.Blobs[ArchiveBlob].Size))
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

// A search is one look through a receiver's bases.
type search struct {
	*receiver
	atAnyCost bool
	seen      map[string]bool // the pointers that it has followed, since hints can lead in a circle
}

// caches returns those to search, the nearest first.
func (s *search) caches() Set {
	var near, far Set
	for _, c := range append(slices.Clip(s.Caches), s.Destination) {
		switch {
		case c == nil, near.has(c), far.has(c):
		case c.String() == s.entry.Cache.String() && !s.atAnyCost:
		case isOnDisk(c.Store) && (s.atAnyCost || s.isQuickerToRead(c.String())):
			near = append(near, c)
		case s.atAnyCost, c == s.Destination && !isOnDisk(c.Store):
			far = append(far, c)
		}
	}
	return append(near, far...)
}

// installed returns the installed packages of a name that are worth reading.
func (s *search) installed(name string) []InstalledBase {
	if s.Installed == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(s.Installed(name)), func(base InstalledBase) bool {
		return !s.atAnyCost && !s.isQuickerToRead(base.Prefix)
	})
}

// installedWith returns an installed package that has an archive's files, or nil.
func (s *search) installedWith(name string, archive verify.Digest) side {
	for _, base := range s.installed(name) {
		if base.Archive != archive {
			continue
		}
		if found := base.open(); found != nil {
			return found
		}
	}
	return nil
}

// open returns nil for a package that has no member table of an archive, as one from a foreign format.
func (b InstalledBase) open() side {
	receipt, err := b.Receipt()
	if err != nil || receipt.IsForeign() {
		return nil
	}
	return installedSide{receipt, b.Prefix}
}

// holds reports whether a cache has an archive that the receiver may use.
func (s *search) holds(ctx context.Context, c *Cache, archive verify.Digest) bool {
	key := layout.BlobKey(archive)
	if _, err := c.Store.Stat(ctx, key); err != nil {
		return false
	}
	// Whoever writes an entry must not be able to ask what a restricted archive holds.
	return s.atAnyCost || !cache.ReadersOf(c.Store, key).Restricted()
}

// twinOf returns the shortcut for an entry whose very archive the receiver has, under any hash, or nil.
func (s *search) twinOf(ctx context.Context, e *Entry) shortcut {
	archive := e.Blobs[ArchiveBlob].Digest
	for _, c := range s.caches() {
		if isOnDisk(c.Store) && s.holds(ctx, c, archive) {
			return twin{e.at(c)}
		}
	}
	base := s.installedWith(e.Name, archive)
	if base == nil {
		return nil
	}
	found := sameFiles{entry: e, base: base}
	if !s.pays(ctx, found) {
		return nil
	}
	return found
}

// routeTo returns the way to an entry from the first base of its deltas that the receiver has, or nil.
func (s *search) routeTo(ctx context.Context, e *Entry, deltas []Delta) shortcut {
	for i, d := range deltas {
		base := s.baseOf(ctx, d)
		if base == nil {
			continue
		}
		if found := s.chain(ctx, e, deltas[:i+1], base); found != nil {
			return found
		}
	}
	return nil
}

// baseOf returns what the receiver has of a delta's base, or nil.
func (s *search) baseOf(ctx context.Context, d Delta) side {
	if base := s.installedWith(d.Base.Name, d.From); base != nil {
		return base
	}
	for _, c := range s.caches() {
		if !s.holds(ctx, c, d.From) {
			continue
		}
		if base := c.entryWith(ctx, d); base != nil {
			return base
		}
	}
	if !s.atAnyCost {
		return nil
	}
	for _, c := range s.caches() {
		if base := s.baseByDelta(ctx, c, d); base != nil {
			return base
		}
	}
	return nil
}

// baseByDelta returns a base that a cache, such as an earlier bundle, holds only as a delta, or nil.
func (s *search) baseByDelta(ctx context.Context, c *Cache, d Delta) side {
	pointer := c.Store.Location(d.Base.pointerKey())
	if s.seen[pointer] {
		return nil
	}
	s.seen[pointer] = true
	e, err := c.ownEntry(ctx, d.Base)
	if err != nil || e.Blobs[ArchiveBlob].Digest != d.From {
		return nil
	}
	return s.routeTo(ctx, e, e.Deltas())
}

// entryWith returns an entry that has the archive of a delta's base, whoever signed it, or nil.
func (c *Cache) entryWith(ctx context.Context, d Delta) *Entry {
	hasArchive := func(e *Entry) bool { return e != nil && e.Blobs[ArchiveBlob].Digest == d.From }
	if e, _ := c.Inspect(ctx, d.Base); hasArchive(e) {
		return e
	}
	others := c.likeliestEntries(ctx, d.Base)
	if i := slices.IndexFunc(others, hasArchive); i >= 0 {
		return others[i]
	}
	return nil
}

// chain returns the way to e from the base of the last of its deltas, or nil if an entry between them is gone.
func (s *search) chain(ctx context.Context, e *Entry, deltas []Delta, base side) shortcut {
	between, _ := layout.Each(deltas[:len(deltas)-1], func(d Delta) (*Entry, error) {
		return e.Cache.ownEntry(ctx, d.Base)
	})
	targets := append([]*Entry{e}, between...)
	var found shortcut
	for i, d := range slices.Backward(deltas) {
		target := targets[i]
		if target == nil || i > 0 && target.Blobs[ArchiveBlob].Digest != deltas[i-1].From {
			return nil
		}
		if d.Size == 0 {
			found = sameFiles{entry: target, base: base}
		} else {
			found = &route{entry: target, base: base, delta: d, jobs: s.Jobs, stores: s.storesOf(target)}
		}
		base = found
	}
	return found
}

// storesOf returns where to look for an entry's delta. A copy has stored it before it makes the archive.
func (s *search) storesOf(e *Entry) []cache.Store {
	if s.Destination == nil {
		return []cache.Store{e.Cache.Store}
	}
	return []cache.Store{s.Destination.Store, e.Cache.Store}
}

// partialWay returns the way to an entry that has no delta from any base of the receiver's, or nil if none pays.
func (r *receiver) partialWay(ctx context.Context, table *archive.Table) way {
	var best way
	least := largestShare(table.StoredSize())
	for _, base := range r.neighbours(ctx) {
		found, err := newPartial(ctx, r.entry, table, base)
		if err == nil && found.effort().download < least {
			best = found
			least = found.effort().download
		}
	}
	if best == nil || !r.pays(ctx, best) {
		return nil
	}
	return best
}

// neighbours returns the few packages of the entry's name that are at hand and likeliest to have its files.
// A small archive has none, as it is one frame.
func (r *receiver) neighbours(ctx context.Context) (bases []side) {
	const fromEachPlace, smallestWithFrames = 3, 4 << 20
	if r.entry.Size < smallestWithFrames || !isFar(r.entry.Cache.Store) {
		return nil
	}
	s := &search{receiver: r}
	installed := s.installed(s.entry.Name)
	for _, base := range installed[:min(len(installed), fromEachPlace)] {
		if found := base.open(); found != nil {
			bases = append(bases, found)
		}
	}
	for _, c := range s.caches() {
		if !isOnDisk(c.Store) {
			continue
		}
		entries := c.likeliestEntries(ctx, s.entry.Ref)
		for _, e := range entries[:min(len(entries), fromEachPlace)] {
			if s.holds(ctx, c, e.Blobs[ArchiveBlob].Digest) {
				bases = append(bases, e)
			}
		}
	}
	return bases
}
