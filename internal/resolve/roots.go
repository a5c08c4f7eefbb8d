package resolve

import (
	"slices"

	"rcache/internal/recipe"
	"rcache/spec"
)

// A root is a spec to resolve, with the nodes that can answer it.
type root struct {
	spec   *spec.Spec
	wanted lit
	ways   []way
}

func (p *problem) requested(s *spec.Spec) *cause {
	why := &cause{say: func() string { return s.Qualified() + " is requested" }}
	p.requests = append(p.requests, why)
	return why
}

func (p *problem) addRoot(s *spec.Spec) {
	r := &root{spec: s, wanted: yes}
	p.roots = append(p.roots, r)
	if p.optionalRoots {
		r.wanted = p.newLit()
		p.chargeIf(unsolvedRoots, r.wanted.Not())
	}
	own := *s
	own.Edges = slices.DeleteFunc(slices.Clone(s.Edges), func(e spec.Edge) bool { return !e.Direct })
	why := p.requested(&own)
	want := &own
	if v := p.virtual(s.Name); v != nil {
		r.ways = p.useVirtual(v, r.wanted)
		want = p.askVirtual(why, v, r.wanted, want)
	} else {
		members := slices.DeleteFunc(slices.Clone(p.family(s.Name)), func(n *node) bool { return n.spare })
		r.ways = p.pickNode(members, r.wanted)
		p.expectNode(r.ways[0].child, want)
	}
	for _, w := range r.ways {
		n := w.child
		n.root = p.or(n.root, w.on)
		p.feed(why, n.present, w.on)
		p.impose(why, w.on, n, want, imposed)
		below := &spread{follow: linksOrRuns}
		for _, e := range s.Edges {
			if !e.Direct {
				p.addMention(w, e, below)
			}
		}
	}
}

// askVirtual claims a virtual's versions, and returns what is left to ask of its provider.
func (p *problem) askVirtual(why *cause, v *virtual, guard lit, s *spec.Spec) *spec.Spec {
	p.addFor(why, guard.Not(), v.used.on)
	p.claim(why, v, guard, s.Versions)
	return withoutVersions(s)
}

// addMention adds a ^ dependency of a root. It must be a direct dependency, or
// one that the root links to or runs at any depth.
func (p *problem) addMention(root way, e spec.Edge, below *spread) {
	n := root.child
	want := e.Spec
	why := p.requested(&spec.Spec{Edges: []spec.Edge{e}})
	// A reused or external root may have had it as a build dependency, which is not in the search.
	guard := p.and(root.on, p.match(n, e.When, strict))
	for _, o := range n.options {
		finished := o.node
		if finished == nil && len(o.external.dependencies()) > 0 {
			finished, _ = p.externalNode(o.external) // Expanding n meets the error again.
		}
		if finished != nil && p.hasDependency(finished, e) {
			guard = p.and(guard, o.on.Not())
		}
	}
	unreachable := &cause{say: func() string { return describeUnreachable(n, e.Spec.Name) }}
	p.detours = append(p.detours, unreachable)
	var ways []way
	if v := p.virtual(want.Name); v != nil {
		want = p.askVirtual(why, v, guard, want)
		v.used.why = unreachable
		e.Virtuals = append(slices.Clip(e.Virtuals), v.name)
		ways = mapped(v.providers, func(pr provider) way { return way{pr.node, p.and(guard, pr.chosen.on)} })
	} else {
		ways = p.pickNode(p.family(want.Name), guard)
		p.expectNode(ways[0].child, want)
	}
	if below.at == nil {
		p.feed(nil, p.reach(below, n), root.on)
	}
	for _, w := range ways {
		n.mentioned = append(n.mentioned, w)
		w.child.present.why = unreachable
		p.addFor(why, w.on.Not(), w.child.present.on)
		p.impose(why, w.on, w.child, want, imposed)
		for _, name := range e.Virtuals {
			provides := no
			if v := p.virtual(name); v != nil {
				provides = v.providedBy(w.child)
			}
			p.addFor(why, w.on.Not(), provides)
		}
		p.later(n, func() {
			direct := no
			if e := n.edgeTo(w.child); e != nil {
				direct = e.on
			}
			p.addFor(unreachable, w.on.Not(), direct, p.reach(below, w.child).on)
		})
	}
	if hasAttributes(&e) {
		p.demandEdge(root, guard, &e, ways, unreachable)
	}
}

