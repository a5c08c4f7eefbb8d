package cache

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
	"golang.org/x/sync/errgroup"
	"oras.land/oras-go/v2/errdef"

	"rcache/internal/parallel"
)

// docs/other-formats.md specifies how an object is stored.
const (
	objectType        = "application/vnd.rcache.object.v1"
	keyAnnotation     = "rcache.key"
	dataAnnotation    = "rcache.data"
	deletedAnnotation = "rcache.deleted"

	longestTag   = 128
	readableTag  = 94 // what a longer tag keeps of its start
	listRequests = 32
)

// ociStore keeps each object as a tagged artifact of one repository, so that
// the registry's garbage collector sees all that is in use.
type ociStore struct {
	*Registry
	configMu     sync.Mutex
	storedConfig atomic.Pointer[manifestForm] // the form whose configuration blob the registry has

	refusesArtifacts atomic.Bool
	refusesDelete    atomic.Bool

	// notTheirBlob has the keys that end in a digest, but were seen to be deleted or to hold other content.
	notTheirBlob sync.Map
}

func openOCI(u *url.URL, opts Options) (Store, error) {
	registry, err := openRegistry(u, opts)
	if err != nil {
		return nil, err
	}
	s := &ociStore{Registry: registry}
	s.server = newServer(s, registry.repo.Reference.Host())
	return retrying{s, s.server}, nil
}

func ociStoreOf(s Store) *ociStore {
	if both, ok := s.(*twoWay); ok {
		s = both.current()
	}
	if wrapped, ok := s.(retrying); ok {
		s = wrapped.Store
	}
	store, _ := s.(*ociStore)
	return store
}

// An ociObject is what a manifest says.
type ociObject struct {
	Info
	manifest oci.Descriptor
	layer    digest.Digest // empty if the content is in data
	data     []byte
}

// escapeTag keeps prefixes, so that a listing can pass over tags unread.
func escapeTag(key string) string {
	var tag strings.Builder
	for i, c := range []byte(key) {
		switch {
		case 'a' <= c|0x20 && c|0x20 <= 'z', '0' <= c && c <= '9', i > 0 && (c == '.' || c == '-'):
			tag.WriteByte(c)
		case c == '/':
			tag.WriteString("__")
		default:
			fmt.Fprintf(&tag, "_%02X", c)
		}
	}
	return tag.String()
}

func tagOf(key string) string {
	tag := escapeTag(key)
	if len(tag) > longestTag {
		tag = (tag[:readableTag] + "_-" + digest.FromString(key).Encoded())[:longestTag]
	}
	return tag
}

func digestInKey(key string) digest.Digest {
	return digest.NewDigestFromEncoded(digest.SHA256, path.Base(key))
}

func (s *ociStore) Location(key string) string {
	return strings.TrimSuffix(s.String()+"/"+key, "/")
}

// object reports a tag that is another program's, or marks a deletion, as not found.
func (s *ociStore) object(ctx context.Context, tag string) (ociObject, error) {
	m, self, err := s.manifest(ctx, tag)
	if err != nil {
		return ociObject{}, err
	}
	o := ociObject{Info: Info{Key: m.Annotations[keyAnnotation]}, manifest: self}
	knownForm := m.ArtifactType == artifactForm.artifactType || m.ArtifactType == imageForm.artifactType
	if !knownForm || !validKey(o.Key) || tagOf(o.Key) != tag || m.Annotations[deletedAnnotation] != "" {
		return o, errdef.ErrNotFound
	}
	o.ModTime, _ = time.Parse(time.RFC3339, m.Annotations[oci.AnnotationCreated]) // zero if it does not say
	if inline, ok := m.Annotations[dataAnnotation]; ok {
		o.data, err = base64.StdEncoding.DecodeString(inline)
		o.Size = int64(len(o.data))
		return o, err
	}
	if len(m.Layers) != 1 {
		return o, fmt.Errorf("its manifest has %d layers; upgrade rcache", len(m.Layers))
	}
	o.layer = m.Layers[0].Digest
	o.Size = m.Layers[0].Size
	return o, nil
}

