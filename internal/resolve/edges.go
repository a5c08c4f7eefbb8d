package resolve

import (
	"slices"

	"rcache/internal/recipe"
	"rcache/spec"
)

// A use is all that a node declares about one dependency, a package or a virtual.
type use struct {
	name    string
	virtual *virtual
	rules   []rule
	on      lit
	// ways are the nodes that can serve; one does while on holds.
	ways []way
	// watchesEdges is set if a condition tests the node's other dependencies.
	watchesEdges bool
}

// A rule is one depends_on() with the literal for its condition.
type rule struct {
	*recipe.Dependency
	on lit
}

// A way is a node that serves some purpose while a literal holds.
type way struct {
	child *node
	on    lit
}

// An edge joins two nodes, whatever the uses that it serves.
type edge struct {
	parent, child *node
	on            lit
	// runtime holds if the edge is of type link or run.
	runtime lit
	// types are all that it may have if the parent is built, and always those that it must.
	types, always spec.DepTypes
	// expected is set if the forecast saw it coming.
	expected bool
}

func (n *node) use(name string) *use {
	for _, u := range n.uses {
		if u.name == name {
			return u
		}
	}
	return nil
}

// via returns the literal for "child provides n with this virtual".
func (n *node) via(name string, child *node) lit {
	if u := n.use(name); u != nil && u.virtual != nil {
		for _, w := range u.ways {
			if w.child == child {
				return w.on
			}
		}
	}
	return no
}

func (n *node) edgeTo(child *node) *edge {
	for _, e := range n.edges {
		if e.child == child {
			return e
		}
	}
	return nil
}

// connect adds a reason for an edge, and returns the edge.
func (p *problem) connect(n *node, w way, runtime lit) *edge {
	e := n.edgeTo(w.child)
	if e == nil {
		e = &edge{parent: n, child: w.child, on: no, runtime: no, always: spec.AllTypes}
		n.edges = append(n.edges, e)
		w.child.incoming = append(w.child.incoming, e)
	}
	e.on = p.or(e.on, w.on)
	e.runtime = p.or(e.runtime, runtime)
	w.child.present.reasons = append(w.child.present.reasons, w.on)
	return e
}

// keepEdgesApart lets n depend on one node of each package, and not on itself.
func (p *problem) keepEdgesApart(n *node) {
	for i, e := range n.edges {
		if e.child == n {
			p.addFor(because(recipe.Pos{}, "%s cannot depend on itself", n.name), e.on.Not())
		}
		for _, other := range n.edges[:i] {
			if other.child.name == e.child.name {
				p.add(e.on.Not(), other.on.Not())
			}
		}
		if e.runtime != no && n.build != no {
			p.later(e.child, func() { p.matchTargets(e) })
		}
	}
}

// addDependencies gives a built node its edges.
func (p *problem) addDependencies(n *node) {
	likely := p.forecast(n)
	implicit := p.lacksLanguages(n)
	if implicit {
		p.addRule(&n.uses, rule{&recipe.Dependency{Spec: &spec.Spec{Name: "c"}, Types: spec.Build}, n.build})
	}
	for i := range n.recipe.Dependencies {
		d := &n.recipe.Dependencies[i]
		switch when := about(n, d.When); {
		case d.Types&^spec.Test == 0 && !slices.Contains(p.Tested, n.name):
		case when != nil && len(when.Edges) > 0:
			p.addRule(&n.uses, rule{d, yes}).watchesEdges = true
		default:
			if on := p.condition(n, n.build, when); on != no {
				p.addRule(&n.uses, rule{d, on})
			}
		}
	}
	for _, u := range n.uses {
		p.addWays(n, u)
	}
	declared := n.uses
	if implicit {
		p.addCompanionLanguages(n)
	}
	p.addCompilerRules(n)
	for _, u := range declared {
		p.settleConditions(n, u)
	}
	for _, u := range declared {
		if u.watchesEdges && n.watchesItself(u) {
			p.add(u.on.Not(), p.founded(n, u, nil))
		}
		p.enforce(n, u, likely)
	}
}

