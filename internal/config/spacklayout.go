package config

// A SpackLayout says where Spack puts packages in its own install tree.
type SpackLayout struct {
	HashLength  int // 0 for the whole hash
	Projections Projections
}

func (r *reader) spackLayout(section *value) SpackLayout {
	scheme := Projections{{Text: r.text(section.get("install_path_scheme"))}}
	return SpackLayout{
		HashLength:  r.number(section.get("install_hash_length")),
		Projections: append(scheme, r.conditionals(section.get("install_tree").get("projections"))...),
	}
}