// demandEdge makes some edge to a ^ dependency have the types and virtuals that it names, while guard holds.
func (p *problem) demandEdge(root way, guard lit, want *spec.Edge, ways []way, unreachable *cause) {
	found := p.newSupport()
	found.why = unreachable
	if want.Types != 0 {
		found.why = because(recipe.Pos{}, "nothing that %s needs can depend on %s with the types %s",
			root.child.name, want.Spec.Name, want.Types)
		p.detours = append(p.detours, found.why)
	}
	p.add(guard.Not(), found.on)
	below := &spread{follow: linksOrRuns}
	below.visit = func(parent *node, reached lit) {
		for _, w := range ways {
			e := parent.edgeTo(w.child)
			if e == nil {
				continue
			}
			counts := reached
			if parent != root.child {
				counts = p.and(reached, e.runtime)
			}
			found.reasons = append(found.reasons, p.and(p.and(counts, w.on), p.edgeHas(e, want)))
		}
	}
	p.feed(nil, p.reach(below, root.child), root.on)
}

func linksOrRuns(e *edge) lit { return e.runtime }

// A spread carries a literal down the edges of the graph, as far as it is expanded.
type spread struct {
	follow func(*edge) lit
	// visit, if set, is called once for each expanded node, with its literal.
	visit func(*node, lit)
	at    map[*node]*support
}

// reach returns the support for "the spread reaches n".
func (p *problem) reach(s *spread, n *node) *support {
	if reached := s.at[n]; reached != nil {
		return reached
	}
	if s.at == nil {
		s.at = map[*node]*support{}
	}
	reached := p.newSupport()
	s.at[n] = reached
	p.later(n, func() {
		if s.visit != nil {
			s.visit(n, reached.on)
		}
		for _, e := range n.edges {
			if on := s.follow(e); on != no {
				p.feed(nil, p.reach(s, e.child), p.and(reached.on, on))
			}
		}
	})
	return reached
}

// spreadFrom starts the spread with the given key at n while guard holds.
func (p *problem) spreadFrom(n *node, guard lit, key string, s *spread) {
	if p.spreads[key] == nil {
		p.spreads[key] = s
	}
	p.feed(nil, p.reach(p.spreads[key], n), guard)
}

// propagateVariant sets a variant on every node from n down that can have that value, compilers aside.
func (p *problem) propagateVariant(guard lit, n *node, want spec.Variant) {
	why := because(recipe.Pos{}, "%s is propagated from %s", want, n.name)
	key := want.String()
	want.Propagate = false
	p.spreadFrom(n, guard, key, &spread{
		follow: func(e *edge) lit { return e.on },
		visit: func(n *node, reached lit) {
			if !n.permits(want) || n.compiler != nil {
				return
			}
			allowed := mapped(want.Values, func(text string) lit { return p.valueOf(n, want.Name, text).allowed })
			possible := p.where(n, p.allOf(allowed), func(o *option) bool {
				_, has := o.node.Variants.Get(want.Name)
				return has
			})
			exact := want
			exact.Exact = true
			p.impose(why, p.and(reached, possible), n, &spec.Spec{Variants: spec.Variants{exact}}, imposed)
		},
	})
}

// propagateCompiler makes the %%compiler of n a preference of all that it links to or runs, while guard holds.
func (p *problem) propagateCompiler(guard lit, n *node, e spec.Edge) {
	const outweighsConfiguration = 2
	e.Propagate = false
	parts := []spec.Edge{e}
	if len(e.Virtuals) > 0 {
		// Each language counts on its own, and only for the packages that use it.
		parts = mapped(e.Virtuals, func(virtual string) spec.Edge {
			part := e
			part.Virtuals = []string{virtual}
			part.When = &spec.Spec{Edges: []spec.Edge{{Spec: &spec.Spec{Name: virtual}, Direct: true}}}
			return part
		})
	}
	for _, part := range parts {
		want := &spec.Spec{Edges: []spec.Edge{part}}
		p.spreadFrom(n, guard, want.String(), &spread{
			follow: linksOrRuns,
			visit: func(n *node, reached lit) {
				if !n.runtime {
					p.prefer(n, n.name, reached, want, outweighsConfiguration, forAll)
				}
			},
		})
	}
}
