package config

import (
	"cmp"
	"io/fs"

	"rcache/cache"
)

// Permissions is packages:NAME:permissions, with what "all" says filled in.
type Permissions struct {
	Mode  fs.FileMode // of folders and programs; 0 leaves modes to the umask
	Group string      // a name or a number, or ""
}

// Readers returns who may read the copies of a package and of its source.
func (c *Config) Readers(name string) cache.Readers {
	all := c.Permissions["all"].Readers()
	readers := all
	if own, has := c.Permissions[name]; has {
		readers = own.Readers()
	}
	// A site's servers are taken to admit its users, and so those who may read its other packages.
	readers.Anywhere = all.Restricted() && all.And(readers) == all
	return readers
}

// RestrictsReaders reports whether any package is closed to some users.
func (c *Config) RestrictsReaders() bool {
	for _, p := range c.Permissions {
		if p.Readers().Restricted() {
			return true
		}
	}
	return false
}

// Readers returns who may read a package that has these permissions.
func (p Permissions) Readers() cache.Readers {
	switch {
	case p.Mode == 0 || p.Mode&0o004 != 0:
		return cache.Readers{}
	case p.Mode&0o040 != 0:
		return cache.Readers{Circle: cache.Group, Group: p.Group}
	}
	return cache.Readers{Circle: cache.Owner}
}

// permissions has an item for "all", and for each package, that has any.
func (r *reader) permissions(packages *value, setgid bool) map[string]Permissions {
	found := map[string]Permissions{}
	all := packages.get("all").get("permissions")
	for _, e := range r.entries(packages) {
		own := e.value.get("permissions")
		if own == nil {
			continue
		}
		r.only(own, "read", "write", "group")
		setting := func(key string) *value { return cmp.Or(own.get(key), all.get(key)) }
		circles := map[string]fs.FileMode{"user": 0o700, "group": 0o770, "world": 0o777}
		read := circles[r.choice(setting("read"), "world", "group", "user")]
		write := circles[r.choice(setting("write"), "user", "group", "world")]
		if write > read {
			r.fail(own, "these permissions let more people write than read")
		}
		mode := read&0o555 | write&0o222
		if setgid && mode&0o070 != 0 {
			mode |= fs.ModeSetgid
		}
		found[e.key] = Permissions{mode, r.text(setting("group"))}
	}
	return found
}
