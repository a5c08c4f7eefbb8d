package config

import (
	"fmt"
	"slices"
	"strings"

	"rcache/internal/recipe"
	"rcache/internal/resolve"
	"rcache/spec"
	"rcache/spec/target"
)

func (r *reader) packages(c *Config, section *value) {
	c.Attributes = map[string]map[string]any{}
	packages := map[string]resolve.Package{}
	for _, e := range r.entries(section) {
		packages[e.key] = r.preferences(e.value)
		isVirtual := section.get("all").get("providers").get(e.key) != nil
		r.checkSection(e.key, e.value, packages[e.key], isVirtual)
		if attributes := e.value.get("package_attributes"); attributes != nil {
			c.Attributes[e.key] = r.attributes(attributes)
		}
	}
	for _, external := range r.externals(section) { // by its own name, as the section may be a virtual's
		r.hideLogins(&external.Location)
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
			name := r.external(e.key, item).Spec.Name
			if name != e.key && !slices.Contains(c.Solver.Providers[e.key], name) {
				c.Solver.Providers[e.key] = append(c.Solver.Providers[e.key], name)
			}
		}
	}
}

func (r *reader) preferences(section *value) resolve.Package {
	r.only(section, "externals", "buildable", "require", "prefer", "conflict", "version", "variants",
		"providers", "target", "package_attributes", "permissions", "compiler")
	p := resolve.Package{
		Require:  slices.Concat(each(r.oneOrMore(section.get("require")), r.requirements)...),
		Prefer:   each(r.oneOrMore(section.get("prefer")), r.preference),
		Conflict: each(r.oneOrMore(section.get("conflict")), r.preference),
	}
	for _, item := range r.oneOrMore(section.get("version")) {
		list := r.versions(item)
		if p.VersionsAt == nil {
			p.VersionsAt = map[string]recipe.Pos{}
		}
		p.Versions = append(p.Versions, list)
		p.VersionsAt[list.String()] = item.pos
	}
	if buildable := section.get("buildable"); buildable != nil {
		p.Buildable = new(r.boolean(buildable, true))
	}
	if variants := section.get("variants"); variants != nil {
		p.Variants = r.variants(variants)
	}
	return p
}

// checkSection names what Spack 1.1 has no place for in a section, and refuses the versions of a language.
func (r *reader) checkSection(name string, section *value, p resolve.Package, isVirtual bool) {
	if section.get("compiler") != nil {
		r.ignore("packages:compiler")
	}
	misplaced := []string{"providers", "target"}
	if name == "all" {
		misplaced = []string{"version", "package_attributes"}
	}
	if isVirtual {
		misplaced = append(misplaced, "version", "variants")
	}
	for _, key := range misplaced {
		if section.get(key) != nil {
			r.ignore("packages:" + name + ":" + key)
		}
	}
	for _, list := range r.texts(section.get("target")) {
		if _, known := target.Lookup(list); !known && !strings.ContainsAny(list, ":,") {
			r.ignore("the unknown target " + list)
		}
	}
	if name != "c" && name != "cxx" && name != "fortran" {
		return
	}
	for _, rule := range slices.Concat(p.Require, p.Prefer, p.Conflict) {
		for _, s := range rule.Specs {
			if (s.Name == "" || s.Name == name) && len(s.Versions) > 0 {
				r.check(fmt.Errorf("%s: %s has no versions; name a compiler, as in gcc@%s", rule.Pos, name, s.Versions))
			}
		}
	}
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
		if len(s.Versions)+len(s.Flags)+len(s.Edges) > 0 || s.Arch != (spec.Arch{}) {
			r.ignore("all but the variants in variants: " + s.String() + " (write it under prefer)")
		}
		for _, variant := range s.Variants {
			if _, set := variants.Get(variant.Name); !set {
				variants = variants.With(variant)
			}
		}
	}
	return variants
}

// preference reads an item of prefer or conflict, which has one spec.
func (r *reader) preference(item *value) recipe.Requirement {
	choice := item
	if item.is(mapping) {
		r.only(item, "spec", "when", "message")
		choice = item.get("spec")
	}
	if choice.is(sequence) && len(choice.items) > 1 {
		r.fail(choice, "give each spec an item of its own")
	}
	return r.requirement(item, choice)
}

// requirements reads an item of require. Each of its keys spec, one_of and any_of is a requirement.
func (r *reader) requirements(item *value) (all []recipe.Requirement) {
	if !item.is(mapping) {
		return []recipe.Requirement{r.requirement(item, item)}
	}
	r.only(item, "spec", "one_of", "any_of", "when", "message")
	for _, key := range []string{"spec", "one_of", "any_of"} {
		if item.get(key) != nil {
			requirement := r.requirement(item, item.get(key))
			requirement.AnyOf = key == "any_of"
			all = append(all, requirement)
		}
	}
	if all == nil {
		r.fail(item, "this item names no spec")
	}
	return all
}

func (r *reader) requirement(item, choices *value) recipe.Requirement {
	requirement := recipe.Requirement{
		Specs:   each(r.oneOrMore(choices), r.spec),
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
			external := r.external(e.key, item)
			if len(external.Spec.Versions) == 0 { // Spack too goes on without it
				r.ignore(fmt.Sprintf("the external %s, which has no version (%s)", external.Spec, item.pos))
				continue
			}
			externals = append(externals, external)
		}
	}
	return externals
}

func (r *reader) external(section string, item *value) resolve.External {
	r.only(item, "spec", "prefix", "modules", "extra_attributes", "id", "dependencies")
	s := r.spec(r.need(item, "spec"))
	if s == nil || s.Name == "" {
		s = s.WithName(section)
	}
	if _, ok := s.Versions.Single(); !ok && len(s.Versions) > 0 {
		r.fail(item, "the external %s needs one version, as in %s@1.2.3", s, s.Name)
	}
	location := spec.External{
		Prefix:     r.path(item.get("prefix")),
		Modules:    r.texts(item.get("modules")),
		Attributes: r.attributes(item.get("extra_attributes")),
	}
	if location.Prefix == "" && len(location.Modules) == 0 {
		r.fail(item, "the external %s needs a prefix or modules", s)
	}
	dependencies := each(r.list(item.get("dependencies")), r.externalDependency)
	if len(dependencies) > 0 && len(s.Edges) > 0 {
		r.fail(item, "the external %s names dependencies both in its spec and under dependencies; use one place", s)
	}
	return resolve.External{
		Spec: s, Location: location, ID: r.text(item.get("id")), Dependencies: dependencies, Pos: item.pos,
	}
}

func (r *reader) externalDependency(item *value) resolve.ExternalDependency {
	r.only(item, "id", "spec", "deptypes", "virtuals")
	d := resolve.ExternalDependency{ID: r.text(item.get("id")), Spec: r.spec(item.get("spec"))}
	if d.ID == "" && (d.Spec == nil || d.Spec.Name == "") {
		r.fail(item, "a dependency needs the id of an external, or a spec with its name")
	}
	var err error
	d.Types, err = spec.ParseDepTypes(r.words(item.get("deptypes"))...)
	if err != nil {
		r.fail(item, "%w", err)
	}
	d.Virtuals = r.words(item.get("virtuals"))
	return d
}

// words reads a list of words, or words between commas.
func (r *reader) words(v *value) []string {
	return strings.Fields(strings.ReplaceAll(strings.Join(r.texts(v), " "), ",", " "))
}
