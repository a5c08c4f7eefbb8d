package workspace

import (
	"errors"
	"slices"
	"strings"
	"sync"

	"rcache/buildcache"
	"rcache/buildcache/spackcache"
	"rcache/cache"
	"rcache/internal/build"
	"rcache/internal/config"
	"rcache/internal/install/tree"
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
	return cache.Open(location, cache.Options{
		S3: s3Options(best), OCI: cache.OCIOptions{Username: best.AccessID, Password: best.AccessSecret}, Landmark: buildcache.Landmark,
	})
}

// cacheLocations lists the caches to read: those of --cache alone if there are
// any, and otherwise those of rcache.yaml, the home's own, and Spack's binary mirrors.
func (w *Workspace) cacheLocations() []string {
	if len(w.Options.Caches) > 0 {
		return w.Options.Caches
	}
	return w.configuredCaches()
}

func (w *Workspace) configuredCaches() []string {
	var locations []string
	for _, c := range w.Config.Site.Caches {
		locations = append(locations, c.URL)
	}
	return append(append(locations, w.Home.Cache), w.binaryMirrors()...)
}

// Caches returns the caches to read, each with its trust policy.
func (w *Workspace) Caches() (buildcache.Set, error) { return w.openCaches(w.cacheLocations()) }

func (w *Workspace) openCache(location string) (*buildcache.Cache, error) {
	caches, err := w.openCaches([]string{location})
	if err != nil {
		return nil, err
	}
	return caches[0], nil
}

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
		c := &buildcache.Cache{Store: store, Foreign: &spackcache.Reader{}, Warn: func(err error) { w.Progress().Warn(err) }}
		if c.Policy, err = w.policyFor(c, policy); err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(set, func(other *buildcache.Cache) bool { return other.String() == c.String() }) {
			set = append(set, c)
		}
	}
	return set, nil
}

// isAt compares locations as their stores spell them, so that a path and its file: URL are one.
func (w *Workspace) isAt(c *buildcache.Cache, location string) bool {
	there, err := w.OpenStore(location)
	return err == nil && (there.Location("") == c.String() || tree.SamePlace(there.Location(""), c.String()))
}

// PushOptions say where entries go, and who signs them.
type PushOptions struct {
	To       string // "" for the first cache
	Key      string // a file, env://VARIABLE or a KMS key; "" for the home's key
	Unsigned bool   // leave the signing to `rcache sign`
	Format   build.Format
}

// destination opens the cache to push to, ahead of the others to search. Its
// signer is nil for an unsigned push.
func (w *Workspace) destination(o PushOptions, others []string) (*build.Destination, error) {
	search, err := w.openCaches(append([]string{o.To}, others...))
	if err != nil {
		return nil, err
	}
	d := &build.Destination{Search: search, Push: search[0], Format: o.Format}
	if o.Unsigned {
		if o.Key != "" {
			return nil, errors.New("--unsigned and --key contradict each other; give one of them")
		}
		d.Signer = func() (verify.Signer, error) { return nil, nil }
		return d, nil
	}
	ownCache := w.isAt(d.Push, w.Home.Cache)
	d.Signer = sync.OnceValues(func() (verify.Signer, error) {
		signer, err := w.Signer(o.Key, ownCache)
		if err != nil {
			return nil, err
		}
		// Whoever signs with a key trusts it, even one that was given or made just now.
		// What it has pushed counts as built, although the cache's readers may ask for more signers.
		for _, c := range search {
			c.Policy.Trusted = append(slices.Clip(c.Policy.Trusted), signer.Public())
		}
		d.Push.Policy = d.Push.Policy.Accepting(signer.Public())
		return signer, nil
	})
	if o.Key != "" {
		_, err = d.Signer()
	} else if len(d.Push.Policy.Quorums) > 0 {
		_, _ = d.Signer() // having no key matters only once there is something to push
	}
	return d, err
}
