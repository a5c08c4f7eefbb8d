package buildcache

import (
	"context"
	"errors"
	"io"
	"sync"

	json "github.com/go-json-experiment/json/v1"

	"rcache/buildcache/archive"
	"rcache/buildcache/delta"
	"rcache/buildcache/internal/layout"
	"rcache/cache"
	"rcache/verify"
)

// This file is the publisher's making of a delta. No failure to make one is a failure of the push.

// earlier returns the cache in which bases are looked for.
func (p *Publisher) earlier() *Cache {
	if p.Earlier != nil {
		return p.Earlier
	}
	return p.Cache
}

// findEarlier notes in a draft the entries that whoever installs it may have. It goes by the index, which
// every push reads anyway, so the first push of a name pays nothing. original is as in pushOwn.
func (p *Publisher) findEarlier(ctx context.Context, d *draft, original *Entry) {
	// Below the first, a delta saves less than its requests cost. The second makes a request for a shard worth it.
	const smallestArchive, bytesPerShard = 32 << 10, 128 << 10
	archive := d.Blobs[ArchiveBlob]
	if archive.Size < smallestArchive {
		return
	}
	from := p.earlier()
	top, err := from.place().ReadTop(ctx, d.Name)
	if from == p.Cache && (err == nil || layout.IsAbsent(err)) {
		d.indexTop = &top
	}
	if int64(top.Shards()) > archive.Size/bytesPerShard {
		return
	}
	listed, _ := from.place().EntriesBelow(ctx, d.Name, top) // any part of them will do
	d.readers = p.ArchiveReaders(d.Name, original)
	for _, e := range from.likeliestAmong(ctx, listed, d.Ref) {
		switch {
		case !p.mayStartFrom(e, d):
		case e.Blobs[ArchiveBlob].Digest == archive.Digest:
			d.deltas = e.Deltas()
			d.earlier = nil
			return
		default:
			d.earlier = append(d.earlier, e)
		}
	}
}

func (p *Publisher) mayStartFrom(base *Entry, d *draft) bool {
	isTrusted := base.Distrust == nil || p.Unsigned
	isForSameMachines := base.Platform == d.Platform && base.OS == d.OS && base.Target == d.Target
	return isTrusted && isForSameMachines && !base.isMoreSecretThan(&d.Manifest, d.readers)
}

// isMoreSecretThan reports an entry that must not be the base of a package with some readers.
// A delta holds no byte of its base, but it does tell what the two have in common.
func (e *Entry) isMoreSecretThan(target *Manifest, readers cache.Readers) bool {
	return e.Private && !target.Private || e.Readers().Circle > readers.Circle
}

// restrictInherited closes a delta that was stored before its package was restricted.
func (d *draft) restrictInherited(store cache.Store) error {
	inherited, has := ownDelta(d.deltas)
	if !has {
		return nil
	}
	err := cache.Restrict(store, layout.BlobKey(inherited.Digest), d.readers)
	if layout.IsAbsent(err) {
		return nil
	}
	return err
}

// An offer is the making of a draft's delta, which goes on while the other blobs are stored.
type offer struct {
	making sync.WaitGroup
	cancel context.CancelFunc

	deltas []Delta
	lease  *layout.Lease // covers the delta that was made; may be nil
}

// startOffer starts to store a delta from the likeliest base of a draft, if it has one. The caller ends the offer.
func (p *Publisher) startOffer(ctx context.Context, d *draft, how Transfer) *offer {
	o := &offer{deltas: d.deltas}
	ctx, o.cancel = context.WithCancel(ctx)
	if len(d.earlier) == 0 {
		return o
	}
	o.making.Go(func() {
		base := likeliestBase(ctx, d.node, d.earlier)
		err := p.storeDelta(ctx, o, d, base, how)
		isUsual := errors.Is(err, delta.ErrNoGain) || errors.Is(err, cache.ErrUnreachable) || layout.IsAbsent(err)
		if err != nil && !isUsual && ctx.Err() == nil {
			p.Cache.place().Warnf("%s gets no delta from %s: %w", d.Ref, base.Ref, err)
		}
	})
	return o
}

// await returns the deltas that the new pointer names.
func (o *offer) await() []Delta {
	o.making.Wait()
	return o.deltas
}

func (o *offer) end(ctx context.Context) {
	o.cancel()
	o.making.Wait()
	if o.lease != nil {
		o.lease.Release(ctx)
	}
}

func (p *Publisher) storeDelta(ctx context.Context, o *offer, d *draft, base *Entry, how Transfer) error {
	store, err := cache.For(p.Cache.Store, d.readers)
	if err != nil {
		return err
	}
	spool, err := cache.NewSpool(store)
	if err != nil {
		return err
	}
	defer spool.Close()
	terms := deltaTerms{jobs: how.Jobs}
	own, err := makeDelta(ctx, p.Cache.place().SpoolWriter(spool), p.nearestCopy(ctx, base), d.content, terms)
	if err != nil {
		return err
	}
	o.lease, err = p.Cache.place().TakeLease(ctx, []verify.Digest{own.Digest})
	if err != nil {
		return err
	}
	if err := spool.Commit(ctx, layout.BlobKey(own.Digest)); err != nil {
		return err
	}
	chain := append([]Delta{own}, base.Deltas()...)
	o.deltas = cheapStart(chain, d.Blobs[ArchiveBlob].Size)
	return nil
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

// deltaTerms say what a delta is for.
type deltaTerms struct {
	jobs int
	// isOnlyWay says that the receiver gets the delta in place of the archive, and all other blobs whole.
	isOnlyWay bool
}

// makeDelta writes the delta from base to target, or fails with [delta.ErrNoGain].
func makeDelta(ctx context.Context, w io.Writer, base, target side, terms deltaTerms) (Delta, error) {
	// An install reads the graph before it knows of any base, and gets an inlined blob with the pointer.
	var roles []BlobRole
	options := delta.Options{Jobs: terms.jobs, Limit: largestShare(target.manifest().Blobs[ArchiveBlob].Size)}
	if base.manifest().Blobs[ArchiveBlob].Digest == target.manifest().Blobs[ArchiveBlob].Digest {
		options.Limit = 0
	} else {
		options.CheckRepack = terms.isOnlyWay
	}
	for _, role := range keptBlobs {
		if terms.isOnlyWay && !role.DescribesFiles() {
			continue
		}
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
	options.Shun = rewrittenBytecode(from, terms)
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

// rewrittenBytecode returns the files of a base that Python may write anew in an installed tree. If they are many
// and the receiver has another way, it returns none: to carry them in each delta would cost more than
// the frames that a tree which has been used then fetches.
func rewrittenBytecode(base *delta.Package, terms deltaTerms) []int {
	var planned struct {
		Bytecode map[int]archive.Bytecode `json:"bytecode"`
	}
	_ = json.Unmarshal(base.Blobs[string(planBlob)], &planned) // it was parsed when the base was opened
	members := base.Table.StaleBytecode(planned.Bytecode, base.Plan)
	var size int64
	for _, member := range members {
		size += base.Table.Members[member-1].Size
	}
	if size > base.Table.ContentSize()/100 && !terms.isOnlyWay {
		return nil
	}
	return members
}
