package resolve

import (
	"slices"
	"strings"

	"rcache/internal/recipe"
	"rcache/internal/resolve/sat"
	"rcache/spec"
)

// A rivalry is a conflict that names another package: the two cannot share a link and run graph.
type rivalry struct {
	why    *cause
	owner  way
	others []way
}

// addRules adds the conflicts and requirements of n's recipe and of the configuration.
func (p *problem) addRules(n *node) {
	if r := n.recipe; r != nil {
		for i := 0; i < len(r.Conflicts) && n.build != no; i++ {
			p.addConflict(n, &r.Conflicts[i])
		}
		for _, requirement := range r.Requirements {
			p.require(n, n.name, p.condition(n, n.present.on, requirement.When), requirement, lenient|n.dialect())
		}
		p.tieToCompiler(n)
		p.noteProvisions(n)
		p.notePairs(n)
	}
	own := p.Packages[n.name]
	ownOrAll := func(own, all []recipe.Requirement) []recipe.Requirement {
		if len(own) > 0 {
			return own
		}
		return p.applicable(n, all)
	}
	p.addSettings(n, n.name, n.present.on, Package{
		Require:  ownOrAll(own.Require, p.All.Require),
		Prefer:   ownOrAll(own.Prefer, p.All.Prefer),
		Conflict: ownOrAll(own.Conflict, p.All.Conflict),
	})
}

func (p *problem) addConflict(n *node, c *recipe.Conflict) {
	var room [12]lit
	atoms := p.atoms(room[:0], n, about(n, c.When), n.dialect())
	if slices.Contains(atoms, no) {
		return
	}
	rival := c.Spec != nil && c.Spec.Name != "" && c.Spec.Name != n.name && p.recipes.Has(c.Spec.Name)
	if !rival {
		if atoms = p.atoms(atoms, n, about(n, c.Spec), n.dialect()); slices.Contains(atoms, no) {
			return
		}
	}
	why := &cause{c.Pos, func() string {
		return n.name + " conflicts with " + specText(c.Spec) + whenText(c.When) + messageText(c.Message)
	}}
	if !rival {
		p.forbid(why, n.build, atoms)
		return
	}
	// A ^ after the other package's name is about that package.
	others := mapped(p.family(c.Spec.Name), func(other *node) way { return way{other, p.match(other, c.Spec, strict)} })
	p.rivals = append(p.rivals, rivalry{why, way{n, p.and(n.build, p.allOf(atoms))}, others})
}

// applicable drops from the rules of packages:all what n has no way to meet:
// variants that it lacks and, for compilers and runtimes, dependencies.
func (p *problem) applicable(n *node, rules []recipe.Requirement) (kept []recipe.Requirement) {
	foreign := func(s *spec.Spec) bool {
		if s == nil {
			return false
		}
		return s.Name != "" && s.Name != n.name || len(s.Edges) > 0 && (n.runtime || n.compiler != nil) ||
			slices.ContainsFunc(s.Variants, func(want spec.Variant) bool {
				return !want.Propagate && !n.permits(want)
			})
	}
	for _, r := range rules {
		if r.Specs = slices.DeleteFunc(slices.Clone(r.Specs), foreign); len(r.Specs) > 0 {
			kept = append(kept, r)
		}
	}
	return kept
}

func (p *problem) addVirtualRequirements(v *virtual, pr provider) {
	p.addSettings(pr.node, v.name, pr.chosen.on, p.Packages[v.name])
}

// addSettings applies the rules of one section of packages.yaml to n while guard holds.
func (p *problem) addSettings(n *node, section string, guard lit, settings Package) {
	active := func(r recipe.Requirement) lit { return p.and(guard, p.meets(n, section, r.When, strict)) }
	for _, r := range settings.Require {
		p.require(n, section, active(r), r, lenient|ifCompiled)
	}
	for _, r := range settings.Prefer {
		p.prefer(n, section, active(r), r.Specs[0], 1)
	}
	for _, r := range settings.Conflict {
		why := &cause{r.Pos, func() string {
			return section + " conflicts with " + specText(r.Specs[0]) + whenText(r.When) + messageText(r.Message)
		}}
		p.addFor(why, active(r).Not(), p.meets(n, section, r.Specs[0], strict).Not())
	}
}

// meets matches a spec from the rules for subject, which is n or a virtual that n provides.
func (p *problem) meets(n *node, subject string, s *spec.Spec, m mode) lit {
	if s = restate(n, subject, s); s == nil {
		return no
	}
	return p.match(n, s, m)
}

// restate returns such a spec as one about n, or nil if it asks for another provider.
func restate(n *node, subject string, s *spec.Spec) *spec.Spec {
	switch {
	case s == nil:
		return &spec.Spec{}
	case subject == n.name:
		return about(n, s)
	case s.Name == n.name:
		return s
	case s.Name == "" || s.Name == subject:
		return withoutVersions(s)
	}
	return nil
}

func (p *problem) require(n *node, subject string, active lit, r recipe.Requirement, m mode) {
	if active == no {
		return
	}
	why := &cause{r.Pos, func() string {
		choices := strings.Join(mapped(r.Specs, specText), ", ")
		switch {
		case len(r.Specs) > 1 && r.AnyOf:
			choices = "any of " + choices
		case len(r.Specs) > 1:
			choices = "one of " + choices
		}
		return subject + " requires " + choices + whenText(r.When) + messageText(r.Message)
	}}
	if len(r.Specs) == 1 && restate(n, subject, r.Specs[0]) != nil {
		p.impose(why, active, n, restate(n, subject, r.Specs[0]), m)
		return
	}
	met := mapped(r.Specs, func(s *spec.Spec) lit { return p.meets(n, subject, s, m) })
	p.needsOne(why, active, met)
	if !r.AnyOf {
		// What is met only for want of a statement or of a compiler is no second match.
		one := exclusion{why: why}
		for _, s := range r.Specs {
			p.exclude(&one, active, p.meets(n, subject, s, m&legacy))
		}
	}
	var ladder sat.Ladder
	unmet := active
	for i, s := range r.Specs {
		p.markSet(p.and(active, met[i]), n, restate(n, subject, s))
		if unmet = p.and(unmet, met[i].Not()); unmet != no && i+1 < len(met) {
			ladder = append(ladder, sat.Rung{Lit: unmet, Weight: 1})
		}
	}
	p.charge(requirements, ladder)
}

func (p *problem) prefer(n *node, subject string, active lit, s *spec.Spec, weight int) {
	met := p.meets(n, subject, s, lenient|ifCompiled)
	p.markSet(p.and(active, met), n, restate(n, subject, s))
	p.charge(requirements, p.ladder([]price{{p.and(active, met.Not()), weight}}))
}
