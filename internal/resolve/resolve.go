// Package resolve turns abstract specs into concrete graphs: the best that the
// recipes and the configuration allow, by Spack's order of preferences.
//
// It does no I/O of its own. See docs/resolver.md for how it works.
package resolve

import (
	"context"
	"errors"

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
	// recipe nor a configured external.
	Detect func(name string) []External

	// Deprecated lets deprecated versions be chosen freely, as a last resort.
	// Without it they are chosen only when a root spec asks for one.
	Deprecated bool
	// Unify says how the roots of one call share their nodes.
	Unify Unify
	// MaxDupes says how many nodes of a build tool one graph may hold; a name
	// that is absent has Spack's default.
	MaxDupes map[string]int

	// Pinned nodes, those of a lock, are used in place of anything else with
	// their name wherever they fit. They and their graphs have hashes.
	Pinned []*spec.Node
	// Reusable, if set, lists hashed nodes with a name that need no build.
	Reusable func(name string) []*spec.Node
}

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
}

// An External is a package that is installed by other means. One whose
// attributes name compilers provides those languages.
type External struct {
	// Spec has a name and a single version.
	Spec     *spec.Spec
	Location spec.External
	Pos      recipe.Pos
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
	return nil, errors.New("cannot resolve yet")
}
