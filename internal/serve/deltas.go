package serve

import (
	"context"
	"io"

	"rcache/buildcache"
	"rcache/buildcache/front"
	"rcache/buildcache/maintain"
	"rcache/cache"
)

// This file lets a server that pulls through take from upstream only what its own cache lacks.

// makeBlob returns what writes a blob of upstream's with the help of earlier entries here, or nil if there are none.
func (b *binaries) makeBlob(key string) (write func(io.Writer) error, size int64) {
	wanted, isAwaited := b.awaited(key)
	if !isAwaited || wanted.isDelta {
		return nil, 0
	}
	if earlier, _ := b.layers[0].List(b.ctx, wanted.Name, ""); len(earlier) == 0 {
		return nil, 0
	}
	e, err := b.layers[1].Entry(b.ctx, wanted.Ref)
	if err != nil || front.BlobKey(e.Blobs[wanted.role].Digest) != key {
		return nil, 0
	}
	for _, delta := range maintain.DeltaObjects(e) {
		store := sharedDelta{b.upstream, b.shelf, delta}
		e.Cache = &buildcache.Cache{Store: store, Policy: e.Cache.Policy, Warn: b.warn}
	}
	e = e.Using(&buildcache.Bases{Destination: b.layers[0]})
	return func(w io.Writer) error { return e.WriteBlob(b.ctx, w, wanted.role) }, e.Blobs[wanted.role].Size
}

// A sharedDelta is upstream, with one delta read as clients read it. All the blobs that it makes share its download.
type sharedDelta struct {
	cache.Store
	shelf *shelf
	delta maintain.Object
}

// Get implements [cache.Store].
func (s sharedDelta) Get(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error) {
	if key != s.delta.Key || length == cache.ToEnd {
		return s.Store.Get(ctx, key, offset, length)
	}
	f := s.shelf.join(key, s.delta.Digest)
	return joinedReader{io.LimitReader(&fillReader{f, ctx, offset}, length), f}, nil
}

// A joinedReader counts among the readers of a fill until it is closed.
type joinedReader struct {
	io.Reader
	fill *fill
}

func (r joinedReader) Close() error {
	r.fill.readers.Done()
	return nil
}

// keepByDelta is for an entry whose delta has just been stored at key. If the base is here, it starts
// to make the archive, and the entry is then kept as if a client had taken that.
func (b *binaries) keepByDelta(e *buildcache.Entry, key string) {
	if err := cache.Restrict(b.local, key, b.publisher().ArchiveReaders(e.Name, e)); err != nil {
		b.warn(err)
	}
	archive := front.ArchiveKey(e)
	if len(e.Deltas()) > 0 && b.has(front.BlobKey(e.Deltas()[0].From)) && !b.has(archive) {
		b.join(archive, e.Blobs[buildcache.ArchiveBlob].Digest).readers.Done()
	}
}

func (b *binaries) has(key string) bool {
	_, err := b.local.Stat(b.ctx, key)
	return err == nil
}
