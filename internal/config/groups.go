package config

import (
	"slices"

	"rcache/internal/resolve"
	"rcache/spec"
)

// A Group is roots of an environment that are resolved apart from the others.
type Group struct {
	Name  string // "" for the specs that are in no group
	Specs []*spec.Spec
	Needs []string // the groups whose packages it uses where they fit
	// Solver, if set, takes the place of Config.Solver.
	Solver *resolve.Options

	origin *value
}

// groups reads the list of specs, whose items may be groups with lists of their own.
func (l specLists) groups(top *value) []Group {
	groups := []Group{{}}
	var ungrouped []*value
	for _, item := range l.list(top.get("specs")) {
		if !item.is(mapping) || item.get("group") == nil {
			ungrouped = append(ungrouped, item)
			continue
		}
		switch g := l.group(top, item); {
		case g.Name == "" && groups[0].origin == nil:
			groups[0] = g
		case hasGroup(groups, g.Name):
			l.fail(item, "the group %s is defined twice", l.text(item.get("group")))
		default:
			groups = append(groups, g)
		}
	}
	groups[0].Specs = distinct(append(groups[0].Specs, l.roots(ungrouped)...))
	return l.orderByNeeds(groups)
}

func hasGroup(groups []Group, name string) bool {
	return slices.ContainsFunc(groups, func(g Group) bool { return g.Name == name })
}

func (l specLists) group(top, item *value) Group {
	// "explicit" concerns Spack's database alone.
	l.only(item, "group", "specs", "matrix", "exclude", "needs", "override", "explicit")
	g := Group{Name: l.groupName(item.get("group")), Needs: each(l.list(item.get("needs")), l.groupName), origin: item}
	items := l.list(item.get("specs"))
	if item.get("matrix") != nil {
		isOthers := func(e entry) bool { return e.key != "matrix" && e.key != "exclude" }
		matrix := &value{kind: mapping, pos: item.pos, entries: slices.DeleteFunc(slices.Clone(item.entries), isOthers)}
		items = append(slices.Clip(items), matrix)
	} else if item.get("exclude") != nil {
		l.fail(item.get("exclude"), "exclude needs a matrix beside it")
	}
	g.Specs = l.roots(items)
	if override := item.get("override"); override != nil {
		g.Solver = l.overridden(top, override)
	}
	return g
}

func (r *reader) groupName(v *value) string {
	if name := r.text(v); name != spec.DefaultGroup {
		return name
	}
	return ""
}

// overridden returns the solver's options with a group's settings on top of all others.
func (r *reader) overridden(top, override *value) *resolve.Options {
	r.only(override, "packages", "concretizer", "config")
	for _, e := range r.entries(override.get("packages")) {
		if attributes := e.value.get("package_attributes"); attributes != nil {
			r.fail(attributes, "a group cannot have package_attributes of its own; set them for the whole environment")
		}
	}
	if override.get("concretizer").get("reuse") != nil {
		r.ignore("a group's own reuse from caches")
	}
	// A reader of its own keeps the notes about the common settings from being repeated.
	again := &reader{options: r.options, remote: r.remote, toolchains: r.toolchains}
	c := &Config{}
	top = merge(top, override, "")
	again.packages(c, top.get("packages"))
	again.concretizer(c, top.get("concretizer"))
	again.settings(c, top.get("config"))
	r.logins = append(r.logins, again.logins...)
	r.check(again.err)
	for _, what := range again.ignored {
		r.ignore(what)
	}
	return &c.Solver
}

func (r *reader) orderByNeeds(waiting []Group) (ordered []Group) {
	for len(waiting) > 0 {
		unmet := func(g Group) int {
			return slices.IndexFunc(g.Needs, func(name string) bool { return !hasGroup(ordered, name) })
		}
		i := slices.IndexFunc(waiting, func(g Group) bool { return unmet(g) < 0 })
		if i < 0 {
			g := waiting[0]
			need := g.Needs[unmet(g)]
			r.fail(g.origin, "this group needs %q, which is not defined or has needs that cannot be met", need)
			return nil
		}
		ordered = append(ordered, waiting[i])
		waiting = slices.Delete(waiting, i, i+1)
	}
	return ordered
}
