package workspace

import (
	"context"
	"errors"
	"slices"
	"strings"

	json "github.com/go-json-experiment/json/v1"
	"golang.org/x/sync/errgroup"

	"rcache/fetch"
	"rcache/internal/plan/inputs"
	"rcache/internal/plan/reuse"
	"rcache/internal/recipe"
	"rcache/internal/recipe/repo"
	"rcache/internal/resolve"
	"rcache/spec"
)

// ResolveOptions adjust one resolution. The zero value suits a build.
type ResolveOptions struct {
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
	// Fresh pays no heed to what the caches hold. ReuseStale reuses even what today's recipes would build differently.
	Fresh, ReuseStale bool
	// Test gives the roots their dependencies of type test, and has a build run their checks.
	Test bool

	solver *resolve.Options // a group's, in place of the configuration's
}

// A Plan is hashed graphs, and what today's recipes would build them from.
type Plan struct {
	spec.Lock
	// Inputs holds the labelled inputs of every node. Their Digest is the node's
	// input digest, which is its PackageHash unless the node comes from a lock.
	Inputs map[*spec.Node]inputs.List
	// Recipes are those that it was resolved with.
	Recipes *repo.Stack
}

// Resolve turns the specs on a command line, or without any the environment,
// into a Plan. An environment's lock is followed, and is written if it changes.
func (w *Workspace) Resolve(ctx context.Context, args []string, o ResolveOptions) (*Plan, error) {
	locked, err := w.Lock()
	if err != nil {
		return nil, err
	}
	request, err := w.newRequest(args, locked, o)
	if err != nil {
		return nil, err
	}
	if ignored := w.Config.Ignored; len(ignored) > 0 {
		w.notedIgnored.Do(func() { w.notef("rcache has no use for this configuration: %s", strings.Join(ignored, ", ")) })
	}
	var plan *Plan
	if len(args) == 0 {
		plan, err = w.planEnvironment(ctx, request, locked, o)
	} else {
		plan, err = w.plan(ctx, request, o)
	}
	if err != nil {
		return nil, err
	}
	plan.keepInputs(locked)
	if len(args) == 0 && !o.ReadOnly && !sameRoots(locked, &plan.Lock) {
		err = WriteLock(w.Config.Environment.Lock, &plan.Lock)
	}
	return plan, err
}

func (w *Workspace) plan(ctx context.Context, r *request, o ResolveOptions) (*Plan, error) {
	// The machine is probed while the repositories open.
	var options resolve.Options
	var probing errgroup.Group
	if len(r.open()) > 0 {
		probing.Go(func() (err error) { options, err = w.solverOptions(ctx, o); return err })
	}
	recipes, err := w.Recipes(ctx)
	if err == nil && o.Target != "" {
		recipes, err = w.RecipesFor(ctx, o.Target)
	}
	if err := errors.Join(err, probing.Wait()); err != nil {
		return nil, err
	}
	pool, err := w.reusePool(ctx, recipes, r, o)
	if err != nil {
		return nil, err
	}
	if o.Test {
		for _, root := range r.roots {
			options.Tested = append(options.Tested, root.Spec.Name)
		}
	}
	options.Reusable = w.reusable(ctx, pool, r, o)
	specs, err := w.placeGitVersions(ctx, recipes, r.open())
	if err != nil {
		return nil, err
	}
	plan := &Plan{Recipes: recipes}
	for confirmed := false; !confirmed; confirmed = pool.Confirm(plan.Inputs) {
		if plan.Roots, err = r.solve(ctx, recipes, specs, options); err != nil {
			return nil, err
		}
		if err := w.collectInputs(ctx, plan, o); err != nil {
			return nil, err
		}
	}
	plan.hash()
	return plan, plan.settleInputs(ctx, pool)
}

// collectInputs completes the nodes of a solution, and lists what each is built from.
func (w *Workspace) collectInputs(ctx context.Context, plan *Plan, o ResolveOptions) (err error) {
	if !o.AsLocked && !o.AssumeCompiler {
		if err := w.supplyCompilers(ctx, plan, o); err != nil {
			return err
		}
	}
	if err := w.pinGitRefs(ctx, plan.Recipes, plan.Nodes()); err != nil {
		return err
	}
	plan.Inputs, err = inputs.Collect(plan.Recipes, w.buildSettings, plan.Nodes()...)
	return err
}

