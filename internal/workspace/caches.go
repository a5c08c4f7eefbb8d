package workspace

import (
	"slices"
	"strings"
	"sync"

	"rcache/buildcache"
	"rcache/cache"
	"rcache/internal/build"
	"rcache/internal/config"
	"rcache/verify"
)

// OpenStore opens a path or URL, with the connection settings of the configured
// mirror whose URL is its longest prefix.
func (w *Workspace) OpenStore(location string) (cache.Store, error) {
	var best config.Connection
	for _, m := range w.Config.Mirrors {
		for _, c := range []config.Connection{m.Push, m.Fetch} {
			if len(c.URL) > len(best.URL) && strings.HasPrefix(location+"/", strings.TrimSuffix(c.URL, "/")+"/") {
				best = c
			}
		}
	}
	return cache.Open(location, cache.Options{S3: s3Options(best)})
}

// cacheLocations lists the caches to read: those of --cache alone if there are
// any, and otherwise those of rcache.yaml and then the home's own.
func (w *Workspace) cacheLocations() []string {
	if len(w.Options.Caches) > 0 {
		return w.Options.Caches
	}
	var locations []string
	for _, c := range w.Config.Site.Caches {
		locations = append(locations, c.URL)
	}
	return append(locations, w.Home.Cache)
}

// Caches returns the caches to read, each with its trust policy.
func (w *Workspace) Caches() (buildcache.Set, error) { return w.openCaches(w.cacheLocations()) }

func (w *Workspace) openCaches(locations []string) (buildcache.Set, error) {
	policy, err := w.Policy()
	if err != nil {
		return nil, err
	}
	var set buildcache.Set
	for _, location := range locations {
		store, err := w.OpenStore(location)
		if err != nil {
			return nil, err
		}
		c := &buildcache.Cache{Store: store, Policy: policy, Warn: func(err error) { w.Progress().Printf("warning: %v", err) }}
		c.Policy.AllowUnsigned = slices.ContainsFunc(w.Config.Site.Caches, func(site config.Cache) bool {
			return !site.Signed && w.isAt(c, site.URL)
		})
		if !slices.ContainsFunc(set, func(other *buildcache.Cache) bool { return other.String() == c.String() }) {
			set = append(set, c)
		}
	}
	return set, nil
}

// isAt compares locations as their stores spell them, so that a path and its file: URL are one.
func (w *Workspace) isAt(c *buildcache.Cache, location string) bool {
	store, err := w.OpenStore(location)
	return err == nil && store.Location("") == c.String()
}

// PushOptions say where entries go, and who signs them.
type PushOptions struct {
	To  string // "" for the first cache
	Key string // a file or env://VARIABLE; "" for the home's key
}

// destination opens the cache to push to, ahead of the others to search.
func (w *Workspace) destination(o PushOptions, others []string) (*build.Destination, error) {
	search, err := w.openCaches(append([]string{o.To}, others...))
	if err != nil {
		return nil, err
	}
	d := &build.Destination{Search: search, Push: search[0]}
	d.Signer = sync.OnceValues(func() (verify.Signer, error) {
		signer, err := w.Signer(o.Key, w.isAt(d.Push, w.Home.Cache))
		if err != nil {
			return nil, err
		}
		// Whoever signs with a key trusts it, even one that was given or made just now.
		for _, c := range search {
			c.Policy.Trusted = append(slices.Clip(c.Policy.Trusted), signer.Public())
		}
		return signer, nil
	})
	if o.Key != "" {
		_, err = d.Signer()
	}
	return d, err
}
