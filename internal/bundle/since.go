package bundle

import (
	"context"
	"maps"
	"slices"

	"rcache/buildcache"
	"rcache/cache"
	"rcache/internal/config"
	"rcache/verify"
)

// Known is what a site has already.
type Known struct {
	entries map[string][]Entry // by hash
	files   map[string]File    // by path
	cached  map[string]string  // input digests, by hash
}

// NewKnown returns a site that has nothing.
func NewKnown() *Known { return &Known{map[string][]Entry{}, map[string]File{}, map[string]string{}} }

func (k *Known) addEntry(e Entry) {
	if !slices.ContainsFunc(k.entries[e.Hash], func(old Entry) bool { return old.Digest == e.Digest && old.Manifest == e.Manifest }) {
		k.entries[e.Hash] = append(k.entries[e.Hash], e)
	}
}

// AddBundle adds what an earlier bundle holds, and what that left out in its turn.
func (k *Known) AddBundle(ctx context.Context, earlier cache.Store) error {
	c, _, err := readContents(ctx, earlier)
	if err != nil {
		return err
	}
	for _, e := range c.Entries {
		k.addEntry(e)
	}
	for _, f := range c.Files {
		k.files[f.Path] = f
	}
	return nil
}

// AddSite adds what a site has installed, and what its caches spare it from building.
func (k *Known) AddSite(site *config.Machine) {
	for _, n := range site.Installed {
		k.addEntry(Entry{Ref: buildcache.RefOf(n), Manifest: site.Manifests[n.Hash]})
	}
	maps.Copy(k.cached, site.Cached)
}

// Refs lists the binaries that the site has.
func (k *Known) Refs() []buildcache.Ref {
	var refs []buildcache.Ref
	for _, hash := range slices.Sorted(maps.Keys(k.entries)) {
		refs = append(refs, k.entries[hash][0].Ref)
	}
	return refs
}

// HasHash reports whether the site has any entry of a hash.
func (k *Known) HasHash(hash string) bool { return len(k.entries[hash]) > 0 }

// Has reports whether the site has this very entry. Revisions are not compared,
// since they start again after the key that signed one is revoked.
func (k *Known) Has(e *buildcache.Entry) bool {
	return slices.ContainsFunc(k.entries[e.Hash], func(old Entry) bool {
		switch {
		case !old.Digest.IsZero():
			return old.Digest == verify.Sum(e.Pointer)
		case !old.Manifest.IsZero(): // a site may have added signatures of its own
			return old.Manifest == e.ManifestDigest()
		}
		return e.Revision == 1 && e.Withdrawn == ""
	})
}

// NeedsNoSource reports whether the site's caches have a hash as built from the given inputs.
func (k *Known) NeedsNoSource(hash, inputDigest string) bool { return k.cached[hash] == inputDigest }
