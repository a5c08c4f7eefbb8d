package serve

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"

	"rcache/buildcache"
	"rcache/buildcache/front"
	"rcache/buildcache/maintain"
	"rcache/cache"
	"rcache/spec"
	"rcache/verify"
)

// binaries serves a cache. Clients judge signatures, so it passes on entries
// that it does not trust itself.
type binaries struct {
	*shelf
	own     *buildcache.Cache // with this machine's policy
	layers  buildcache.Set    // the local store and then upstream, taking any signer
	catalog *catalog
	readers func(pkg string) cache.Readers // of what is kept; may be nil

	// waiting has upstream's entries by the keys of their blobs. One is kept once a client
	// has taken its archive or its delta, since many pointers are only looked at.
	waitingMu sync.Mutex
	waiting   map[string]awaitedBlob
}

// An awaitedBlob belongs to an entry of upstream's whose pointer a client has read.
type awaitedBlob struct {
	buildcache.Ref
	role    buildcache.BlobRole
	isDelta bool
}

const mostWaiting = 100_000

func newBinaries(s *shelf, policy verify.Policy) *binaries {
	b := &binaries{
		shelf:   s,
		own:     &buildcache.Cache{Store: s.local, Policy: policy, Warn: s.warn},
		waiting: map[string]awaitedBlob{},
	}
	layer := func(store cache.Store) *buildcache.Cache {
		return &buildcache.Cache{Store: store, Policy: verify.Policy{AllowUnsigned: true}, Warn: s.warn}
	}
	b.layers = buildcache.Set{layer(s.local)}
	if s.upstream != nil {
		b.layers = append(b.layers, layer(s.upstream))
	}
	b.catalog = &catalog{list: func() ([]buildcache.Listed, error) { return b.layers.List(s.ctx, nil) }}
	s.filled = b.keepEntryOf
	s.maker = b.makeBlob
	return b
}

func (b *binaries) serve(w http.ResponseWriter, r *http.Request, key string) error {
	if !front.OwnsKey(key) {
		return serveStored(w, r, b.local, key)
	}
	if digest, isBlob := front.DigestOfKey(key); isBlob {
		return b.shelf.serve(w, r, key, digest)
	}
	data, err := b.small(r.Context(), key)
	if err == nil {
		serveBytes(w, r, data)
	}
	return err
}

// small returns a pointer or a hint. The index is made from listings, as the stored one may be stale.
func (b *binaries) small(ctx context.Context, key string) ([]byte, error) {
	index := front.Index{Caches: b.layers, List: b.list}
	if data, err := index.File(ctx, key); data != nil || err != nil {
		return data, err
	}
	if ref, ok := front.RefOfKey(key); ok && b.upstream != nil {
		if e, err := b.entry(ctx, ref); err == nil {
			b.keepWhenWhole(ctx, e)
			return e.Pointer, nil
		}
	}
	data, err := b.readSmall(ctx, key)
	if errors.Is(err, cache.ErrNotFound) {
		if hint, listErr := index.Hint(ctx, key); hint != nil || listErr != nil {
			return hint, listErr
		}
	}
	return data, err
}

func (b *binaries) list(ctx context.Context, name string) ([]buildcache.Listed, error) {
	if name != "" {
		listed, err := b.layers.List(ctx, &spec.Spec{Name: name})
		if len(listed) == 0 && err == nil && b.upstream != nil {
			// The set passes over a cache that fails, but upstream may have what is asked for.
			return b.layers[1].List(ctx, name, "")
		}
		return listed, err
	}
	listing, err := b.catalog.current(ctx)
	if err != nil {
		return nil, err
	}
	return listing.entries, nil
}

// entry returns upstream's entry if a copy would put it in place of the local
// one, so that revisions, withdrawals and new signatures come through.
func (b *binaries) entry(ctx context.Context, ref buildcache.Ref) (*buildcache.Entry, error) {
	local, localErr := b.layers[0].Entry(ctx, ref)
	if b.upstream == nil {
		return local, localErr
	}
	remote, err := b.layers[1].Entry(ctx, ref)
	if localErr != nil {
		return remote, err
	}
	if err == nil && !bytes.Equal(remote.Pointer, local.Pointer) {
		outcomes, err := b.copy(ctx, remote, true)
		if err == nil && (outcomes[0].Status == maintain.CopyWritten || outcomes[0].Status == maintain.CopySigned) {
			return remote, nil
		}
	}
	return local, nil
}

func (b *binaries) keepWhenWhole(ctx context.Context, e *buildcache.Entry) {
	if e.Cache == b.layers[0] {
		return
	}
	key := front.ArchiveKey(e)
	if _, err := b.local.Stat(ctx, key); key == "" || err == nil {
		b.keep(e)
		return
	}
	b.waitingMu.Lock()
	defer b.waitingMu.Unlock()
	if len(b.waiting) >= mostWaiting {
		clear(b.waiting) // the next request for a pointer makes up for it
	}
	b.waiting[key] = awaitedBlob{Ref: e.Ref, role: buildcache.ArchiveBlob}
	for _, delta := range maintain.DeltaObjects(e) {
		b.waiting[delta.Key] = awaitedBlob{Ref: e.Ref, isDelta: true}
		// The delta makes the smaller blobs too.
		for _, o := range maintain.Objects(e) {
			if o.Data == nil {
				b.waiting[o.Key] = awaitedBlob{Ref: e.Ref, role: o.Role}
			}
		}
	}
}

// awaited tells whose the blob at key is, if a client has looked at that entry.
func (b *binaries) awaited(key string) (awaitedBlob, bool) {
	b.waitingMu.Lock()
	defer b.waitingMu.Unlock()
	blob, ok := b.waiting[key]
	return blob, ok
}

func (b *binaries) keepEntryOf(key string) {
	b.waitingMu.Lock()
	blob := b.waiting[key]
	delete(b.waiting, key)
	b.waitingMu.Unlock()
	if blob.role != buildcache.ArchiveBlob && !blob.isDelta {
		return
	}
	e, err := b.layers[1].Entry(b.ctx, blob.Ref)
	switch {
	case err != nil:
	case key == front.ArchiveKey(e):
		b.keep(e)
	case blob.isDelta:
		b.keepByDelta(e, key)
	}
}

// keep stores an entry whose archive is here: its other blobs, and the pointer last.
func (b *binaries) keep(e *buildcache.Entry) {
	if _, err := b.copy(b.ctx, e, false); err != nil {
		b.warn(fmt.Errorf("%s is not kept: %w", e.Ref, err))
	}
}

// copy brings an entry of upstream's to the local cache, private or not.
func (b *binaries) copy(ctx context.Context, e *buildcache.Entry, dryRun bool) ([]maintain.Copied, error) {
	var options maintain.CopyOptions
	options.DryRun = dryRun
	return maintain.Copy(ctx, b.publisher(), []*buildcache.Entry{e}, options)
}

func (b *binaries) publisher() *buildcache.Publisher {
	return &buildcache.Publisher{Cache: b.own, Private: true, Readers: b.readers}
}
