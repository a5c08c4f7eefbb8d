package buildcache

import (
	"context"
	"errors"
	"io"
	"os"
	"sync"

	json "github.com/go-json-experiment/json/v1"
	"golang.org/x/sync/errgroup"

	"rcache/buildcache/archive"
	"rcache/buildcache/delta"
	"rcache/buildcache/internal/layout"
	"rcache/internal/disk"
	"rcache/relocate"
)

// This file has the forms in which a package can stand at either end of a delta.

// A side is a package whose files can be read as they were packed.
type side interface {
	manifest() *Manifest
	// storedBlob returns the verified bytes of any blob but the archive, still compressed.
	storedBlob(ctx context.Context, role BlobRole) ([]byte, error)
	// files opens the files of the package's table. It need not check them.
	files(ctx context.Context, table *archive.Table) (archive.Files, error)
}

func (m *Manifest) manifest() *Manifest { return m }

// tableOf returns the member table of a side.
func tableOf(ctx context.Context, s side) (*archive.Table, error) {
	stored, err := s.storedBlob(ctx, membersBlob)
	if err != nil {
		return nil, err
	}
	return decodeTable(stored)
}

// decodedBlobs returns those of some roles that a side has, as a delta takes them.
func decodedBlobs(ctx context.Context, s side, roles ...BlobRole) (map[string][]byte, error) {
	contents := make([][]byte, len(roles))
	group, ctx := errgroup.WithContext(ctx)
	for i, role := range roles {
		if _, has := s.manifest().Blobs[role]; !has {
			continue
		}
		group.Go(func() error {
			stored, err := s.storedBlob(ctx, role)
			if err == nil {
				contents[i], err = DecodeBlob(stored)
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	blobs := map[string][]byte{}
	for i, role := range roles {
		if contents[i] != nil {
			blobs[string(role)] = contents[i]
		}
	}
	return blobs, nil
}

// openSide readies a package for a delta, with its blobs of some roles. The caller closes the result.
func openSide(ctx context.Context, s side, roles ...BlobRole) (*delta.Package, error) {
	blobs, err := decodedBlobs(ctx, s, append([]BlobRole{membersBlob, planBlob}, roles...)...)
	if err != nil {
		return nil, err
	}
	pkg := &delta.Package{Plan: map[int]*relocate.File{}, Blobs: blobs}
	pkg.Table, err = archive.DecodeTable(blobs[string(membersBlob)])
	if err != nil {
		return nil, err
	}
	var planned relocationPlan
	if err := json.Unmarshal(blobs[string(planBlob)], &planned); err != nil {
		return nil, err
	}
	for _, f := range planned.Files {
		pkg.Plan[f.Member] = f.File
	}
	for _, prefix := range s.manifest().Prefixes {
		masked := delta.Prefix{Role: string(prefix.Role), Name: prefix.Name, Path: prefix.Path}
		pkg.Prefixes = append(pkg.Prefixes, masked)
	}
	pkg.Files, err = s.files(ctx, pkg.Table)
	return pkg, err
}

// An installedSide is a package in an install tree.
type installedSide struct {
	*Receipt
	prefix string
}

func (s installedSide) storedBlob(_ context.Context, role BlobRole) ([]byte, error) {
	return s.stored(role)
}

func (s installedSide) files(_ context.Context, table *archive.Table) (archive.Files, error) {
	written, err := s.written(table)
	if err != nil {
		return nil, err
	}
	return archive.OpenInstalled(table, s.prefix, written), nil
}

// files makes an entry a side, whose archive is read where it is stored.
func (e *Entry) files(_ context.Context, table *archive.Table) (archive.Files, error) {
	if isOnDisk(e.Cache.Store) {
		return archive.OpenStored(table, e.openArchive), nil
	}
	distant := &distantArchive{entry: e}
	return distantFiles{archive.OpenStored(table, distant.open), distant}, nil
}

// openArchive is the [archive.Opener] of an entry in rcache's format.
func (e *Entry) openArchive(ctx context.Context, offset, length int64) (io.ReadCloser, error) {
	return e.Cache.Store.Get(ctx, layout.BlobKey(e.Blobs[ArchiveBlob].Digest), offset, length)
}

// closingFiles are files that rest on something else, which is closed with them.
type closingFiles struct {
	archive.Files
	beneath io.Closer
}

func (f closingFiles) Close() error { return errors.Join(f.Files.Close(), f.beneath.Close()) }

// distantFiles are those of a distant archive. Unlike closingFiles, they also give its frames.
type distantFiles struct {
	*archive.Stored
	beneath *distantArchive
}

func (f distantFiles) Close() error { return closingFiles{f.Stored, f.beneath}.Close() }

// A distantArchive is read by ranges while little of it is needed, and then fetched whole, so that requests stay few.
type distantArchive struct {
	entry *Entry

	mu    sync.Mutex
	asked int64 // bytes
	file  *os.File
}

func (a *distantArchive) open(ctx context.Context, offset, length int64) (io.ReadCloser, error) {
	file, err := a.fetched(ctx, length)
	switch {
	case err != nil:
		return nil, err
	case file == nil:
		return a.entry.openArchive(ctx, offset, length)
	}
	return io.NopCloser(io.NewSectionReader(file, offset, length)), nil
}

// fetched returns the whole archive, or nil as long as a range is the better way.
func (a *distantArchive) fetched(ctx context.Context, length int64) (*os.File, error) {
	// A request for a short frame counts as a longer one, for its latency.
	const leastCounted, alwaysByRange, shareByRange = 2 << 20, 16 << 20, 8
	a.mu.Lock()
	defer a.mu.Unlock()
	a.asked += max(length, leastCounted)
	if a.file != nil || a.asked <= alwaysByRange+a.entry.Blobs[ArchiveBlob].Size/shareByRange {
		return a.file, nil
	}
	file, err := disk.Scratch()
	if err != nil {
		return nil, err
	}
	if err := a.entry.streamBlob(ctx, file, ArchiveBlob); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	a.file = file
	return file, nil
}

func (a *distantArchive) Close() error {
	if a.file == nil {
		return nil
	}
	return a.file.Close()
}

// A packedSide is the tree that a draft was just packed from.
type packedSide struct {
	*draft
	dir string
}

func (s packedSide) storedBlob(_ context.Context, role BlobRole) ([]byte, error) {
	blob := s.Blobs[role]
	if blob.Data != nil {
		return blob.Data, nil
	}
	return s.stored[blob.Digest], nil
}

func (s packedSide) files(_ context.Context, table *archive.Table) (archive.Files, error) {
	return archive.OpenInstalled(table, s.dir, archive.CheckOptions{}), nil
}
