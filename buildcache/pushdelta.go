package buildcache

import (
	"context"
	"errors"
	"io"

	"rcache/buildcache/delta"
	"rcache/buildcache/internal/layout"
	"rcache/cache"
	"rcache/verify"
)

// This file is the publisher's making of a delta. No failure here is one of the push.

// smallestWithDelta is the size of an archive below which a delta saves less than its request costs.
const smallestWithDelta = 32 << 10

// An offer is the deltas that a new pointer names.
type offer struct {
	deltas []Delta
	lease  *layout.Lease // covers a delta that was just stored; may be nil
}

func (o offer) release(ctx context.Context) {
	if o.lease != nil {
		o.lease.Release(ctx)
	}
}

// earlier returns the cache in which bases are looked for.
func (p *Publisher) earlier() *Cache {
	if p.Earlier != nil {
		return p.Earlier
	}
	return p.Cache
}

// offerDeltas stores a delta from the likeliest base of a draft, if there is one and it pays.
func (p *Publisher) offerDeltas(ctx context.Context, d *draft, how Transfer) offer {
	archive := d.Blobs[ArchiveBlob]
	if d.content == nil || archive.Size < smallestWithDelta {
		return offer{deltas: d.deltas}
	}
	candidates := p.candidateBases(ctx, d)
	for _, other := range candidates {
		if other.Blobs[ArchiveBlob].Digest == archive.Digest {
			return offer{deltas: other.Deltas()}
		}
	}
	if len(candidates) == 0 {
		return offer{}
	}
	base := likeliestBase(ctx, d.node, candidates)
	made, err := p.storeDelta(ctx, d, base, how)
	isUsual := errors.Is(err, delta.ErrNoGain) || errors.Is(err, cache.ErrUnreachable) || layout.IsAbsent(err)
	if err != nil && !isUsual && ctx.Err() == nil {
		p.Cache.place().Warnf("%s gets no delta from %s: %w", d.Ref, base.Ref, err)
	}
	return made
}

// candidateBases returns the earlier entries that whoever installs a draft may have.
func (p *Publisher) candidateBases(ctx context.Context, d *draft) (candidates []*Entry) {
	isOpen := !p.ArchiveReaders(d.Name, d.original).Restricted()
	for _, e := range p.earlier().likeliestEntries(ctx, d.Ref) {
		switch {
		case e.Distrust != nil && !p.Unsigned:
		case e.Platform != d.Platform, e.OS != d.OS, e.Target != d.Target:
		// A delta holds no byte of its base, but it does tell what the two have in common.
		case e.Private && !d.Private, isOpen && e.Readers().Restricted():
		default:
			candidates = append(candidates, e)
		}
	}
	return candidates
}

func (p *Publisher) storeDelta(ctx context.Context, d *draft, base *Entry, how Transfer) (offer, error) {
	store, err := p.archiveStore(d.Name, d.original)
	if err != nil {
		return offer{}, err
	}
	spool, err := cache.NewSpool(store)
	if err != nil {
		return offer{}, err
	}
	defer spool.Close()
	own, err := makeDelta(ctx, p.Cache.place().SpoolWriter(spool), p.nearestCopy(ctx, base), d.content, how)
	if err != nil {
		return offer{}, err
	}
	lease, err := p.Cache.place().TakeLease(ctx, []verify.Digest{own.Digest})
	if err != nil {
		return offer{}, err
	}
	if err := spool.Commit(ctx, layout.BlobKey(own.Digest)); err != nil {
		return offer{lease: lease}, err
	}
	chain := append([]Delta{own}, base.Deltas()...)
	return offer{deltas: cheapStart(chain, d.Blobs[ArchiveBlob].Size), lease: lease}, nil
}

// nearestCopy returns a base with its archive read from a folder that has it, such as the home's cache.
func (p *Publisher) nearestCopy(ctx context.Context, base *Entry) side {
	for _, c := range p.caches() {
		if !isOnDisk(base.Cache.Store) && isOnDisk(c.Store) && base.at(c).CheckPresent(ctx) == nil {
			return base.at(c)
		}
	}
	return base
}

// makeDelta writes the delta from base to target, or fails with [delta.ErrNoGain].
func makeDelta(ctx context.Context, w io.Writer, base, target side, how Transfer) (Delta, error) {
	// An install reads the graph before it knows of any base, and gets an inlined blob with the pointer.
	var roles []BlobRole
	options := delta.Options{Jobs: how.Jobs, Limit: largestShare(target.manifest().Blobs[ArchiveBlob].Size)}
	for _, role := range keptBlobs {
		blob, has := target.manifest().Blobs[role]
		if has && blob.Data == nil && role != SpecBlob && blob.Digest != base.manifest().Blobs[role].Digest {
			roles = append(roles, role)
			options.Roles = append(options.Roles, string(role))
		}
	}
	from, err := openSide(ctx, base, roles...)
	if err != nil {
		return Delta{}, err
	}
	defer from.Close()
	to, err := openSide(ctx, target, roles...)
	if err != nil {
		return Delta{}, err
	}
	defer to.Close()
	hasher := verify.NewHasher()
	made, err := delta.Make(ctx, io.MultiWriter(w, hasher), from, to, options)
	return Delta{
		Base:   base.manifest().Ref,
		From:   base.manifest().Blobs[ArchiveBlob].Digest,
		Digest: hasher.Digest(),
		Size:   made.Size,
		Head:   made.HeadSize,
	}, err
}
