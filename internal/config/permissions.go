package config

import (
	"cmp"
	"io/fs"
)

// Permissions is packages:NAME:permissions, with what "all" says filled in.
type Permissions struct {
	Mode  fs.FileMode // of folders and programs
	Group string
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
