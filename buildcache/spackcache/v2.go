package spackcache

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	json "github.com/go-json-experiment/json/v1"

	"rcache/buildcache"
	"rcache/buildcache/internal/layout"
	"rcache/cache"
	"rcache/verify"
)

const (
	v2Folder     = "build_cache/"
	v2IndexKey   = v2Folder + "index.json"
	v2KeysFolder = v2Folder + "_pgp/"
)

// v2 is the layout of Spack 0.x. Its paths hold the architecture and the
// compiler, so a hash is looked up in the listing or the index.
type v2 struct {
	*buildcache.Cache
	files map[string]*v2Files // by hash
}

type v2Files struct {
	listed  buildcache.Listed // with no name, unless an index gave it
	specs   []string          // the keys to try, the signed one first
	tarball string
}

func probeV2(ctx context.Context, c *buildcache.Cache) (reader, error) {
	l := &v2{Cache: c, files: map[string]*v2Files{}}
	for info, err := range c.Store.List(ctx, v2Folder) {
		if cache.CannotList(err) {
			return l, l.readIndex(ctx)
		} else if err != nil {
			return nil, err
		}
		l.note(info)
	}
	maps.DeleteFunc(l.files, func(_ string, f *v2Files) bool { return f.specs == nil })
	return l, nil
}

func (l *v2) note(info cache.Info) {
	stem, isTarball := strings.CutSuffix(path.Base(info.Key), ".spack")
	stem, isSpec := strings.CutSuffix(strings.TrimSuffix(stem, ".sig"), ".spec.json")
	_, hash := cutHash(stem)
	if hash == "" || isTarball == isSpec {
		return
	}
	if l.files[hash] == nil {
		l.files[hash] = &v2Files{}
	}
	if f := l.files[hash]; isTarball {
		f.tarball = info.Key
	} else {
		f.listed.Time = info.ModTime.UTC()
		f.specs = append(f.specs, info.Key)
		slices.SortFunc(f.specs, func(a, b string) int { return len(b) - len(a) })
	}
}

func (l *v2) readIndex(ctx context.Context) error {
	info, err := l.Store.Stat(ctx, v2IndexKey)
	if layout.IsAbsent(err) {
		return nil
	}
	var data []byte
	if err == nil {
		data, err = cache.ReadAll(ctx, l.Store, v2IndexKey, largestIndex)
	}
	if err != nil {
		return err
	}
	heads, err := headsInIndex(data)
	if err != nil {
		return fmt.Errorf("%s: %w", l.Store.Location(v2IndexKey), err)
	}
	for _, h := range heads {
		stem, tarball := h.v2Paths()
		l.files[h.Hash] = &v2Files{
			listed:  buildcache.Listed{Ref: h.Ref, Time: info.ModTime.UTC()},
			specs:   []string{stem + ".spec.json.sig", stem + ".spec.json"},
			tarball: tarball,
		}
	}
	return nil
}

// readSpec returns the first of an entry's spec files that is there, and its key.
func (l *v2) readSpec(ctx context.Context, f *v2Files) (stored []byte, key string, err error) {
	for _, key = range f.specs {
		if stored, err = cache.ReadAll(ctx, l.Store, key, largestSpec); !layout.IsAbsent(err) {
			break
		}
	}
	return stored, key, err
}

func (l *v2) entry(ctx context.Context, policy verify.Policy, ref buildcache.Ref) (*buildcache.ForeignEntry, error) {
	f := l.files[ref.Hash]
	if f == nil {
		return nil, nil
	}
	stored, key, err := l.readSpec(ctx, f)
	var found *buildcache.ForeignEntry
	if err == nil {
		found, err = l.open(policy, stored, ref, f.tarball)
	}
	if err != nil {
		return nil, &buildcache.EntryError{Ref: ref, Location: l.Store.Location(key), Err: err}
	}
	return found, nil
}

func (l *v2) open(
	policy verify.Policy, stored []byte, ref buildcache.Ref, key string,
) (*buildcache.ForeignEntry, error) {
	signed, err := policy.OpenClearsigned(stored)
	if err != nil {
		return nil, err
	}
	var file struct {
		Layout   int `json:"buildcache_layout_version"`
		Checksum struct {
			Algorithm string `json:"hash_algorithm"`
			Hash      string `json:"hash"`
		} `json:"binary_cache_checksum"`
	}
	if err := json.Unmarshal(signed.Text, &file); err != nil {
		return nil, damaged("its spec: %v", err)
	}
	if file.Layout < 1 || file.Layout > 2 {
		return nil, fmt.Errorf("%w: Spack's tarball layout %d; rcache reads 1 and 2, as written since Spack 0.18",
			errors.ErrUnsupported, file.Layout)
	}
	node, err := boundNode(signed.Text, ref)
	if err != nil {
		return nil, err
	}
	digest, err := verify.ParseDigest(file.Checksum.Algorithm + ":" + file.Checksum.Hash)
	if err != nil {
		return nil, damaged("%v", err)
	}
	if key == "" {
		return nil, damaged("its tarball is missing")
	}
	return storedTarball(l.Store, key, node, buildcache.Blob{Digest: digest}).entry(stored, signed.Made, nil), nil
}

// list reads the spec files, as their names do not say where a package's name starts or ends.
func (l *v2) list(ctx context.Context, name, hash string) ([]buildcache.Listed, error) {
	var files []*v2Files
	for whole, f := range l.files {
		if strings.HasPrefix(whole, hash) && strings.Contains(f.specs[0], name+"-") {
			files = append(files, f)
		}
	}
	return gather(files, func(f *v2Files) (buildcache.Listed, error) {
		if f.listed.Name != "" {
			return f.listed, nil
		}
		stored, key, err := l.readSpec(ctx, f)
		if err == nil {
			listed := buildcache.Listed{Time: f.listed.Time}
			if listed.Ref, err = claimedRef(verify.UnverifiedText(stored)); err == nil {
				return listed, nil
			}
			err = fmt.Errorf("%s: %w", l.Store.Location(key), err)
		}
		return buildcache.Listed{}, passOver(ctx, l.Cache, err)
	})
}

// passOver turns the fault of one entry into a warning, so that it hides no other.
func passOver(ctx context.Context, c *buildcache.Cache, err error) error {
	if ctx.Err() != nil || errors.Is(err, cache.ErrUnreachable) {
		return err
	}
	if c.Warn != nil {
		c.Warn(err)
	}
	return nil
}
