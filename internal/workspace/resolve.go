package workspace

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"rcache/fetch"
	"rcache/internal/inputs"
	"rcache/internal/recipe"
	"rcache/internal/repo"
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
	// Update resolves an environment again: the packages in UpdateOnly and what
	// depends on them, or else all of it.
	Update     bool
	UpdateOnly []string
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
		w.notef("rcache has no use for this configuration: %s", strings.Join(ignored, ", "))
	}
	plan, err := w.plan(ctx, request, o)
	if err != nil {
		return nil, err
	}
	plan.recordInputs(locked)
	if len(args) == 0 && !o.ReadOnly && !sameRoots(locked, &plan.Lock) {
		err = WriteLock(ctx, w.Config.Environment.Lock, &plan.Lock)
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
	if err := r.solve(ctx, recipes, options); err != nil {
		return nil, err
	}
	plan := &Plan{Lock: spec.Lock{Roots: r.roots}, Recipes: recipes}
	if err := w.pinGitRefs(ctx, recipes, plan.Nodes()); err != nil {
		return nil, err
	}
	if plan.Inputs, err = inputs.Collect(recipes, w.buildSettings, plan.Nodes()...); err != nil {
		return nil, err
	}
	plan.hash()
	return plan, nil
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
	fetcher, err := w.Fetcher(ctx)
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
	byHash := map[string]*spec.Node{}
	for _, n := range spec.PostOrder(spec.AllTypes, p.Nodes()...) {
		if n.Hash == "" {
			n.PackageHash = p.Inputs[n].Digest()
		}
	}
	spec.HashNodes(p.Nodes()...)
	for _, n := range spec.PostOrder(spec.AllTypes, p.Nodes()...) {
		if byHash[n.Hash] != nil {
			delete(p.Inputs, n)
			continue
		}
		byHash[n.Hash] = n
		for i, d := range n.Deps {
			n.Deps[i].Node = byHash[d.Node.Hash]
		}
		p.addStaleDependencies(n)
	}
	for i, root := range p.Roots {
		p.Roots[i].Node = byHash[root.Node.Hash]
	}
}

// addStaleDependencies lists among the inputs of n each dependency whose hash,
// kept from a lock, does not tell today's inputs. A fix to it then rebuilds n too.
func (p *Plan) addStaleDependencies(n *spec.Node) {
	for _, dep := range n.Direct(spec.AllTypes) {
		if digest := p.Inputs[dep].Digest(); digest != dep.PackageHash {
			p.Inputs[n] = append(p.Inputs[n], inputs.Input{Label: fmt.Sprint("dependency ", dep.Short()), Value: digest})
		}
	}
}

// recordInputs keeps with the lock what each package hash was made of, as far as that is known.
func (p *Plan) recordInputs(locked *spec.Lock) {
	p.PackageInputs = map[string]map[string]string{}
	for n, list := range p.Inputs {
		if list.Digest() == n.PackageHash {
			labelled := make(map[string]string, len(list))
			for _, in := range list {
				labelled[in.Label] = in.Value
			}
			p.PackageInputs[n.PackageHash] = labelled
		} else if locked != nil && locked.PackageInputs[n.PackageHash] != nil {
			p.PackageInputs[n.PackageHash] = locked.PackageInputs[n.PackageHash]
		}
	}
}
