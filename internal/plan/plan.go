// Package plan turns a request into hashed graphs, and owns the rules of locks.
//
// A hash names one set of inputs for good. A lock therefore stays as it is when recipes change: its
// packages have then drifted, and only a refresh gives them new hashes. docs/hashing.md has the rules.
package plan

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"rcache/internal/plan/inputs"
	"rcache/internal/recipe/repo"
	"rcache/internal/resolve"
	"rcache/internal/workspace"
	"rcache/spec"
)

// Options adjust one resolution. The zero value suits a build.
type Options struct {
	// Target replaces this machine's as the default target.
	Target string
	// AssumeCompiler supposes a recent GCC if no compiler is configured or found.
	AssumeCompiler bool
	// ReadOnly leaves the lock of an environment unwritten.
	ReadOnly bool
	// AsLocked leaves nodes from Spack 0.x without the compiler that a build needs.
	AsLocked bool

	// Update resolves an environment again: the packages in UpdateOnly and what
	// depends on them, or else all of it.
	Update     bool
	UpdateOnly []string
	// Refresh keeps what a lock has chosen, and gives it the hashes of today's recipes.
	Refresh bool

	// Upstreams has the packages of upstream trees used. That is only for results that stay on this machine.
	Upstreams bool
	// Fresh pays no heed to what the caches hold.
	Fresh bool
	// ReuseStale reuses even what today's recipes would build differently.
	ReuseStale bool
	// Test gives the roots their dependencies of type test, and has a build run their checks.
	Test bool
}

// A Plan is hashed graphs, and what today's recipes would build them from.
type Plan struct {
	spec.Lock
	// Inputs has today's labelled inputs of every node whose recipe can be read.
	Inputs map[*spec.Node]inputs.List
	// Recipes are those that it was resolved with.
	Recipes *repo.Stack

	// unreadable says why a node that already has a hash has no inputs today.
	unreadable map[*spec.Node]error
	// beside are the environment's other roots, if this is only a part of it.
	beside []*spec.Node
}

// Whole returns the plan's roots and the other roots of its environment, as those may patch its packages.
func (p *Plan) Whole() []*spec.Node { return slices.Concat(p.Nodes(), p.beside) }

// A planner is one resolution.
type planner struct {
	Options
	w      *workspace.Workspace
	solver *resolve.Options // the configuration's, or a group's
}

func newPlanner(w *workspace.Workspace, o Options) *planner {
	return &planner{Options: o, w: w, solver: &w.Config.Solver}
}

// Resolve turns the specs on a command line, or without any the environment,
// into a Plan. An environment's lock is followed, and is written if it changes.
func Resolve(ctx context.Context, w *workspace.Workspace, args []string, o Options) (*Plan, error) {
	if o.Refresh && len(args) > 0 && w.Config.Environment != nil {
		// Specs pick from the lock, so all of that is refreshed first.
		if _, err := Resolve(ctx, w, nil, o); err != nil {
			return nil, err
		}
		o.Refresh = false
	}
	locked, err := EnvironmentLock(w)
	if err != nil {
		return nil, err
	}
	lockedHashes := rootHashes(locked)
	p := newPlanner(w, o)
	whole, err := p.withIncluded(locked)
	if err != nil {
		return nil, err
	}
	r, err := p.newRequest(ctx, args, withoutSplices(whole))
	if err != nil {
		return nil, err
	}
	if ignored := w.Config.Ignored; len(ignored) > 0 {
		w.NoteOnce("rcache has no use for this configuration: " + strings.Join(ignored, ", "))
	}
	var plan *Plan
	if len(args) > 0 {
		r.beside = r.locked.Nodes()
		plan, err = p.plan(ctx, r)
	} else {
		plan, err = p.planEnvironment(ctx, r)
	}
	if err != nil {
		return nil, err
	}
	if err := plan.checkDeveloped(w.Config.Develop); err != nil {
		return nil, err
	}
	plan, err = p.splice(ctx, plan, locked)
	if err != nil {
		return nil, err
	}
	if len(args) > 0 || o.ReadOnly || locked != nil && maps.Equal(lockedHashes, rootHashes(&plan.Lock)) {
		return plan, nil
	}
	return plan, WriteLock(w.Config.Environment.Lock, &plan.Lock)
}

