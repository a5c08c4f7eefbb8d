package config

import (
	"cmp"
	"slices"
	"strings"

	"rcache/internal/recipe"
	"rcache/internal/resolve"
	"rcache/spec"
)

func (r *reader) packages(c *Config, section *value) {
	c.Attributes = map[string]map[string]any{}
	packages := map[string]resolve.Package{}
	for _, e := range r.entries(section) {
		packages[e.key] = r.preferences(e.value)
		if attributes := e.value.get("package_attributes"); attributes != nil {
			c.Attributes[e.key] = r.attributes(attributes)
		}
	}
	for _, external := range r.externals(section) { // by its own name, as the section may be a virtual's
		p := packages[external.Spec.Name]
		p.Externals = append(p.Externals, external)
		packages[external.Spec.Name] = p
	}
	c.Solver.All = packages["all"]
	delete(packages, "all")
	c.Solver.Packages = packages
	c.Solver.Targets = r.texts(section.get("all").get("target"))
	c.Solver.Providers = map[string][]string{}
	for _, e := range r.entries(section.get("all").get("providers")) {
		c.Solver.Providers[e.key] = each(r.oneOrMore(e.value), func(v *value) string { return r.spec(v).Name })
	}
	// An external in a virtual's section provides it, even with no recipe to say so.
	for _, e := range r.entries(section) {
		for _, item := range r.list(e.value.get("externals")) {
			if name := r.external(e.key, item).Spec.Name; name != e.key && !slices.Contains(c.Solver.Providers[e.key], name) {
				c.Solver.Providers[e.key] = append(c.Solver.Providers[e.key], name)
			}
		}
	}
}

func (r *reader) preferences(section *value) resolve.Package {
	r.only(section, "externals", "buildable", "require", "prefer", "conflict", "version", "variants",
		"providers", "target", "package_attributes", "permissions", "compiler")
	if section.get("compiler") != nil {
		r.ignore("packages:compiler")
	}
	p := resolve.Package{
		Require:  each(r.oneOrMore(section.get("require")), r.requirement),
		Prefer:   each(r.oneOrMore(section.get("prefer")), r.preference),
		Conflict: each(r.oneOrMore(section.get("conflict")), r.preference),
		Versions: each(r.oneOrMore(section.get("version")), r.versions),
	}
	if buildable := section.get("buildable"); buildable != nil {
		p.Buildable = new(r.boolean(buildable, true))
	}
	if variants := section.get("variants"); variants != nil {
		p.Variants = r.variants(variants)
	}
	return p
}

func (r *reader) versions(v *value) spec.VersionList {
	list, err := spec.ParseVersions(strings.TrimPrefix(r.text(v), "@"))
	if err != nil {
		r.fail(v, "%w", err)
	}
	return list
}

// variants reads a string or a list of them, in which the first, from the highest scope, wins.
func (r *reader) variants(v *value) spec.Variants {
	var variants spec.Variants
	for _, s := range each(r.oneOrMore(v), r.spec) {
		for _, variant := range s.Variants {
			if _, set := variants.Get(variant.Name); !set {
				variants = variants.With(variant)
			}
		}
	}
	return variants
}

func (r *reader) preference(item *value) recipe.Requirement {
	if item.is(mapping) {
		r.only(item, "spec", "when", "message")
	}
	return r.requirement(item)
}

func (r *reader) requirement(item *value) recipe.Requirement {
	choices := item
	if item.is(mapping) {
		r.only(item, "spec", "one_of", "any_of", "when", "message")
		choices = cmp.Or(item.get("spec"), item.get("one_of"), item.get("any_of"))
	}
	requirement := recipe.Requirement{
		Specs:   each(r.oneOrMore(choices), r.spec),
		AnyOf:   choices == item.get("any_of"),
		When:    r.spec(item.get("when")),
		Message: r.text(item.get("message")),
		Pos:     item.pos,
	}
	if len(requirement.Specs) == 0 {
		r.fail(item, "this item names no spec")
	}
	return requirement
}

func (r *reader) externals(section *value) []resolve.External {
	var externals []resolve.External
	for _, e := range r.entries(section) {
		for _, item := range r.list(e.value.get("externals")) {
			externals = append(externals, r.external(e.key, item))
		}
	}
	return externals
}

func (r *reader) external(section string, item *value) resolve.External {
	r.only(item, "spec", "prefix", "modules", "extra_attributes", "id", "dependencies")
	if item.get("dependencies") != nil {
		r.ignore("the dependencies of externals")
	}
	if len(r.texts(item.get("modules"))) > 0 {
		r.ignore("the modules of externals (they are not loaded; a build needs a prefix)")
	}
	s := r.spec(r.need(item, "spec"))
	if s == nil || s.Name == "" {
		s = s.WithName(section)
	}
	if _, ok := s.Versions.Single(); !ok {
		r.fail(item, "the external %s needs one version, as in %s@1.2.3", s, s.Name)
	}
	location := spec.External{
		Prefix:     r.path(item.get("prefix")),
		Modules:    r.texts(item.get("modules")),
		Attributes: r.attributes(item.get("extra_attributes")),
	}
	if location.Prefix == "" && len(location.Modules) == 0 {
		r.fail(item, "the external %s needs a prefix", s)
	}
	return resolve.External{Spec: s, Location: location, Pos: item.pos}
}
