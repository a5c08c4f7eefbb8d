package buildcache

import (
	"context"
	"io"

	"rcache/buildcache/archive"
	"rcache/buildcache/internal/overlap"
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

// A twin is an entry whose archive a cache at hand has too.
type twin struct{ *Entry }

func (t twin) madeBlob(ctx context.Context, role BlobRole) ([]byte, error) {
	stored, _ := t.storedBlob(ctx, role) // the cache may have the archive for another entry
	return stored, nil
}

func (t twin) unpack(ctx context.Context, table *archive.Table, dir string, o archive.UnpackOptions) error {
	return archive.Unpack(ctx, table, t.openArchive, dir, o)
}

func (t twin) repack(ctx context.Context, table *archive.Table, w io.Writer, _ int) error {
	stored := archive.OpenStored(table, t.openArchive)
	defer stored.Close()
	for i := range table.Frames {
		frame, err := stored.Frame(ctx, i)
		if err != nil {
			return err
		}
		if _, err := w.Write(frame); err != nil {
			return err
		}
	}
	return nil
}

func (twin) effort() effort { return effort{} }

// A partial takes from a base what the two have in common, and the rest from the entry's archive.
type partial struct {
	entry     *Entry
	base      side
	baseTable *archive.Table
	plan      *overlap.Plan
}

func newPartial(ctx context.Context, e *Entry, table *archive.Table, base side) (*partial, error) {
	baseTable, err := tableOf(ctx, base)
	if err != nil {
		return nil, err
	}
	plan, err := overlap.New(baseTable, table)
	return &partial{entry: e, base: base, baseTable: baseTable, plan: plan}, err
}

func (p *partial) supply(ctx context.Context, use func(archive.Supply) error) error {
	files, err := p.base.files(ctx, p.baseTable)
	if err != nil {
		return err
	}
	defer files.Close()
	return p.plan.Supply(ctx, files, p.entry.openArchive, use)
}

func (p *partial) unpack(ctx context.Context, table *archive.Table, dir string, o archive.UnpackOptions) error {
	return p.supply(ctx, func(s archive.Supply) error { return archive.UnpackSupply(ctx, table, s, dir, o) })
}

func (p *partial) repack(ctx context.Context, table *archive.Table, w io.Writer, jobs int) error {
	return p.supply(ctx, func(s archive.Supply) error { return archive.Repack(ctx, table, s, w, jobs) })
}

func (p *partial) effort() effort {
	e := effortOver(p.base)
	e.download += p.plan.Download()
	return e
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

func (s sameFiles) unpack(ctx context.Context, table *archive.Table, dir string, o archive.UnpackOptions) error {
	all, err := newPartial(ctx, s.entry, table, s.base)
	if err != nil {
		return err
	}
	return all.unpack(ctx, table, dir, o)
}

func (s sameFiles) repack(ctx context.Context, table *archive.Table, w io.Writer, jobs int) error {
	all, err := newPartial(ctx, s.entry, table, s.base)
	if err != nil {
		return err
	}
	return all.repack(ctx, table, w, jobs)
}

func (s sameFiles) effort() effort { return effortOver(s.base) }
