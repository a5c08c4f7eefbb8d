package workspace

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
func (w *Workspace) manifestRoots() (roots []spec.Root) {
	for _, group := range w.Config.Environment.Groups {
		for _, s := range group.Specs {
			roots = append(roots, spec.Root{Spec: s, Group: group.Name})
		}
	}
	return roots
}

// planEnvironment resolves each group of an environment with its own settings, and joins the plans.
func (w *Workspace) planEnvironment(ctx context.Context, r *request, locked *spec.Lock, o ResolveOptions) (*Plan, error) {
	groups := slices.Clone(w.Config.Environment.Groups)
	for _, root := range r.roots { // a lock may have more
		if !slices.ContainsFunc(groups, func(g config.Group) bool { return g.Name == root.Group }) {
			groups = append(groups, config.Group{Name: root.Group})
		}
	}
	if len(groups) == 1 {
		o.solver = groups[0].Solver
		return w.plan(ctx, r, o)
	}
	whole := &Plan{Inputs: map[*spec.Node]inputs.List{}}
	for _, group := range groups {
		part := r.within(group.Name, locked)
		if len(part.roots) == 0 {
			continue
		}
		for _, root := range whole.Roots {
			if slices.Contains(group.Needs, root.Group) {
				part.pinned = append(part.pinned, root.Node)
			}
		}
		o.solver = group.Solver
		plan, err := w.plan(ctx, part, o)
		if err != nil && group.Name != "" {
			err = fmt.Errorf("group %s: %w", group.Name, err)
		}
		if err != nil {
			return nil, err
		}
		whole.Roots, whole.Recipes = append(whole.Roots, plan.Roots...), plan.Recipes
		maps.Copy(whole.Inputs, plan.Inputs)
	}
	whole.hash()
	return whole, nil
}

// within returns the roots of one group. What was locked for other groups does not bind them.
func (r *request) within(group string, locked *spec.Lock) *request {
	binds := map[*spec.Node]bool{}
	if locked != nil {
		for _, root := range locked.Roots {
			if root.Group == group || root.From != "" {
				for _, n := range spec.PostOrder(spec.AllTypes, root.Node) {
					binds[n] = true
				}
			}
		}
	}
	free := func(n *spec.Node) bool { return !binds[n] }
	return &request{
		roots:    slices.DeleteFunc(slices.Clone(r.roots), func(root spec.Root) bool { return root.Group != group }),
		pinned:   slices.DeleteFunc(slices.Clone(r.pinned), free),
		affected: slices.DeleteFunc(slices.Clone(r.affected), free),
	}
}
