package buildcache

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"rcache/buildcache/archive"
	"rcache/buildcache/claim"
	"rcache/buildcache/internal/layout"
	"rcache/cache"
	"rcache/spec"
	"rcache/verify"
)

// Formats says in which formats a [Publisher] writes. The zero value is OwnFormat.
type Formats string

// The choices of formats. Spack's needs a cache whose Foreign is that of package spackcache.
const (
	OwnFormat   Formats = "rcache"
	SpackFormat Formats = "spack"
	BothFormats Formats = "both"
)

// A Publisher writes entries to one cache. It alone decides their format, revision and signer, and
// whether they may be there at all. Its fields must not change once it is in use, and it is safe for
// concurrent use. However a write ends, the cache has the old entry or the new one, whole.
type Publisher struct {
	Cache *Cache
	// Others are caches that are read together with Cache. Their entries
	// count as replaced too, so that whoever reads them all takes the new one.
	Others  Set
	Formats Formats
	// Earlier, if set, has the entries that deltas start from. It is for a Cache whose entries will be copied there.
	Earlier *Cache

	// Signer signs what is written. Without one, only a publisher that is Unsigned writes new entries.
	Signer   verify.Signer
	Unsigned bool

	// Private admits packages whose recipes forbid to redistribute them, and
	// those with restricted readers even if the cache cannot keep them to those.
	Private bool
	// Readers, if set, returns who may read the files of a package.
	Readers func(name string) cache.Readers
	// Screen, if set, is shown each tree once it is packed. If it returns an error, nothing is stored.
	Screen func(dir string, files *archive.Table) error
	// ScreenRecord, if set, is shown each [Package.Record]. If it returns an error, the entry has no record.
	ScreenRecord func(record []byte) error

	// Batch leaves the index to Finish, which is quicker for many packages.
	Batch bool

	mu             sync.Mutex
	unindexed      []layout.Ref
	foreignChanged bool
}

// Admits reports whether a package may be in the cache, given whether its recipe forbids to redistribute it.
func (p *Publisher) Admits(name string, private bool) bool {
	if private && !p.Private {
		return false
	}
	_, err := p.archiveStore(name, nil)
	return err == nil
}

// WritesOwn reports whether the cache is to have ref in rcache's format. It is, whatever
// Formats says, if an entry in that format exists, as that would hide a newer one in Spack's.
func (p *Publisher) WritesOwn(ctx context.Context, ref Ref) bool {
	if p.Formats != SpackFormat {
		return true
	}
	if ref.Hash == "" {
		return false // a tree that is named by its content cannot be outdated
	}
	_, errs := layout.Each(p.caches(), func(c *Cache) (*Entry, error) { return c.ownEntry(ctx, ref) })
	return !errors.Is(errs[0], cache.ErrNotFound) || slices.Contains(errs, nil)
}

func (p *Publisher) writesForeign() bool { return p.Formats == SpackFormat || p.Formats == BothFormats }

// caches returns Cache, and then the others.
func (p *Publisher) caches() Set {
	caches := Set{p.Cache}
	for _, other := range p.Others {
		if !caches.has(other) {
			caches = append(caches, other)
		}
	}
	return caches
}

// Check finds out, before a long build, whether a push would be refused.
func (p *Publisher) Check(ctx context.Context) error {
	if err := p.checkSettings(); err != nil {
		return err
	}
	lease, err := p.Cache.place().TakeLease(ctx, nil)
	if err != nil {
		return fmt.Errorf("cannot push to %s: %w", p.Cache, err)
	}
	lease.Release(ctx)
	return nil
}

func (p *Publisher) checkSettings() error {
	switch {
	case p.Signer == nil && !p.Unsigned:
		return fmt.Errorf("cannot push to %s: there is no key to sign with", p.Cache)
	case !p.writesForeign():
		return nil
	case p.Cache.Foreign == nil:
		return fmt.Errorf("%w: %s was opened for rcache's format alone", errors.ErrUnsupported, p.Cache)
	}
	return p.Cache.Foreign.CheckWritable(p.Cache, p.Signer)
}

func (p *Publisher) checkAdmitted(name string, private bool) error {
	if private && !p.Private {
		return fmt.Errorf("the recipe of %s forbids to redistribute it, so it cannot go to %s", name, p.Cache)
	}
	return p.checkSettings()
}

