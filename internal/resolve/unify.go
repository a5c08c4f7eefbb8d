package resolve

import (
	"slices"

	"rcache/internal/recipe"
	"rcache/spec"
)

// isTool reports whether the graph may hold several nodes of n's package.
func (p *problem) isTool(n *node) bool { return len(p.families[n.name]) > 1 }

// unify lets each link and run graph hold one node of a package, and no two
// rivals. As in Spack there is one such graph under the roots, one under each
// node of a build tool, and one under all other build dependencies together.
func (p *problem) unify() {
	u := unifier{problem: p, matters: make([]bool, len(p.nodes)), in: make([]lit, len(p.nodes))}
	var roots, others []way
	for _, n := range p.nodes {
		if p.isTool(n) {
			u.tools = append(u.tools, n)
			u.mark(n)
		}
		if p.NoMixing || p.isBound(n) {
			u.mark(n)
		}
		if n.root != no {
			roots = append(roots, way{n, n.root})
		}
	}
	for _, r := range p.rivals {
		u.mark(r.owner.child)
		for _, other := range r.others {
			u.mark(other.child)
		}
	}
	for _, n := range p.nodes {
		for _, e := range n.incoming {
			if u.matters[n.id] && !p.isTool(n) && e.runtime != e.on {
				others = append(others, way{n, p.and(e.on, e.runtime.Not())})
			}
		}
	}
	u.addGraph(roots, true)
	if p.NoMixing {
		u.forbidMixing()
	}
	if p.bound != nil {
		u.shareWithKept()
	}
	u.addGraph(others, false)
	for _, n := range u.tools {
		if len(n.edges) > 0 {
			u.addGraph([]way{{n, n.present.on}}, false)
		}
	}
}

type unifier struct {
	*problem
	tools []*node
	// matters marks the nodes from which a tool or a rival can be reached.
	matters []bool
	// in holds the literals for "is in the graph at hand".
	in []lit
}

func (u *unifier) mark(n *node) {
	if u.matters[n.id] {
		return
	}
	u.matters[n.id] = true
	for _, e := range n.incoming {
		if e.runtime != no {
			u.mark(e.parent)
		}
	}
}

func (u *unifier) addGraph(tops []way, underRoots bool) {
	for i := range u.in {
		u.in[i] = no
	}
	for _, top := range tops {
		u.add(top.on.Not(), u.include(top.child))
	}
	for _, n := range u.tools {
		if u.in[n.id] == no {
			continue
		}
		why := because(recipe.Pos{}, "packages that link to or run each other share one %s", n.name)
		if underRoots && n.spare { // The nodes are alike, so the first may as well be the one.
			u.addFor(why, u.in[n.id].Not())
			continue
		}
		family := u.families[n.name]
		for _, other := range family[:slices.Index(family, n)] {
			u.addFor(why, u.in[n.id].Not(), u.in[other.id].Not())
		}
	}
	for _, r := range u.rivals {
		for _, other := range r.others {
			u.addFor(r.why, r.owner.on.Not(), u.in[r.owner.child.id].Not(), other.on.Not(), u.in[other.child.id].Not())
		}
	}
}

func (u *unifier) include(n *node) lit {
	if u.in[n.id] == no {
		u.in[n.id] = u.newLit()
		for _, e := range n.edges {
			if e.runtime != no && u.matters[e.child.id] {
				u.add(u.in[n.id].Not(), e.runtime.Not(), u.include(e.child))
			}
		}
	}
	return u.in[n.id]
}

// isBound reports whether the kept roots have a say about n.
func (p *problem) isBound(n *node) bool {
	return p.bound != nil && n.ready && !n.runtime
}

// shareWithKept makes the graph at hand use the packages and providers of the kept roots.
func (u *unifier) shareWithKept() {
	causeFor := func(locked *spec.Node) *cause {
		return &cause{say: func() string {
			return "unify is true, and other roots are locked with " + locked.Short() +
				"; to choose it again, add --update " + locked.Name
		}}
	}
	for _, n := range u.nodes {
		if locked := u.bound[n.name]; locked != nil && u.isBound(n) {
			isLocked := u.where(n, no, func(o *option) bool {
				return slices.ContainsFunc(locked, func(kept *spec.Node) bool { return kept.Hash == o.node.Hash })
			})
			u.addFor(causeFor(locked[0]), u.in[n.id].Not(), isLocked)
		}
	}
	for _, v := range u.virtualList {
		locked := u.bound[v.name]
		for _, pr := range v.providers {
			isLocked := slices.ContainsFunc(locked, func(n *spec.Node) bool { return n.Name == pr.node.name })
			if locked != nil && !isLocked && u.isBound(pr.node) {
				u.addFor(causeFor(locked[0]), u.in[pr.node.id].Not(), pr.chosen.on.Not())
			}
		}
	}
}

// shareExtendee makes an extension and its dependencies use one node of what it extends.
func (p *problem) shareExtendee(n *node) {
	for _, u := range n.uses {
		if len(u.ways) < 2 || u.virtual != nil {
			continue
		}
		var ways []lit
		for _, r := range u.rules {
			if r.Extends {
				ways = append(ways, r.on)
			}
		}
		if ways == nil {
			continue
		}
		extends := p.anyOf(ways)
		why := because(recipe.Pos{}, "%s extends %s, so its dependencies must use the same one", n.name, u.name)
		for _, e := range n.edges {
			for _, theirs := range u.ways {
				other := e.child.edgeTo(theirs.child)
				for _, own := range u.ways {
					if other != nil && own.child != theirs.child {
						p.addFor(why, extends.Not(), e.on.Not(), own.on.Not(), other.on.Not())
					}
				}
			}
		}
	}
}
