package plan

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"rcache/internal/resolve"
	"rcache/internal/workspace"
	"rcache/spec"
)

// A request is the roots to resolve, and what a lock has already decided about them.
type request struct {
	roots  []spec.Root // those with a Node are kept as they are
	locked *spec.Lock  // never nil

	pinned []*spec.Node // locked nodes that the other roots must use where they fit
	held   []*spec.Node // locked nodes that are solved again, and should change no more than they must
	beside []*spec.Node // the environment's roots that are not asked for here

	updated   []string // the names of the packages that are chosen anew
	isRefresh bool
}

func (p *planner) newRequest(ctx context.Context, args []string, locked *spec.Lock) (*request, error) {
	if locked == nil {
		locked = &spec.Lock{}
	}
	roots, err := requestedRoots(p.w, args, locked)
	if err != nil {
		return nil, err
	}
	r := &request{roots: roots, locked: locked, updated: p.UpdateOnly, isRefresh: p.Refresh}
	if p.Update && len(p.UpdateOnly) == 0 {
		return r, nil
	}
	var outgrown []*spec.Node
	if p.Refresh {
		outgrown, err = p.outgrown(ctx, locked)
		if err != nil {
			return nil, err
		}
	}
	if err := r.keep(p.UpdateOnly, outgrown); err != nil {
		return nil, err
	}
	if p.Refresh {
		r.holdNamesakes()
	}
	for i, root := range r.roots {
		n := findRoot(locked, root)
		if len(args) > 0 && n == nil {
			n = findLocked(locked, root.Spec)
		}
		if root.Node == nil && slices.Contains(r.pinned, n) {
			r.roots[i].Node = n
		}
	}
	return r, nil
}

// requestedRoots lists the roots of the command line or the environment. Only included ones have their node.
func requestedRoots(w *workspace.Workspace, args []string, locked *spec.Lock) ([]spec.Root, error) {
	specs, err := w.Config.ParseSpecs(args)
	if err != nil {
		return nil, err
	}
	env := w.Config.Environment
	var roots []spec.Root
	switch {
	case len(specs) == 0 && (env == nil || len(args) > 0):
		return nil, errors.New("name a package, or an environment with -e")
	case len(specs) == 0:
		roots = manifestRoots(env)
	}
	for _, s := range specs {
		roots = append(roots, spec.Root{Spec: s})
	}
	for _, root := range roots {
		if root.Spec.Name == "" && findLocked(locked, root.Spec) == nil {
			return nil, fmt.Errorf("%q does not name a package", root.Spec)
		}
	}
	for _, root := range locked.Roots {
		switch {
		case len(args) > 0:
		case root.From != "":
			roots = append(roots, root)
		case env.LockOnly:
			roots = append(roots, spec.Root{Spec: root.Spec, Group: root.Group})
		}
	}
	if len(roots) == 0 {
		return nil, fmt.Errorf("the environment %s has no specs", w.Options.Environment)
	}
	return roots, nil
}

// findLocked returns the locked node nearest to a root that has the name or hash of s and satisfies it, or nil.
func findLocked(locked *spec.Lock, s *spec.Spec) *spec.Node {
	for _, n := range spec.TopoOrder(spec.AllTypes, locked.Nodes()...) {
		matches, _ := n.Matches(s) // if in doubt, the resolver decides
		if matches && (s.Name != "" || s.Hash != "") {
			return n
		}
	}
	return nil
}

// keep pins the nodes of the lock. Those with the names in update are free
// instead, and the outgrown ones and the dependents of either are only held.
func (r *request) keep(update []string, outgrown []*spec.Node) error {
	nodes := spec.PostOrder(spec.AllTypes, r.locked.Nodes()...)
	for _, name := range update {
		if !slices.ContainsFunc(nodes, func(n *spec.Node) bool { return n.Name == name }) {
			return fmt.Errorf("cannot update %s: the environment's lock has no such package", name)
		}
	}
	moves := map[*spec.Node]bool{}
	for _, n := range nodes {
		dependencyMoves := slices.ContainsFunc(n.Deps, func(d spec.Dep) bool { return moves[d.Node] })
		switch {
		case slices.Contains(update, n.Name):
			moves[n] = true
		case dependencyMoves, slices.Contains(outgrown, n):
			moves[n] = true
			r.held = append(r.held, n)
		default:
			r.pinned = append(r.pinned, n)
		}
	}
	return nil
}

// open returns the specs of the roots that have no node yet.
func (r *request) open() []*spec.Spec {
	var specs []*spec.Spec
	for _, root := range r.roots {
		if root.Node == nil {
			specs = append(specs, root.Spec)
		}
	}
	return specs
}

// solve returns the roots, each with its node. specs stand for those that are open.
func (r *request) solve(
	ctx context.Context, recipes resolve.Recipes, specs []*spec.Spec, options resolve.Options,
) ([]spec.Root, error) {
	roots := slices.Clone(r.roots)
	if len(specs) == 0 {
		return roots, nil
	}
	options.Pinned = r.pinned
	for _, root := range roots {
		if root.Node != nil && root.From == "" {
			options.Kept = append(options.Kept, root.Node)
		}
	}
	if r.isRefresh {
		options.Tested = slices.Concat(options.Tested, testedNames(r.held))
	}
	nodes, err := r.resolveOpen(ctx, recipes, specs, options)
	if err != nil {
		return nil, err
	}
	for i, root := range roots {
		if root.Node == nil {
			roots[i].Node = nodes[0]
			nodes = nodes[1:]
		}
	}
	return roots, nil
}

// resolveOpen returns a node for each open root. In a refresh, one that is resolved on its own
// answers only to its own locked graph, as another root may have the same packages in other forms.
func (r *request) resolveOpen(
	ctx context.Context, recipes resolve.Recipes, specs []*spec.Spec, options resolve.Options,
) ([]*spec.Node, error) {
	hasNamesakes := slices.ContainsFunc(r.held, func(n *spec.Node) bool { return hasNamesake(r.held, n) })
	if !r.isRefresh || !hasNamesakes || options.Unify != resolve.Separately {
		options.Packages = r.preferHeld(recipes, options, r.held)
		return resolve.Resolve(ctx, recipes, specs, options)
	}
	var nodes []*spec.Node
	open := slices.DeleteFunc(slices.Clone(r.roots), func(root spec.Root) bool { return root.Node != nil })
	for i, root := range open {
		held := r.held
		if locked := findRoot(r.locked, root); locked != nil {
			isNotHeld := func(n *spec.Node) bool { return !slices.Contains(r.held, n) }
			held = slices.DeleteFunc(spec.PostOrder(spec.AllTypes, locked), isNotHeld)
		}
		own := options
		own.Packages = r.preferHeld(recipes, options, held)
		solved, err := resolve.Resolve(ctx, recipes, specs[i:i+1], own)
		if err != nil {
			return nil, err
		}
		nodes = append(nodes, solved...)
	}
	return nodes, nil
}
