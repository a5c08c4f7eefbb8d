package spackcache

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	json "github.com/go-json-experiment/json/v1"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"rcache/buildcache"
	"rcache/cache"
	"rcache/spec"
	"rcache/verify"
)

const tagSuffix = ".spack"

// images is the layout in a registry: an image for each package, whose
// configuration holds the spec and whose last layer is the tarball. Spack signs none.
type images struct {
	*buildcache.Cache
	registry *cache.Registry
	tags     memo[map[string]string] // by hash
}

func (l *images) readTags(ctx context.Context) (map[string]string, error) {
	return l.tags.get(ctx, func() (map[string]string, error) {
		tags, err := l.registry.Tags(ctx)
		byHash := map[string]string{}
		for _, tag := range tags {
			stem, ours := strings.CutSuffix(tag, tagSuffix)
			if _, hash := cutHash(stem); ours && hash != "" {
				byHash[hash] = tag
			}
		}
		return byHash, err
	})
}

// An image is a package's configuration and tarball.
type image struct {
	config  []byte
	pushed  time.Time
	ours    *additions // nil unless rcache wrote it
	tarball buildcache.Blob
}

func (l *images) read(ctx context.Context, tag string) (img image, err error) {
	m, err := l.registry.Manifest(ctx, tag)
	if err != nil {
		return img, err
	}
	if len(m.Layers) == 0 {
		return img, damaged("its image has no layer")
	}
	if img.tarball, err = layerBlob(m.Layers[len(m.Layers)-1]); err != nil {
		return img, err
	}
	config, err := layerBlob(m.Config)
	if err != nil {
		return img, err
	}
	body, err := l.registry.Blob(ctx, config.Digest.String(), 0, cache.ToEnd)
	if err != nil {
		return img, err
	}
	defer func() { _ = body.Close() }()
	img.config, err = io.ReadAll(verify.NewReader(body, config.Digest, min(config.Size, largestSpec)))
	var stamp struct {
		Time string     `json:"archive_timestamp"`
		Ours *additions `json:"rcache"`
	}
	if json.Unmarshal(img.config, &stamp) == nil {
		img.pushed, _ = time.Parse(time.RFC3339, stamp.Time)
		img.ours = stamp.Ours
	}
	return img, err
}

func layerBlob(d oci.Descriptor) (buildcache.Blob, error) {
	digest, err := verify.ParseDigest(string(d.Digest))
	if err != nil || d.Size < 0 {
		return buildcache.Blob{}, damaged("its image names the blob %.80q of %d bytes", d.Digest, d.Size)
	}
	return buildcache.Blob{Digest: digest, Size: d.Size}, nil
}

func (l *images) entry(
	ctx context.Context, policy verify.Policy, ref buildcache.Ref,
) (*buildcache.ForeignEntry, error) {
	tags, err := l.readTags(ctx)
	tag := tags[ref.Hash]
	if tag == "" {
		return nil, err
	}
	found, err := l.open(ctx, policy, tag, ref)
	if err != nil {
		return nil, &buildcache.EntryError{Ref: ref, Location: l.registry.String() + ":" + tag, Err: err}
	}
	return found, nil
}

func (l *images) open(
	ctx context.Context, policy verify.Policy, tag string, ref buildcache.Ref,
) (*buildcache.ForeignEntry, error) {
	if _, err := policy.OpenClearsigned([]byte(tag)); errors.Is(err, verify.ErrUnsigned) {
		return nil, fmt.Errorf("%w, as Spack signs nothing in a registry; to rely on the registry, "+
			"set `signed: false` for this one cache in rcache.yaml or mirrors.yaml", verify.ErrUnsigned)
	} else if err != nil {
		return nil, err
	}
	img, err := l.read(ctx, tag)
	if err != nil {
		return nil, err
	}
	node, err := boundNode(img.config, ref)
	if err != nil {
		return nil, err
	}
	return l.tarballOf(img.tarball, node).entry([]byte(tag), img.pushed.UTC(), img.ours), nil
}

func (l *images) tarballOf(layer buildcache.Blob, node *spec.Node) *tarball {
	digest := layer.Digest.String()
	open := func(ctx context.Context, length int64) (io.ReadCloser, error) {
		return l.registry.Blob(ctx, digest, 0, length)
	}
	return &tarball{Blob: layer, node: node, location: l.registry.String() + "@" + digest, open: open}
}

// list reads the images, as a tag does not say where a package's name ends.
func (l *images) list(ctx context.Context, name, hash string) ([]buildcache.Listed, error) {
	byHash, err := l.readTags(ctx)
	if err != nil {
		return nil, err
	}
	var tags []string
	for whole, tag := range byHash {
		if strings.HasPrefix(whole, hash) && strings.HasPrefix(tag, name) {
			tags = append(tags, tag)
		}
	}
	return gather(tags, func(tag string) (listed buildcache.Listed, err error) {
		img, err := l.read(ctx, tag)
		if err == nil {
			listed.Ref, err = claimedRef(img.config)
		}
		if listed.Time = img.pushed.UTC(); err != nil {
			return listed, passOver(ctx, l.Cache, fmt.Errorf("%s:%s: %w", l.registry, tag, err))
		}
		return listed, nil
	})
}
