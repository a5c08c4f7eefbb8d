package serve

import (
	"io"

	"rcache/buildcache"
	"rcache/buildcache/front"
)

// This file lets a server that pulls through take from upstream only what its own cache lacks.

// makeBlob returns what writes a blob of upstream's with the help of earlier entries here, or nil if there are none.
func (b *binaries) makeBlob(key string, size int64) func(io.Writer) error {
	ref, isAwaited := b.awaited(key)
	if !isAwaited {
		return nil
	}
	if earlier, _ := b.layers[0].List(b.ctx, ref.Name, ""); len(earlier) == 0 {
		return nil
	}
	e, err := b.layers[1].Entry(b.ctx, ref)
	if err != nil {
		return nil
	}
	digest, _ := front.DigestOfKey(key)
	for role, blob := range e.Blobs {
		if blob.Digest == digest && blob.Size == size {
			using := e.Using(&buildcache.Bases{Destination: b.layers[0]})
			return func(w io.Writer) error { return using.WriteBlob(b.ctx, w, role) }
		}
	}
	return nil
}

// keepByDelta starts to make the archive of an entry whose delta a client has taken, if the base is here.
// The entry is then kept as if the client had taken the archive.
func (b *binaries) keepByDelta(e *buildcache.Entry) {
	if _, err := b.local.Stat(b.ctx, front.BlobKey(e.Deltas()[0].From)); err == nil {
		b.join(front.ArchiveKey(e), e.Blobs[buildcache.ArchiveBlob].Digest).readers.Done()
	}
}
