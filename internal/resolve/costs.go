package resolve

import (
	"slices"

	"rcache/internal/resolve/sat"
	"rcache/spec"
)

// A level is one of the costs that are minimised in turn, the first above all.
type level int

// These are Spack's criteria for a node, in order. They count twice: in the
// band of built nodes, and far lower in that of externals and reused nodes.
const (
	deprecatedVersions level = iota
	rootVersions
	rootVariants
	rootProviders
	rootDefaultsUnused
	variants
	providers
	compilersPerNode
	strangeCompilers
	compilers
	operatingSystems
	versions
	defaultsUnused
	targetMismatches
	targets
	runtimeProviders
	bandSize
)

// The levels. A criterion's level is its band plus its place in the list above.
const (
	unsolvedRoots    level = 0
	unpinned               = unsolvedRoots + 1
	requirements           = unpinned + 1
	built                  = requirements + 1
	builds                 = built + bandSize
	duplicates             = builds + 1
	reused                 = duplicates + 1
	runtimeVersions        = reused + bandSize
	runtimeTargets         = runtimeVersions + 1
	compilersOnEdges       = runtimeTargets + 1
	versionsOnEdges        = compilersOnEdges + 1
	// Spack leaves the rest to chance.
	defaultsDropped = versionsOnEdges + 1
	laterChoices    = defaultsDropped + 1
	levels          = laterChoices + 1
)

type objective [levels][]sat.Ladder

// band returns where the costs of building n count. A runtime is not a build to avoid.
func (n *node) band() level {
	if n.runtime {
		return reused
	}
	return built
}

func (p *problem) charge(l level, ladder sat.Ladder) {
	if len(ladder) > 0 {
		p.costs[l] = append(p.costs[l], ladder)
	}
}

func (p *problem) chargeIf(l level, on lit) {
	if on != no {
		p.charge(l, sat.Ladder{{Lit: on, Weight: 1}})
	}
}

// chargeByRole charges at one level if n is a root, and at another if not.
func (p *problem) chargeByRole(n *node, asRoot, otherwise level, ladder sat.Ladder) {
	only := func(l level, guard lit) {
		switch guard {
		case no:
		case yes:
			p.charge(l, ladder)
		default:
			guarded := func(r sat.Rung) sat.Rung { return sat.Rung{Lit: p.and(r.Lit, guard), Weight: r.Weight} }
			p.charge(l, mapped(ladder, guarded))
		}
	}
	only(asRoot, n.root)
	only(otherwise, n.root.Not())
}

func (p *problem) chargeVersion(n *node, band level, ladder sat.Ladder) {
	n.versionCosts = append(n.versionCosts, ladder)
	if n.runtime {
		p.charge(runtimeVersions, ladder)
	} else {
		p.chargeByRole(n, band+rootVersions, band+versions, ladder)
	}
}

// chargeDuplicates charges for each of the literals that holds after the first.
func (p *problem) chargeDuplicates(lits []lit) {
	earlier := no
	for i, l := range lits {
		p.chargeIf(duplicates, p.and(l, earlier))
		if i+1 < len(lits) {
			earlier = p.or(earlier, l)
		}
	}
}

// chargeNode adds the costs of building n, and those of its options, which are known in advance.
func (p *problem) chargeNode(n *node) {
	if !n.runtime {
		p.chargeIf(builds, n.build)
	}
	if len(n.options) == 0 {
		return
	}
	if slices.ContainsFunc(p.families[n.name], func(member *node) bool {
		return slices.ContainsFunc(member.options, func(o *option) bool { return o.pinned })
	}) {
		p.chargeIf(unpinned, p.and(n.present.on, p.where(n, yes, func(o *option) bool { return !o.pinned })))
	}
	priced := func(weight func(*option) int) sat.Ladder {
		return p.ladder(mapped(n.options, func(o *option) price { return price{o.on, weight(o)} }))
	}
	p.chargeByRole(n, reused+rootVariants, reused+variants, priced(func(o *option) int {
		added, _ := n.departures(o.node)
		return added
	}))
	p.chargeByRole(n, reused+rootDefaultsUnused, reused+defaultsUnused, priced(func(o *option) int {
		_, dropped := n.departures(o.node)
		return dropped
	}))
	p.charge(reused+operatingSystems, priced(func(o *option) int { return count(o.node.Arch.OS != p.arch.OS) }))
	p.charge(reused+targets, priced(func(o *option) int {
		return count(!o.isExternal() && o.node.Arch.Target != p.targets[0].Name)
	}))
	p.chargeStrangeCompilers(n)
	p.charge(laterChoices, priced(func(o *option) int { return slices.Index(n.options, o) }))
}

func count(b bool) int {
	if b {
		return 1
	}
	return 0
}

