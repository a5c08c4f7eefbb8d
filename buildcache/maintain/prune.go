package maintain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"rcache/buildcache"
	"rcache/buildcache/internal/layout"
	"rcache/cache"
	"rcache/verify"
)

// PruneOptions tune [Prune].
type PruneOptions struct {
	Retention
	DryRun bool

	// Grace spares a blob that no entry names if it is younger than this. Leases
	// protect rcache's own pushes; this is for other programs that fill a cache.
	Grace time.Duration

	// Hold is how long the prune's markers last, and so how long a killed prune
	// can hold up a push. Clocks must agree within a quarter of it. Zero chooses
	// two minutes, or more for a cache that is slow to list.
	Hold time.Duration
}

// Removed is an entry that a prune has deleted.
type Removed struct {
	buildcache.Listed
	Bytes int64 `json:"bytes"` // of its pointer, and of the blobs that went with it
}

// Pruned is the outcome of a prune, or what it would be.
type Pruned struct {
	Removed     []Removed
	Orphans     int // deleted blobs that no entry named
	OrphanBytes int64
	Kept        int
	KeptBytes   int64
}

// Prune deletes the entries that o does not keep, and the blobs that no entry
// names. It is safe beside pushes, copies and other prunes, and spares what they
// write meanwhile. It deletes nothing further once a listing or a read has failed, or
// leaves a doubt. It works in a cache that is full. The outcome is valid with an error too.
func Prune(ctx context.Context, c *buildcache.Cache, o PruneOptions) (Pruned, error) {
	p := &pruner{PruneOptions: o, inventory: inventory{
		cache:     c,
		place:     placeOf(c),
		withNeeds: !o.keepsAll(),
		byKey:     map[string]*holding{},
		byHash:    map[string]*holding{},
		deleted:   map[string]bool{},
	}}
	queue, err := p.plan(ctx)
	if err != nil {
		return Pruned{}, fmt.Errorf("prune %s: nothing was deleted: %w", c, err)
	}
	if o.DryRun {
		p.record(queue)
	} else {
		err = p.carryOut(ctx, queue)
	}
	kept := tally{blobs: map[verify.Digest]bool{}}
	kept.add(slices.Collect(maps.Values(p.byKey)))
	p.Kept = len(p.byKey)
	p.KeptBytes = kept.size
	if err != nil {
		err = fmt.Errorf("prune %s: %w", c, err)
	}
	return p.Pruned, err
}

type pruner struct {
	PruneOptions
	Pruned
	inventory
}

// ErrTooSlow means that a prune's markers would run out before it could delete anything.
var ErrTooSlow = errors.New("the cache is too slow to check")

// A target is an entry with the blobs that no kept entry names, a blob that no
// entry names, or the hint of an entry that is gone.
type target struct {
	entry *holding
	hash  string // of the entry or the hint
	blobs []verify.Digest
}

// guards returns what stands for the target in leases and markers.
func (t *target) guards() []verify.Digest {
	if t.hash == "" {
		return t.blobs
	}
	return append(slices.Clip(t.blobs), layout.Guard(t.hash))
}

// plan returns what to delete, in order.
func (p *pruner) plan(ctx context.Context) ([]*target, error) {
	if err := p.listBlobs(ctx); err != nil {
		return nil, err
	}
	leases, _, err := p.place.ReadLeases(ctx, layout.LeasesFolder)
	if err != nil {
		return nil, err
	}
	if _, err := p.refresh(ctx); err != nil {
		return nil, err
	}
	hints, err := p.strandedHints(ctx)
	if err != nil {
		return nil, err
	}
	if err := p.apply(&p.inventory); err != nil {
		return nil, err
	}
	leased := p.spareLeased(leases)
	if err := p.checkKeptGraphs(); err != nil {
		return nil, err
	}
	return slices.Concat(hints, p.doomedEntries(), p.orphans(leased)), nil
}

func (p *pruner) listBlobs(ctx context.Context) error {
	if err := checkOwnsBlobs(p.place.Store); err != nil {
		return err
	}
	p.stored = map[verify.Digest]cache.Info{}
	for info, err := range p.place.Store.List(ctx, layout.BlobsFolder) {
		if err != nil {
			return err
		}
		if digest, isBlob := layout.ParseBlobKey(info.Key); isBlob {
			p.stored[digest] = info
		}
	}
	return nil
}

// unnamedBlobs returns the stored blobs that no entry names.
func (p *pruner) unnamedBlobs() []verify.Digest {
	named := p.blobSizes(func(*holding) bool { return true })
	var unnamed []verify.Digest
	for digest := range p.stored {
		if _, isNamed := named[digest]; !isNamed {
			unnamed = append(unnamed, digest)
		}
	}
	return unnamed
}

