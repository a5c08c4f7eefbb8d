package config

import (
	"path/filepath"

	"rcache/internal/recipe"
	"rcache/spec"
)

// A Developed is a package that is built in a folder of the user's. Spec has its name and its dev_path.
type Developed struct {
	Spec *spec.Spec
	At   recipe.Pos
}

func (r *reader) develop(section *value) []Developed {
	var all []Developed
	for _, e := range r.entries(section) {
		if !r.expect(e.value, mapping) {
			continue
		}
		r.only(e.value, "spec", "path")
		stated := r.spec(r.need(e.value, "spec"))
		if stated.Name != "" && stated.Name != e.key {
			r.fail(e.value, "the spec under develop:%s is for %s", e.key, stated.Name)
		}
		folder := filepath.Join(filepath.Dir(e.value.pos.File), e.key)
		if path := e.value.get("path"); path != nil {
			folder = r.path(path)
		}
		want := stated.WithName(e.key)
		want.Variants = want.Variants.With(spec.SingleVariant(spec.DevPathVariant, folder))
		all = append(all, Developed{Spec: want, At: e.value.pos})
	}
	return all
}
