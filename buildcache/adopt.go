package buildcache

import (
	"context"

	"rcache/cache"
	"rcache/spec"
	"rcache/verify"
)

// Adopt publishes an entry of another cache here, under signer's signature
// alone. The blobs are verified on the way, and stay as they are. For supersede
// and others, see [Package].
func (c *Cache) Adopt(ctx context.Context, e *Entry, signer verify.Signer, supersede bool, others ...*Cache) (*Entry, error) {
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
	object := Object{Key: blobKey(archive.Digest), Size: archive.Size, Role: ArchiveBlob, Digest: archive.Digest}
	if err := e.WriteObject(ctx, c.spoolWriter(spool), object); err != nil {
		return nil, err
	}
	needs, err := e.dependencies(ctx, spec.AllTypes)
	if err != nil {
		return nil, err
	}
	return c.publish(ctx, d, spool, signer, succession{supersede: supersede, others: others}, needs)
}
