package resolve

import (
	"slices"

	"rcache/internal/resolve/sat"
	"rcache/spec"
)

// The functions here guess which stubs the answer will hold, so that they are
// loaded side by side and before the first search. A wrong guess costs only time.

// wishAsConfigured adds what packages.yaml requires of n to its wishes.
func (p *problem) wishAsConfigured(n *node) {
	requirements := p.Packages[n.name].Require
	if len(requirements) == 0 {
		requirements = p.All.Require
	}
	for _, r := range requirements {
		if r.When.IsEmpty() && len(r.Specs) > 0 {
			n.wishes = append(n.wishes, r.Specs[0])
		}
	}
}

func likelyVersion(ranked []spec.Version, wishes []*spec.Spec) spec.Version {
	for _, v := range ranked {
		if !slices.ContainsFunc(wishes, func(s *spec.Spec) bool { return !s.Versions.Contains(v) }) {
			return v
		}
	}
	return spec.Version{}
}

// forecast returns a test of whether a condition of n's recipe will probably hold.
func (p *problem) forecast(n *node) func(*spec.Spec) bool {
	if len(n.options) > 0 {
		return func(*spec.Spec) bool { return false }
	}
	guess := &spec.Node{Name: n.name, Version: n.likelyVersion, Arch: p.arch}
	guess.Variants = make(spec.Variants, 0, len(n.variants))
	for _, v := range n.variants {
		if len(v.definitions) == 0 {
			continue
		}
		d := v.definitions[len(v.definitions)-1]
		values := d.Default
		if v.defaults != nil {
			values = v.defaults
		}
		for _, s := range n.wishes {
			if wished, ok := s.Variants.Get(v.name); ok {
				values = wished.Values
			}
		}
		guess.Variants = append(guess.Variants, spec.Variant{Name: v.name, Kind: d.Kind, Values: values, Exact: true})
	}
	slices.SortFunc(guess.Variants, byVariantName)
	return func(when *spec.Spec) bool { return when == nil || len(when.Edges) == 0 && guess.Satisfies(when) }
}

// expect queues the node that will probably serve a use.
func (p *problem) expect(u *use, want *spec.Spec) {
	if u.virtual == nil {
		if first := u.ways[0].child; first.compiler == nil {
			p.expectNode(first, want)
		}
		return
	}
	var best *provider
	for i := range u.virtual.providers {
		pr := &u.virtual.providers[i]
		if pr.node.queued && pr.weight < unlistedProvider || len(p.asked[pr.node.name]) > 0 {
			return
		}
		if best == nil || pr.weight < best.weight {
			best = pr
		}
	}
	if best != nil {
		p.enqueue(best.node)
	}
}

func (p *problem) expectNode(n *node, want *spec.Spec) {
	if !n.ready && !constrainsOnlyName(want) {
		n.wishes = append(n.wishes, want)
	}
	p.enqueue(n)
}

// comesByDefault reports whether, in a model, a root has n as a ^ dependency along edges that were all expected.
func comesByDefault(m sat.Model, root, n *node) bool {
	reached := []*node{root}
	for i := 0; i < len(reached); i++ {
		for _, e := range reached[i].edges {
			switch {
			case !e.expected:
			case m.Holds(e.runtime):
				reached = appendNew(reached, e.child)
			case i == 0 && e.child == n && m.Holds(e.on):
				return true
			}
		}
	}
	return slices.Contains(reached, n)
}