// strandedHints returns the hints that a killed prune has left behind. It consults the
// index only if markers or unnamed blobs suggest such a prune, or an incomplete listing.
func (p *pruner) strandedHints(ctx context.Context) ([]*target, error) {
	markers, err := p.place.ListMarkers(ctx)
	if err != nil || len(markers) == 0 && len(p.unnamedBlobs()) == 0 {
		return nil, err
	}
	gone, err := p.checkAgainstIndex(ctx)
	var hints []*target
	for _, l := range gone {
		hints = append(hints, &target{hash: l.Hash})
	}
	return hints, err
}

// doomedEntries puts dependents before their dependencies, so that every
// entry can still be installed wherever the prune stops.
func (p *pruner) doomedEntries() []*target {
	kept := p.blobSizes(func(h *holding) bool { return !h.doomed })
	var queue []*target
	for _, h := range p.byKey {
		if !h.doomed {
			continue
		}
		t := &target{entry: h, hash: h.Hash}
		for _, blob := range h.blobs {
			if _, needed := kept[blob.Digest]; !needed {
				t.blobs = append(t.blobs, blob.Digest)
			}
		}
		queue = append(queue, t)
	}
	slices.SortFunc(queue, func(a, b *target) int {
		return cmp.Or(cmp.Compare(len(b.entry.needs), len(a.entry.needs)),
			cmp.Compare(a.entry.stored.Key, b.entry.stored.Key))
	})
	return queue
}

func (p *pruner) orphans(leased map[verify.Digest]bool) []*target {
	var queue []*target
	for _, digest := range p.unnamedBlobs() {
		isOld := p.Grace == 0 || time.Since(p.stored[digest].ModTime) > p.Grace
		if isOld && !leased[digest] {
			queue = append(queue, &target{blobs: []verify.Digest{digest}})
		}
	}
	return queue
}

// spareLeased keeps the entries that leases name, and returns all that they name.
func (p *pruner) spareLeased(leases []*layout.Lease) map[verify.Digest]bool {
	leased := map[verify.Digest]bool{}
	for _, l := range leases {
		for _, digest := range l.Blobs {
			leased[digest] = true
		}
	}
	for _, h := range p.byKey {
		if h.doomed && leased[layout.Guard(h.Hash)] {
			p.spare(h)
		}
	}
	return leased
}

// record counts targets as deleted.
func (p *pruner) record(targets []*target) {
	for _, t := range targets {
		var size int64
		for _, digest := range t.blobs {
			size += p.stored[digest].Size
			delete(p.stored, digest)
		}
		if t.entry != nil {
			p.forget(t.entry)
			p.Removed = append(p.Removed, Removed{t.entry.Listed, size + t.entry.stored.Size})
		} else if len(t.blobs) > 0 {
			p.Orphans++
			p.OrphanBytes += size
		}
	}
}

func (p *pruner) forget(h *holding) {
	delete(p.byKey, h.stored.Key)
	delete(p.byHash, h.Hash)
	p.deleted[h.stored.Key] = true
}

func (p *pruner) carryOut(ctx context.Context, queue []*target) error {
	if p.Hold == 0 {
		p.Hold = 2*time.Minute + 10*p.listTime
	}
	if err := p.sweepAll(ctx, queue); err != nil {
		return err
	}
	listed := make([]layout.Listed, 0, len(p.byKey))
	for _, h := range p.byKey {
		listed = append(listed, layout.Listed{Ref: layout.Ref(h.Ref), Time: h.Time})
	}
	stale, err := p.place.CompareIndex(ctx, listed)
	if err != nil {
		return err
	}
	return p.place.MendIndex(ctx, stale)
}

// sweepAll sweeps at least once, to clear what killed writers have left. Where
// there is no room for the markers, it tries fewer. Where there is room for none, it
// deletes a few targets without, and twice as many each time that this is not enough.
func (p *pruner) sweepAll(ctx context.Context, queue []*target) error {
	mostMarked := len(queue)
	mostUnmarked := 1
	for {
		batch := queue[:min(len(queue), mostMarked)]
		done, err := p.sweep(ctx, batch)
		isFull := done == 0 && errors.Is(err, cache.ErrFull)
		switch {
		case isFull && len(batch) > 1:
			mostMarked = max(1, len(batch)/8)
			continue
		case isFull:
			batch = queue[:min(len(queue), mostUnmarked)]
			done, err = p.sweepUnmarked(ctx, batch)
			mostUnmarked = 2 * len(batch)
		default:
			mostMarked = 4 * len(batch)
		}
		queue = queue[done:]
		if err != nil || len(queue) == 0 {
			return err
		}
		if done == 0 {
			return fmt.Errorf("%w within half of the %v that its markers last", ErrTooSlow, p.Hold)
		}
	}
}