func (s *ociStore) find(ctx context.Context, op, key string) (ociObject, error) {
	if err := checkKey(s, op, key); err != nil {
		return ociObject{}, err
	}
	o, err := s.object(ctx, tagOf(key))
	if err == nil || errors.Is(err, errdef.ErrNotFound) {
		s.noteLayer(key, o.layer)
	}
	return o, s.fail(ctx, op, s.Location(key), err)
}

// noteLayer remembers whether the object at key is the blob that its name suggests.
func (s *ociStore) noteLayer(key string, layer digest.Digest) {
	named := digestInKey(key)
	if layer == named {
		s.notTheirBlob.Delete(key)
	} else if named.Validate() == nil {
		s.notTheirBlob.Store(key, true)
	}
}

// Get takes an object that is named by its digest straight from the registry's
// blobs, since Docker Hub and others ration the reads of manifests. Such an
// object may thus be readable after another process has deleted it.
func (s *ociStore) Get(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error) {
	named := digestInKey(key)
	_, differs := s.notTheirBlob.Load(key)
	if !differs && validKey(key) && named.Validate() == nil {
		part, err := s.blob(ctx, s.Location(key), named, offset, length)
		if !errors.Is(err, ErrNotFound) {
			return part, err
		}
	}
	o, err := s.find(ctx, "read", key)
	if err != nil {
		return nil, err
	}
	if o.layer == "" {
		return limit(io.NopCloser(bytes.NewReader(o.data[min(offset, o.Size):])), length), nil
	}
	return s.blob(ctx, s.Location(key), o.layer, offset, length)
}

// Stat asks for the layer too, since a registry can lose one and keep its manifest.
func (s *ociStore) Stat(ctx context.Context, key string) (Info, error) {
	o, err := s.find(ctx, "stat", key)
	if err == nil && o.layer != "" {
		_, err = s.repo.Blobs().Resolve(ctx, o.layer.String())
		err = s.fail(ctx, "stat", s.Location(key), err)
	}
	return o.Info, err
}

// List reads all tags, as registries do not agree on their order, and then the
// manifest of each that matches.
func (s *ociStore) List(ctx context.Context, prefix string) iter.Seq2[Info, error] {
	return s.list(ctx, prefix, nil)
}

// list gives only the key of an object that is presumed to exist and has a tag.
func (s *ociStore) list(ctx context.Context, prefix string, presumed []string) iter.Seq2[Info, error] {
	presumedByTag := map[string]string{}
	for _, key := range presumed {
		presumedByTag[tagOf(key)] = key
	}
	return func(yield func(Info, error) bool) {
		if !validPrefix(prefix) {
			yield(Info{}, &Error{"list", keyAsGiven(s, prefix), ErrInvalidKey, nil})
			return
		}
		tags, err := s.Tags(ctx)
		if err != nil {
			yield(Info{}, err)
			return
		}
		start := fmt.Sprintf("%.*s", readableTag, escapeTag(prefix))
		tags = slices.DeleteFunc(tags, func(tag string) bool { return !strings.HasPrefix(tag, start) })
		for batch := range slices.Chunk(tags, 32*listRequests) {
			infos, err := s.describe(ctx, batch, presumedByTag)
			if err != nil {
				yield(Info{}, err)
				return
			}
			for _, info := range infos {
				if info.Key != "" && strings.HasPrefix(info.Key, prefix) && !yield(info, nil) {
					return
				}
			}
		}
	}
}

// describe leaves the place of a tag empty if it names no object.
func (s *ociStore) describe(ctx context.Context, tags []string, presumed map[string]string) ([]Info, error) {
	infos := make([]Info, len(tags))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallel.Width(listRequests))
	for i, tag := range tags {
		infos[i].Key = presumed[tag]
		if infos[i].Key != "" {
			continue
		}
		group.Go(func() error {
			return s.server.retry(ctx, "list", s.String()+":"+tag, func() error {
				o, err := s.object(ctx, tag)
				if errors.Is(err, errdef.ErrNotFound) {
					return nil
				}
				infos[i] = o.Info
				return s.fail(ctx, "list", s.String()+":"+tag, err)
			})
		})
	}
	return infos, group.Wait()
}
