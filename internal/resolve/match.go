package resolve

import (
	"slices"
	"strings"

	"rcache/spec"
)

// A mode says how a spec is matched.
type mode uint8

const (
	// strict is for conditions: what a node does not state does not hold.
	strict mode = 0
	// imposed is for constraints, which can set what is open, such as flags.
	imposed mode = 1 << iota
	// legacy makes %name mean the compiler, and no other dependency.
	legacy
	// ifCompiled lets a node that uses no compiler meet %compiler.
	ifCompiled
	// Each of these lets an external meet a constraint on one thing that it does not state:
	// patches and a variant that its recipe lacks, its target, or its flags and dependencies.
	anyVariant
	anyTarget
	anyBuild
)

const (
	// byRecipe is for what a recipe asks of a dependency. A site cannot change that to suit its externals.
	byRecipe = imposed | anyVariant | anyTarget
	// bySection is for the section of a package in packages.yaml, which is what gives an external its target.
	bySection = imposed | anyTarget
	// forAll is for a rule on many packages, which skips those that it cannot apply to.
	forAll = imposed | ifCompiled | anyTarget | anyBuild
)

// below returns the mode for the dependencies that a spec names.
func (m mode) below() mode {
	if m.has(anyVariant) {
		return m & byRecipe
	}
	return m & imposed
}

func (m mode) has(flag mode) bool { return m&flag != 0 }

// dialect returns the mode of the specs in n's recipe.
func (n *node) dialect() mode {
	if n.recipe != nil && n.recipe.Dialect == spec.Legacy {
		return legacy
	}
	return strict
}

func constrainsOnlyName(s *spec.Spec) bool {
	return s == nil || len(s.Versions) == 0 && len(s.Variants) == 0 && len(s.Flags) == 0 && len(s.Edges) == 0 &&
		s.Arch == spec.Arch{} && s.Hash == "" && s.Namespace == ""
}

// about rewrites a spec in n's recipe that names another package as ^package.
func about(n *node, s *spec.Spec) *spec.Spec {
	if s == nil || s.Name == "" || s.Name == n.name {
		return s
	}
	return &spec.Spec{Edges: []spec.Edge{{Spec: s}}}
}

// atoms appends literals that together say "n matches s", whatever its name and
// provided that n is present. It needs n's own literals and edges.
func (p *problem) atoms(atoms []lit, n *node, s *spec.Spec, m mode) []lit {
	if s == nil {
		return atoms
	}
	start := len(atoms)
	// Compilers and platforms rule out most directives, which then need no gates.
	if s.Arch != (spec.Arch{}) {
		atoms = append(atoms, p.hasArch(n, s.Arch, m))
	}
	for i := range s.Edges {
		atoms = append(atoms, p.hasEdge(n, &s.Edges[i], m))
	}
	if slices.Contains(atoms[start:], no) {
		return atoms
	}
	if len(s.Versions) > 0 {
		atoms = append(atoms, p.versionIn(n, s.Versions))
	}
	for _, v := range s.Variants {
		atoms = p.hasVariant(atoms, n, v, m)
	}
	if len(s.Flags) > 0 {
		atoms = append(atoms, p.hasFlags(n, s.Flags, m))
	}
	if s.Namespace != "" || s.Hash != "" {
		built := no
		if s.Hash == "" && n.recipe != nil && n.recipe.Namespace == s.Namespace {
			built = yes
		}
		atoms = append(atoms, p.where(n, built, func(o *option) bool {
			return strings.HasPrefix(o.node.Hash, s.Hash) && (s.Namespace == "" || s.Namespace == o.node.Namespace)
		}))
	}
	return atoms
}

// condition returns the literal for "guard holds, and so does a condition of
// n's recipe". The guard is n's presence or its build.
func (p *problem) condition(n *node, guard lit, when *spec.Spec) lit {
	var room [8]lit
	holds := p.allOf(p.atoms(room[:0], n, about(n, when), n.dialect()))
	if holds != yes && guard == n.present.on {
		return holds // Every atom implies the node's presence.
	}
	return p.and(guard, holds)
}

