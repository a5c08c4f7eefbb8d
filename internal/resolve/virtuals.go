package resolve

import (
	"slices"
	"strings"

	"rcache/internal/recipe"
	"rcache/spec"
)

// unlistedProvider is Spack's weight for a provider that no preference names.
const unlistedProvider = 100

// A virtual is an interface such as mpi. A graph has one provider for it,
// except that each node chooses its own compiler for a language.
type virtual struct {
	name      string
	used      *support
	providers []provider
	// made holds every claim on its version, and claims one for each distinct range.
	made, claims []claim
	tests        []versionTest
}

type provider struct {
	node   *node
	chosen *support
	weight int
}

// A claim is a range that the one version of a virtual lies in while on holds.
type claim struct {
	on       lit
	versions spec.VersionList
}

// A versionTest is a condition such as ^mpi@3:.
type versionTest struct {
	versions spec.VersionList
	forced   *support
}

func (v *virtual) providedBy(n *node) lit {
	for _, pr := range v.providers {
		if pr.node == n {
			return pr.chosen.on
		}
	}
	return no
}

// virtual returns nil for a name that is a package's.
func (p *problem) virtual(name string) *virtual {
	if v, ok := p.virtuals[name]; ok {
		return v
	}
	candidates := p.candidates(name)
	if candidates == nil && !isLanguage(name) {
		p.virtuals[name] = nil
		return nil
	}
	v := &virtual{name: name, used: p.newSupport()}
	p.virtuals[name] = v
	p.virtualList = append(p.virtualList, v)
	ranking := p.rankProviders(name)
	var chosen []lit
	for _, n := range candidates {
		pr := provider{node: n, weight: slices.Index(ranking, n.name), chosen: &support{on: p.newLit()}}
		if pr.weight < 0 {
			pr.weight = unlistedProvider
		}
		if n.compiler != nil && n.compiler.isLastResort {
			pr.weight += unlistedProvider + 1
		}
		v.providers = append(v.providers, pr)
		chosen = append(chosen, pr.chosen.on)
		p.add(pr.chosen.on.Not(), v.used.on)
		p.add(pr.chosen.on.Not(), n.present.on)
		if isLanguage(name) {
			p.supports = append(p.supports, pr.chosen)
		} else {
			p.later(n, func() { p.checkProvision(v, pr) })
			p.addSettings(n, name, pr.chosen.on, p.Packages[name], imposed)
		}
	}
	p.needsOne(&cause{say: func() string { return describeProviders(v) }}, v.used.on, chosen)
	if !isLanguage(name) || p.copies(name) == 1 {
		p.atMostOne(because(recipe.Pos{}, "a graph has one provider of %s", name), chosen)
	} else {
		p.chargeDuplicates(chosen)
	}
	return v
}

// candidates returns the nodes that might provide a virtual.
func (p *problem) candidates(name string) (nodes []*node) {
	if isLanguage(name) {
		for _, compiler := range p.compilerNames {
			for _, n := range p.family(compiler) {
				if n.compiler != nil && n.compiler.compiles(name) {
					nodes = append(nodes, n)
				}
			}
		}
		return nodes
	}
	names, err := p.providersOf(name)
	p.fail(err)
	for _, provider := range names {
		nodes = append(nodes, p.family(provider)...)
	}
	return nodes
}

// rankProviders lists providers by preference: required, preferred, and then listed.
func (p *problem) rankProviders(name string) (ranking []string) {
	settings := p.Packages[name]
	for _, requirement := range slices.Concat(settings.Require, settings.Prefer) {
		for _, s := range requirement.Specs {
			if s.Name != "" && requirement.When.IsEmpty() {
				ranking = appendNew(ranking, s.Name)
			}
		}
	}
	for _, listed := range p.Providers[name] {
		ranking = appendNew(ranking, listed)
	}
	return ranking
}

// useVirtual returns the nodes that can provide v to one dependent, while on holds.
func (p *problem) useVirtual(v *virtual, on lit) []way {
	v.used.reasons = append(v.used.reasons, on)
	if len(v.providers) == 0 {
		return nil
	}
	if !isLanguage(v.name) && len(v.providers) > 1 {
		return mapped(v.providers, func(pr provider) way { return way{pr.node, p.and(on, pr.chosen.on)} })
	}
	ways := make([]way, len(v.providers))
	prices := make([]price, len(v.providers))
	for i, picked := range p.pick(nil, on, len(ways)) {
		pr := v.providers[i]
		ways[i] = way{pr.node, picked}
		prices[i] = price{picked, pr.weight}
		if len(ways) > 1 {
			p.add(picked.Not(), pr.chosen.on)
		}
		pr.chosen.reasons = append(pr.chosen.reasons, picked)
		if isLanguage(v.name) { // Each dependent chooses anew, so each pays for an unmet preference.
			p.addSettings(pr.node, v.name, picked, p.Packages[v.name], imposed)
		}
	}
	if len(ways) > 1 {
		p.charge(compilersOnEdges, p.ladder(prices))
	}
	return ways
}

