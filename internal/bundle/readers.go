package bundle

import (
	"context"

	"rcache/buildcache"
	"rcache/buildcache/front"
	"rcache/cache"
)

// restrictedAtSite returns, by path, the readers of the archives and sources that the site's own permissions restrict.
func restrictedAtSite(
	ctx context.Context, from *cache.Bundle, c *Contents, readersOf func(pkg string) cache.Readers,
) (map[string]cache.Readers, error) {
	restricted := map[string]cache.Readers{}
	for _, f := range c.Files {
		if f.kind() == Source && len(f.Packages) == 0 { // an early release did not say whose it is
			restricted[f.Path] = readersOf("all")
		}
		for _, pkg := range f.Packages {
			restricted[f.Path] = restricted[f.Path].And(readersOf(pkg))
		}
	}
	for _, e := range c.Entries {
		readers := readersOf(e.Name)
		if e.Omitted || !readers.Restricted() {
			continue
		}
		pointer, err := cache.ReadAll(ctx, from, e.Key, largestContents)
		if err != nil {
			return nil, err
		}
		manifest, err := buildcache.ClaimedManifest(pointer)
		if err != nil {
			return nil, err
		}
		key := front.ArchiveKey(&buildcache.Entry{Manifest: *manifest})
		restricted[key] = restricted[key].And(readers)
	}
	return restricted, nil
}

// readersOf returns who may read an extracted file: those whom the site names, or else those whom the bundle does.
func (x *extraction) readersOf(f File) cache.Readers {
	if readers := x.restricted[f.Path]; readers.Restricted() {
		return readers
	}
	return x.from.Readers(f.member().Path).And(x.inBundle[f.Path])
}