// pinGitRefs sets the commit of each new node that is built from git, so that a moved branch changes the hash.
func (w *Workspace) pinGitRefs(ctx context.Context, recipes recipe.Finder, roots []*spec.Node) error {
	const gitConnections = 8
	var group errgroup.Group
	group.SetLimit(gitConnections)
	for _, n := range spec.PostOrder(spec.AllTypes, roots...) {
		if _, pinned := n.Variants.Get("commit"); n.Hash == "" && n.External == nil && !pinned {
			group.Go(func() error { return w.pinGitRef(ctx, recipes, n) })
		}
	}
	return group.Wait()
}

func (w *Workspace) pinGitRef(ctx context.Context, recipes recipe.Finder, n *spec.Node) error {
	source, ok := gitSource(recipes, n)
	if !ok {
		return nil
	}
	fetcher, err := w.Fetcher()
	if err != nil {
		return err
	}
	commit, err := fetcher.Pin(ctx, source)
	if err == nil {
		n.Variants = n.Variants.With(spec.SingleVariant("commit", commit))
	} else if ctx.Err() == nil {
		w.notef("%s is not pinned to a commit, so its hash does not cover its source: %v", n.Short(), err)
	}
	return ctx.Err()
}

// gitSource returns the source of a node if that is a git repository. Hashing reports a source that cannot be placed.
func gitSource(recipes recipe.Finder, n *spec.Node) (fetch.Source, bool) {
	r, err := recipe.Of(recipes, n)
	if err != nil || !r.HasCode {
		return fetch.Source{}, false
	}
	source, err := r.Source(n.Version)
	return source, err == nil && source.Kind == fetch.Git
}

// buildSettings returns the configuration that changes how a node is built.
// Where a source is fetched from does not, as its digest or commit is covered.
func (w *Workspace) buildSettings(n *spec.Node) map[string]string {
	settings := map[string]string{}
	for name, value := range w.Config.Attributes[n.Name] {
		if !slices.Contains([]string{"url", "urls", "list_url", "git"}, name) {
			text, _ := json.Marshal(value) // attributes hold only JSON's types
			settings["package_attributes:"+name] = string(text)
		}
	}
	if slices.Contains(w.Config.Site.Unpadded, n.Name) {
		settings["unpadded"] = "true"
	}
	return settings
}

// hash gives new nodes their hashes and makes equal nodes one.
func (p *Plan) hash() {
	nodes := spec.PostOrder(spec.AllTypes, p.Nodes()...)
	for _, n := range nodes {
		if n.Hash == "" {
			n.PackageHash = p.Inputs[n].Digest()
		}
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

// settleInputs deals with the nodes whose hash does not tell today's inputs. One
// that is reused though stale gets those of its entry. One from a lock is listed
// among the inputs of its dependents, so that a fix to it rebuilds them too.
func (p *Plan) settleInputs(ctx context.Context, pool *reuse.Pool) error {
	changed := map[*spec.Node]string{}
	for _, n := range spec.PostOrder(spec.AllTypes, p.Nodes()...) {
		for _, dep := range n.Direct(spec.AllTypes) {
			if digest := changed[dep]; digest != "" {
				p.Inputs[n] = append(p.Inputs[n], inputs.Input{Label: "dependency " + dep.Short(), Value: digest})
			}
		}
		digest := p.Inputs[n].Digest()
		if digest == n.PackageHash {
			continue
		}
		recorded, err := pool.Recorded(ctx, n)
		switch {
		case err != nil:
			return err
		case recorded != nil:
			p.Inputs[n] = recorded
		default:
			changed[n] = digest
		}
	}
	return nil
}

// keepInputs stores with the lock what each package hash was made of, as far as that is known.
func (p *Plan) keepInputs(locked *spec.Lock) {
	p.PackageInputs = map[string]map[string]string{}
	for n, list := range p.Inputs {
		if locked != nil && locked.PackageInputs[n.PackageHash] != nil {
			p.PackageInputs[n.PackageHash] = locked.PackageInputs[n.PackageHash]
		}
		recordInputs(&p.Lock, n, list)
	}
}

// recordInputs adds a list to a lock if the package hash of n was made of it.
func recordInputs(lock *spec.Lock, n *spec.Node, list inputs.List) {
	if list.Digest() != n.PackageHash {
		return
	}
	labelled := make(map[string]string, len(list))
	for _, in := range list {
		labelled[in.Label] = in.Value
	}
	lock.PackageInputs[n.PackageHash] = labelled
}
