// Package resolve turns abstract specs into concrete graphs: the best that the
// recipes and the configuration allow, by Spack's order of preferences.
//
// It does no I/O of its own. See docs/development.md for how it works.
package resolve

import (
	"context"
	"errors"
	"runtime"
	"slices"

	"rcache/internal/parallel"
	"rcache/internal/recipe"
	"rcache/spec"
)

// Recipes is the resolver's view of the repositories. Every method may be
// called from several goroutines.
type Recipes interface {
	recipe.Finder
	// Has reports whether some repository has a recipe, without loading it.
	Has(name string) bool
	// Providers names the recipes that can provide a virtual, or none if name
	// is not one. It is asked only about names without a recipe.
	Providers(name string) ([]string, error)
	// Names lists all recipes. It is called only to make a suggestion.
	Names() []string
}

// Options are the machine to resolve for and the user's preferences.
type Options struct {
	// Arch is the platform, the OS and the default target.
	Arch spec.Arch
	// Libc is the C library of compilers and so of all that they build, such as
	// glibc@2.36 in /usr. It is nil on a platform where libc is not a node.
	Libc *External

	// Packages holds the sections of packages.yaml, for packages and virtuals
	// alike, and All its section "all".
	Packages map[string]Package
	All      Package
	// Providers ranks the providers of each virtual, best first, with Spack's
	// defaults already merged in.
	Providers map[string][]string
	// Targets is packages:all:target.
	Targets []string
	// Detect, if set, finds externals for a needed package that has neither a
	// recipe nor a configured external. Like Reusable, it may be called from
	// several goroutines.
	Detect func(name string) []External
	// FallbackCompilers, if set, finds compilers that are not configured. They serve
	// only where the configured ones hold no answer.
	FallbackCompilers func() []External
	// PlaceRef, if set, is asked about the bare git refs in Packages.
	PlaceRef RefPlacer
	// BareExternals gives externals only the variants that they state.
	BareExternals bool
	// HostCPU, if set, is a target that must be able to run all that is built or reused.
	HostCPU string

	// Tested names the packages that also get their dependencies of type test.
	Tested []string
	// Deprecated lets deprecated versions be built, as a last resort.
	Deprecated bool
	// Unify says how the roots of one call share their nodes.
	Unify Unify
	// MaxDupes says how many nodes of a build tool one graph may hold. A name
	// that is absent has Spack's default, or else that of the key "default".
	MaxDupes map[string]int
	// NoDupes allows one node of each package, whatever MaxDupes says.
	NoDupes bool
	// NoMixing gives the roots and all that they link to or run one compiler for
	// each language, but for the packages that MayMix names.
	NoMixing bool
	MayMix   []string
	// Binding has the roots share their packages with the Kept ones too.
	Binding bool

	// Pinned nodes, those of a lock, are used in place of anything else with
	// their name wherever they fit. They and their graphs have hashes.
	Pinned []*spec.Node
	// Kept are the pinned nodes that stay roots of the same environment.
	Kept []*spec.Node
	// Reusable, if set, lists hashed nodes with a name that need no build.
	Reusable func(name string) []*spec.Node

	// Warn, if set, hears of preferences that nothing could meet.
	Warn func(error)
}

// A RefPlacer says what version of a package a bare git ref counts as. It may be called from several goroutines.
type RefPlacer func(name string, ref spec.Version) (spec.Version, error)

// A Package is one section of packages.yaml.
type Package struct {
	Externals []External
	// Buildable is nil where the section does not say.
	Buildable *bool
	Require   []recipe.Requirement
	// Each item of Prefer and Conflict has one spec.
	Prefer   []recipe.Requirement
	Conflict []recipe.Requirement
	// Versions and Variants are weak preferences.
	Versions []spec.VersionList
	Variants spec.Variants
	// VersionsAt has, by their text, the places of those Versions that a file states.
	VersionsAt map[string]recipe.Pos
}

// Unify is concretizer:unify.
type Unify uint8

// The ways in which several roots are resolved.
const (
	// Together gives all roots one node for each package, build tools aside.
	Together Unify = iota
	// WhenPossible resolves as many roots together as it can, and then the rest.
	WhenPossible
	// Separately resolves each root on its own.
	Separately
)

// Resolve returns a node for each root, in the same order. New nodes have their
// patches but no hashes; pinned and reused ones are returned as they were given.
func Resolve(ctx context.Context, recipes Recipes, roots []*spec.Spec, opts Options) ([]*spec.Node, error) {
	a := attempts{recipes: recipes, options: opts, impossible: map[string]error{}}
	a.addPreferred(ctx, roots)
	nodes, err := a.resolve(ctx, roots, nil)
	if err != nil {
		return nil, err
	}
	return a.finish(nodes), nil
}

func (w *world) resolve(ctx context.Context, roots []*spec.Spec) ([]*spec.Node, error) {
	switch {
	case len(roots) < 2 || w.Unify == Together:
		return w.together(ctx, roots)
	case w.Unify == WhenPossible:
		return w.whenPossible(ctx, roots)
	}
	return w.separately(ctx, roots)
}

func (w *world) together(ctx context.Context, roots []*spec.Spec) ([]*spec.Node, error) {
	p := newProblem(w, roots, scope{})
	model, err := p.solve(ctx)
	if err != nil && p.olderTargetsMatter {
		p = newProblem(w, roots, scope{olderTargets: true})
		model, err = p.solve(ctx)
	}
	if err != nil {
		return nil, err
	}
	return p.extract(model)
}

func (w *world) separately(ctx context.Context, roots []*spec.Spec) ([]*spec.Node, error) {
	answers, failures := parallel.Attempt(runtime.GOMAXPROCS(0), roots, func(root *spec.Spec) ([]*spec.Node, error) {
		return w.together(ctx, []*spec.Spec{root})
	})
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if err := errors.Join(failures...); err != nil {
		return nil, err
	}
	return share(slices.Concat(answers...)), nil
}

func (w *world) whenPossible(ctx context.Context, roots []*spec.Spec) ([]*spec.Node, error) {
	nodes := make([]*spec.Node, len(roots))
	for left := slices.Clone(roots); len(left) > 0; {
		batch, err := w.largestBatch(ctx, left)
		if err != nil {
			return nil, err
		}
		answer, err := w.together(ctx, batch)
		if err != nil {
			return nil, err
		}
		for i, root := range roots {
			if at := slices.Index(batch, root); at >= 0 {
				nodes[i] = answer[at]
			}
		}
		left = slices.DeleteFunc(left, func(root *spec.Spec) bool { return slices.Contains(batch, root) })
	}
	return share(nodes), nil
}

// largestBatch returns as many of the roots as can be resolved together. If
// none can be resolved at all it returns the first, whose failure says why.
func (w *world) largestBatch(ctx context.Context, roots []*spec.Spec) ([]*spec.Spec, error) {
	p := newProblem(w, roots, scope{optionalRoots: true})
	model, err := p.solve(ctx)
	if err != nil {
		return nil, err
	}
	var batch []*spec.Spec
	for _, r := range p.roots {
		if model.Holds(r.wanted) {
			batch = append(batch, r.spec)
		}
	}
	if batch == nil {
		batch = append(batch, roots[0])
	}
	return batch, nil
}