// Push packs, signs and publishes a package, in place of any entry of its hash. It returns the entry that
// readers will find. It fails with [ErrOtherInputs] if the hash already has a build from other inputs.
func (p *Publisher) Push(ctx context.Context, pkg Package, how Transfer) (*Pushed, error) {
	if err := p.checkAdmitted(pkg.Node.Name, pkg.Private); err != nil {
		return nil, err
	}
	return p.push(ctx, pkg, nil, how)
}

// push writes a package in each format that it should have. original is as in pushOwn.
func (p *Publisher) push(ctx context.Context, pkg Package, original *Entry, how Transfer) (*Pushed, error) {
	if !p.WritesOwn(ctx, RefOf(pkg.Node)) {
		return p.pushForeign(ctx, pkg, original, how)
	}
	pushed, node, err := p.pushOwn(ctx, pkg, original, how)
	if err != nil {
		return nil, err
	}
	if !p.writesForeign() {
		p.warnIfOutdated(ctx, pushed.Entry)
		return pushed, nil
	}
	pkg.Node = node
	pkg.InputDigest = pushed.InputDigest
	pkg.sameAs = &pushed.Manifest
	foreign, err := p.pushForeign(ctx, pkg, original, how)
	if err == nil {
		pushed.Leftovers = foreign.Leftovers // they include those of our own format
	}
	return pushed, err
}

// pushOwn writes a package in rcache's format. It also returns its node, which by then has a hash.
// original is the entry that the package was unpacked from, or nil.
func (p *Publisher) pushOwn(
	ctx context.Context, pkg Package, original *Entry, how Transfer,
) (*Pushed, *spec.Node, error) {
	spool, err := p.archiveSpool(pkg.Node.Name, original)
	if err != nil {
		return nil, nil, err
	}
	defer spool.Close()
	pkg.Record = p.screenRecord(pkg)
	d, err := pack(ctx, pkg, p.Cache.place().SpoolWriter(spool), how)
	if err != nil {
		return nil, nil, fmt.Errorf("pack %s@%s for %s: %w", pkg.Node.Name, pkg.Node.Version, p.Cache, err)
	}
	if err := p.screen(pkg.Dir, d.table); err != nil {
		return nil, nil, err
	}
	if pkg.Packed != nil {
		pkg.Packed(d.Blobs[ArchiveBlob].Size)
	}
	d.content = packedSide{d, pkg.Dir}
	p.findEarlier(ctx, d, original)
	if entry := p.pushOverSameContent(ctx, d, pkg); entry != nil {
		return d.pushedAs(entry), d.node, nil
	}
	entry, err := p.commit(ctx, d, pkg, how, d.archiveFrom(spool))
	if err != nil {
		return nil, nil, fmt.Errorf("push %s: %w", d.Ref, err)
	}
	return d.pushedAs(entry), d.node, nil
}

// Adopt publishes an entry of rcache's format from another cache as if it had just been built, under
// this publisher's signature alone. Its blobs are verified on the way, and stay as they are.
// supersede is as in [Package].
func (p *Publisher) Adopt(ctx context.Context, e *Entry, supersede bool) (*Entry, error) {
	if err := p.checkAdmitted(e.Name, e.Private); err != nil {
		return nil, err
	}
	node, err := e.Node(ctx)
	if err != nil {
		return nil, err
	}
	d := &draft{Manifest: e.Manifest, node: node, stored: map[verify.Digest][]byte{}, content: e}
	if err := d.check(e.Ref); err != nil {
		return nil, err
	}
	for role, blob := range e.Blobs {
		if role == ArchiveBlob || blob.Data != nil {
			continue
		}
		d.stored[blob.Digest], err = e.storedBlob(ctx, role)
		if err != nil {
			return nil, err
		}
	}
	spool, err := p.archiveSpool(e.Name, e)
	if err != nil {
		return nil, err
	}
	defer spool.Close()
	if err := e.WriteBlob(ctx, p.Cache.place().SpoolWriter(spool), ArchiveBlob); err != nil {
		return nil, err
	}
	p.findEarlier(ctx, d, e)
	entry, err := p.commit(ctx, d, Package{Supersede: supersede}, Transfer{}, d.archiveFrom(spool))
	if err != nil {
		return nil, fmt.Errorf("push %s: %w", d.Ref, err)
	}
	return entry, nil
}

// archiveFrom returns the step that stores the draft's archive, which a spool holds.
func (d *draft) archiveFrom(spool cache.Spool) func(context.Context) error {
	return func(ctx context.Context) error { return spool.Commit(ctx, layout.BlobKey(d.Blobs[ArchiveBlob].Digest)) }
}