func (p *problem) addRule(uses *[]*use, r rule) *use {
	i := slices.IndexFunc(*uses, func(u *use) bool { return u.name == r.Spec.Name })
	if i < 0 {
		i = len(*uses)
		*uses = append(*uses, &use{name: r.Spec.Name, virtual: p.virtual(r.Spec.Name)})
	}
	u := (*uses)[i]
	u.rules = append(u.rules, r)
	return u
}

// whenRule returns the literal for "a rule of one of these types holds".
func (p *problem) whenRule(n *node, u *use, types spec.DepTypes) lit {
	ways := make([]lit, 0, 8)
	for _, r := range u.rules {
		if r.Types.Has(types) {
			if r.on == n.build {
				return n.build
			}
			ways = append(ways, r.on)
		}
	}
	return p.anyOf(ways)
}

// addWays lets one node serve a use. The conditions that test edges are not known yet.
func (p *problem) addWays(n *node, u *use) {
	if u.watchesEdges && !slices.ContainsFunc(u.rules, func(r rule) bool { return r.on == n.build }) {
		u.on = p.newLit()
	} else {
		u.on = p.whenRule(n, u, spec.AllTypes)
	}
	if u.virtual != nil {
		u.ways = p.useVirtual(u.virtual, u.on)
	} else {
		u.ways = p.pickNode(p.family(u.name), u.on)
	}
	p.addEdges(n, u)
}

func (p *problem) addEdges(n *node, u *use) {
	for _, w := range u.ways {
		e := p.connect(n, w, no)
		for _, r := range u.rules {
			e.types |= r.Types
			e.always &= r.Types
		}
	}
}

// builtEdgeHas returns the literal for "e, if its parent is built and has it, has the types and virtuals of want".
func (p *problem) builtEdgeHas(e *edge, want *spec.Edge) lit {
	if e.types&want.Types != want.Types {
		return no
	}
	n := e.parent
	on := yes
	for _, name := range want.Virtuals {
		on = p.and(on, n.via(name, e.child))
	}
	for _, t := range [...]spec.DepTypes{spec.Build, spec.Link, spec.Run, spec.Test} {
		if !want.Types.Has(t) || e.always.Has(t) {
			continue
		}
		var ways []lit
		for _, u := range n.uses {
			if i := slices.IndexFunc(u.ways, func(w way) bool { return w.child == e.child }); i >= 0 {
				ways = append(ways, p.and(u.ways[i].on, p.whenRule(n, u, t)))
			}
		}
		on = p.and(on, p.anyOf(ways))
	}
	return on
}

// edgeHas returns the literal for "e is there with the types and virtuals of want", whatever its parent is.
func (p *problem) edgeHas(e *edge, want *spec.Edge) lit {
	exact := spec.Edge{Spec: &spec.Spec{Name: e.child.name}, Direct: true, Types: want.Types, Virtuals: want.Virtuals}
	has := p.where(e.parent, p.builtEdgeHas(e, want), func(o *option) bool { return p.hasDependency(o.node, exact) })
	return p.and(e.on, has)
}

// pickNode chooses one of a package's nodes while on holds.
func (p *problem) pickNode(members []*node, on lit) []way {
	ways := make([]way, len(members))
	for i, picked := range p.pick(nil, on, len(members)) {
		ways[i] = way{members[i], picked}
		if len(members) > 1 {
			p.add(picked.Not(), members[i].present.on)
		}
	}
	return ways
}

// settleConditions encodes the conditions that test edges, now that those are there.
func (p *problem) settleConditions(n *node, u *use) {
	if !u.watchesEdges {
		return
	}
	for i, r := range u.rules {
		if r.on == yes {
			u.rules[i].on = p.condition(n, n.build, r.When)
		}
	}
	u.rules = slices.DeleteFunc(u.rules, func(r rule) bool { return r.on == no })
	if u.on != n.build {
		p.define(u.on, p.whenRule(n, u, spec.AllTypes))
	}
}

