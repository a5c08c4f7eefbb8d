package bundle

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"rcache/buildcache"
	"rcache/cache"
	"rcache/internal/config"
	"rcache/verify"
)

// known is what a site has already.
type known struct {
	entries map[string][]Entry // by hash
	files   map[string]File    // by path
	cached  map[string]string  // input digests, by hash
}

// knownAtSite reads the values of --since. With any, what the site of --site has counts too.
func knownAtSite(ctx context.Context, since []string, site *config.Machine) (*known, error) {
	k := &known{entries: map[string][]Entry{}, files: map[string]File{}, cached: map[string]string{}}
	if len(since) > 0 && site != nil {
		k.AddSite(site)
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
	for _, e := range c.Entries {
		k.addEntry(e)
	}
	for _, f := range c.Files {
		k.files[f.Path] = f
	}
	return nil
}

// AddSite adds what a site has installed, and what its caches spare it from building.
func (k *known) AddSite(site *config.Machine) {
	for _, n := range site.Installed {
		k.addEntry(Entry{Ref: buildcache.RefOf(n), Manifest: site.Manifests[n.Hash]})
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
	return slices.ContainsFunc(k.entries[e.Hash], func(old Entry) bool {
		switch {
		case !old.Digest.IsZero():
			return old.Digest == verify.Sum(e.Pointer)
		case !old.Manifest.IsZero(): // a site may have added signatures of its own
			return old.Manifest == verify.Sum(e.Payload())
		}
		return e.Revision == 1 && e.Withdrawn == ""
	})
}

// IsCached reports whether the site's caches have a hash, so that it needs no source for that.
func (k *known) IsCached(hash string) bool { return k.cached[hash] != "" }
