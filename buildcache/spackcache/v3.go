package spackcache

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	json "github.com/go-json-experiment/json/v1"

	"rcache/buildcache"
	"rcache/buildcache/internal/layout"
	"rcache/cache"
	"rcache/spec"
	"rcache/verify"
)

const (
	layoutKey      = "v3/layout.json"
	specsFolder    = "v3/manifests/spec/"
	keysFolder     = "v3/manifests/key/"
	indexKey       = "v3/manifests/index/index.manifest.json"
	keyIndexKey    = keysFolder + "keys.manifest.json"
	specSuffix     = ".spec.manifest.json"
	keySuffix      = ".key.manifest.json"
	currentVersion = 3

	tarballType  = "application/vnd.spack.install.v2.tar+gzip"
	specType     = "application/vnd.spack.spec.v5+json"
	indexType    = "application/vnd.spack.db.v8+json"
	keyType      = "application/pgp-keys"
	keyIndexType = "application/vnd.spack.keyindex.v1+json"
)

// A manifest names the blobs of a package, an index or a key.
type manifest struct {
	Version int        `json:"version"`
	Data    []blob     `json:"data"`
	Ours    *additions `json:"rcache,omitempty"`
}

type blob struct {
	Size        int64  `json:"contentLength"`
	Type        string `json:"mediaType"`
	Compression string `json:"compression"`
	Algorithm   string `json:"checksumAlgorithm"`
	Checksum    string `json:"checksum"`
}

func blobKey(d verify.Digest) string { return "blobs/sha256/" + d.Hex()[:2] + "/" + d.Hex() }

func specKey(ref buildcache.Ref) string {
	file := spec.FileName(ref.Name + "-" + ref.Version.String() + "-" + ref.Hash)
	return specsFolder + spec.FileName(ref.Name) + "/" + file + specSuffix
}

// parseSpecKey reports false for anything else that was left among the manifests.
func parseSpecKey(key string) (buildcache.Ref, bool) {
	name := path.Base(path.Dir(key))
	rest, hash := cutHash(strings.TrimSuffix(path.Base(key), specSuffix))
	text := strings.TrimPrefix(rest, name+"-")
	if at := strings.LastIndexByte(text, '_'); at > 0 {
		if ref, _ := spec.ParseVersion(text[:at]); ref.GitRef() != "" {
			text = text[:at] + "=" + text[at+1:]
		}
	}
	version, err := spec.ParseVersion(text)
	ref := buildcache.Ref{Name: name, Version: version, Hash: hash}
	return ref, err == nil && hash != "" && specKey(ref) == key
}

func parseManifest(text []byte) (*manifest, error) {
	var m manifest
	if err := json.Unmarshal(text, &m); err != nil {
		return nil, damaged("its manifest: %v", err)
	}
	if m.Version != currentVersion {
		return nil, fmt.Errorf("%w: a Spack manifest of version %d; rcache reads %d",
			errors.ErrUnsupported, m.Version, currentVersion)
	}
	return &m, nil
}

// find returns the first blob of a media type.
func (m *manifest) find(mediaType string) (buildcache.Blob, error) {
	for _, b := range m.Data {
		if b.Type == mediaType {
			digest, err := verify.ParseDigest(b.Algorithm + ":" + b.Checksum)
			if err != nil {
				return buildcache.Blob{}, damaged("%v", err)
			}
			return buildcache.Blob{Digest: digest, Size: b.Size}, nil
		}
	}
	return buildcache.Blob{}, fmt.Errorf("%w: the manifest has no %s", errors.ErrUnsupported, mediaType)
}

// read returns the content of a small blob, which matches the manifest.
func (m *manifest) read(ctx context.Context, store cache.Store, mediaType string, limit int64) ([]byte, error) {
	b, err := m.find(mediaType)
	if err != nil {
		return nil, err
	}
	data, err := cache.ReadAll(ctx, store, blobKey(b.Digest), limit)
	if errors.Is(err, cache.ErrNotFound) {
		return nil, damaged("%s is missing", blobKey(b.Digest))
	} else if err != nil {
		return nil, err
	}
	if err = b.Digest.Check(data); err == nil {
		data, err = unzip(data, limit)
	}
	if err != nil {
		return nil, damaged("%s: %v", blobKey(b.Digest), err)
	}
	return data, nil
}

