package reuse

import (
	"slices"

	"rcache/fetch"
	"rcache/internal/recipe"
	"rcache/internal/recipe/repo"
	"rcache/spec"
)

// FollowsRecipe reports whether a node is one that its recipe's directives give
// today. The package hash leaves those out, since a new node shows their effect.
func FollowsRecipe(recipes recipe.Finder, n *spec.Node) bool {
	if n.External != nil {
		return true
	}
	r, err := recipe.Of(recipes, n)
	if err != nil {
		return false
	}
	c := check{recipes, r, n, recipe.Provides(recipes)}
	return c.hasVariants() &&
		!slices.ContainsFunc(r.Dependencies, c.lacks) && !slices.ContainsFunc(n.Deps, c.isSurplus) &&
		!slices.ContainsFunc(r.Conflicts, c.conflicts) && !slices.ContainsFunc(r.Requirements, c.breaks)
}

// hasPatches reports whether a node has every patch that its recipe gives it today.
func hasPatches(recipes recipe.Finder, n *spec.Node) bool {
	patches, err := recipe.PatchesFrom(recipes, n, nil)
	isLacking := func(p recipe.Patch) bool { return !slices.Contains(n.Patches, p.SHA256) }
	return err == nil && !slices.ContainsFunc(patches, isLacking)
}

type check struct {
	recipes  recipe.Finder
	recipe   *recipe.Recipe
	node     *spec.Node
	provides spec.Provides
}

func (c check) holds(s *spec.Spec) bool { return c.node.SatisfiesWith(s, c.provides) }

// hasFixedSource is false for a source or resource from a git branch or tag, which may have moved.
// If it has not, resolving afresh gives the same hash again.
func hasFixedSource(recipes recipe.Finder, n *spec.Node) bool {
	if n.External != nil {
		return true
	}
	r, err := recipe.Of(recipes, n)
	if err != nil || len(r.MovingResources(n)) > 0 {
		return false
	}
	if !r.HasCode {
		return true
	}
	source, err := r.Source(n.Version)
	commit := spec.SingleVariant("commit", source.Commit)
	return err == nil && (source.Kind != fetch.Git || n.Satisfies(&spec.Spec{Variants: spec.Variants{commit}}))
}

func (c check) hasVariants() bool {
	declared := map[string]bool{}
	for _, v := range c.recipe.Variants {
		if c.holds(v.When) {
			declared[v.Name] = true
		}
	}
	for _, v := range c.node.Variants {
		if !c.offers(v) && v.Name != "commit" {
			return false
		}
		delete(declared, v.Name)
	}
	return len(declared) == 0
}

// OfferedVariants returns those of a node's variants that today's recipe still has, with those values.
func OfferedVariants(recipes recipe.Finder, n *spec.Node) spec.Variants {
	r, err := recipe.Of(recipes, n)
	if err != nil {
		return nil
	}
	c := check{recipes, r, n, recipe.Provides(recipes)}
	return slices.DeleteFunc(slices.Clone(n.Variants), func(v spec.Variant) bool { return !c.offers(v) })
}

func (c check) offers(chosen spec.Variant) bool {
	return slices.ContainsFunc(c.recipe.Variants, func(v recipe.Variant) bool {
		isUnlisted := func(value string) bool {
			isListed := slices.ContainsFunc(v.Values, func(listed recipe.Value) bool { return listed.Value == value })
			return !isListed && !slices.Contains(v.Default, value)
		}
		takesAny := len(v.Values) == 0 || v.Accepts != nil
		return v.Name == chosen.Name && c.holds(v.When) && (takesAny || !slices.ContainsFunc(chosen.Values, isUnlisted))
	})
}

func (c check) lacks(d recipe.Dependency) bool {
	edge := spec.Edge{Spec: d.Spec, Direct: true, Types: d.Types &^ spec.Test}
	return edge.Types != 0 && c.holds(d.When) && !c.holds(&spec.Spec{Edges: []spec.Edge{edge}})
}

// isSurplus reports an edge that no directive asks for and that no compiler brings.
func (c check) isSurplus(edge spec.Dep) bool {
	asks := func(d recipe.Dependency) bool {
		return (d.Spec.Name == edge.Node.Name || slices.Contains(edge.Virtuals, d.Spec.Name)) && c.holds(d.When)
	}
	implicit := func(virtual string) bool { return slices.Contains([]string{"c", "cxx", "fortran", "libc"}, virtual) }
	isBrought := slices.ContainsFunc(edge.Virtuals, implicit) || repo.Provided(edge.Node.Name)
	if isBrought || slices.ContainsFunc(c.recipe.Dependencies, asks) {
		return false
	}
	r, err := recipe.Of(c.recipes, edge.Node)
	return err != nil || !slices.Contains(r.Tags, "runtime")
}

func (c check) conflicts(conflict recipe.Conflict) bool {
	return c.holds(conflict.When) && c.holds(conflict.Spec)
}

func (c check) breaks(r recipe.Requirement) bool {
	return c.holds(r.When) && !slices.ContainsFunc(r.Specs, c.holds)
}
