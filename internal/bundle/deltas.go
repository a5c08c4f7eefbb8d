package bundle

import (
	"context"
	"errors"
	"io"
	"slices"

	"golang.org/x/sync/semaphore"

	"rcache/buildcache"
	"rcache/buildcache/delta"
	"rcache/buildcache/front"
	"rcache/buildcache/maintain"
	"rcache/cache"
	"rcache/internal/disk"
	"rcache/internal/parallel"
	"rcache/verify"
)

// This file packs the binaries that travel as their differences from what the site has.

const (
	// deltaOverhead is about what it takes to describe a delta in the pointer and in the bundle.
	deltaOverhead = 768
	// smallestWithDelta is the size of a new archive below which a delta saves too little to be worth needing a base.
	smallestWithDelta = 4 << 10
)

// A content names the files of an entry, and the places in them that an install changes.
// An entry that was reused or spliced has that of another.
type content string

func contentOf(e *buildcache.Entry) (c content) {
	for _, o := range maintain.Objects(e) {
		if o.Role.DescribesFiles() {
			c += content(o.Digest.String())
		}
	}
	return c
}

// addDeltas packs a delta for each content of the entries for which one pays, and returns them.
func (p *packer) addDeltas(ctx context.Context, entries []*buildcache.Entry) (map[content]buildcache.Delta, error) {
	// Small packages wait for requests. A large one keeps several cores busy, and takes much memory.
	const packagesAtOnce, largePackage = 8, 16 << 20
	room := semaphore.NewWeighted(packagesAtOnce)
	deltas := map[content]buildcache.Delta{}
	sharing := map[content][]*buildcache.Entry{}
	var contents []content
	for _, e := range entries {
		if p.Whole || e.Withdrawn != "" || e.Blobs[buildcache.ArchiveBlob].Size < deltaOverhead {
			continue
		}
		c := contentOf(e)
		if sharing[c] == nil {
			contents = append(contents, c)
		}
		sharing[c] = append(sharing[c], e)
	}
	err := parallel.ForEach(ctx, packagesAtOnce, contents, func(ctx context.Context, c content) error {
		share := min(1+packagesAtOnce*sharing[c][0].Size/largePackage, packagesAtOnce)
		if err := room.Acquire(ctx, share); err != nil {
			return err
		}
		defer room.Release(share)
		made, err := p.addDelta(ctx, sharing[c], p.basesFor(ctx, sharing[c][0], entries))
		if errors.Is(err, delta.ErrNoGain) {
			return nil
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		deltas[c] = made
		return err
	})
	return deltas, err
}

// basesFor returns what the site has under an entry's name, and will still have once it has taken the others in.
func (p *packer) basesFor(ctx context.Context, e *buildcache.Entry, others []*buildcache.Entry) []base {
	return slices.DeleteFunc(p.known.BasesOf(ctx, e.Name), func(b base) bool {
		replacesIt := func(other *buildcache.Entry) bool { return other.Hash == b.Hash }
		return b.Hash != e.Hash && slices.ContainsFunc(others, replacesIt)
	})
}

// addDelta packs the delta for some entries of one content, or fails with [delta.ErrNoGain].
func (p *packer) addDelta(ctx context.Context, sharing []*buildcache.Entry, bases []base) (buildcache.Delta, error) {
	if len(bases) == 0 {
		return buildcache.Delta{}, delta.ErrNoGain
	}
	var readers cache.Readers
	for _, e := range sharing {
		readers = readers.And(p.archiveReaders(e))
	}
	spool, err := disk.Scratch()
	if err != nil {
		return buildcache.Delta{}, err
	}
	defer spool.Close()
	made, err := p.writeDelta(ctx, spool, sharing[0], bases)
	if err != nil {
		return made, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	info := cache.Info{Key: front.BlobKey(made.Digest), Size: made.Size, ModTime: sharing[0].Built}
	return made, p.add(info, 0o666, readers, copyOf(io.NewSectionReader(spool, 0, made.Size)))
}

func (p *packer) writeDelta(
	ctx context.Context, w io.Writer, e *buildcache.Entry, bases []base,
) (buildcache.Delta, error) {
	how := buildcache.Transfer{Jobs: p.Jobs}
	archive := e.Blobs[buildcache.ArchiveBlob]
	if same, isThere := baseWith(bases, archive.Digest); isThere {
		// The entry stands in for its base, which this side may have pruned.
		from := e
		if same.entry != nil && contentOf(same.entry) != contentOf(e) {
			from = same.entry
		}
		made, err := e.WriteDelta(ctx, w, []*buildcache.Entry{from}, how)
		made.Base = same.Ref
		return made, err
	}
	if archive.Size < smallestWithDelta {
		return buildcache.Delta{}, delta.ErrNoGain
	}
	var readable []*buildcache.Entry
	for _, b := range bases {
		if b.entry != nil {
			readable = append(readable, b.entry)
		}
	}
	for _, o := range maintain.DeltaObjects(e) {
		// The delta that was made at the push serves where this side has lost its base.
		stored := e.Deltas()[0]
		from, isThere := baseWith(bases, stored.From)
		if !isThere || from.entry != nil || !isCarriable(ctx, e, o) {
			continue
		}
		stored.Base = from.Ref
		if o.Write(ctx, w, e) != nil {
			return stored, delta.ErrNoGain
		}
		return stored, nil
	}
	return e.WriteDelta(ctx, w, readable, how)
}

func baseWith(bases []base, archive verify.Digest) (base, bool) {
	i := slices.IndexFunc(bases, func(b base) bool { return b.archive == archive })
	if i < 0 {
		return base{}, false
	}
	return bases[i], true
}

// isCarriable reports whether an entry's cache has its delta. No signature covers the name
// of that, so a wrong one must not give away what fewer may read.
func isCarriable(ctx context.Context, e *buildcache.Entry, o maintain.Object) bool {
	_, err := e.Cache.Store.Stat(ctx, o.Key)
	return err == nil && cache.ReadersOf(e.Cache.Store, o.Key).Circle <= e.Readers().Circle
}

func copyOf(content io.Reader) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.Copy(w, content)
		return err
	}
}
