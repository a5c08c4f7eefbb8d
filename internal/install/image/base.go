package image

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	json "github.com/go-json-experiment/json/v1"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
	layout "oras.land/oras-go/v2/content/oci"

	"rcache/cache"
	"rcache/internal/disk"
	"rcache/internal/parallel"
	"rcache/internal/text/redact"
	"rcache/verify"
)

// This file reads the image that a container starts from.

// largestDocument bounds a manifest or a configuration.
const largestDocument = 4 << 20

// An origin is a registry or a file that has an image.
type origin struct {
	top  oci.Descriptor // a manifest, or an index of them
	open func(context.Context, oci.Descriptor) (io.ReadCloser, error)
}

func (m *making) openBase(ctx context.Context) (*origin, error) {
	if isInRegistry(m.Base) {
		return m.openBaseInRegistry(ctx)
	}
	if !disk.Resolves(m.Base) {
		return nil, errors.New("there is no such file; write an image of a registry as oci://HOST/REPOSITORY:TAG")
	}
	archive, err := layout.NewFromTar(ctx, m.Base)
	if err != nil {
		return nil, fmt.Errorf("it is no OCI archive, as `skopeo copy IMAGE oci-archive:FILE:TAG` writes: %w", err)
	}
	var tags []string
	err = archive.Tags(ctx, "", func(page []string) error {
		tags = append(tags, page...)
		return nil
	})
	if err != nil || len(tags) != 1 {
		return nil, errors.Join(fmt.Errorf("it must have one image with a tag, and has %d", len(tags)), err)
	}
	top, err := archive.Resolve(ctx, tags[0])
	return &origin{top, archive.Fetch}, err
}

func (m *making) openBaseInRegistry(ctx context.Context) (*origin, error) {
	from, err := openRepository(m.w, m.Base)
	if err != nil {
		return nil, err
	}
	_, top, err := from.Document(ctx, from.name.Reference)
	return &origin{top, func(ctx context.Context, d oci.Descriptor) (io.ReadCloser, error) {
		if !isIndex(d) && !strings.Contains(d.MediaType, "manifest") {
			return from.Blob(ctx, d.Digest.String(), 0, cache.ToEnd)
		}
		text, _, err := from.Document(ctx, d.Digest.String())
		return io.NopCloser(bytes.NewReader(text)), err
	}}, err
}

func isIndex(d oci.Descriptor) bool {
	return d.MediaType == oci.MediaTypeImageIndex || strings.Contains(d.MediaType, "manifest.list")
}

// copyTo checks what it copies against its digest.
func (o *origin) copyTo(ctx context.Context, w io.Writer, d oci.Descriptor) error {
	want, err := verify.ParseDigest(d.Digest.String())
	if err != nil {
		return err
	}
	body, err := o.open(ctx, d)
	if err != nil {
		return err
	}
	defer body.Close()
	_, err = io.Copy(w, verify.NewReader(body, want, d.Size))
	return err
}

func readDocument[T any](ctx context.Context, from *origin, d oci.Descriptor) (document T, err error) {
	if d.Size > largestDocument {
		return document, fmt.Errorf("its %s has over 4 MiB", d.MediaType)
	}
	var text bytes.Buffer
	if err := from.copyTo(ctx, &text, d); err != nil {
		return document, err
	}
	return document, json.Unmarshal(text.Bytes(), &document)
}

// startFromBase returns the base image, or an empty one, once it is known to serve the packages.
func (m *making) startFromBase(ctx context.Context) (*container, error) {
	if m.Base == "" {
		m.warnOfNoBase()
		return &container{config: oci.Image{Platform: m.platform(), RootFS: oci.RootFS{Type: "layers"}}}, nil
	}
	image, err := m.readBase(ctx)
	if err != nil {
		return nil, fmt.Errorf("the base image %s: %w", redact.URL(m.Base), err)
	}
	return image, m.checkBase(ctx, image)
}

func (m *making) readBase(ctx context.Context) (*container, error) {
	from, err := m.openBase(ctx)
	if err != nil {
		return nil, err
	}
	chosen := from.top
	if isIndex(chosen) {
		index, err := readDocument[oci.Index](ctx, from, chosen)
		if err != nil {
			return nil, err
		}
		i := slices.IndexFunc(index.Manifests, func(d oci.Descriptor) bool { return m.suits(d.Platform) })
		if i < 0 {
			return nil, fmt.Errorf("it has no image for linux/%s", m.platform().Architecture)
		}
		chosen = index.Manifests[i]
	}
	manifest, err := readDocument[oci.Manifest](ctx, from, chosen)
	if err != nil {
		return nil, err
	}
	config, err := readDocument[oci.Image](ctx, from, manifest.Config)
	if err != nil {
		return nil, err
	}
	if !m.suits(&config.Platform) {
		const format = "it is for %s/%s, and the packages are for linux/%s"
		return nil, fmt.Errorf(format, config.OS, config.Architecture, m.platform().Architecture)
	}
	const downloadsAtOnce = 4
	layers, errs := parallel.Attempt(downloadsAtOnce, manifest.Layers, func(d oci.Descriptor) (layer, error) {
		return m.copyLayer(ctx, from, d)
	})
	return &container{config, layers}, errors.Join(errs...)
}

func (m *making) suits(p *oci.Platform) bool {
	return p != nil && p.OS == m.platform().OS && p.Architecture == m.platform().Architecture
}

func (m *making) copyLayer(ctx context.Context, from *origin, d oci.Descriptor) (layer, error) {
	file, err := os.CreateTemp(m.scratch, "base-")
	if err != nil {
		return layer{}, err
	}
	err = from.copyTo(ctx, file, d)
	// Docker's layers are the same under another name, which an OCI manifest may not have.
	d.MediaType = strings.NewReplacer(
		"application/vnd.docker.image.rootfs.diff.tar.gzip", oci.MediaTypeImageLayerGzip,
		"application/vnd.docker.image.rootfs.diff.tar", oci.MediaTypeImageLayer,
	).Replace(d.MediaType)
	return layer{Descriptor: d, path: file.Name()}, errors.Join(err, file.Close())
}