// match returns the literal for "n, if present, matches s". n may be a stub.
func (p *problem) match(n *node, s *spec.Spec, m mode) lit {
	if constrainsOnlyName(s) {
		return yes
	}
	if n.ready {
		return p.allOf(p.atoms(nil, n, s, m))
	}
	holds := p.newLit()
	p.add(holds.Not(), n.present.on)
	p.later(n, func() { p.define(holds, p.and(n.present.on, p.match(n, s, m))) })
	return holds
}

// impose makes n match s while guard holds. n may be a stub.
func (p *problem) impose(why *cause, guard lit, n *node, s *spec.Spec, m mode) {
	if guard == no || constrainsOnlyName(s) {
		return
	}
	if !n.ready {
		n.waiting = append(n.waiting, func() { p.impose(why, guard, n, s, m) })
		return
	}
	if n.build == no && len(n.options) == 0 {
		return // It is ruled out already, with a better explanation.
	}
	p.noteEdges(why, s)
	var room [8]lit
	for _, atom := range p.atoms(room[:0], n, s, m) {
		if atom == no {
			diagnosed := &cause{why.pos, func() string { return why.say() + p.diagnose(n, s) }}
			p.noteEdges(diagnosed, s)
			p.addFor(diagnosed, guard.Not())
			return
		}
		p.addFor(why, guard.Not(), atom)
	}
	p.markSet(guard, n, s)
}

// markSet notes that while guard holds, n has the variants and flags of s because a spec says so.
func (p *problem) markSet(guard lit, n *node, s *spec.Spec) {
	if guard == no || constrainsOnlyName(s) {
		return
	}
	if !n.ready {
		n.waiting = append(n.waiting, func() { p.markSet(guard, n, s) })
		return
	}
	for _, v := range s.Variants {
		if v.Propagate {
			p.propagateVariant(guard, n, v)
			continue
		}
		if v.Name == "patches" {
			p.patchDemands = append(p.patchDemands, patchDemand{guard, n, v})
			continue
		}
		for _, text := range v.Values {
			x := p.valueOf(n, v.Name, text)
			x.setters = append(x.setters, guard)
			if v.Name == "commit" {
				p.suitCommit(guard, n, text)
			}
		}
	}
	if len(s.Flags) > 0 {
		set := p.flagGroup(n, s.Flags).set
		set.reasons = append(set.reasons, guard)
		p.propagateFlags(guard, n, s.Flags)
	}
	for i := range s.Edges {
		want := &s.Edges[i]
		if want.Propagate {
			p.propagateCompiler(guard, n, *want)
		}
		if len(want.Spec.Variants) == 0 && len(want.Spec.Flags) == 0 {
			continue
		}
		active := p.and(guard, p.match(n, want.When, strict))
		for _, w := range p.waysTo(n, want, strict) {
			p.markSet(p.and(active, w.on), w.child, want.Spec)
		}
	}
}

// hasEdge returns the literal for "n has this dependency". As in Spack, both
// %name and ^name in a condition see direct dependencies only.
func (p *problem) hasEdge(n *node, want *spec.Edge, m mode) lit {
	s := want.Spec
	if want.Direct && m.has(imposed) && p.isWaived(s) {
		return yes
	}
	built := no
	if u := n.use(s.Name); u != nil && u.virtual != nil {
		s = withoutVersions(s)
		built = p.and(u.on, p.virtualIn(u.virtual, want.Spec.Versions, m))
	}
	if built == no || !constrainsOnlyName(s) || hasAttributes(want) {
		var ways []lit
		for _, w := range p.waysTo(n, want, m) {
			ways = append(ways, p.and(w.on, p.match(w.child, s, m.below())))
		}
		if s == want.Spec {
			built = yes
		}
		built = p.and(built, p.anyOf(ways))
	}
	waived := m.has(ifCompiled) && want.Direct && slices.Contains(p.compilerNames, s.Name)
	if waived {
		built = p.or(built, p.and(n.build, p.compiled(n).Not()))
	}
	if !want.When.IsEmpty() {
		built = p.or(built, p.and(n.build, p.condition(n, n.build, want.When).Not()))
	}
	return p.where(n, built, func(o *option) bool {
		unstated := m.has(anyBuild) && o.isExternal() && (want.Direct || len(o.node.Deps) == 0)
		return (waived || unstated) && o.node.Compiler() == nil || p.hasDependency(o.node, *want)
	})
}

