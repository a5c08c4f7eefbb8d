package buildcache

import (
	"context"
	"fmt"
	"io"

	"rcache/cache"
	"rcache/verify"
)

// Adopt publishes an entry of another cache here, under signer's signature
// alone. The blobs are verified on the way, and stay as they are.
func (c *Cache) Adopt(ctx context.Context, e *Entry, signer verify.Signer, supersede bool) (*Entry, error) {
	d := &draft{Manifest: e.Manifest, stored: map[verify.Digest][]byte{}}
	for role, blob := range e.Blobs {
		if role == ArchiveBlob || blob.Data != nil {
			continue
		}
		var err error
		if d.stored[blob.Digest], err = e.storedBlob(ctx, role); err != nil {
			return nil, err
		}
	}
	spool, err := cache.NewSpool(c.Store)
	if err != nil {
		return nil, err
	}
	defer func() { _ = spool.Close() }()
	archive := e.Blobs[ArchiveBlob]
	stored, err := e.Cache.Store.Get(ctx, blobKey(archive.Digest), 0, cache.ToEnd)
	if err != nil {
		return nil, e.blobError(ArchiveBlob, err)
	}
	defer func() { _ = stored.Close() }()
	if _, err := io.Copy(spool.File(), verify.NewReader(stored, archive.Digest, archive.Size)); err != nil {
		return nil, fmt.Errorf("copy %s from %s: %w", e.Ref, e.Cache, err)
	}
	return c.publish(ctx, d, spool, signer, supersede)
}
