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

// A manifestForm is a way to spell the manifest of an object.
type manifestForm struct {
	artifactType   string
	configType     string
	layerType      string
	emptyLayerType string
	// config is the configuration of every object, and the layer of one that needs none.
	config string
}

var (
	// artifactForm tells other programs what an object is.
	artifactForm = manifestForm{
		artifactType:   objectType,
		configType:     oci.MediaTypeEmptyJSON,
		layerType:      "application/octet-stream",
		emptyLayerType: oci.MediaTypeEmptyJSON,
		config:         "{}",
	}
	// imageForm suits registries, such as GitLab's, that take only the media types that they know.
	imageForm = manifestForm{
		configType:     oci.MediaTypeImageConfig,
		layerType:      oci.MediaTypeImageLayer,
		emptyLayerType: oci.MediaTypeImageLayer,
		config:         `{"architecture":"unknown","os":"unknown","rootfs":{"type":"layers","diff_ids":[]}}`,
	}
)

func (f *manifestForm) configBlob() oci.Descriptor {
	return content.NewDescriptorFromBytes(f.configType, []byte(f.config))
}

// manifest returns the manifest of an object. Its layer has no digest if the annotations hold the content.
func (f *manifestForm) manifest(layer oci.Descriptor, annotations map[string]string) ([]byte, error) {
	layer.MediaType = f.layerType
	if layer.Digest == "" {
		layer = f.configBlob()
		layer.MediaType = f.emptyLayerType
	}
	return json.Marshal(oci.Manifest{
		Versioned:    specs.Versioned{SchemaVersion: 2},
		MediaType:    oci.MediaTypeImageManifest,
		ArtifactType: f.artifactType,
		Config:       f.configBlob(),
		Layers:       []oci.Descriptor{layer},
		Annotations:  annotations,
	})
}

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
		annotations := map[string]string{dataAnnotation: base64.StdEncoding.EncodeToString(data)}
		return s.putManifest(ctx, key, oci.Descriptor{}, annotations)
	}
	layer := oci.Descriptor{Digest: sum, Size: size}
	if err := s.putBlob(ctx, layer, newSource(ctx, src, 0, size), size > largestBlindUpload); err != nil {
		return err
	}
	return s.putManifest(ctx, key, layer, map[string]string{})
}

// hasBlob is false after an error too, which the upload then reports better.
func (r *Registry) hasBlob(ctx context.Context, blob oci.Descriptor) bool {
	found, err := r.repo.Blobs().Resolve(ctx, blob.Digest.String())
	return err == nil && found.Size == blob.Size
}

func (r *Registry) putBlob(ctx context.Context, blob oci.Descriptor, data io.Reader, askFirst bool) error {
	if askFirst && r.hasBlob(ctx, blob) {
		return nil
	}
	if blob.Size > largeUpload {
		ctx = httpx.Patiently(ctx)
	}
	err := r.repo.Blobs().Push(ctx, blob, data)
	answer, ok := errors.AsType[*errcode.ErrorResponse](err)
	if ok && answer.Method == http.MethodPut && answer.StatusCode == http.StatusUnauthorized {
		return errTokenExpired // The registry let the upload begin, and the library renews no token in between.
	}
	return err
}

// putConfig uploads the configuration blob of a form, unless the registry is known to have it.
func (s *ociStore) putConfig(ctx context.Context, form *manifestForm) error {
	s.configMu.Lock()
	defer s.configMu.Unlock()
	if s.storedConfig.Load() == form {
		return nil
	}
	if err := s.putBlob(ctx, form.configBlob(), bytes.NewReader([]byte(form.config)), true); err != nil {
		return err
	}
	s.storedConfig.Store(form)
	return nil
}

// putManifest keeps to artifactForm where the registry takes it, as earlier releases read no other.
func (s *ociStore) putManifest(
	ctx context.Context, key string, layer oci.Descriptor, annotations map[string]string,
) error {
	annotations[keyAnnotation] = key
	annotations[oci.AnnotationCreated] = time.Now().UTC().Format(time.RFC3339Nano)
	s.noteLayer(key, layer.Digest)
	if !s.refusesArtifacts.Load() {
		err := s.putForm(ctx, &artifactForm, key, layer, annotations)
		if !refusesForm(err) {
			return err
		}
	}
	err := s.putForm(ctx, &imageForm, key, layer, annotations)
	if err == nil {
		s.refusesArtifacts.Store(true)
	}
	return err
}

func refusesForm(err error) bool {
	answer, ok := errors.AsType[*errcode.ErrorResponse](err)
	if ok && answer.StatusCode == http.StatusUnsupportedMediaType {
		return true
	}
	return hasCode(err, errcode.ErrorCodeManifestInvalid)
}

func (s *ociStore) putForm(
	ctx context.Context, form *manifestForm, key string, layer oci.Descriptor, annotations map[string]string,
) error {
	if err := s.putConfig(ctx, form); err != nil {
		return err
	}
	data, err := form.manifest(layer, annotations)
	if err != nil {
		return err
	}
	self := content.NewDescriptorFromBytes(oci.MediaTypeImageManifest, data)
	if err := s.repo.PushReference(ctx, self, bytes.NewReader(data), tagOf(key)); err != nil {
		s.storedConfig.Store(nil) // A collector may have taken it.
		return err
	}
	return nil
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
	location := s.Location(o.Key)
	s.noteLayer(o.Key, "")
	if !s.refusesDelete.Load() {
		err := s.fail(ctx, "delete", location, s.repo.Manifests().Delete(ctx, o.manifest))
		if err == nil || errors.Is(err, ErrNotFound) || errors.Is(err, ErrUnreachable) || ctx.Err() != nil {
			return err
		}
		s.refusesDelete.Store(true)
	}
	err := s.putManifest(ctx, o.Key, oci.Descriptor{}, map[string]string{deletedAnnotation: "true"})
	return s.fail(ctx, "delete", location, err)
}