// hasAttributes reports whether an edge asks for types or virtuals.
func hasAttributes(want *spec.Edge) bool { return want.Types != 0 || len(want.Virtuals) > 0 }

func withoutVersions(s *spec.Spec) *spec.Spec {
	rest := *s
	rest.Versions = nil
	return &rest
}

// waysTo lists the nodes that can be the dependency of built n that want names.
func (p *problem) waysTo(n *node, want *spec.Edge, m mode) (ways []way) {
	name := want.Spec.Name
	u := n.use(name)
	isVirtual := u != nil && u.virtual != nil
	if isVirtual && !hasAttributes(want) {
		return u.ways
	}
	for _, e := range n.edges {
		on := e.on
		switch {
		case isVirtual:
			on = n.via(name, e.child)
		case name != "" && name != e.child.name:
			continue
		case len(want.Virtuals) > 0:
			on = yes // Each of them implies the edge.
		case m.has(legacy) && want.Direct:
			on = p.anyOf(mapped(languages(), func(language string) lit { return n.via(language, e.child) }))
		}
		on = p.and(on, p.builtEdgeHas(e, want))
		if on != no {
			ways = append(ways, way{e.child, on})
		}
	}
	for _, w := range n.mentioned {
		if w.child.name == name && !want.Direct && !hasAttributes(want) {
			ways = append(ways, w)
		}
	}
	return ways
}

// hasVariant appends the literals that together say "n has this variant".
func (p *problem) hasVariant(atoms []lit, n *node, want spec.Variant, m mode) []lit {
	if want.Name == "patches" {
		return append(atoms, p.hasPatches(n, want, m))
	}
	if want.Propagate && !n.defines(want.Name) {
		return atoms
	}
	start := len(atoms)
	for _, text := range want.Values {
		atoms = append(atoms, p.valueOf(n, want.Name, text).on)
	}
	v := n.variant(want.Name)
	if len(want.Values) == 0 || want.Exact && want.Kind != spec.Bool {
		atoms = append(atoms, p.where(n, p.hasNoOtherValue(v, want), func(o *option) bool {
			have, ok := o.node.Variants.Get(want.Name)
			return ok && have.Satisfies(want)
		}))
	}
	if !m.has(anyVariant) || len(n.options) == 0 || n.defines(want.Name) {
		return atoms
	}
	unstated := p.where(n, no, func(o *option) bool {
		_, stated := o.node.Variants.Get(want.Name)
		return o.isExternal() && !stated
	})
	return append(atoms[:start], p.or(p.allOf(atoms[start:]), unstated))
}

// hasNoOtherValue is the part of "k:=a,b" that its values leave unsaid, or all of "k=*".
func (p *problem) hasNoOtherValue(v *variant, want spec.Variant) lit {
	if v == nil {
		return no
	}
	var others []lit
	for _, x := range v.values {
		if !slices.Contains(want.Values, x.text) {
			others = append(others, x.on)
		}
	}
	if len(want.Values) == 0 {
		return p.anyOf(others)
	}
	return p.anyOf(others).Not()
}

// A patchDemand is a constraint on the patches of a node while a literal holds.
type patchDemand struct {
	on   lit
	node *node
	want spec.Variant
}

// hasPatches judges by the recipe's own patches. One that it does not know may
// come from a dependent, and is left to the check of the finished graph.
func (p *problem) hasPatches(n *node, want spec.Variant, m mode) lit {
	built := yes
	for _, prefix := range want.Values {
		var ways []lit
		for i := 0; n.recipe != nil && i < len(n.recipe.Patches); i++ {
			if patch := &n.recipe.Patches[i]; strings.HasPrefix(patch.SHA256, prefix) {
				ways = append(ways, p.condition(n, n.build, patch.When))
			}
		}
		if ways != nil || !m.has(imposed) {
			built = p.and(built, p.anyOf(ways))
		}
	}
	return p.where(n, built, func(o *option) bool {
		return m.has(anyVariant) && o.isExternal() || o.node.Satisfies(&spec.Spec{Variants: spec.Variants{want}})
	})
}
