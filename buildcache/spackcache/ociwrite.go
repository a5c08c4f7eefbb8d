package spackcache

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"time"

	json "github.com/go-json-experiment/json/v1"
	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"rcache/buildcache"
	"rcache/buildcache/internal/layout"
	"rcache/cache"
	"rcache/internal/disk"
	"rcache/spec"
	processor "rcache/spec/target"
	"rcache/verify"
)

// This file writes Spack's layout in a registry.

const indexTag = "index" + tagSuffix

// An image is not signed, so any signer will do.
func (*images) checkSigner(verify.Signer) error { return nil }

func (l *images) announce(ctx context.Context, _ verify.Signer) error {
	return layout.Converge(func() (bool, error) { return l.renewIndex(ctx) })
}

// tagOf is where Spack looks for a package. Of a name that is too long it keeps both ends.
func tagOf(ref buildcache.Ref) string {
	const half = 64
	name := fmt.Sprintf("%s-%s-%s%s", ref.Name, ref.Version, ref.Hash, tagSuffix)
	tag := regexp.MustCompile(`[^\w.-]`).ReplaceAllString(name, "_")
	if len(tag) > 2*half {
		return tag[:half] + tag[len(tag)-half:]
	}
	return tag
}

// push writes an image with one layer. Spack's own also have the dependencies, which it does not read.
func (l *images) push(
	ctx context.Context, _ cache.Store, pkg buildcache.Package, pack buildcache.TarFunc, _ verify.Signer, jobs int,
) (*buildcache.ForeignEntry, error) {
	file, err := disk.Scratch()
	if err != nil {
		return nil, err
	}
	defer file.Close()
	stored, plain := verify.NewHasher(), verify.NewHasher()
	packed, err := writeTarball(pkg, pack, io.MultiWriter(file, stored), plain, jobs)
	if err != nil {
		return nil, err
	}
	if pkg.Packed != nil {
		pkg.Packed(stored.Size())
	}
	layer := oci.Descriptor{MediaType: oci.MediaTypeImageLayerGzip, Size: stored.Size()}
	layer.Digest = digest.Digest(stored.Digest().String())
	if _, err := l.registry.PutBlob(ctx, layer, file); err != nil {
		return nil, err
	}
	config, err := imageConfig(packed, layer, plain.Digest())
	if err != nil {
		return nil, err
	}
	tag := tagOf(packed.Manifest.Ref)
	if err := l.registry.PutImage(ctx, tag, config, layer); err != nil {
		return nil, err
	}
	blob := buildcache.Blob{Digest: stored.Digest(), Size: stored.Size()}
	return l.tarballOf(blob, packed.Node).entry([]byte(tag), packed.Manifest.Built, additionsOf(packed)), nil
}

// imageConfig joins an image's configuration with the spec, and with what Spack says of an archive.
func imageConfig(packed *buildcache.ForeignEntry, layer oci.Descriptor, plain verify.Digest) ([]byte, error) {
	type checksum struct {
		Algorithm string `json:"hash_algorithm"`
		Hash      string `json:"hash"`
	}
	own := struct {
		oci.Image
		Layout      int        `json:"buildcache_layout_version"`
		Checksum    checksum   `json:"binary_cache_checksum"`
		Size        int64      `json:"archive_size"`
		Time        time.Time  `json:"archive_timestamp"`
		Compression string     `json:"archive_compression"`
		Ours        *additions `json:"rcache"`
	}{
		Layout: currentVersion, Checksum: checksum{"sha256", layer.Digest.Encoded()}, Size: layer.Size,
		Time: packed.Manifest.Built, Compression: "gzip", Ours: additionsOf(packed),
	}
	own.Platform = oci.Platform{OS: "linux", Architecture: processor.ImageArchitecture(packed.Node.Arch.Target)}
	own.RootFS = oci.RootFS{Type: "layers", DiffIDs: []digest.Digest{digest.Digest(plain.String())}}
	own.Config.Env = []string{"PATH=/usr/bin:/bin"} // Spack expects the list

	// Both are read into one object.
	fields := map[string]json.RawMessage{}
	ownText, _ := json.Marshal(own) // texts and numbers always encode
	specText, err := packed.Node.MarshalJSON()
	if err != nil {
		return nil, err
	}
	for _, text := range [][]byte{ownText, specText} {
		if err := json.Unmarshal(text, &fields); err != nil {
			return nil, err
		}
	}
	return json.Marshal(fields)
}

// written does not ask for a signature, as this layout has no place for one.
func (l *images) written(ctx context.Context, ref buildcache.Ref, _ verify.Policy) *buildcache.ForeignEntry {
	found, _ := l.open(ctx, verify.Policy{AllowUnsigned: true}, tagOf(ref), ref) // one that fails is as good as absent
	return found
}

func (l *images) remove(ctx context.Context, ref buildcache.Ref) (bool, error) {
	err := l.registry.DeleteManifest(ctx, tagOf(ref))
	if layout.IsAbsent(err) && !errors.Is(err, cache.ErrDenied) {
		return false, nil
	}
	return true, err
}

// renewIndex writes the index as the one layer of an image, which is labelled as a tarball and is none.
func (l *images) renewIndex(ctx context.Context) (wrote bool, err error) {
	stored, err := l.readIndex(ctx)
	if errors.Is(err, cache.ErrUnreachable) {
		return false, err
	}
	tags, err := (&images{Cache: l.Cache, registry: l.registry}).readTags(ctx) // as they are now
	if err != nil {
		return false, err
	}
	var listed []buildcache.Listed
	for hash := range tags {
		listed = append(listed, buildcache.Listed{Ref: buildcache.Ref{Hash: hash}})
	}
	index, err := renewedIndex(stored, listed, func(item buildcache.Listed) (*spec.Node, error) {
		img, err := l.read(ctx, tags[item.Hash])
		node := &spec.Node{}
		if err == nil {
			err = node.UnmarshalJSON(img.config)
		}
		if err != nil {
			return nil, passOver(ctx, l.Cache, fmt.Errorf("%s is left out of Spack's index: %w", tags[item.Hash], err))
		}
		return node, nil
	})
	if index == nil {
		return false, err
	}
	layer := oci.Descriptor{MediaType: oci.MediaTypeImageLayerGzip, Digest: digest.FromBytes(index)}
	layer.Size = int64(len(index))
	if _, err := l.registry.PutBlob(ctx, layer, bytes.NewReader(index)); err != nil {
		return false, err
	}
	return true, l.registry.PutImage(ctx, indexTag, []byte("{}"), layer)
}

func (l *images) readIndex(ctx context.Context) ([]byte, error) {
	m, err := l.registry.Manifest(ctx, indexTag)
	if err != nil || len(m.Layers) == 0 {
		return nil, err
	}
	body, err := l.registry.Blob(ctx, m.Layers[0].Digest.String(), 0, largestIndex)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return io.ReadAll(body)
}
