package cache

import (
	"bytes"
	"context"
	"fmt"
	"io"

	json "github.com/go-json-experiment/json/v1"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/content"
)

// This file reads and writes whole images, for layouts other than a Store's.

// Document returns the manifest, or the index of manifests, that a tag or a digest names.
func (r *Registry) Document(ctx context.Context, reference string) (data []byte, self oci.Descriptor, err error) {
	location := r.String() + ":" + reference
	err = r.server.retry(ctx, "read", location, func() error {
		data, self, err = r.document(ctx, reference)
		return r.fail(ctx, "read", location, err)
	})
	return data, self, err
}

func (r *Registry) document(ctx context.Context, reference string) ([]byte, oci.Descriptor, error) {
	self, body, err := r.repo.FetchReference(ctx, reference)
	if err != nil {
		return nil, self, err
	}
	defer body.Close()
	if self.Size > largestManifest {
		return nil, self, fmt.Errorf("%w: its manifest has %d bytes", ErrTooLarge, self.Size)
	}
	data, err := content.ReadAll(body, self)
	return data, self, err
}

// PutBlob uploads a blob unless the registry has it, and reports whether it did.
func (r *Registry) PutBlob(ctx context.Context, blob oci.Descriptor, src io.ReaderAt) (isSent bool, err error) {
	location := r.String() + "@" + blob.Digest.String()
	err = r.server.retry(ctx, "write", location, func() error {
		if isSent = !r.hasBlob(ctx, blob); !isSent {
			return nil
		}
		return r.fail(ctx, "write", location, r.putBlob(ctx, blob, newSource(ctx, src, 0, blob.Size), false))
	})
	return isSent, err
}

// PutManifest gives a tag to an image manifest, whose blobs must be there.
func (r *Registry) PutManifest(ctx context.Context, tag string, manifest []byte) error {
	location := r.String() + ":" + tag
	self := content.NewDescriptorFromBytes(oci.MediaTypeImageManifest, manifest)
	return r.server.retry(ctx, "write", location, func() error {
		return r.fail(ctx, "write", location, r.repo.PushReference(ctx, self, bytes.NewReader(manifest), tag))
	})
}

// DeleteManifest removes the manifest that a tag names. Many registries let nobody do that.
func (r *Registry) DeleteManifest(ctx context.Context, tag string) error {
	_, self, err := r.Document(ctx, tag)
	if err != nil {
		return err
	}
	location := r.String() + ":" + tag
	return r.server.retry(ctx, "delete", location, func() error {
		return r.fail(ctx, "delete", location, r.repo.Manifests().Delete(ctx, self))
	})
}

// PutImage uploads a configuration, and tags a manifest of it and of layers that are there.
func (r *Registry) PutImage(ctx context.Context, tag string, config []byte, layers ...oci.Descriptor) error {
	described := content.NewDescriptorFromBytes(oci.MediaTypeImageConfig, config)
	if _, err := r.PutBlob(ctx, described, bytes.NewReader(config)); err != nil {
		return err
	}
	return r.PutManifest(ctx, tag, ImageManifest(described, layers))
}

// ImageManifest returns the manifest of an image.
func ImageManifest(config oci.Descriptor, layers []oci.Descriptor) []byte {
	manifest := oci.Manifest{MediaType: oci.MediaTypeImageManifest, Config: config, Layers: layers}
	manifest.SchemaVersion = 2
	text, _ := json.Marshal(manifest) // texts and numbers always encode
	return text
}
