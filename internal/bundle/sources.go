package bundle

import (
	"context"
	"errors"
	"io"
	"iter"
	"path"
	"strings"

	"rcache/buildcache"
	"rcache/cache"
	"rcache/internal/mirror"
	"rcache/spec"
)

// AddSources fetches and packs the files of a list. The error names all that cannot be had.
func (p *packer) AddSources(ctx context.Context, inBundle *mirror.Mirror, list *mirror.List) error {
	files, err := inBundle.Create(ctx, list)
	if err := errors.Join(err, mirror.Faults(files)); err != nil {
		return err
	}
	for _, f := range files {
		if f.Status == mirror.Skipped {
			continue
		}
		packed := p.files[mirrorFolder+f.Path]
		packed.Packages = f.Packages
		p.files[mirrorFolder+f.Path] = packed
		item := packed.item()
		version, _ := spec.ParseVersion(f.Version) // it was printed from one
		item.Ref = buildcache.Ref{Name: f.Package, Version: version}
		p.items = append(p.items, item)
	}
	return nil
}

// mirrorInBundle is the store that a mirror is created in. It can only be written.
type mirrorInBundle struct {
	packer   *packer
	packages map[string][]string // by key, those that need a source
	readers  cache.Readers
}

func (p *packer) mirrorFor(list *mirror.List) mirrorInBundle {
	m := mirrorInBundle{packer: p, packages: map[string][]string{}}
	for _, item := range list.Items {
		paths, _ := item.Source.Paths() // the mirror reports a source that has none
		m.packages[paths.Object] = append(m.packages[paths.Object], item.Package)
	}
	return m
}

// For implements [cache.Restricter].
func (m mirrorInBundle) For(readers cache.Readers) cache.Store {
	m.readers = readers
	return m
}

// Restrict has nothing to do, as what is there already is at the site and not in the bundle.
func (mirrorInBundle) Restrict(string, cache.Readers) error { return nil }

func (m mirrorInBundle) Location(key string) string { return path.Join(mirrorFolder, key) }

func (m mirrorInBundle) Put(ctx context.Context, key string, src io.ReaderAt, size int64) error {
	f := File{Path: mirrorFolder + key, Size: size, Packages: m.packages[key]}
	if err := m.packer.describe(&f, src); err != nil {
		return err
	}
	differences, err := m.packer.makeFileDelta(ctx, &f, src, m.readers)
	if err != nil {
		return err
	}
	if differences != nil {
		defer differences.Close()
		src = differences
	}
	return m.packer.addFile(f, src, m.readers)
}

// Stat finds what the site has under a name that tells its content, so that is not even fetched.
func (m mirrorInBundle) Stat(_ context.Context, key string) (cache.Info, error) {
	f := m.packer.known.files[mirrorFolder+key]
	if f.Size == 0 || !strings.HasPrefix(key, "_source-cache/") {
		return cache.Info{}, m.fail("stat", key, cache.ErrNotFound)
	}
	m.packer.mu.Lock()
	defer m.packer.mu.Unlock()
	f.Omitted = true
	m.packer.files[f.Path] = f
	return cache.Info{Key: key, Size: f.Size}, nil
}

// Link leaves out the readable names, which rcache does not look for.
func (mirrorInBundle) Link(context.Context, string, string) error { return nil }

func (m mirrorInBundle) Get(_ context.Context, key string, _, _ int64) (io.ReadCloser, error) {
	return nil, m.fail("read", key, cache.ErrNotFound)
}

func (m mirrorInBundle) List(_ context.Context, prefix string) iter.Seq2[cache.Info, error] {
	return func(yield func(cache.Info, error) bool) {
		yield(cache.Info{}, m.fail("list", prefix, cache.ErrNoListing))
	}
}

func (m mirrorInBundle) Delete(_ context.Context, key string) error {
	return m.fail("delete", key, errors.ErrUnsupported)
}

func (m mirrorInBundle) fail(op, key string, kind error) error {
	return &cache.Error{Op: op, Location: m.Location(key), Kind: kind}
}
