package config

import "rcache/spec"

// A SpackLayout says where Spack puts packages in its own install tree.
type SpackLayout struct {
	HashLength int // 0 for the whole hash

	projections []spackProjection
	otherwise   string
}

type spackProjection struct {
	when   *spec.Spec
	format string
}

// Projection returns the format of a package's path, or "" if none is configured.
func (l SpackLayout) Projection(n *spec.Node) string {
	for _, p := range l.projections {
		if n.Satisfies(p.when) {
			return p.format
		}
	}
	return l.otherwise
}

func (r *reader) spackLayout(section *value) SpackLayout {
	layout := SpackLayout{HashLength: r.number(section.get("install_hash_length")), otherwise: r.text(section.get("install_path_scheme"))}
	for _, e := range r.entries(section.get("install_tree").get("projections")) {
		if e.key == "all" {
			layout.otherwise = r.text(e.value)
		} else {
			layout.projections = append(layout.projections, spackProjection{r.parse(e.value, e.key), r.text(e.value)})
		}
	}
	return layout
}
