package resolve

import (
	"maps"
	"slices"
	"strings"

	"rcache/internal/recipe"
	"rcache/spec"
	"rcache/spec/target"
)

// chooseTargets lists the targets that nodes may be built for: the preferred
// ones, the default, and those that a root or the configuration names.
func (p *problem) chooseTargets(roots []*spec.Spec) {
	host, _ := target.Lookup(p.arch.Target)
	add := func(list string) {
		for name := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' || r == ':' }) {
			if t, known := target.Lookup(name); known && t.Family() == host.Family() {
				p.targets = appendNew(p.targets, t)
			}
		}
	}
	var addNamed func(*spec.Spec)
	addNamed = func(s *spec.Spec) {
		if !strings.Contains(s.Arch.Target, ":") || !target.Satisfies(host.Name, s.Arch.Target) {
			add(s.Arch.Target)
		}
		for _, e := range s.Edges {
			addNamed(e.Spec)
		}
	}
	for _, name := range p.Targets {
		add(name)
	}
	add(sharedTarget(roots, host))
	p.targets = appendNew(p.targets, host)
	if p.olderTargets {
		for _, t := range host.Ancestors() {
			add(t.Name)
		}
	}
	sections := []Package{p.All}
	for _, name := range slices.Sorted(maps.Keys(p.Packages)) {
		sections = append(sections, p.Packages[name])
	}
	for _, section := range sections {
		for _, requirement := range slices.Concat(section.Require, section.Prefer) {
			for _, s := range requirement.Specs {
				addNamed(s)
			}
		}
	}
	for _, root := range roots {
		addNamed(root)
	}
}

// sharedTarget returns the target for build tools if all roots name the same
// one: that, or else its generic level, if the host runs it. Such a spec then
// has one hash on every machine that can build it.
func sharedTarget(roots []*spec.Spec, host *target.Target) string {
	differs := func(s *spec.Spec) bool { return s.Arch.Target != roots[0].Arch.Target }
	if len(roots) == 0 || slices.ContainsFunc(roots, differs) {
		return ""
	}
	named, _ := target.Lookup(roots[0].Arch.Target)
	switch {
	case host.Runs(named):
		return named.Name
	case host.Runs(named.Generic()):
		return named.Generic().Name
	}
	return ""
}

func (p *problem) targetIn(name, list string) bool {
	key := [2]string{name, list}
	in, ok := p.targetMatches[key]
	if !ok {
		in = target.Satisfies(name, list)
		p.targetMatches[key] = in
	}
	return in
}

// addTargets gives a built node one target.
func (p *problem) addTargets(n *node) {
	n.targets = slices.Repeat([]lit{no}, len(p.targets))
	if n.build == no {
		return
	}
	var possible []int
	required := p.requiredTarget(n)
	for i, t := range p.targets {
		if required == "" || t.Name == required {
			possible = append(possible, i)
		}
	}
	prices := make([]price, len(possible))
	for i, on := range p.pick(nil, n.build, len(possible)) {
		n.targets[possible[i]] = on
		prices[i] = price{on, possible[i]}
		if t := p.targets[possible[i]]; !p.hostRuns(t) {
			why := because(recipe.Pos{File: "concretizer.yaml"},
				"%s cannot have target=%s: host_compatible is set, and the CPU is %s", n.name, t.Name, p.HostCPU)
			p.addFor(why, on.Not())
		}
	}
	level := n.band() + targets
	if n.runtime {
		level = runtimeTargets
	}
	p.charge(level, p.ladder(prices))
}

// hostRuns reports whether HostCPU allows a target.
func (w *world) hostRuns(t *target.Target) bool {
	if w.HostCPU == "" {
		return true
	}
	host, _ := target.Lookup(w.HostCPU)
	return host.Runs(t)
}

// requiredTarget returns the one target that the configuration leaves n, or "".
// Knowing it fallbacks most of the clauses about targets. If a root names a target
// it returns "", so that a clash is explained in full.
func (p *problem) requiredTarget(n *node) string {
	for _, r := range p.roots {
		if r.spec.Arch.Target != "" {
			return ""
		}
	}
	requirements := p.Packages[n.name].Require
	if len(requirements) == 0 {
		requirements = p.applicable(n, p.All.Require)
	}
	for _, r := range requirements {
		if r.When.IsEmpty() && len(r.Specs) == 1 &&
			slices.ContainsFunc(p.targets, func(t *target.Target) bool { return t.Name == r.Specs[0].Arch.Target }) {
			return r.Specs[0].Arch.Target
		}
	}
	return ""
}

// hasArch returns the literal for "n is for this platform, OS and target".
func (p *problem) hasArch(n *node, want spec.Arch, m mode) lit {
	var ways []lit
	all := true
	for i, on := range n.targets {
		if on == no {
			continue
		}
		if want.Target == "" || p.targetIn(p.targets[i].Name, want.Target) {
			ways = append(ways, on)
		} else {
			all = false
		}
	}
	built := yes
	switch {
	case !p.arch.Satisfies(spec.Arch{Platform: want.Platform, OS: want.OS}):
		built = no
	case !all:
		built = p.anyOf(ways)
	}
	return p.where(n, built, func(o *option) bool {
		if m.has(anyTarget) && o.external != nil && o.external.Spec.Arch.Target == "" {
			return o.node.Arch.Satisfies(spec.Arch{Platform: want.Platform, OS: want.OS})
		}
		return o.node.Arch.Satisfies(want)
	})
}

// suitCompiler keeps n off the targets that a compiler is too old for.
func (p *problem) suitCompiler(n *node, w way) {
	for i, on := range n.targets {
		_, err := p.targets[i].Flags(w.child.name, w.child.options[0].version().String())
		if on != no && err != nil {
			why := because(recipe.Pos{}, "%s cannot have target=%s: %v", n.name, p.targets[i].Name, err)
			p.addFor(why, w.on.Not(), on.Not())
		}
	}
}

// matchTargets makes what a built node links to or runs suit its target.
func (p *problem) matchTargets(e *edge) {
	parent, child := e.parent, e.child
	for i, own := range parent.targets {
		if own == no {
			continue
		}
		t := p.targets[i]
		meet := func(on lit, u *target.Target, band level) {
			if on == no || t == u {
				return
			}
			both := p.and(p.and(e.runtime, own), on)
			if !t.Runs(u) {
				why := because(recipe.Pos{}, "%s for %s cannot use %s for %s", parent.name, t.Name, child.name, u.Name)
				p.addFor(why, both.Not())
			} else if !child.runtime {
				p.chargeIf(band+targetMismatches, both)
			}
		}
		for j, on := range child.targets {
			meet(on, p.targets[j], built)
		}
		for _, o := range child.options {
			if u, _ := target.Lookup(o.node.Arch.Target); !o.isExternal() || !t.Runs(u) {
				meet(o.on, u, reused)
			}
		}
	}
}
