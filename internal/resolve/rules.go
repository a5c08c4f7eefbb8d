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
		// A recipe's requirement speaks of its own builds, of which an external need say nothing.
		m := byRecipe | anyBuild | n.dialect()
		for _, requirement := range r.Requirements {
			p.require(n, n.name, p.condition(n, n.present.on, requirement.When), requirement, m)
		}
		p.tieToCompiler(n)
		p.noteProvisions(n)
		p.notePairs(n)
	}
	own := p.Packages[n.name]
	unlessOwn := func(own, all []recipe.Requirement) []recipe.Requirement {
		if len(own) > 0 {
			return nil
		}
		return p.applicable(n, all)
	}
	p.addSettings(n, n.name, n.present.on, own, bySection)
	p.addSettings(n, n.name, n.present.on, Package{
		Require:  unlessOwn(own.Require, p.All.Require),
		Prefer:   unlessOwn(own.Prefer, p.All.Prefer),
		Conflict: unlessOwn(own.Conflict, p.All.Conflict),
	}, forAll)
	p.judgeCompilers(n)
}

func (p *problem) addConflict(n *node, c *recipe.Conflict) {
	var room [12]lit
	atoms := p.atoms(room[:0], n, about(n, c.When), n.dialect())
	if slices.Contains(atoms, no) {
		return
	}
	rival := c.Spec != nil && c.Spec.Name != "" && c.Spec.Name != n.name && p.recipes.Has(c.Spec.Name)
	if !rival {
		atoms = p.atoms(atoms, n, about(n, c.Spec), n.dialect())
		if slices.Contains(atoms, no) {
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
				return !n.permits(want) && (!want.Propagate || n.defines(want.Name))
			})
	}
	for _, r := range rules {
		r.Specs = slices.DeleteFunc(slices.Clone(r.Specs), foreign)
		if len(r.Specs) > 0 {
			kept = append(kept, r)
		}
	}
	return kept
}

// addSettings applies the rules of one section of packages.yaml to n while guard holds.
func (p *problem) addSettings(n *node, section string, guard lit, settings Package, m mode) {
	active := func(r recipe.Requirement) lit { return p.and(guard, p.meets(n, section, r.When, strict)) }
	for _, r := range settings.Require {
		p.require(n, section, active(r), r, m)
	}
	for _, r := range settings.Prefer {
		p.prefer(n, section, active(r), r.Specs[0], 1, m)
	}
	for _, r := range settings.Conflict {
		p.addFor(conflictCause(section, r), active(r).Not(), p.meets(n, section, r.Specs[0], strict).Not())
	}
}

func conflictCause(subject string, r recipe.Requirement) *cause {
	return &cause{r.Pos, func() string {
		return subject + " conflicts with " + specText(r.Specs[0]) + whenText(r.When) + messageText(r.Message)
	}}
}

func requirementCause(subject string, r recipe.Requirement) *cause {
	return &cause{r.Pos, func() string {
		choices := strings.Join(mapped(r.Specs, specText), ", ")
		switch {
		case len(r.Specs) > 1 && r.AnyOf:
			choices = "any of " + choices
		case len(r.Specs) > 1:
			choices = "one of " + choices
		}
		return subject + " requires " + choices + whenText(r.When) + messageText(r.Message)
	}}
}

// meets matches a spec from the rules for subject, which is n or a virtual that n provides.
func (p *problem) meets(n *node, subject string, s *spec.Spec, m mode) lit {
	own := restate(n, subject, s)
	if own == nil {
		return no
	}
	holds := p.match(n, own, m)
	if versions := virtualVersions(n, subject, s); versions != nil {
		holds = p.and(holds, p.virtualIn(p.virtual(subject), versions, m))
	}
	return holds
}

// virtualVersions returns the versions that such a spec gives the virtual rather than n, or nil.
func virtualVersions(n *node, subject string, s *spec.Spec) spec.VersionList {
	if s == nil || subject == n.name || s.Name != "" && s.Name != subject {
		return nil
	}
	return s.Versions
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
	why := requirementCause(subject, r)
	for _, s := range r.Specs {
		p.noteEdges(why, s)
	}
	if isLanguage(subject) {
		p.askedFor[why] = r.Specs
	}
	if len(r.Specs) == 1 && restate(n, subject, r.Specs[0]) != nil && virtualVersions(n, subject, r.Specs[0]) == nil {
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
		unmet = p.and(unmet, met[i].Not())
		if unmet != no && i+1 < len(met) {
			ladder = append(ladder, sat.Rung{Lit: unmet, Weight: 1})
		}
	}
	p.charge(requirements, ladder)
}

func (p *problem) prefer(n *node, subject string, active lit, s *spec.Spec, weight int, m mode) {
	met := p.meets(n, subject, s, m)
	p.markSet(p.and(active, met), n, restate(n, subject, s))
	p.charge(requirements, p.ladder([]price{{p.and(active, met.Not()), weight}}))
}
