package buildcache

import (
	"context"
	"io"

	"rcache/buildcache/archive"
)

// This file has the ways to make an entry from a base. Each checks what it makes against the entry's manifest.

// A way makes the files or the archive that an entry's table describes.
type way interface {
	unpack(ctx context.Context, table *archive.Table, dir string, o archive.UnpackOptions) error
	// repack writes the archive. What it has written before an error is right.
	repack(ctx context.Context, table *archive.Table, w io.Writer, jobs int) error
	effort() effort
}

// A shortcut is a way that is known before the entry's table is. It can also be the base of another.
type shortcut interface {
	way
	side
	// madeBlob returns a smaller blob, unchecked and still compressed, or nil if it must be read whole.
	madeBlob(ctx context.Context, role BlobRole) ([]byte, error)
}

// blobBy returns the verified bytes of a smaller blob of e, or nil if a shortcut does not give it.
func blobBy(ctx context.Context, s shortcut, e *Entry, role BlobRole) ([]byte, error) {
	stored, err := s.madeBlob(ctx, role)
	if stored == nil || err != nil {
		return nil, err
	}
	if err := e.Blobs[role].Digest.Check(stored); err != nil {
		return nil, err
	}
	return stored, nil
}

// blobByOrWhole is storedBlob for a shortcut to e.
func blobByOrWhole(ctx context.Context, s shortcut, e *Entry, role BlobRole) ([]byte, error) {
	if e.Blobs[role].Data == nil {
		if stored, _ := blobBy(ctx, s, e, role); stored != nil {
			return stored, nil
		}
	}
	return e.storedBlob(ctx, role)
}

// sharedBlob returns a base's blob of a role if e has the same one, and otherwise nil.
func sharedBlob(ctx context.Context, base side, e *Entry, role BlobRole) ([]byte, error) {
	if base.manifest().Blobs[role].Digest != e.Blobs[role].Digest {
		return nil, nil
	}
	return base.storedBlob(ctx, role)
}

// A sameFiles is an entry whose base has the same archive, under another hash.
type sameFiles struct {
	entry *Entry
	base  side
}

func (s sameFiles) manifest() *Manifest { return &s.entry.Manifest }

func (s sameFiles) madeBlob(ctx context.Context, role BlobRole) ([]byte, error) {
	return sharedBlob(ctx, s.base, s.entry, role)
}

func (s sameFiles) storedBlob(ctx context.Context, role BlobRole) ([]byte, error) {
	return blobByOrWhole(ctx, s, s.entry, role)
}

func (s sameFiles) files(ctx context.Context, table *archive.Table) (archive.Files, error) {
	return s.base.files(ctx, table)
}

// asPartial returns the way that takes every frame from the base, whose table is the entry's.
func (s sameFiles) asPartial(table *archive.Table) (*partial, error) {
	return newPartial(s.entry, table, s.base, table)
}

func (s sameFiles) unpack(ctx context.Context, table *archive.Table, dir string, o archive.UnpackOptions) error {
	all, err := s.asPartial(table)
	if err != nil {
		return err
	}
	return all.unpack(ctx, table, dir, o)
}

func (s sameFiles) repack(ctx context.Context, table *archive.Table, w io.Writer, jobs int) error {
	all, err := s.asPartial(table)
	if err != nil {
		return err
	}
	return all.repack(ctx, table, w, jobs)
}

func (s sameFiles) effort() effort { return effortOver(s.base) }