// checkProvision lets a node be the provider only where its recipe says that it
// can be. One with no recipe was named for it by the configuration.
func (p *problem) checkProvision(v *virtual, pr provider) {
	n := pr.node
	chosen := pr.chosen.on
	if n.recipe == nil || v.name == libcVirtual && p.isLibc(n.name) {
		return
	}
	var ways []lit
	var conditions []*spec.Spec
	var pos recipe.Pos
	for _, provision := range n.recipe.Provides {
		for _, provided := range provision.Virtuals {
			if provided.Name != v.name {
				continue
			}
			holds := p.condition(n, n.present.on, provision.When)
			on := p.and(chosen, holds)
			if n.dialect() == legacy { // Its provisions are alternatives, not limits that add up.
				on = p.and(on, p.newLit())
			}
			p.claim(&cause{provision.Pos, func() string {
				return n.name + " provides " + provided.String() + whenText(provision.When)
			}}, v, on, provided.Versions)
			ways = append(ways, on)
			conditions = append(conditions, provision.When)
			pos = provision.Pos
		}
	}
	p.needsOne(&cause{pos, func() string {
		texts := mapped(conditions, (*spec.Spec).String)
		return n.name + " provides " + v.name + " only when " + strings.Join(texts, " or ")
	}}, chosen, ways)
}

// claim confines the version of a virtual while on holds. Ranges that overlap
// in pairs have a version in common, so no version need be chosen.
func (p *problem) claim(why *cause, v *virtual, on lit, versions spec.VersionList) {
	if len(versions) == 0 || on == no || isLanguage(v.name) {
		return
	}
	i := slices.IndexFunc(v.claims, func(c claim) bool { return slices.Equal(c.versions, versions) })
	if i < 0 {
		i = len(v.claims)
		c := claim{on: p.newLit(), versions: versions}
		for _, other := range v.claims {
			if !other.versions.Intersects(versions) {
				p.add(c.on.Not(), other.on.Not())
			}
		}
		v.claims = append(v.claims, c)
	}
	p.addFor(why, on.Not(), v.claims[i].on)
	v.made = append(v.made, claim{on: on, versions: versions})
	for _, t := range v.tests {
		if versions.Satisfies(t.versions) {
			p.feed(nil, t.forced, on)
		}
	}
}

// virtualIn returns the literal for virtual@versions. As a constraint it is
// a claim; as a condition it holds if some claim leaves no other version.
func (p *problem) virtualIn(v *virtual, versions spec.VersionList, m mode) lit {
	if len(versions) == 0 {
		return yes
	}
	if m.has(imposed) {
		on := p.and(v.used.on, p.newLit())
		p.claim(nil, v, on, versions)
		return on
	}
	i := slices.IndexFunc(v.tests, func(t versionTest) bool { return slices.Equal(t.versions, versions) })
	if i < 0 {
		i = len(v.tests)
		v.tests = append(v.tests, versionTest{versions, p.newSupport()})
		for _, c := range v.made {
			if c.versions.Satisfies(versions) {
				p.feed(nil, v.tests[i].forced, c.on)
			}
		}
	}
	return v.tests[i].forced.on
}

// notePairs records which virtuals n may depend on at once.
func (p *problem) notePairs(n *node) {
	var uses []*use
	for _, u := range n.uses {
		if u.virtual != nil && !isLanguage(u.name) && !p.isRuntime(u.name) {
			uses = append(uses, u)
		}
	}
	for i, a := range uses {
		for _, b := range uses[:i] {
			key := [2]string{min(a.name, b.name), max(a.name, b.name)}
			p.pairs[key] = append(p.pairs[key], [2]lit{a.on, b.on})
		}
	}
}

// provideTogether makes a dependent of two virtuals that n provides together
// take both from n, or neither.
func (p *problem) provideTogether(n *node) {
	for _, t := range n.together {
		for i, a := range t.Virtuals {
			for _, b := range t.Virtuals[:i] {
				dependents := p.pairs[[2]string{min(a.Name, b.Name), max(a.Name, b.Name)}]
				if len(dependents) == 0 {
					continue
				}
				why := because(t.Pos, "%s provides %s and %s together", n.name, b.Name, a.Name)
				first, second := p.virtuals[a.Name].providedBy(n), p.virtuals[b.Name].providedBy(n)
				both := p.newLit()
				for _, d := range dependents {
					p.add(d[0].Not(), d[1].Not(), both)
				}
				p.addFor(why, t.on.Not(), both.Not(), first.Not(), second)
				p.addFor(why, t.on.Not(), both.Not(), second.Not(), first)
			}
		}
	}
}

// A jointProvision is a provides() of several virtuals, with the literal for its condition.
type jointProvision struct {
	*recipe.Provision
	on lit
}

// noteProvisions records what n provides together, and makes a root the
// provider of whatever it can provide.
func (p *problem) noteProvisions(n *node) {
	for i := range n.recipe.Provides {
		provision := &n.recipe.Provides[i]
		if len(provision.Virtuals) < 2 && n.root == no {
			continue
		}
		on := p.condition(n, n.present.on, provision.When)
		if len(provision.Virtuals) > 1 {
			n.together = append(n.together, jointProvision{provision, on})
		}
		for _, provided := range provision.Virtuals {
			if n.root != no && !isLanguage(provided.Name) {
				p.rootProvisions = append(p.rootProvisions, rootProvision{n, provided.Name, p.and(n.root, on)})
			}
		}
	}
}

// A rootProvision says that, while on holds, a root can provide a virtual.
type rootProvision struct {
	root    *node
	virtual string
	on      lit
}

// preferRoots keeps others from providing what a root can, unless they are roots too.
func (p *problem) preferRoots() {
	for _, r := range p.rootProvisions {
		v := p.virtuals[r.virtual]
		if v == nil {
			continue
		}
		why := because(recipe.Pos{}, "the root %s provides %s, so nothing else may", r.root.name, v.name)
		for _, pr := range v.providers {
			if pr.node.name != r.root.name {
				p.addFor(why, r.on.Not(), pr.chosen.on.Not(), pr.node.root)
			}
		}
	}
}
