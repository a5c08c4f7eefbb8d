package config

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
)

// Site is what rcache.yaml says, in the home, the install tree and /etc/rcache.
// Lists hold the items of all three, in that order.
type Site struct {
	Caches   []Cache
	Policies []Policy // all that bear on a cache must be met
	Trust    []string // folders of trusted public keys
	Revoked  []string // folders of revocations
	Unpadded []string // packages that are built without padding

	// FortranPadding is the length of the build root for Fortran code that holds a prefix, or 0.
	// It is that of the first file that has one.
	FortranPadding int
}

// A Cache is a binary cache that rcache.yaml names.
type Cache struct {
	URL string // or an absolute path
}

func (r *reader) siteFile(dir string) *value {
	file := r.file(filepath.Join(r.absolute(dir), "rcache.yaml"))
	r.only(file, "caches", "root", "trust", "revoked", "policy", "unpadded", "fortran_padding")
	return file
}

// site reads rcache.yaml and settles the install tree. No file can take back
// what another lists, so a user keeps the site's revocations.
func (r *reader) site(c *Config) {
	home := r.siteFile(r.options.Home.Config)
	system := r.siteFile(cmp.Or(os.Getenv("RCACHE_SYSTEM_CONFIG_PATH"), "/etc/rcache"))
	siteRoot := cmp.Or(r.path(home.get("root")), r.path(system.get("root")))
	c.Root = r.absolute(cmp.Or(r.options.Root, siteRoot, c.Root, r.options.Home.Install))
	for _, file := range []*value{home, r.siteFile(c.Root), system} {
		for _, policy := range r.policies(file) {
			if cache := (Cache{policy.Cache}); cache.URL != "" && !slices.Contains(c.Site.Caches, cache) {
				c.Site.Caches = append(c.Site.Caches, cache)
			}
			c.Site.Policies = append(c.Site.Policies, policy)
		}
		c.Site.Trust = append(c.Site.Trust, each(r.oneOrMore(file.get("trust")), r.path)...)
		c.Site.Revoked = append(c.Site.Revoked, each(r.oneOrMore(file.get("revoked")), r.path)...)
		c.Site.Unpadded = append(c.Site.Unpadded, r.texts(file.get("unpadded"))...)
		c.Site.FortranPadding = cmp.Or(c.Site.FortranPadding, r.number(file.get("fortran_padding")))
	}
}
