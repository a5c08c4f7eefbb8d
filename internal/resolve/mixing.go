package resolve

import (
	"slices"

	"rcache/internal/recipe"
	"rcache/spec"
)

// The rules here say which compilers may have built the packages of one graph.

// compilerFor returns the compiler that a finished node was built with for a language, or nil.
func compilerFor(n *spec.Node, language string) *spec.Node {
	for _, d := range n.Deps {
		if slices.Contains(d.Virtuals, language) {
			return d.Node
		}
	}
	if n.LegacyCompiler() == nil || language != "c" {
		return nil
	}
	return n.Compiler()
}

// A compilation says that, while on holds, a node is built by one compiler for one language.
type compilation struct {
	on       lit
	language string
	name     string
	version  spec.Version
	external bool // the node is an external
}

// compilations lists the compilers that n can be built with, and those that its options were.
func (n *node) compilations() (all []compilation) {
	for _, language := range languages() {
		if u := n.use(language); u != nil {
			for _, w := range u.ways {
				all = append(all, compilation{w.on, language, w.child.name, w.child.options[0].version(), false})
			}
		}
		for _, o := range n.options {
			if compiler := compilerFor(o.node, language); compiler != nil {
				all = append(all, compilation{o.on, language, compiler.Name, compiler.Version, o.isExternal()})
			}
		}
	}
	return all
}

// A ceiling is a compiler's rule that what its packages link to or run is not built by a newer release of it.
type ceiling struct {
	*recipe.RuntimeRule
	// under are the nodes that set it off, each with the literal for the rule's condition.
	under []way
}

// noteCeilings records the ceilings that n can set off.
func (p *problem) noteCeilings(n *node) {
	for i := range p.ceilings {
		c := &p.ceilings[i]
		if on := p.allOf(p.atoms(nil, n, c.When, strict)); on != no {
			c.under = append(c.under, way{n, p.and(n.ifBuilt(), on)})
		}
	}
}

// enforceCeiling keeps packages from a newer compiler out of what a node under c links to or runs.
// As in Spack an external is exempt, since it finds its own runtime.
func (p *problem) enforceCeiling(c *ceiling) {
	if len(c.under) == 0 {
		return
	}
	// tooNew holds the literals for "it, or something that it links to or runs, is from a newer compiler".
	tooNew := map[*node]lit{}
	var mark func(n *node) lit
	mark = func(n *node) lit {
		if _, marked := tooNew[n]; !marked {
			tooNew[n] = p.newLit()
			for _, e := range n.incoming {
				if e.runtime != no {
					p.add(tooNew[n].Not(), e.runtime.Not(), mark(e.parent))
				}
			}
		}
		return tooNew[n]
	}
	for _, n := range p.nodes {
		if !n.ready || n.runtime {
			continue
		}
		for _, by := range n.compiledBy {
			if by.name == c.Spec.Name && !by.external && !c.Spec.Versions.Contains(by.version) {
				p.add(by.on.Not(), mark(n))
			}
		}
	}
	for _, w := range c.under {
		if on, marked := tooNew[w.child]; marked {
			why := because(c.Pos, "what %s links to or runs cannot be built by a newer %s than its own, so only by %s",
				w.child.name, c.Spec.Name, c.Spec)
			p.addFor(why, w.on.Not(), on.Not())
		}
	}
}

// forbidMixing gives the graph at hand one compiler for each language.
func (u *unifier) forbidMixing() {
	type compiler struct{ language, name, version string }
	inUse := map[compiler]lit{}
	byLanguage := map[string][]lit{}
	for _, n := range u.nodes {
		if !n.ready || u.in[n.id] == no || slices.Contains(u.MayMix, n.name) {
			continue
		}
		for _, by := range n.compiledBy {
			key := compiler{by.language, by.name, by.version.String()}
			if _, known := inUse[key]; !known {
				inUse[key] = u.newLit()
				byLanguage[by.language] = append(byLanguage[by.language], inUse[key])
			}
			u.add(u.in[n.id].Not(), by.on.Not(), inUse[key])
		}
	}
	for _, language := range languages() {
		why := because(recipe.Pos{File: "concretizer.yaml"}, "compiler_mixing allows one compiler for %s", language)
		u.atMostOne(why, byLanguage[language])
	}
}

// chargeStrangeCompilers prefers an external that was built by a compiler which the graph uses, and the reverse.
func (p *problem) chargeStrangeCompilers(n *node) {
	for _, by := range n.compiledBy {
		if !by.external {
			continue
		}
		compiling, familiar := no, no
		for _, language := range languages() {
			v := p.virtual(language)
			compiling = p.or(compiling, v.used.on)
			for _, pr := range v.providers {
				if pr.node.name == by.name && pr.node.options[0].version().Equal(by.version) {
					familiar = p.or(familiar, pr.chosen.on)
				}
			}
		}
		p.chargeIf(reused+strangeCompilers, p.and(by.on, p.and(compiling, familiar.Not())))
	}
}

// judgeCompilers applies the sections of packages.yaml for the languages to the compilers of n's options.
func (p *problem) judgeCompilers(n *node) {
	if n.compiler != nil && n.options[0].external == nil {
		return // it cannot have built itself
	}
	for _, language := range languages() {
		section := p.Packages[language]
		if len(section.Require)+len(section.Prefer)+len(section.Conflict) == 0 {
			continue
		}
		for _, o := range n.options {
			if compiler := compilerFor(o.node, language); compiler != nil {
				p.judgeCompiler(o, compiler, language, section)
			}
		}
	}
}

func (p *problem) judgeCompiler(o *option, compiler *spec.Node, language string, section Package) {
	holds := func(s *spec.Spec) bool {
		if s != nil && s.Name == language {
			s = s.WithName("")
		}
		return compiler.Satisfies(s)
	}
	for _, r := range section.Require {
		met := slices.DeleteFunc(slices.Clone(r.Specs), func(s *spec.Spec) bool { return !holds(s) })
		switch {
		case !holds(r.When):
		case len(met) == 0 || len(met) > 1 && !r.AnyOf:
			p.addFor(requirementCause(language, r), o.on.Not())
		default:
			p.charge(requirements, p.ladder([]price{{o.on, slices.Index(r.Specs, met[0])}}))
		}
	}
	for _, r := range section.Prefer {
		if holds(r.When) && !holds(r.Specs[0]) {
			p.chargeIf(requirements, o.on)
		}
	}
	for _, r := range section.Conflict {
		if holds(r.When) && holds(r.Specs[0]) {
			p.addFor(conflictCause(language, r), o.on.Not())
		}
	}
}
