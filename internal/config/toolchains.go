package config

import (
	"slices"

	"rcache/spec"
)

// ParseSpecs reads the specs of a command line, with each toolchain spelt out as locks and entries have it.
func (c *Config) ParseSpecs(args []string) ([]*spec.Spec, error) { return c.toolchains.ParseArgs(args) }

// readToolchains reads the names that stand for compilers and options after "%". From then on r spells them out.
func (r *reader) readToolchains(section *value) {
	if len(r.entries(section)) == 0 {
		return
	}
	// One toolchain may use another, so each is read when it is first named.
	// In its own definition, a name is a package's.
	known := map[string]*spec.Spec{}
	r.toolchains = func(name string) *spec.Spec {
		if _, started := known[name]; !started && section.index(name) >= 0 {
			known[name] = nil
			known[name] = r.toolchain(section.get(name))
		}
		return known[name]
	}
	for _, e := range section.entries {
		r.toolchains(e.key)
	}
}

// toolchain joins the items of a toolchain.
func (r *reader) toolchain(items *value) *spec.Spec {
	whole := &spec.Spec{}
	for _, item := range r.oneOrMore(items) {
		both, err := whole.Constrain(r.toolchainItem(item))
		if err != nil {
			r.fail(item, "%w", err)
			break
		}
		whole = both
	}
	return whole
}

// toolchainItem reads one item. As in Spack, its condition applies to its compilers alone.
func (r *reader) toolchainItem(item *value) *spec.Spec {
	text := item
	if item.is(mapping) {
		r.only(item, "spec", "when")
		text = r.need(item, "spec")
	}
	s := r.parse(item, r.text(text))
	when := r.spec(item.get("when"))
	if slices.ContainsFunc(s.Edges, func(e spec.Edge) bool { return !e.Direct }) {
		r.fail(item, "a toolchain names its dependencies with %%, not with ^")
	}
	if len(s.Edges) == 0 && !when.IsEmpty() {
		r.ignore("when on a toolchain's options (they always apply)")
	}
	for i, edge := range s.Edges {
		var err error
		s.Edges[i].When, err = edge.When.Constrain(when)
		if err != nil {
			r.fail(item, "%w", err)
		}
	}
	return s
}
