package plan

import (
	"fmt"
	"maps"
	"slices"

	"rcache/internal/plan/reuse"
	"rcache/internal/recipe"
	"rcache/internal/resolve"
	"rcache/spec"
)

// This file keeps the choices of a lock for the nodes that must be solved again.

const (
	// choiceWeight is how many preferences of the configuration one choice of the lock is worth.
	choiceWeight = 3
	// providerWeight is how many such choices a provider is worth, so that it stays though some of its own give way.
	providerWeight = 4
)

// preferHeld returns the sections of packages.yaml with the preferences that keep held nodes as they are.
// For an update these are weak, as they must not hold back what is updated.
func (r *request) preferHeld(
	recipes recipe.Finder, options resolve.Options, held []*spec.Node,
) map[string]resolve.Package {
	sections := map[string]resolve.Package{}
	maps.Copy(sections, options.Packages)
	for _, n := range held {
		section := sections[n.Name]
		section.Versions = append([]spec.VersionList{spec.Exactly(n.Version)}, section.Versions...)
		section.Variants = n.Variants
		if r.isRefresh {
			if len(section.Prefer) == 0 {
				section.Prefer = options.All.Prefer // a section's own would displace those
			}
			section.Prefer = slices.Concat(section.Prefer, slices.Repeat(r.choicesOf(recipes, n, held), choiceWeight))
		}
		sections[n.Name] = section
	}
	return sections
}

// choicesOf lists what the lock chose for a node. Each is a preference of its own, so that one may give way alone.
func (r *request) choicesOf(recipes recipe.Finder, n *spec.Node, held []*spec.Node) []recipe.Requirement {
	var choices []recipe.Requirement
	prefer := func(s, when *spec.Spec) {
		choices = append(choices, recipe.Requirement{Specs: []*spec.Spec{s}, When: when})
	}
	var when *spec.Spec
	if hasNamesake(held, n) {
		when = &spec.Spec{Versions: spec.Exactly(n.Version)}
	} else {
		prefer(&spec.Spec{Versions: spec.Exactly(n.Version)}, nil)
	}
	for _, trait := range traitsOf(recipes, n) {
		prefer(trait, when)
	}
	for _, d := range n.Deps {
		if slices.Contains(r.updated, d.Node.Name) {
			continue
		}
		// An edge counts only while the recipe has it, or a variant would be changed to bring it back.
		locked := &spec.Spec{Name: d.Node.Name, Versions: spec.Exactly(d.Node.Version)}
		for _, virtual := range d.Virtuals {
			for range providerWeight {
				prefer(dependingOn(locked, virtual), dependingOn(&spec.Spec{Name: virtual}))
			}
		}
		if !hasNamesake(held, d.Node) && !hasNamesake(r.pinned, d.Node) {
			continue
		}
		// Only the dependent can tell which of several nodes with one name is meant.
		for _, trait := range append(traitsOf(recipes, d.Node), locked) {
			prefer(dependingOn(trait.WithName(locked.Name)), dependingOn(&spec.Spec{Name: locked.Name}))
		}
	}
	return choices
}

// traitsOf returns a spec for a node's target, for its flags, and for each variant that it can still have.
// A preference that it cannot meet would make the solver avoid the package.
func traitsOf(recipes recipe.Finder, n *spec.Node) []*spec.Spec {
	traits := []*spec.Spec{{Arch: spec.Arch{Target: n.Arch.Target}}}
	if len(n.Flags) > 0 {
		traits = append(traits, &spec.Spec{Flags: n.Flags})
	}
	for _, v := range reuse.OfferedVariants(recipes, n) {
		traits = append(traits, &spec.Spec{Variants: spec.Variants{v}})
	}
	return traits
}

// testedNames lists the nodes that were resolved with their dependencies of type test.
func testedNames(nodes []*spec.Node) []string {
	var names []string
	for _, n := range nodes {
		if len(n.Direct(spec.Test)) > 0 {
			names = append(names, n.Name)
		}
	}
	return names
}

func dependingOn(dependency *spec.Spec, virtuals ...string) *spec.Spec {
	return &spec.Spec{Edges: []spec.Edge{{Spec: dependency, Direct: true, Virtuals: virtuals}}}
}

func hasNamesake(nodes []*spec.Node, n *spec.Node) bool {
	return slices.ContainsFunc(nodes, func(other *spec.Node) bool { return other != n && other.Name == n.Name })
}

// holdNamesakes also holds the nodes that have the name of a held one, and their dependents.
// The solver would otherwise put such a pinned node in the place of the held one.
func (r *request) holdNamesakes() {
	own := ownNodes(r.locked.Roots)
	isHeld := func(d spec.Dep) bool { return slices.Contains(r.held, d.Node) }
	mustBeHeld := func(n *spec.Node) bool {
		isFree := n.External == nil && slices.Contains(own, n)
		return isFree && (hasNamesake(r.held, n) || slices.ContainsFunc(n.Deps, isHeld))
	}
	for len(r.held) > 0 {
		i := slices.IndexFunc(r.pinned, mustBeHeld)
		if i < 0 {
			return
		}
		r.held = append(r.held, r.pinned[i])
		r.pinned = slices.Delete(r.pinned, i, i+1)
	}
}

// A succession is a node of a solution, and the locked one whose place it takes.
type succession struct{ old, next *spec.Node }

// successions walks the locked graphs beside those of a solution, down to what is updated.
func (r *request) successions(roots []spec.Root) []succession {
	var found []succession
	seen := map[succession]bool{}
	var visit func(old, next *spec.Node)
	visit = func(old, next *spec.Node) {
		s := succession{old, next}
		if old == nil || old == next || old.Name != next.Name || seen[s] {
			return
		}
		seen[s] = true
		if slices.Contains(r.updated, old.Name) {
			return
		}
		found = append(found, s)
		for _, oldEdge := range old.Deps {
			for _, edge := range next.Deps {
				if edge.Types&oldEdge.Types != 0 {
					visit(oldEdge.Node, edge.Node)
				}
			}
		}
	}
	for _, root := range roots {
		visit(findRoot(r.locked, root), root.Node)
	}
	return found
}

// inherit gives a node the commits that were pinned for its predecessor. It refuses another version or system.
func (s succession) inherit() error {
	if !s.next.Version.Equal(s.old.Version) {
		return versionError(s.old)
	}
	if s.next.Arch.OS != s.old.Arch.OS {
		return fmt.Errorf("cannot refresh %s here, as it must be resolved again and is locked for %s; "+
			"give --site, or choose all anew with `rcache resolve --update`", s.old.Short(), s.old.Arch.OS)
	}
	if s.next.Hash != "" || s.next.External != nil {
		return nil
	}
	s.next.ResourceCommits = s.old.ResourceCommits
	_, isPinned := s.next.Variants.Get("commit")
	if commit, wasPinned := s.old.Variants.Get("commit"); wasPinned && !isPinned {
		s.next.Variants = s.next.Variants.With(commit)
	}
	return nil
}