// OfLock returns the Plan of graphs that are settled.
func OfLock(ctx context.Context, w *workspace.Workspace, locked *spec.Lock, o Options) (*Plan, error) {
	o.Refresh = false
	if hasSplices(locked) {
		return newPlanner(w, o).planSpliced(ctx, locked, nil)
	}
	return newPlanner(w, o).plan(ctx, &request{roots: locked.Roots, locked: locked})
}

func (p *planner) plan(ctx context.Context, r *request) (*Plan, error) {
	recipes, options, err := p.openRecipesAndMachine(ctx, r)
	if err != nil {
		return nil, err
	}
	pool, err := p.reusePool(ctx, recipes, r)
	if err != nil {
		return nil, err
	}
	options.Packages = requireDeveloped(options.Packages, p.w.Config.Develop)
	options.Reusable = p.reusable(ctx, pool, r)
	options.PlaceRef = p.refPlacer(ctx, recipes)
	if p.Test {
		for _, root := range r.roots {
			options.Tested = append(options.Tested, root.Spec.Name)
		}
	}
	specs, err := PlaceGitVersions(ctx, p.w, recipes, r.open())
	if err != nil {
		return nil, err
	}

	plan := &Plan{Recipes: recipes, beside: r.beside}
	for confirmed := false; !confirmed; confirmed = pool.Confirm(plan.Inputs) {
		plan.Roots, err = r.solve(ctx, recipes, specs, options)
		if err != nil {
			return nil, err
		}
		if err := p.collectInputs(ctx, plan, r); err != nil {
			return nil, err
		}
	}
	if err := plan.recordKnownInputs(ctx, r.locked, pool); err != nil {
		return nil, err
	}
	plan.addDriftedHooks()
	plan.hash()
	return plan, nil
}

// openRecipesAndMachine probes the machine, if anything is to be solved, while the repositories open.
func (p *planner) openRecipesAndMachine(ctx context.Context, r *request) (*repo.Stack, resolve.Options, error) {
	var options resolve.Options
	var probing errgroup.Group
	if len(r.open()) > 0 {
		probing.Go(func() (err error) {
			options, err = p.solverOptions(ctx)
			return err
		})
	}
	recipes, recipesErr := p.w.RecipesFor(ctx, p.Target)
	probeErr := probing.Wait()
	return recipes, options, errors.Join(recipesErr, probeErr)
}

// collectInputs completes the nodes of a solution, and lists what each is built from.
func (p *planner) collectInputs(ctx context.Context, plan *Plan, r *request) error {
	if p.Refresh || !p.AsLocked && !p.AssumeCompiler {
		if err := p.supplyCompilers(ctx, plan); err != nil {
			return err
		}
	}
	if p.Refresh {
		if err := r.forgetHashes(plan); err != nil {
			return err
		}
	}
	if err := p.pinGitRefs(ctx, plan.Recipes, plan.Nodes()); err != nil {
		return err
	}
	p.locateExternals(ctx, plan)
	plan.Inputs, plan.unreadable = inputs.CollectPart(plan.Recipes, p.buildSettings(ctx), plan.Nodes(), plan.Whole())
	for _, n := range spec.PostOrder(spec.AllTypes, plan.Nodes()...) {
		if err := plan.unreadable[n]; err != nil && n.Hash == "" {
			return err
		}
	}
	return nil
}

// hash gives new nodes their hashes, records what those were made of, and makes equal nodes one.
func (p *Plan) hash() {
	nodes := spec.PostOrder(spec.AllTypes, p.Nodes()...)
	for _, n := range nodes {
		if n.Hash == "" {
			n.PackageHash = p.Inputs[n].Digest()
		}
		recordInputs(&p.Lock, n, p.Inputs[n])
	}
	spec.HashNodes(p.Nodes()...)
	byHash := map[string]*spec.Node{}
	for _, n := range nodes {
		if byHash[n.Hash] != nil {
			delete(p.Inputs, n)
			continue
		}
		byHash[n.Hash] = n
		for i, d := range n.Deps {
			n.Deps[i].Node = byHash[d.Node.Hash]
		}
	}
	for i, root := range p.Roots {
		p.Roots[i].Node = byHash[root.Node.Hash]
	}
}