// readUnverified returns a blob of the manifest at key, whoever wrote that.
func readUnverified(ctx context.Context, store cache.Store, key, mediaType string, limit int64) ([]byte, error) {
	stored, err := cache.ReadAll(ctx, store, key, largestManifest)
	if err != nil {
		return nil, err
	}
	m, err := parseManifest(verify.UnverifiedText(stored))
	if err == nil {
		stored, err = m.read(ctx, store, mediaType, limit)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", store.Location(key), err)
	}
	return stored, nil
}

// v3 is the layout of Spack 1.x.
type v3 struct {
	*buildcache.Cache
	listable bool
	index    memo[[]buildcache.Listed]
}

func probeV3(ctx context.Context, c *buildcache.Cache) (reader, error) {
	for _, err := range c.Store.List(ctx, specsFolder) {
		if !cache.CannotList(err) {
			return &v3{Cache: c, listable: true}, err
		}
		stat := func(key string) (cache.Info, error) { return c.Store.Stat(ctx, key) }
		_, errs := layout.Each([]string{layoutKey, indexKey}, stat)
		for _, err := range errs {
			if !layout.IsAbsent(err) {
				return &v3{Cache: c}, err
			}
		}
	}
	return nil, nil
}

func (l *v3) entry(ctx context.Context, policy verify.Policy, ref buildcache.Ref) (*buildcache.ForeignEntry, error) {
	stored, err := cache.ReadAll(ctx, l.Store, specKey(ref), largestManifest)
	if errors.Is(err, cache.ErrNotFound) || !l.listable && layout.IsAbsent(err) {
		return nil, nil
	}
	var found *buildcache.ForeignEntry
	if err == nil {
		found, err = l.open(ctx, policy, stored, ref)
	}
	if err != nil {
		return nil, &buildcache.EntryError{Ref: ref, Location: l.Store.Location(specKey(ref)), Err: err}
	}
	return found, nil
}

func (l *v3) open(
	ctx context.Context, policy verify.Policy, stored []byte, ref buildcache.Ref,
) (*buildcache.ForeignEntry, error) {
	signed, err := policy.OpenClearsigned(stored)
	if err != nil {
		return nil, err
	}
	m, err := parseManifest(signed.Text)
	if err != nil {
		return nil, err
	}
	archive, err := m.find(tarballType)
	if err != nil {
		return nil, err
	}
	text, err := m.read(ctx, l.Store, specType, largestSpec)
	if err != nil {
		return nil, err
	}
	node, err := boundNode(text, ref)
	if err != nil {
		return nil, err
	}
	return storedTarball(l.Store, blobKey(archive.Digest), node, archive).entry(stored, signed.Made, m.Ours), nil
}

func storedTarball(store cache.Store, key string, node *spec.Node, archive buildcache.Blob) *tarball {
	open := func(ctx context.Context, length int64) (io.ReadCloser, error) { return store.Get(ctx, key, 0, length) }
	return &tarball{Blob: archive, node: node, location: store.Location(key), open: open, store: store, key: key}
}

func (l *v3) list(ctx context.Context, name, _ string) ([]buildcache.Listed, error) {
	if !l.listable {
		return l.index.get(ctx, func() ([]buildcache.Listed, error) { return l.readIndex(ctx) })
	}
	folder := specsFolder
	if name != "" {
		folder += spec.FileName(name) + "/"
	}
	var listed []buildcache.Listed
	for info, err := range l.Store.List(ctx, folder) {
		if err != nil {
			return nil, err
		}
		if ref, ok := parseSpecKey(info.Key); ok {
			listed = append(listed, buildcache.Listed{Ref: ref, Time: info.ModTime.UTC()})
		}
	}
	return listed, nil
}

func (l *v3) readIndex(ctx context.Context) ([]buildcache.Listed, error) {
	info, err := l.Store.Stat(ctx, indexKey)
	if layout.IsAbsent(err) {
		return nil, fmt.Errorf("%s cannot be listed, and has no index of its Spack packages; "+
			"`spack buildcache update-index` makes one", l)
	}
	var data []byte
	if err == nil {
		data, err = readUnverified(ctx, l.Store, indexKey, indexType, largestIndex)
	}
	if err != nil {
		return nil, err
	}
	heads, err := headsInIndex(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", l.Store.Location(indexKey), err)
	}
	listed := make([]buildcache.Listed, len(heads))
	for i, h := range heads {
		listed[i] = buildcache.Listed{Ref: h.Ref, Time: info.ModTime.UTC()}
	}
	return listed, nil
}
