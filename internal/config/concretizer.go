package config

import (
	"cmp"

	"rcache/internal/recipe"
	"rcache/internal/resolve"
	"rcache/spec"
)

func (r *reader) concretizer(c *Config, section *value) {
	r.noteMisspelt(section, "unify", "reuse", "duplicates", "compiler_mixing", "targets", "externals", "splice")
	r.unify(&c.Solver, section.get("unify"))
	r.noteUnfollowed(section)
	r.reuse(c, section.get("reuse"))
	c.Splices = each(r.list(section.get("splice").get("explicit")), r.splice)
	r.duplicates(&c.Solver, section.get("duplicates"))
	mixing := section.get("compiler_mixing")
	if mixing.is(sequence) {
		c.Solver.NoMixing = true
		c.Solver.MayMix = r.texts(mixing)
	} else {
		c.Solver.NoMixing = !r.boolean(mixing, true)
	}
	if r.boolean(section.get("targets").get("host_compatible"), false) {
		c.Solver.HostCPU = r.arch().Target
	}
	completion := r.choice(section.get("externals").get("completion"), "default_variants", "architecture_only")
	c.Solver.BareExternals = completion == "architecture_only"
}

// A Splice is an item of concretizer:splice:explicit.
type Splice struct {
	Target, Replacement *spec.Spec
	Transitive          bool
	Pos                 recipe.Pos
}

func (r *reader) splice(v *value) Splice {
	r.only(v, "target", "replacement", "transitive")
	named := func(key string) *spec.Spec {
		s := cmp.Or(r.spec(r.need(v, key)), &spec.Spec{})
		if s.Name == "" && s.Hash == "" {
			r.fail(v, "%s must start with a name or a /hash", key)
		}
		return s
	}
	return Splice{named("target"), named("replacement"), r.boolean(v.get("transitive"), false), v.pos}
}

func (r *reader) unify(solver *resolve.Options, unify *value) {
	switch {
	case unify == nil && r.options.Environment == "": // "a@1 a@2" on a command line asks for both
		solver.Unify = resolve.WhenPossible
	case unify == nil:
		solver.Unify = resolve.Together
	case r.text(unify) == "when_possible":
		solver.Unify = resolve.WhenPossible
	case unify.is(scalar) && !unify.isBool():
		r.fail(unify, "unify must be true, false or when_possible")
	case r.boolean(unify, true):
		solver.Unify = resolve.Together
		solver.Binding = true
	default:
		solver.Unify = resolve.Separately
	}
}

func (r *reader) duplicates(solver *resolve.Options, section *value) {
	switch r.choice(section.get("strategy"), "minimal", "none", "full") {
	case "none":
		solver.NoDupes = true
	case "full":
		r.ignore("concretizer:duplicates:strategy")
	}
	solver.MaxDupes = map[string]int{}
	for _, e := range r.entries(section.get("max_dupes")) {
		solver.MaxDupes[e.key] = r.number(e.value)
	}
}

// noteUnfollowed names the settings of the concretizer with which Spack would answer differently.
func (r *reader) noteUnfollowed(section *value) {
	if r.text(section.get("targets").get("granularity")) == "microarchitectures" {
		r.ignore("concretizer:targets:granularity (name the CPU with target=)")
	}
	if r.boolean(section.get("splice").get("automatic"), false) {
		r.ignore("concretizer:splice:automatic")
	}
	if len(r.entries(section.get("os_compatible"))) > 0 {
		r.ignore("concretizer:os_compatible (the version of libc decides)")
	}
	if r.boolean(section.get("force"), false) {
		r.ignore("concretizer:force")
	}
}
