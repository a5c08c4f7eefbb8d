package buildcache

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"golang.org/x/sync/errgroup"

	"rcache/buildcache/archive"
	"rcache/buildcache/internal/layout"
	"rcache/verify"
)

// ownContent is the content of an entry in rcache's own format.
type ownContent struct{}

func (ownContent) signers(e *Entry, policy verify.Policy) ([]verify.KeyID, error) {
	pointer, err := layout.ParsePointer(e.Pointer)
	if err != nil {
		return nil, damaged(err)
	}
	return policy.Check(pointer.Payload, pointer.Signatures)
}

func (ownContent) checkPresent(ctx context.Context, e *Entry, listed blobSizes) error {
	var group errgroup.Group
	for role, blob := range e.Blobs {
		key := layout.BlobKey(blob.Digest)
		if blob.Data != nil || blob.Size > 0 && listed[key] == blob.Size {
			continue
		}
		group.Go(func() error {
			info, err := e.Cache.Store.Stat(ctx, key)
			if err == nil && info.Size >= 0 && info.Size != blob.Size {
				err = fmt.Errorf("it has %d bytes, not %d", info.Size, blob.Size)
			}
			if err != nil {
				return e.blobError(role, err)
			}
			return nil
		})
	}
	return group.Wait()
}

func (ownContent) writeArchive(ctx context.Context, e *Entry, w io.Writer) error {
	return e.streamBlob(ctx, w, ArchiveBlob)
}

func (ownContent) unpack(ctx context.Context, p *Pull, dir string, how Transfer) error {
	blob := p.Blobs[ArchiveBlob]
	if size := p.table.StoredSize(); size != blob.Size {
		return p.blobError(membersBlob, fmt.Errorf("its frames have %d bytes, and the archive %d", size, blob.Size))
	}
	open := func(ctx context.Context, offset, length int64) (io.ReadCloser, error) {
		return p.Cache.Store.Get(ctx, layout.BlobKey(blob.Digest), offset, length)
	}
	options := archive.UnpackOptions{Edits: p.edits, ModTime: p.Built, Jobs: how.Jobs, Progress: how.Progress}
	err := archive.Unpack(ctx, p.table, open, dir, options)
	if data, ok := errors.AsType[*archive.DataError](err); ok {
		return p.blobError(ArchiveBlob, data.Err)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", p.Ref, err)
	}
	return nil
}

func (ownContent) restore(ctx context.Context, e *Entry, pkg *Package, how Transfer) error {
	pull, err := e.Prepare(ctx, func(p Prefix) string { return p.Path })
	if err != nil {
		return err
	}
	pkg.Prefixes = slices.Clone(e.Prefixes)
	pull.edits = nil
	return pull.Unpack(ctx, pkg.Dir, how)
}
