package cache

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"io"
	"net/http"
	"time"

	json "github.com/go-json-experiment/json/v1"
	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/registry/remote/errcode"

	"rcache/internal/httpx"
)

const (
	// An object up to this size travels in its manifest: one request, not three.
	largestInlineObject = 64 << 10
	// For a layer above this size, it pays to ask whether the registry has it.
	largestBlindUpload = 4 << 20
)

var errTokenExpired = httpx.Stale(errors.New("the registry's token expired during an upload"))

// emptyBlob is the configuration of every artifact, and the layer of one that needs none.
var emptyBlob = oci.Descriptor{MediaType: oci.MediaTypeEmptyJSON, Digest: oci.DescriptorEmptyJSON.Digest, Size: oci.DescriptorEmptyJSON.Size}

func (s *ociStore) Put(ctx context.Context, key string, src io.ReaderAt, size int64) error {
	if err := checkKey(s, "write", key); err != nil {
		return err
	}
	return s.fail(ctx, "write", s.Location(key), s.put(ctx, key, src, size))
}

func (s *ociStore) put(ctx context.Context, key string, src io.ReaderAt, size int64) error {
	sum, err := digest.FromReader(newSource(ctx, src, 0, size))
	if err != nil {
		return err
	}
	if size == 0 || size <= largestInlineObject && sum != digestInKey(key) {
		data, err := io.ReadAll(newSource(ctx, src, 0, size))
		if err != nil {
			return err
		}
		return s.putManifest(ctx, key, emptyBlob, map[string]string{dataAnnotation: base64.StdEncoding.EncodeToString(data)})
	}
	layer := oci.Descriptor{MediaType: "application/octet-stream", Digest: sum, Size: size}
	if err := s.putBlob(ctx, layer, newSource(ctx, src, 0, size), size > largestBlindUpload); err != nil {
		return err
	}
	return s.putManifest(ctx, key, layer, map[string]string{})
}

func (s *ociStore) putBlob(ctx context.Context, blob oci.Descriptor, data io.Reader, askFirst bool) error {
	if askFirst {
		// Whatever kept it from answering, the upload reports better.
		if found, err := s.repo.Blobs().Resolve(ctx, blob.Digest.String()); err == nil && found.Size == blob.Size {
			return nil
		}
	}
	if blob.Size > largeUpload {
		ctx = httpx.Patiently(ctx)
	}
	err := s.repo.Blobs().Push(ctx, blob, data)
	if answer, ok := errors.AsType[*errcode.ErrorResponse](err); ok && answer.Method == http.MethodPut && answer.StatusCode == http.StatusUnauthorized {
		return errTokenExpired // the registry let the upload begin, and the library does not renew a token in between
	}
	return err
}

func (s *ociStore) putEmptyBlob(ctx context.Context) error {
	s.emptyBlobMu.Lock()
	defer s.emptyBlobMu.Unlock()
	if s.hasEmptyBlob.Load() {
		return nil
	}
	err := s.putBlob(ctx, emptyBlob, bytes.NewReader(oci.DescriptorEmptyJSON.Data), true)
	s.hasEmptyBlob.Store(err == nil)
	return err
}

func (s *ociStore) putManifest(ctx context.Context, key string, layer oci.Descriptor, annotations map[string]string) error {
	if err := s.putEmptyBlob(ctx); err != nil {
		return err
	}
	annotations[keyAnnotation], annotations[oci.AnnotationCreated] = key, time.Now().UTC().Format(time.RFC3339Nano)
	data, err := json.Marshal(oci.Manifest{
		Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: oci.MediaTypeImageManifest, ArtifactType: objectType,
		Config: emptyBlob, Layers: []oci.Descriptor{layer}, Annotations: annotations,
	})
	if err != nil {
		return err
	}
	s.blobs.Delete(key)
	err = s.repo.PushReference(ctx, content.NewDescriptorFromBytes(oci.MediaTypeImageManifest, data), bytes.NewReader(data), tagOf(key))
	if err != nil {
		s.hasEmptyBlob.Store(false) // a collector may have taken it
	}
	return err
}

// Delete removes the manifest. Many registries let nobody do that, or not those
// who push; the tag is then moved to a manifest that says the object is gone.
func (s *ociStore) Delete(ctx context.Context, key string) error {
	o, err := s.find(ctx, "delete", key)
	if err == nil {
		err = s.delete(ctx, o)
	}
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}

func (s *ociStore) delete(ctx context.Context, o ociObject) error {
	s.blobs.Delete(o.Key)
	if !s.refusesDelete.Load() {
		err := s.fail(ctx, "delete", s.Location(o.Key), s.repo.Manifests().Delete(ctx, o.manifest))
		if err == nil || errors.Is(err, ErrNotFound) || errors.Is(err, ErrUnreachable) || ctx.Err() != nil {
			return err
		}
		s.refusesDelete.Store(true)
	}
	return s.fail(ctx, "delete", s.Location(o.Key), s.putManifest(ctx, o.Key, emptyBlob, map[string]string{deletedAnnotation: "true"}))
}