// watched lists the ways by which n can have a dependency that a condition names.
func (n *node) watched(want spec.Edge, visit func(u *use, on lit)) {
	for _, u := range n.uses {
		if u.name == want.Spec.Name {
			visit(u, u.on)
			continue
		}
		for _, w := range u.ways {
			if w.child.name == want.Spec.Name {
				visit(u, w.on)
			}
		}
	}
}

func watchedEdges(n *node, r rule) []spec.Edge {
	if when := about(n, r.When); when != nil {
		return when.Edges
	}
	return nil
}

// watchesItself reports whether the conditions of a use lead back to it, as in
// depends_on("hdf5+mpi", when="^hdf5").
func (n *node) watchesItself(start *use) (found bool) {
	reached := []*use{start}
	for i := 0; i < len(reached); i++ {
		for _, r := range reached[i].rules {
			for _, want := range watchedEdges(n, r) {
				n.watched(want, func(u *use, _ lit) {
					found = found || u == start
					reached = appendNew(reached, u)
				})
			}
		}
	}
	return found && start.on != n.build
}

// founded returns the literal for "u holds for a reason that rests neither on
// itself nor on the uses under way".
func (p *problem) founded(n *node, u *use, underWay []*use) lit {
	const longestLoop = 6
	if slices.Contains(underWay, u) {
		return no
	}
	if !u.watchesEdges || u.on == n.build || len(underWay) == longestLoop {
		return u.on
	}
	underWay = append(slices.Clip(underWay), u)
	var ways []lit
	for _, r := range u.rules {
		on := r.on
		for _, want := range watchedEdges(n, r) {
			if !want.When.IsEmpty() {
				continue
			}
			var sources []lit
			n.watched(want, func(other *use, via lit) {
				sources = append(sources, p.and(via, p.founded(n, other, underWay)))
			})
			for _, w := range n.mentioned {
				if w.child.name == want.Spec.Name {
					sources = append(sources, w.on)
				}
			}
			on = p.and(on, p.anyOf(sources))
		}
		ways = append(ways, on)
	}
	return p.anyOf(ways)
}

// enforce makes whatever serves a use meet its rules.
func (p *problem) enforce(n *node, u *use, likely func(*spec.Spec) bool) {
	runtime := p.whenRule(n, u, spec.Link|spec.Run)
	expected := false
	for _, r := range u.rules {
		why := &cause{r.Pos, func() string { return describeRule(n, r) }}
		want := r.Spec
		if v := u.virtual; v != nil {
			p.addFor(why, r.on.Not(), v.used.on)
			p.claim(why, v, r.on, want.Versions)
			want = withoutVersions(want)
		} else if len(u.ways) == 1 {
			p.addFor(why, r.on.Not(), u.ways[0].child.present.on)
		}
		for _, w := range u.ways {
			if !constrainsOnlyName(want) || len(r.Patches) > 0 {
				p.later(w.child, func() {
					p.constrainDependency(why, p.along(u, w, r.on), w.child, want, r, n.dialect())
				})
			}
		}
		if likely(r.When) {
			expected = true
			p.expect(u, r.Spec)
		}
	}
	for _, w := range u.ways {
		e := n.edgeTo(w.child)
		e.runtime = p.or(e.runtime, p.along(u, w, runtime))
		e.expected = e.expected || expected
	}
}

// along narrows a literal that implies a use to one of its ways.
func (p *problem) along(u *use, w way, on lit) lit {
	switch {
	case w.on == u.on:
		return on
	case on == u.on:
		return w.on
	}
	return p.and(on, w.on)
}

func (p *problem) constrainDependency(why *cause, guard lit, child *node, want *spec.Spec, r rule, dialect mode) {
	m := byRecipe | dialect
	if dialect == legacy { // In Spack 0.x an external took whatever compiler was asked for.
		m |= anyBuild
	}
	p.impose(why, guard, child, want, m)
	for _, o := range child.options {
		if !o.isExternal() && slices.ContainsFunc(r.Patches, func(patch recipe.Patch) bool {
			return o.node.Satisfies(patch.When) && !slices.Contains(o.node.Patches, patch.SHA256)
		}) {
			p.addFor(why, guard.Not(), o.on.Not())
		}
	}
}
