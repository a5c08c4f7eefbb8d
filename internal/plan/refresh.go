package plan

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"rcache/internal/plan/reuse"
	"rcache/internal/recipe"
	"rcache/spec"
)

// ownNodes lists the nodes of some roots, but for those that another environment's lock has decided.
func ownNodes(roots []spec.Root) []*spec.Node {
	var own, included []*spec.Node
	for _, root := range roots {
		if root.From == "" {
			own = append(own, root.Node)
		} else {
			included = append(included, root.Node)
		}
	}
	isIncluded := map[*spec.Node]bool{}
	for _, n := range spec.PostOrder(spec.AllTypes, included...) {
		isIncluded[n] = true
	}
	return slices.DeleteFunc(spec.PostOrder(spec.AllTypes, own...), func(n *spec.Node) bool { return isIncluded[n] })
}

// outgrown returns the locked nodes that today's recipes give other variants or dependencies, or
// forbid. A refresh cannot keep those as they are, so it solves them again, as close to the lock as it can.
func (p *planner) outgrown(ctx context.Context, locked *spec.Lock) ([]*spec.Node, error) {
	recipes, err := p.w.RecipesFor(ctx, p.Target)
	if err != nil {
		return nil, err
	}
	followsRecipe := func(n *spec.Node) bool { return reuse.FollowsRecipe(recipes, n) }
	nodes := slices.DeleteFunc(ownNodes(locked.Roots), followsRecipe)
	for _, n := range nodes {
		p.w.Progress().Notef("today's recipe of %s asks for other variants or dependencies than the lock has, "+
			"so those are chosen again", n.Short())
	}
	return nodes, nil
}

// forgetHashes makes a solution's nodes new, with the patches and the commit that today's recipes give them.
func (r *request) forgetHashes(plan *Plan) error {
	nodes := ownNodes(plan.Roots)
	if err := r.checkVersionsKept(nodes); err != nil {
		return err
	}
	for _, s := range r.successions(plan.Roots) {
		if err := s.inherit(); err != nil {
			return err
		}
		if s.next.Hash == "" {
			r.unpinIfMoved(plan.Recipes, s.next)
		}
	}
	dependents := map[*spec.Node][]*spec.Node{}
	for _, n := range spec.PostOrder(spec.AllTypes, plan.Whole()...) {
		for _, d := range n.Deps {
			dependents[d.Node] = append(dependents[d.Node], n)
		}
	}
	for _, n := range nodes {
		if n.Hash == "" {
			continue
		}
		patches, err := recipe.PatchesFrom(plan.Recipes, n, dependents[n])
		if err != nil {
			return fmt.Errorf("cannot refresh %s: %w", n.Short(), err)
		}
		n.Patches = nil
		for _, patch := range patches {
			n.Patches = append(n.Patches, patch.SHA256)
		}
		r.unpinIfMoved(plan.Recipes, n)
		n.Hash = ""
		n.PackageHash = ""
	}
	return nil
}

// checkVersionsKept refuses a solution that has put another version in the place of a locked one.
func (r *request) checkVersionsKept(nodes []*spec.Node) error {
	locked := slices.Concat(r.held, r.pinned)
	for _, n := range nodes {
		if n.Hash != "" || hasVersionOf(locked, n) {
			continue
		}
		for _, old := range locked {
			if old.Name == n.Name && !hasVersionOf(nodes, old) {
				return versionError(old)
			}
		}
	}
	return nil
}

func versionError(locked *spec.Node) error {
	return fmt.Errorf("cannot refresh %s, as today's recipes do not allow that version here; "+
		"`rcache resolve --update %s` chooses another", locked.Short(), locked.Name)
}

func hasVersionOf(nodes []*spec.Node, wanted *spec.Node) bool {
	return slices.ContainsFunc(nodes, func(n *spec.Node) bool {
		return n.Name == wanted.Name && n.Version.Equal(wanted.Version)
	})
}

// unpinIfMoved drops the commit of a node whose recipe now names another, or no repository at all.
// One that was pinned from a branch or a tag stays, as does one that a root asks for.
func (r *request) unpinIfMoved(recipes recipe.Finder, n *spec.Node) {
	pin, pinned := n.Variants.Get("commit")
	if !pinned || n.External != nil {
		return
	}
	isAsked := slices.ContainsFunc(r.roots, func(root spec.Root) bool {
		return strings.Contains(root.Spec.String(), pin.String())
	})
	source, isGit := gitSource(recipes, n)
	if isAsked || isGit && (source.Commit == "" || slices.Contains(pin.Values, source.Commit)) {
		return
	}
	n.Variants = slices.DeleteFunc(slices.Clone(n.Variants), func(v spec.Variant) bool { return v.Name == pin.Name })
}
