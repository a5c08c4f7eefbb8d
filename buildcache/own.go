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
	if e.IsOnlyDelta(ctx) {
		return nil
	}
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
	if e.receiver != nil {
		return e.receiver.writeArchive(ctx, w)
	}
	return e.streamBlob(ctx, w, ArchiveBlob)
}

func (ownContent) unpack(ctx context.Context, p *Pull, dir string, how Transfer) error {
	if err := p.checkFrames(p.table); err != nil {
		return err
	}
	options := archive.UnpackOptions{Edits: p.edits, ModTime: p.Built, Jobs: how.Jobs, Progress: how.Progress}
	if p.receiver != nil {
		return p.receiver.unpack(ctx, p.table, dir, options)
	}
	return p.unpackWhole(ctx, p.table, dir, options)
}

// checkFrames refuses a table that is not that of the entry's archive.
func (e *Entry) checkFrames(table *archive.Table) error {
	framed, stored := table.StoredSize(), e.Blobs[ArchiveBlob].Size
	if framed != stored {
		return e.blobError(membersBlob, fmt.Errorf("its frames have %d bytes, and the archive %d", framed, stored))
	}
	return nil
}

func (e *Entry) unpackWhole(ctx context.Context, table *archive.Table, dir string, o archive.UnpackOptions) error {
	err := archive.Unpack(ctx, table, e.openArchive, dir, o)
	if data, ok := errors.AsType[*archive.DataError](err); ok {
		return e.blobError(ArchiveBlob, data.Err)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", e.Ref, err)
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