// commit writes a draft in the order that docs/format.md gives.
// storeRest stores the blobs that the draft does not hold, once no prune can delete them.
func (p *Publisher) commit(
	ctx context.Context, d *draft, pkg Package, how Transfer, storeRest func(context.Context) error,
) (*Entry, error) {
	place := p.Cache.place()
	guards := []verify.Digest{layout.Guard(d.Hash)}
	for _, blob := range d.Blobs {
		if blob.Data == nil {
			guards = append(guards, blob.Digest)
		}
	}
	if inherited, has := ownDelta(d.deltas); has {
		guards = append(guards, inherited.Digest)
	}
	var needed []string
	for _, dep := range spec.PostOrder(spec.AllTypes, d.node.Direct(spec.AllTypes)...) {
		if dep.External == nil {
			needed = append(needed, dep.Hash)
		}
	}
	offer := p.startOffer(ctx, d, how)
	defer offer.end(ctx)
	lease, err := place.TakeLease(ctx, guards, needed...)
	if err != nil {
		return nil, err
	}
	defer lease.Release(ctx)

	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() error { return storeRest(groupCtx) })
	for digest, stored := range d.stored {
		group.Go(func() error { return place.Put(groupCtx, layout.BlobKey(digest), stored) })
	}
	group.Go(func() error { return place.PutHints(groupCtx, layout.Ref(d.Ref), false) })
	group.Go(func() error { return d.restrictInherited(p.Cache.Store) })
	if err := group.Wait(); err != nil {
		return nil, err
	}
	d.deltas = offer.await()

	d.Revision, err = p.revisionOf(ctx, d, pkg)
	if err != nil {
		return nil, err
	}
	return p.writePointer(ctx, lease, d)
}

// writePointer signs a draft's manifest and makes it the cache's entry.
func (p *Publisher) writePointer(ctx context.Context, lease *layout.Lease, d *draft) (*Entry, error) {
	m := d.Manifest
	pointer, err := signManifest(&m, p.Signer)
	if err == nil && len(d.deltas) > 0 {
		pointer, err = withDeltas(pointer, d.deltas)
	}
	if err != nil {
		return nil, err
	}
	write := func(ctx context.Context) error { return lease.Commit(ctx, layout.Ref(m.Ref), pointer) }
	if err := claim.Replace(ctx, p.Cache.Store, m.Hash, m.Revision, write); err != nil {
		return nil, err
	}
	p.index(ctx, m.Ref, d.indexTop)
	return &Entry{Manifest: m, Cache: p.Cache, Pointer: pointer}, nil
}

// index makes the index cover an entry that was just written, or leaves that to Finish.
func (p *Publisher) index(ctx context.Context, ref Ref, top *layout.Shard) {
	if p.Batch {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.unindexed = append(p.unindexed, layout.Ref(ref))
		return
	}
	if err := p.Cache.place().IndexPushed(ctx, layout.Ref(ref), top); err != nil {
		p.Cache.place().Warnf("%s is pushed, but a web server will not list it until the next push of that name: %w",
			ref, err)
	}
}

// Finish ends a series of writes, and brings the indexes up to date. cached are entries that needed no
// push; those that the cache lacks in Spack's format, though it should have them, are converted and returned.
func (p *Publisher) Finish(ctx context.Context, cached []*Entry, how Transfer) ([]Ref, error) {
	p.finishIndex(ctx, cached)
	if ctx.Err() != nil {
		return nil, nil
	}
	converted, err := p.convertCached(ctx, cached, how)
	return converted, errors.Join(err, p.announce(ctx))
}

func (p *Publisher) finishIndex(ctx context.Context, cached []*Entry) {
	if !p.Batch {
		return
	}
	p.mu.Lock()
	refs := p.unindexed
	p.unindexed = nil
	p.mu.Unlock()
	for _, e := range cached {
		// A batch that was killed may have left its entries out of the index.
		if e.Cache == p.Cache && !e.IsForeign() {
			refs = append(refs, layout.Ref(e.Ref))
		}
	}
	// An interrupt keeps what was finished.
	if err := p.Cache.place().Index(context.WithoutCancel(ctx), refs); err != nil {
		p.Cache.place().Warnf("a web server will not list what was pushed until it is pushed again: %w", err)
	}
}
