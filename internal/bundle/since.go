package bundle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"rcache/buildcache"
	"rcache/cache"
	"rcache/fetch"
	"rcache/internal/config"
	"rcache/internal/parallel"
	"rcache/internal/workspace"
	"rcache/verify"
)

// known is what a site has already.
type known struct {
	entries map[string][]Entry // by hash
	files   map[string]File    // by path
	cached  map[string]string  // input digests, by hash

	// This side may have copies of it in these places.
	caches  buildcache.Set
	earlier buildcache.Set // the bundles and their folders
	mirrors []cache.Store  // of sources
}

// knownAtSite reads the values of --since. With any, what the site of --site has counts too.
func knownAtSite(ctx context.Context, w *workspace.Workspace, since []string) (*known, error) {
	k := &known{entries: map[string][]Entry{}, files: map[string]File{}, cached: map[string]string{}}
	if len(since) == 0 {
		return k, nil
	}
	if w.Config.Machine != nil {
		k.AddSite(w.Config.Machine)
	}
	fetching := w.FetchOptions()
	for _, m := range append([]fetch.Mirror{{URL: fetching.CacheDir}}, fetching.Mirrors...) {
		if store, err := w.OpenStore(m.URL); err == nil { // one that cannot be opened has no base to offer
			k.mirrors = append(k.mirrors, store)
		}
	}
	for _, name := range since {
		if err := k.add(ctx, name); err != nil {
			return nil, err
		}
	}
	return k, nil
}

// add reads an earlier bundle, the folder that one was extracted to, or a site file.
func (k *known) add(ctx context.Context, name string) error {
	var earlier cache.Store
	var err error
	if info, statErr := os.Stat(name); statErr == nil && info.IsDir() {
		earlier, err = cache.OpenDir(name)
	} else {
		earlier, err = cache.OpenBundle(name)
	}
	if errors.Is(err, cache.ErrNotBundle) {
		site, err := config.ReadMachine(name)
		if err != nil {
			return fmt.Errorf("--since %s is no bundle, and no site file: %w", name, err)
		}
		k.AddSite(site)
		return nil
	}
	if err == nil {
		err = k.AddBundle(ctx, earlier)
	}
	if err != nil {
		return fmt.Errorf("--since: %w", err)
	}
	return nil
}

func (k *known) addEntry(e Entry) {
	isSame := func(old Entry) bool { return old.Digest == e.Digest && old.Manifest == e.Manifest }
	if !slices.ContainsFunc(k.entries[e.Hash], isSame) {
		k.entries[e.Hash] = append(k.entries[e.Hash], e)
	}
}

// AddBundle adds what an earlier bundle holds, and what that left out in its turn.
func (k *known) AddBundle(ctx context.Context, earlier cache.Store) error {
	c, _, err := readContents(ctx, earlier)
	if err != nil {
		return err
	}
	k.earlier = append(k.earlier, &buildcache.Cache{Store: earlier})
	for _, e := range c.Entries {
		e.Digest = cmp.Or(e.Original, e.Digest)
		e.Original = verify.Digest{}
		k.addEntry(e)
	}
	for _, f := range c.Files {
		f.Delta = nil
		k.files[f.Path] = f
	}
	return nil
}

// AddSite adds what a site has installed, and what its caches spare it from building.
func (k *known) AddSite(site *config.Machine) {
	for _, n := range site.Installed {
		k.addEntry(Entry{Ref: buildcache.RefOf(n), Manifest: site.Manifests[n.Hash], Archive: site.Archives[n.Hash]})
	}
	maps.Copy(k.cached, site.Cached)
}

// Refs lists the binaries that the site has.
func (k *known) Refs() []buildcache.Ref {
	var refs []buildcache.Ref
	for _, hash := range slices.Sorted(maps.Keys(k.entries)) {
		refs = append(refs, k.entries[hash][0].Ref)
	}
	return refs
}

// HasHash reports whether the site has any entry of a hash.
func (k *known) HasHash(hash string) bool { return len(k.entries[hash]) > 0 }

// Has reports whether the site has this very entry. Revisions are not compared,
// since they start again after the key that signed one is revoked.
func (k *known) Has(e *buildcache.Entry) bool {
	return slices.ContainsFunc(k.entries[e.Hash], func(old Entry) bool { return old.is(e) })
}

func (old Entry) is(e *buildcache.Entry) bool {
	switch {
	case !old.Digest.IsZero():
		return old.Digest == verify.Sum(e.Pointer)
	case !old.Manifest.IsZero(): // a site may have added signatures of its own
		return old.Manifest == verify.Sum(e.Payload())
	}
	return e.Revision == 1 && e.Withdrawn == ""
}

// A base is a binary that the site has, from which it can make another.
type base struct {
	buildcache.Ref
	archive verify.Digest
	entry   *buildcache.Entry // this side's copy, or nil
}

// BasesOf returns the site's binaries of a name, but none that was withdrawn: the site may have removed those.
func (k *known) BasesOf(ctx context.Context, name string) []base {
	var named []Entry
	for _, entries := range k.entries {
		if entries[0].Name == name {
			named = append(named, entries...)
		}
	}
	slices.SortStableFunc(named, func(a, b Entry) int { return strings.Compare(a.Hash, b.Hash) })
	const readsAtOnce = 16
	bases, _ := parallel.Attempt(readsAtOnce, named, func(old Entry) (base, error) { return k.find(ctx, old), nil })
	return slices.DeleteFunc(bases, func(b base) bool { return b.archive.IsZero() })
}

// find looks for this side's copy of an entry. The first release did not note archives, so there the copy tells.
func (k *known) find(ctx context.Context, old Entry) base {
	found := base{Ref: old.Ref, archive: old.Archive}
	for _, c := range slices.Concat(k.caches, k.earlier) {
		e, err := c.Inspect(ctx, old.Ref)
		if err != nil {
			continue
		}
		if e.Withdrawn != "" {
			return base{}
		}
		archive := e.Blobs[buildcache.ArchiveBlob].Digest
		isSameBuild := archive == old.Archive || old.Archive.IsZero() && old.is(e)
		if !isSameBuild {
			continue
		}
		found.archive = archive
		if e.CheckPresent(ctx) == nil && !e.IsOnlyDelta(ctx) {
			found.entry = e
			return found
		}
	}
	return found
}

// Readable returns an entry whose blobs can be read even if it comes from a bundle that holds only its delta.
func (k *known) Readable(ctx context.Context, e *buildcache.Entry) *buildcache.Entry {
	if !e.IsOnlyDelta(ctx) {
		return e
	}
	return e.Using(&buildcache.Bases{Caches: slices.Concat(k.caches, k.earlier)})
}

// IsCached reports whether the site's caches have a hash, so that it needs no source for that.
func (k *known) IsCached(hash string) bool { return k.cached[hash] != "" }
