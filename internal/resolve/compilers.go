package resolve

import (
	"slices"

	"rcache/internal/recipe"
	"rcache/spec"
)

// lacksLanguages reports whether n's recipe dates from when every package had a compiler unasked.
func (p *problem) lacksLanguages(n *node) bool {
	r := n.recipe
	return r.Dialect == spec.Legacy && r.HasCode && !n.runtime &&
		!slices.ContainsFunc(r.Dependencies, func(d recipe.Dependency) bool { return isLanguage(d.Spec.Name) })
}

// addCompanionLanguages gives such a node the other languages of its C compiler.
// They are no choices, so only the hard rules for those virtuals apply.
func (p *problem) addCompanionLanguages(n *node) {
	c := n.use("c")
	for _, language := range languages()[1:] {
		lacksLanguage := func(w way) bool { return !w.child.compiler.compiles(language) }
		ways := slices.DeleteFunc(slices.Clone(c.ways), lacksLanguage)
		if len(ways) == 0 {
			continue
		}
		on := c.on
		if len(ways) < len(c.ways) {
			on = p.anyOf(mapped(ways, func(w way) lit { return w.on }))
		}
		u := p.addRule(&n.uses, rule{&recipe.Dependency{Spec: &spec.Spec{Name: language}, Types: spec.Build}, on})
		u.on = on
		u.ways = ways
		for _, w := range ways {
			p.addSettings(w.child, language, w.on, Package{
				Require:  p.Packages[language].Require,
				Conflict: p.Packages[language].Conflict,
			}, imposed)
		}
	}
}

// compiled returns the literal for "n is built with a compiler".
func (p *problem) compiled(n *node) lit {
	on := no
	for _, language := range languages() {
		if u := n.use(language); u != nil && on != n.build {
			on = p.or(on, u.on)
		}
	}
	return on
}

// addCompilerRules adds what comes with using a compiler.
func (p *problem) addCompilerRules(n *node) {
	compiled := p.compiled(n)
	if compiled == no {
		return
	}
	p.limitMixing(n)
	p.noteCeilings(n)
	var uses []*use
	for i := range p.withAnyCompiler {
		p.addRule(&uses, rule{&p.withAnyCompiler[i], compiled})
	}
	for i := range p.withSomeCompiler {
		d := &p.withSomeCompiler[i]
		if on := p.allOf(p.atoms(nil, n, d.When, strict)); on != no {
			p.addRule(&uses, rule{d, p.and(n.ifBuilt(), on)})
		}
	}
	for _, u := range uses {
		p.addWays(n, u)
		p.enforce(n, u, func(*spec.Spec) bool { return true })
	}
	n.uses = append(n.uses, uses...)
}

// limitMixing takes C and C++ from one compiler, and prefers that for Fortran too.
func (p *problem) limitMixing(n *node) {
	var mixed []price
	for i, language := range languages() {
		u := n.use(language)
		if u == nil {
			continue
		}
		for _, w := range u.ways {
			p.suitCompiler(n, w)
			for _, earlier := range languages()[:i] {
				other := n.use(earlier)
				if other == nil {
					continue
				}
				differs := p.and(w.on, p.and(other.on, n.via(earlier, w.child).Not()))
				if language == "fortran" {
					mixed = append(mixed, price{differs, 1})
				} else if differs != no {
					p.addFor(because(recipe.Pos{}, "%s takes C and C++ from one compiler", n.name), differs.Not())
				}
			}
		}
	}
	p.charge(n.band()+compilersPerNode, p.ladder(mixed))
}

// tieToCompiler gives a runtime, such as gcc-runtime, the version of a compiler that is in use.
func (p *problem) tieToCompiler(n *node) {
	rules := p.runtimes[n.name]
	for _, rule := range rules {
		why := because(rule.Pos, "%s is %s when %s", n.name, rule.Spec, rule.When)
		p.impose(why, p.condition(n, n.build, rule.When), n, rule.Spec, byRecipe)
	}
	for _, e := range n.edges {
		if len(rules) == 0 || !slices.Contains(p.compilerNames, e.child.name) {
			continue
		}
		p.needsOne(nil, p.and(e.on, n.root.Not()), mapped(languages(), func(language string) lit {
			return p.virtual(language).providedBy(e.child)
		}))
		if e.child.compiler == nil {
			p.add(e.on.Not())
		}
	}
}
