package workspace

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"rcache/buildcache"
	"rcache/buildcache/spackcache"
	"rcache/cache"
	"rcache/internal/config"
	"rcache/internal/disk"
	"rcache/internal/install/tree"
	"rcache/internal/trust"
	"rcache/verify"
)

// OpenStore opens a path or URL. For each direction it takes the connection
// settings of the configured mirror whose URL is its longest prefix.
func (w *Workspace) OpenStore(location string) (cache.Store, error) {
	var read, write config.Connection
	for _, m := range w.Config.Mirrors {
		if fitsBetter(m.Fetch, read, location) {
			read = m.Fetch
		}
		if fitsBetter(m.Push, write, location) {
			write = m.Push
		}
	}
	// A URL that a mirror gives for one direction only has those settings for both.
	readReach := len(strings.TrimSuffix(read.URL, "/"))
	writeReach := len(strings.TrimSuffix(write.URL, "/"))
	if readReach < writeReach {
		read = write
	} else if writeReach < readReach {
		write = read
	}
	return cache.OpenTwoWay(location, w.storeOptions(read), w.storeOptions(write))
}

// fitsBetter reports whether c's URL is a longer prefix of location than best's.
func fitsBetter(c, best config.Connection, location string) bool {
	return len(c.URL) > len(best.URL) && strings.HasPrefix(location+"/", strings.TrimSuffix(c.URL, "/")+"/")
}

func (w *Workspace) storeOptions(c config.Connection) cache.Options {
	return cache.Options{
		S3:           s3Options(c),
		OCI:          cache.OCIOptions{Username: c.AccessID, Password: c.AccessSecret},
		Landmark:     buildcache.Landmark,
		Certificates: w.Config.SSLCerts,
		InsecureTLS:  !w.Config.VerifySSL,
		IdleTimeout:  w.Config.ConnectTimeout,
	}
}

// IsAt compares locations as their stores spell them, so that a path and its file: URL are one.
func (w *Workspace) IsAt(c *buildcache.Cache, location string) bool {
	there, err := w.OpenStore(location)
	return err == nil && (there.Location("") == c.String() || tree.SamePlace(there.Location(""), c.String()))
}

// IsHomeCache reports whether c is the home's own cache.
func (w *Workspace) IsHomeCache(c *buildcache.Cache) bool { return w.IsAt(c, w.Home.Cache) }

// CacheLocations lists the caches to read: those of --cache alone if there are any, and otherwise the configured ones.
func (w *Workspace) CacheLocations() []string {
	locations := w.Options.Caches
	if len(locations) == 0 {
		locations = w.ConfiguredCaches()
	}
	for _, location := range locations[1:] { // the first is the one that a push makes
		w.noteIfAbsent(location)
	}
	return locations
}

// noteIfAbsent names a cache whose folder does not exist. It reads as an empty one, but is more
// often a slip, or a file system that is not mounted.
func (w *Workspace) noteIfAbsent(location string) {
	if location == w.Home.Cache {
		return
	}
	store, err := w.OpenStore(location)
	if err != nil {
		return // whoever opens the cache reports that
	}
	if folder, isFolder := store.(*cache.Dir); isFolder && !disk.Exists(folder.Location("")) {
		w.NoteOnce(fmt.Sprintf("the cache %s does not exist, so nothing is taken from it", folder.Location("")))
	}
}

// ConfiguredCaches lists the caches of rcache.yaml, the home's own, and Spack's binary mirrors.
func (w *Workspace) ConfiguredCaches() []string {
	var locations []string
	for _, c := range w.Config.Site.Caches {
		locations = append(locations, c.URL)
	}
	locations = append(locations, w.Home.Cache)
	for _, m := range w.Config.Mirrors {
		if !m.Binary {
			continue
		}
		// Spack has kinds of mirror that rcache cannot read. Any other fault stops whoever opens the cache.
		_, err := w.OpenStore(m.Fetch.URL)
		if errors.Is(err, errors.ErrUnsupported) {
			w.NoteOnce(fmt.Sprintf("%s: mirror %s is not used for binaries: %v", m.At, m.Name, err))
			continue
		}
		locations = append(locations, m.Fetch.URL)
	}
	return locations
}

// Caches returns the caches to read, each with its trust policy.
func (w *Workspace) Caches() (buildcache.Set, error) { return w.OpenCaches(w.CacheLocations()) }

// CachesOnDisk returns the folders and bundles among the home's own cache, the site's and those of --cache.
// They may have the bases of deltas, which need no trust, so what cannot be opened is passed over.
func (w *Workspace) CachesOnDisk() (caches buildcache.Set) {
	locations := append([]string{w.Home.Cache}, w.Options.Caches...)
	for _, c := range w.Config.Site.Caches {
		locations = append(locations, c.URL)
	}
	for _, location := range locations {
		if path := strings.TrimPrefix(location, "file://"); !disk.Exists(path) && !cache.IsBundlePath(path) {
			continue
		}
		if c, err := w.OpenCache(location); err == nil {
			caches = append(caches, c)
		}
	}
	return caches
}

// OpenCache opens one cache with its trust policy.
func (w *Workspace) OpenCache(location string) (*buildcache.Cache, error) {
	caches, err := w.OpenCaches([]string{location})
	if err != nil {
		return nil, err
	}
	return caches[0], nil
}

// OpenCaches opens caches, each once and with its trust policy. They trust the given keys beside the home's.
func (w *Workspace) OpenCaches(locations []string, trusted ...*verify.PublicKey) (buildcache.Set, error) {
	keys, err := w.Keyring().Policy()
	if err != nil {
		return nil, err
	}
	keys.Trusted = append(keys.Trusted, trusted...)
	var set buildcache.Set
	for _, location := range locations {
		store, err := w.OpenStore(location)
		if err != nil {
			return nil, err
		}
		c := &buildcache.Cache{Store: store, Foreign: &spackcache.Format{}, Warn: w.progress.Warn}
		if slices.ContainsFunc(set, func(other *buildcache.Cache) bool { return other.String() == c.String() }) {
			continue
		}
		c.Policy, err = w.policies.OfCache(keys, func(location string) bool { return w.IsAt(c, location) })
		if err != nil {
			return nil, err
		}
		set = append(set, c)
	}
	return set, nil
}

// WithPolicy returns a cache at the same place as c that judges entries by another policy.
func WithPolicy(c *buildcache.Cache, policy verify.Policy) *buildcache.Cache {
	return &buildcache.Cache{Store: c.Store, Policy: policy, Foreign: c.Foreign, Warn: c.Warn}
}

// InstalledCheck returns what applies today's trust to installed packages.
func (w *Workspace) InstalledCheck() (trust.InstalledCheck, error) {
	caches, err := w.OpenCaches(slices.Concat(w.Options.Caches, w.ConfiguredCaches()))
	if err != nil {
		return nil, err
	}
	return w.policies.InstalledCheck(caches)
}
