package buildcache

import (
	"context"
	"fmt"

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
	entry, err := c.commit(ctx, d, spool, signer, succession{supersede, others}, needs)
	if err != nil {
		return nil, fmt.Errorf("push %s: %w", d.Ref, err)
	}
	c.indexPushed(ctx, d.Ref)
	return entry, nil
}
