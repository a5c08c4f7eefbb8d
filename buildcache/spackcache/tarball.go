package spackcache

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/klauspost/pgzip"

	"rcache/buildcache"
	"rcache/buildcache/archive"
	"rcache/cache"
	"rcache/internal/disk"
	"rcache/internal/disk/meter"
	"rcache/spec"
	"rcache/verify"
)

// A tarball is a package's archive. Its Size is 0 if the layout does not state it.
type tarball struct {
	buildcache.Blob
	node     *spec.Node
	location string
	open     func(ctx context.Context, length int64) (io.ReadCloser, error)
	store    cache.Store // nil in a registry
	key      string

	built    time.Time
	prefixes []buildcache.Prefix // if rcache wrote it
}

// entry describes the package of the tarball. ours is nil if Spack wrote it, at the time made.
func (t *tarball) entry(signed []byte, made time.Time, ours *additions) *buildcache.ForeignEntry {
	if ours == nil {
		ours = &additions{Built: made}
	}
	t.built = ours.Built
	t.prefixes = ours.Prefixes
	manifest := ours.manifest()
	manifest.Blobs = map[buildcache.BlobRole]buildcache.Blob{buildcache.ArchiveBlob: t.Blob}
	return &buildcache.ForeignEntry{Manifest: manifest, Node: t.node, RunEnv: ours.RunEnv, Signed: signed, Archive: t}
}

// blame leaves an error as it is if the tarball is not at fault.
func (t *tarball) blame(err error) error {
	_, mismatch := errors.AsType[*verify.MismatchError](err)
	_, malformed := errors.AsType[*archive.DataError](err)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, cache.ErrNotFound):
		err = damaged("its tarball is missing")
	case mismatch || malformed:
		err = damaged("%v", err)
	}
	return &buildcache.EntryError{Ref: buildcache.RefOf(t.node), Location: t.location, Err: err}
}

// CheckPresent reports a tarball that is missing.
func (t *tarball) CheckPresent(ctx context.Context) error {
	body, err := t.open(ctx, 1)
	if err != nil {
		return t.blame(err)
	}
	return body.Close()
}

// Readers returns those to whom a folder keeps the tarball.
func (t *tarball) Readers() cache.Readers { return cache.ReadersOf(t.store, t.key) }

// Write writes the tarball to w, and verifies it on the way.
func (t *tarball) Write(ctx context.Context, w io.Writer) error {
	_, err := t.download(ctx, w)
	return t.blame(err)
}

// Extract verifies the tarball, and fills dir with the files as they were built.
func (t *tarball) Extract(ctx context.Context, dir string, how buildcache.Transfer) (*buildcache.ForeignTree, error) {
	tree, err := t.extract(ctx, dir, how)
	return tree, t.blame(err)
}

func (t *tarball) extract(ctx context.Context, dir string, how buildcache.Transfer) (*buildcache.ForeignTree, error) {
	// One checksum covers the whole tarball, so a private copy is checked before any of it is decoded.
	spool, err := os.CreateTemp(dir, ".tarball-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = spool.Close() }()
	if err := os.Remove(spool.Name()); err != nil {
		return nil, err
	}
	size, err := t.download(ctx, disk.Writer(spool))
	if err != nil {
		return nil, err
	}
	// One core must decode all of a gzip stream, so it gets a goroutine that does nothing else.
	const blockSize, blocksAhead = 256 << 10, 8
	stored := bufio.NewReaderSize(meter.Reader(io.NewSectionReader(spool, 0, size), how.Progress), blockSize)
	stream, err := pgzip.NewReaderN(stored, blockSize, blocksAhead)
	if err != nil {
		return nil, &archive.DataError{Err: err}
	}
	defer func() { _ = stream.Close() }()
	modTime := t.built
	if modTime.IsZero() {
		modTime = time.Unix(0, 0)
	}
	options := archive.ExtractOptions{Marker: buildInfoFile, ModTime: modTime, Jobs: how.Jobs}
	extracted, err := archive.Extract(ctx, stream, dir, options)
	if err != nil {
		return nil, err
	}
	info, err := readBuildInfo(extracted)
	if err != nil {
		return nil, &archive.DataError{Err: fmt.Errorf("%s: %w", buildInfoFile, err)}
	}
	tree := &buildcache.ForeignTree{Extracted: extracted, Prefixes: t.prefixes}
	tree.Texts = info.Texts
	tree.Others = info.others()
	if tree.Prefixes == nil {
		tree.Prefixes, err = info.prefixes(t.node)
	}
	return tree, err
}

func (t *tarball) download(ctx context.Context, to io.Writer) (int64, error) {
	body, err := t.open(ctx, cache.ToEnd)
	if err != nil {
		return 0, err
	}
	defer func() { _ = body.Close() }()
	size := t.Size
	if size == 0 {
		size = verify.AnySize
	}
	return io.CopyBuffer(to, verify.NewReader(body, t.Digest, size), make([]byte, 256<<10))
}
