package config

import "rcache/internal/recipe"

// An Upstream is an install tree of someone else's, whose packages are used where they are.
type Upstream struct {
	Name, Root string
	At         recipe.Pos
}

func (r *reader) upstreams(section *value) []Upstream {
	var upstreams []Upstream
	for _, e := range r.entries(section) {
		if e.value == nil || !r.expect(e.value, mapping) {
			continue
		}
		// Its modules are not needed, as a tree's own cover what it uses of an upstream.
		r.only(e.value, "install_tree", "modules")
		if root := r.optionalPath(r.need(e.value, "install_tree")); root != "" {
			upstreams = append(upstreams, Upstream{Name: e.key, Root: root, At: e.value.pos})
		}
	}
	return upstreams
}
