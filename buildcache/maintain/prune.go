package maintain

import (
	"cmp"
	"context"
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
// write meanwhile. It deletes nothing further once a listing or a read has failed.
// The outcome is valid with an error too.
func Prune(ctx context.Context, c *buildcache.Cache, o PruneOptions) (Pruned, error) {
	p := &pruner{PruneOptions: o, inventory: inventory{
		cache:     c,
		place:     placeOf(c),
		withNeeds: !o.keepsAll(),
		byKey:     map[string]*holding{},
		byHash:    map[string]*holding{},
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
	stored map[verify.Digest]cache.Info // the blobs
}

// A target is an entry with the blobs that no kept entry names, or a blob that no entry names.
type target struct {
	entry *holding
	blobs []verify.Digest
}

// plan returns what to delete. Dependents come before their dependencies, so
// that every entry can still be installed wherever the prune stops.
func (p *pruner) plan(ctx context.Context) ([]*target, error) {
	p.stored = map[verify.Digest]cache.Info{}
	for info, err := range p.place.Store.List(ctx, layout.BlobsFolder) {
		if err != nil {
			return nil, err
		}
		if digest, isBlob := layout.ParseBlobKey(info.Key); isBlob {
			p.stored[digest] = info
		}
	}
	leases, _, err := p.place.ReadLeases(ctx, layout.LeasesFolder)
	if err != nil {
		return nil, err
	}
	if _, err := p.refresh(ctx); err != nil {
		return nil, err
	}
	if err := p.apply(&p.inventory); err != nil {
		return nil, err
	}
	leased := p.spareLeased(leases)
	named := p.blobSizes(func(*holding) bool { return true })
	kept := p.blobSizes(func(h *holding) bool { return !h.doomed })
	var queue []*target
	for _, h := range p.byKey {
		if h.doomed {
			t := &target{entry: h}
			for _, blob := range h.blobs {
				if _, needed := kept[blob.Digest]; !needed {
					t.blobs = append(t.blobs, blob.Digest)
				}
			}
			queue = append(queue, t)
		}
	}
	slices.SortFunc(queue, func(a, b *target) int {
		return cmp.Or(cmp.Compare(len(b.entry.needs), len(a.entry.needs)),
			cmp.Compare(a.entry.stored.Key, b.entry.stored.Key))
	})
	for digest, info := range p.stored {
		_, isNamed := named[digest]
		isOld := p.Grace == 0 || time.Since(info.ModTime) > p.Grace
		if !isNamed && !leased[digest] && isOld {
			queue = append(queue, &target{blobs: []verify.Digest{digest}})
		}
	}
	return queue, nil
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
}

func (p *pruner) carryOut(ctx context.Context, queue []*target) error {
	if p.Hold == 0 {
		p.Hold = 2*time.Minute + 10*p.listTime
	}
	for first := true; first || len(queue) > 0; first = false {
		done, err := p.sweep(ctx, queue)
		if err != nil {
			return err
		}
		if done == 0 && len(queue) > 0 {
			return fmt.Errorf("the cache is too slow to check within half of %v; its markers must be held longer", p.Hold)
		}
		queue = queue[done:]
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
