package config

import (
	"cmp"
	"slices"

	"rcache/internal/resolve"
	"rcache/spec"
)

// Reuse is concretizer:reuse.
type Reuse struct {
	NotRoots bool
	// Local is what may be reused from the home's own cache, and Caches from any other.
	Local, Caches Filters
}

// Filters allow what any of them does, so none allow nothing.
type Filters []Filter

// A Filter is an include list and an exclude list.
type Filter struct{ Include, Exclude []*spec.Spec }

// Allow reports whether a package passes, given its Satisfies method.
func (filters Filters) Allow(satisfies func(*spec.Spec) bool) bool {
	return slices.ContainsFunc(filters, func(f Filter) bool {
		included := len(f.Include) == 0 || slices.ContainsFunc(f.Include, satisfies)
		return included && !slices.ContainsFunc(f.Exclude, satisfies)
	})
}

// reuse also drops the externals that a source of type external leaves out.
func (r *reader) reuse(c *Config, v *value) {
	if !v.is(mapping) {
		c.Reuse.NotRoots = r.text(v) == "dependencies"
		if c.Reuse.NotRoots || r.boolean(v, true) {
			c.Reuse.Local, c.Reuse.Caches = Filters{{}}, Filters{{}}
		}
		return
	}
	r.only(v, "roots", "include", "exclude", "from")
	c.Reuse.NotRoots = !r.boolean(v.get("roots"), true)
	filter := func(source *value) Filter {
		list := func(key string) []*spec.Spec { return each(r.list(cmp.Or(source.get(key), v.get(key))), r.spec) }
		return Filter{list("include"), list("exclude")}
	}
	if v.get("from") == nil {
		c.Reuse.Local, c.Reuse.Caches = Filters{filter(v)}, Filters{filter(v)}
	}
	var externals Filters
	for _, source := range r.list(v.get("from")) {
		r.only(source, "type", "path", "include", "exclude")
		switch r.text(r.need(source, "type")) {
		case "local":
			c.Reuse.Local = append(c.Reuse.Local, filter(source))
		case "buildcache":
			c.Reuse.Caches = append(c.Reuse.Caches, filter(source))
		case "external":
			externals = append(externals, filter(source))
		case "environment":
			r.ignore("reuse from an environment")
		default:
			r.fail(source, "type must be local, buildcache, external or environment")
		}
	}
	if externals != nil {
		leftOut := func(e resolve.External) bool { return !externals.Allow(e.Spec.Satisfies) }
		for name, p := range c.Solver.Packages {
			p.Externals = slices.DeleteFunc(p.Externals, leftOut)
			c.Solver.Packages[name] = p
		}
	}
}