// departures counts the values of a finished node that are not defaults, and the defaults that it lacks.
func (n *node) departures(finished *spec.Node) (added, dropped int) {
	for _, v := range n.variants {
		for _, d := range slices.Backward(v.definitions) {
			if !finished.Satisfies(d.When) {
				continue
			}
			defaults := d.Default
			if v.defaults != nil {
				defaults = v.defaults
			}
			have, _ := finished.Variants.Get(v.name)
			kept := 0
			for _, text := range have.Values {
				kept += count(slices.Contains(defaults, text))
			}
			added = added + len(have.Values) - kept
			dropped = dropped + len(defaults) - kept
			break
		}
	}
	return added, dropped
}

// chargeVariant charges a built node for values that are neither defaults nor
// asked for, and for defaults that it lacks unless a spec set the variant.
func (p *problem) chargeVariant(n *node, v *variant) {
	band := n.band()
	unit := func(on lit) sat.Ladder { return sat.Ladder{{Lit: on, Weight: 1}} }
	var odd []*value
	for _, x := range v.values {
		if x.allowed != no && x.isDefault != v.defined && !slices.Contains(x.setters, yes) {
			odd = append(odd, x)
		}
	}
	for i := 1; i < len(odd); i++ { // Of values that cost the same, the first listed wins.
		p.charge(laterChoices, sat.Ladder{{Lit: odd[i].on, Weight: i}})
	}
	if !v.mayBeMulti() {
		// With one value, an odd value and a dropped default are the same thing.
		if len(odd) > 0 {
			cost := unit(p.hasOddValue(n, odd))
			p.chargeByRole(n, band+rootVariants, band+variants, cost)
			p.chargeByRole(n, band+rootDefaultsUnused, band+defaultsUnused, cost)
		}
		return
	}
	for i := range odd {
		p.chargeByRole(n, band+rootVariants, band+variants, unit(p.hasOddValue(n, odd[i:i+1])))
	}
	set := p.anyOf(v.setters())
	for _, x := range v.values {
		if dropped := p.and(x.isDefault, x.on.Not()); dropped != no {
			p.chargeByRole(n, band+rootDefaultsUnused, band+defaultsUnused, unit(p.and(dropped, set.Not())))
			p.chargeIf(defaultsDropped, dropped)
		}
	}
}

// hasOddValue returns a literal that holds if built n has one of the values unasked.
func (p *problem) hasOddValue(n *node, values []*value) lit {
	if x := values[0]; len(values) == 1 && len(x.setters) == 0 && x.isDefault == no && n.ifBuilt() == yes {
		return x.on
	}
	odd := p.newLit()
	for _, x := range values {
		p.buffer = append(append(p.buffer[:0], odd, x.on.Not(), n.ifBuilt().Not(), x.isDefault), x.setters...)
		p.add(p.buffer...)
	}
	return odd
}

// chargeProviders charges for the rank of whatever provides v.
func (p *problem) chargeProviders(v *virtual) {
	var prices [levels][]price
	for _, pr := range v.providers {
		n := pr.node
		if pr.weight == 0 {
			continue
		}
		if isLanguage(v.name) {
			p.charge(reused+compilers, p.ladder([]price{{pr.chosen.on, pr.weight}}))
			continue
		}
		for _, part := range []struct {
			band level
			on   lit
		}{{n.band(), n.ifBuilt()}, {reused, n.ifBuilt().Not()}} {
			on := p.and(pr.chosen.on, part.on)
			if n.build == no && len(n.options) == 0 {
				part.band = reused // It can only be detected.
			}
			asRoot, otherwise := part.band+rootProviders, part.band+providers
			if v.name == "fortran-rt" {
				asRoot, otherwise = part.band+runtimeProviders, part.band+runtimeProviders
			}
			prices[asRoot] = append(prices[asRoot], price{p.and(on, n.root), pr.weight})
			prices[otherwise] = append(prices[otherwise], price{p.and(on, n.root.Not()), pr.weight})
		}
	}
	for l, alternatives := range prices {
		if alternatives != nil {
			p.charge(level(l), p.ladder(alternatives))
		}
	}
}

// edgeCosts charges for a build tool's version once for each of its dependents.
// It is written straight into the solver, as by then nearly all edges are decided.
func (p *problem) edgeCosts(s *sat.Solver) (ladders []sat.Ladder) {
	for _, n := range p.nodes {
		if !p.isTool(n) || n.root == yes {
			continue
		}
		for _, e := range n.incoming {
			if s.Fixed(e.on.Not()) {
				continue
			}
			for _, ladder := range n.versionCosts {
				if !s.Fixed(e.on) {
					ladder = guarded(s, e.on, ladder)
				}
				ladders = append(ladders, ladder)
			}
		}
	}
	return ladders
}

// guarded returns a ladder that costs nothing unless guard holds.
func guarded(s *sat.Solver, guard lit, ladder sat.Ladder) (rungs sat.Ladder) {
	for i, rung := range ladder {
		if s.Fixed(rung.Lit.Not()) {
			break
		}
		rungs = append(rungs, sat.Rung{Lit: s.NewLit(), Weight: rung.Weight})
		s.Add(guard.Not(), rung.Lit.Not(), rungs[i].Lit)
		if i > 0 {
			s.Add(rungs[i].Lit.Not(), rungs[i-1].Lit)
		}
	}
	return rungs
}
