package config

import "rcache/buildcache/runenv"

// variables reads env_vars. Its kinds of change apply in a fixed order, as in Spack.
func (r *reader) variables(section *value) (changes runenv.Ops) {
	r.only(section, "set", "unset", "remove_path", "prepend_path", "append_path")
	for _, e := range r.entries(section.get("set")) {
		changes = append(changes, runenv.Op{Kind: runenv.Set, Name: e.key, Value: r.text(e.value)})
	}
	for _, name := range r.texts(section.get("unset")) {
		changes = append(changes, runenv.Op{Kind: runenv.Unset, Name: name})
	}
	for _, kind := range []runenv.Kind{runenv.RemovePath, runenv.PrependPath, runenv.AppendPath} {
		for _, e := range r.entries(section.get(string(kind))) {
			changes = append(changes, runenv.Op{Kind: kind, Name: e.key, Value: r.text(e.value)})
		}
	}
	return changes
}

// sharedLinking reads config:shared_linking, which may also be its type alone.
func (r *reader) sharedLinking(c *Config, section *value) {
	kind := section
	if section.is(mapping) {
		r.only(section, "type", "bind", "missing_library_policy")
		kind = section.get("type")
		if r.text(section.get("missing_library_policy")) == "error" {
			r.ignore("config:shared_linking:missing_library_policy (a missing library is a warning)")
		}
		if r.boolean(section.get("bind"), false) {
			r.ignore("config:shared_linking:bind")
		}
	}
	c.Runpath = r.text(kind) == "runpath"
	if kind != nil && !c.Runpath && r.text(kind) != "rpath" {
		r.fail(kind, "the type of shared_linking is rpath or runpath, not %q", r.text(kind))
	}
}
