package plan

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"rcache/internal/config"
	"rcache/internal/plan/inputs"
	"rcache/spec"
)

// manifestRoots lists what spack.yaml asks for, a spec once for each group that has it.
func manifestRoots(env *config.Environment) []spec.Root {
	var roots []spec.Root
	for _, group := range env.Groups {
		for _, s := range group.Specs {
			roots = append(roots, spec.Root{Spec: s, Group: group.Name})
		}
	}
	return roots
}

// planEnvironment resolves each group of an environment with its own settings, and joins the plans.
func (p *planner) planEnvironment(ctx context.Context, r *request) (*Plan, error) {
	groups := slices.Clone(p.w.Config.Environment.Groups)
	for _, root := range r.roots { // a lock may have more
		if !slices.ContainsFunc(groups, func(g config.Group) bool { return g.Name == root.Group }) {
			groups = append(groups, config.Group{Name: root.Group})
		}
	}
	if len(groups) == 1 {
		return p.forGroup(groups[0]).plan(ctx, r)
	}
	whole := &Plan{Inputs: map[*spec.Node]inputs.List{}, unreadable: map[*spec.Node]error{}}
	whole.PackageInputs = map[string]map[string]string{}
	for _, group := range groups {
		part := r.within(group.Name)
		if len(part.roots) == 0 {
			continue
		}
		for _, root := range whole.Roots {
			if slices.Contains(group.Needs, root.Group) {
				part.pinned = append(part.pinned, root.Node)
			}
		}
		part.beside = slices.Concat(whole.Nodes(), r.lockedOutside(group.Name))
		plan, err := p.forGroup(group).plan(ctx, part)
		if err != nil && group.Name != "" {
			return nil, fmt.Errorf("group %s: %w", group.Name, err)
		}
		if err != nil {
			return nil, err
		}
		whole.add(plan)
	}
	if p.Refresh {
		// A later group may have changed a package that it shares with an earlier one.
		for _, n := range ownNodes(whole.Roots) {
			n.Hash = ""
		}
	}
	whole.hash()
	return whole, nil
}

func (p *planner) forGroup(group config.Group) *planner {
	forGroup := *p
	if group.Solver != nil {
		forGroup.solver = group.Solver
	}
	return &forGroup
}

func (p *Plan) add(part *Plan) {
	p.Roots = append(p.Roots, part.Roots...)
	p.Recipes = part.Recipes
	maps.Copy(p.PackageInputs, part.PackageInputs)
	maps.Copy(p.Inputs, part.Inputs)
	maps.Copy(p.unreadable, part.unreadable)
}

// lockedOutside returns what the lock has for the roots of other groups.
func (r *request) lockedOutside(group string) []*spec.Node {
	var nodes []*spec.Node
	for _, root := range r.roots {
		if n := findRoot(r.locked, root); n != nil && root.Group != group {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

// within returns the roots of one group. What was locked for other groups does not bind them.
func (r *request) within(group string) *request {
	binds := map[*spec.Node]bool{}
	for _, root := range r.locked.Roots {
		if root.Group != group && root.From == "" {
			continue
		}
		for _, n := range spec.PostOrder(spec.AllTypes, root.Node) {
			binds[n] = true
		}
	}
	isFree := func(n *spec.Node) bool { return !binds[n] }
	part := *r
	part.roots = slices.DeleteFunc(slices.Clone(r.roots), func(root spec.Root) bool { return root.Group != group })
	part.pinned = slices.DeleteFunc(slices.Clone(r.pinned), isFree)
	part.held = slices.DeleteFunc(slices.Clone(r.held), isFree)
	return &part
}
