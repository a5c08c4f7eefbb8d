package spackcache

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"time"

	json "github.com/go-json-experiment/json/v1"
	"github.com/klauspost/compress/gzip"

	"rcache/buildcache"
	"rcache/buildcache/internal/layout"
	"rcache/cache"
	"rcache/internal/disk"
	"rcache/spec"
	"rcache/verify"
)

const (
	specFile  = ".spack/spec.json"
	gzipLevel = 5
)

// A writer is one of the two layouts that rcache writes.
type writer interface {
	checkSigner(verify.Signer) error
	push(
		ctx context.Context, archives cache.Store, pkg buildcache.Package, pack buildcache.TarFunc,
		signer verify.Signer, jobs int,
	) (*buildcache.ForeignEntry, error)
	written(context.Context, buildcache.Ref, verify.Policy) *buildcache.ForeignEntry
	remove(context.Context, buildcache.Ref) (wasThere bool, err error)
	announce(context.Context, verify.Signer) error
}

func writerOf(c *buildcache.Cache) writer {
	if registry := cache.RegistryOf(cache.ForWriting(c.Store)); registry != nil {
		return &images{Cache: c, registry: registry}
	}
	return &v3{Cache: c, listable: true}
}

// CheckWritable implements [buildcache.ForeignFormat].
func (*Format) CheckWritable(c *buildcache.Cache, signer verify.Signer) error {
	if signer == nil {
		return nil
	}
	return writerOf(c).checkSigner(signer)
}

func (*v3) checkSigner(signer verify.Signer) error { return verify.CheckOpenPGP(signer) }

// Push implements [buildcache.ForeignFormat]. It writes layout 3, or to a registry an image with no signature.
func (f *Format) Push(
	ctx context.Context, c *buildcache.Cache, archives cache.Store, pkg buildcache.Package, pack buildcache.TarFunc,
	signer verify.Signer, jobs int,
) (*buildcache.ForeignEntry, error) {
	packed, err := writerOf(c).push(ctx, archives, pkg, pack, signer, jobs)
	if err != nil {
		return nil, fmt.Errorf("push %s@%s to %s in Spack's format: %w", pkg.Node.Name, pkg.Node.Version, c, err)
	}
	f.noteWritten()
	return packed, nil
}

func (l *v3) push(
	ctx context.Context, archives cache.Store, pkg buildcache.Package, pack buildcache.TarFunc,
	signer verify.Signer, jobs int,
) (*buildcache.ForeignEntry, error) {
	packed, archive, err := putTarball(ctx, archives, pkg, pack, jobs)
	if err != nil {
		return nil, err
	}
	return putManifest(ctx, l.Store, packed, archive, signer)
}

func putTarball(
	ctx context.Context, store cache.Store, pkg buildcache.Package, pack buildcache.TarFunc, jobs int,
) (*buildcache.ForeignEntry, buildcache.Blob, error) {
	spool, err := cache.NewSpool(store)
	if err != nil {
		return nil, buildcache.Blob{}, err
	}
	defer spool.Close()
	hasher := verify.NewHasher()
	packed, err := writeTarball(pkg, pack, io.MultiWriter(disk.Writer(spool.File()), hasher), io.Discard, jobs)
	if err != nil {
		return nil, buildcache.Blob{}, err
	}
	archive := buildcache.Blob{Digest: hasher.Digest(), Size: hasher.Size()}
	if pkg.Packed != nil {
		pkg.Packed(archive.Size)
	}
	return packed, archive, spool.Commit(ctx, blobKey(archive.Digest))
}

// putManifest commits a package whose tarball is stored, and returns its entry.
func putManifest(
	ctx context.Context, store cache.Store, packed *buildcache.ForeignEntry, archive buildcache.Blob,
	signer verify.Signer,
) (*buildcache.ForeignEntry, error) {
	specBlob, err := putSpec(ctx, store, packed.Node)
	if err != nil {
		return nil, err
	}
	m := manifest{Version: currentVersion, Ours: additionsOf(packed)}
	m.Data = []blob{describeBlob(archive, tarballType, "gzip"), specBlob}
	stored, err := json.MarshalIndent(m, "", " ")
	if err == nil && signer != nil {
		stored, err = verify.Clearsign(signer, stored)
	}
	if err != nil {
		return nil, err
	}
	if err := put(ctx, store, specKey(packed.Manifest.Ref), stored); err != nil {
		return nil, err
	}
	t := storedTarball(store, blobKey(archive.Digest), packed.Node, archive)
	return t.entry(stored, m.Ours.Built, m.Ours), nil
}

// Written implements [buildcache.ForeignFormat].
func (*Format) Written(
	ctx context.Context, c *buildcache.Cache, ref buildcache.Ref, policy verify.Policy,
) *buildcache.ForeignEntry {
	return writerOf(c).written(ctx, ref, policy)
}

func (l *v3) written(ctx context.Context, ref buildcache.Ref, policy verify.Policy) *buildcache.ForeignEntry {
	found, _ := l.entry(ctx, policy, ref) // one that fails is as good as absent
	return found
}

// Remove implements [buildcache.ForeignFormat]. It deletes the manifest; the blobs stay until Spack prunes them.
func (*Format) Remove(ctx context.Context, c *buildcache.Cache, ref buildcache.Ref) (bool, error) {
	return writerOf(c).remove(ctx, ref)
}

func (l *v3) remove(ctx context.Context, ref buildcache.Ref) (bool, error) {
	if _, err := l.Store.Stat(ctx, specKey(ref)); layout.IsAbsent(err) {
		return false, nil
	}
	return true, l.Store.Delete(ctx, specKey(ref))
}

func put(ctx context.Context, store cache.Store, key string, data []byte) error {
	return layout.Place{Store: store}.Put(ctx, key, data)
}

func describeBlob(b buildcache.Blob, mediaType, compression string) blob {
	return blob{
		Size:        b.Size,
		Type:        mediaType,
		Compression: compression,
		Algorithm:   b.Digest.Algorithm(),
		Checksum:    b.Digest.Hex(),
	}
}

func putBlob(ctx context.Context, store cache.Store, data []byte, mediaType, compression string) (blob, error) {
	b := buildcache.Blob{Digest: verify.Sum(data), Size: int64(len(data))}
	return describeBlob(b, mediaType, compression), put(ctx, store, blobKey(b.Digest), data)
}

func putSpec(ctx context.Context, store cache.Store, node *spec.Node) (blob, error) {
	text, err := node.MarshalJSON()
	if err != nil {
		return blob{}, err
	}
	var zipped bytes.Buffer
	w, _ := gzip.NewWriterLevel(&zipped, gzip.StatelessCompression) // a valid level, which allocates least
	w.ModTime = time.Unix(0, 0)
	unclosed := bytes.TrimSuffix(text, []byte("}"))
	fmt.Fprintf(w, `%s,"buildcache_layout_version":2}`, unclosed) // a buffer takes all
	_ = w.Close()
	return putBlob(ctx, store, zipped.Bytes(), specType, "gzip")
}
