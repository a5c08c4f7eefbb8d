package buildcache

import (
	"context"
	"slices"

	"rcache/buildcache/internal/layout"
	"rcache/cache"
	"rcache/verify"
)

// This file finds, among what a receiver has, the base from which an entry can be made.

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

// twin returns the shortcut for an entry whose very archive the receiver has, under any hash, or nil.
func (s *search) twin(ctx context.Context) shortcut {
	archive := s.entry.Blobs[ArchiveBlob].Digest
	if base := s.installedWith(s.entry.Name, archive); base != nil {
		return sameFiles{entry: s.entry, base: base}
	}
	for _, c := range s.caches() {
		if isOnDisk(c.Store) && s.holds(ctx, c, archive) {
			return sameFiles{entry: s.entry, base: s.entry.at(c)}
		}
	}
	return nil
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

// neighbours returns the few packages of the entry's name that are at hand and likeliest to have its files.
// A small archive has none, as it is one frame.
func (s *search) neighbours(ctx context.Context) (bases []side) {
	const fromEachPlace, smallestWithFrames = 2, 4 << 20
	if s.entry.Size < smallestWithFrames || !isFar(s.entry.Cache.Store) {
		return nil
	}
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
