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

// CheckWritable implements [buildcache.ForeignFormat].
func (*Format) CheckWritable(c *buildcache.Cache, signer verify.Signer) error {
	if signer != nil && imagesOf(c) == nil {
		return verify.CheckOpenPGP(signer)
	}
	return nil
}

// Push implements [buildcache.ForeignFormat]. It writes layout 3, or to a registry an image with no signature.
func (f *Format) Push(
	ctx context.Context, c *buildcache.Cache, archives cache.Store, pkg buildcache.Package, pack buildcache.TarFunc,
	signer verify.Signer, jobs int,
) (*buildcache.ForeignEntry, error) {
	var packed *buildcache.ForeignEntry
	var err error
	if images := imagesOf(c); images != nil {
		packed, err = images.push(ctx, pkg, pack, jobs)
	} else {
		var archive buildcache.Blob
		if packed, archive, err = putTarball(ctx, archives, pkg, pack, jobs); err == nil {
			packed, err = putManifest(ctx, c.Store, packed, archive, signer)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("push %s@%s to %s in Spack's format: %w", pkg.Node.Name, pkg.Node.Version, c, err)
	}
	f.noteWritten()
	return packed, nil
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
	if images := imagesOf(c); images != nil {
		return images.written(ctx, ref)
	}
	found, _ := (&v3{Cache: c, listable: true}).entry(ctx, policy, ref) // one that fails is as good as absent
	return found
}

// Remove implements [buildcache.ForeignFormat]. It deletes the manifest; the blobs stay until Spack prunes them.
func (*Format) Remove(ctx context.Context, c *buildcache.Cache, ref buildcache.Ref) (bool, error) {
	if images := imagesOf(c); images != nil {
		return images.remove(ctx, ref)
	}
	if _, err := c.Store.Stat(ctx, specKey(ref)); layout.IsAbsent(err) {
		return false, nil
	}
	return true, c.Store.Delete(ctx, specKey(ref))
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
