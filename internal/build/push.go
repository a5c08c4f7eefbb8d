package build

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"rcache/buildcache"
	"rcache/internal/build/phases"
	"rcache/internal/install/tree"
	"rcache/internal/plan"
	"rcache/internal/recipe"
	"rcache/internal/recipe/buildapi"
	"rcache/spec"
)

// supersedes reports whether a node's new entry takes the place of a trusted one, wherever that is.
func (b *Builder) supersedes(node *spec.Node) bool {
	return b.mustRebuild(node) || b.found.standingEntry(node.Hash) != nil
}

// describe returns what an entry says of a node, whether its recipe was run or replayed.
func (b *Builder) describe(node *spec.Node, layout tree.Layout, result *phases.Result) (buildcache.Package, error) {
	r, err := recipe.Of(b.Plan.Recipes, node)
	if err != nil {
		return buildcache.Package{}, err
	}
	origin, err := b.origin(r, node)
	if err != nil {
		return buildcache.Package{}, err
	}
	_, redistributable := r.Redistributable(node)
	pkg := buildcache.Package{
		Node:        node,
		Prefixes:    namedPrefixes(layout, node, result),
		InputDigest: b.Plan.Today(node),
		BuiltWith:   b.found.entriesOf(plan.UsedToBuild(node)),
		RunEnv:      result.RunEnv,
		License:     r.LicenseFor(node),
		Description: r.Description,
		Private:     !redistributable || b.developed[node.Hash],
		InstallHook: result.InstallHook,
		LicenseFile: result.LicenseFile,
		Origin:      origin,
		Supersede:   b.supersedes(node),
	}
	for _, input := range b.Plan.Inputs[node] {
		pkg.Inputs = append(pkg.Inputs, buildcache.Input(input))
	}
	return pkg, nil
}

// destinationTold returns where a package goes, and tells the user if that is not where the others go.
func (b *Builder) destinationTold(pkg buildcache.Package) *Destination {
	node := pkg.Node
	to := b.destination(node)
	if to != b.Public && b.developed[node.Hash] {
		b.progress.Printf("%s: it has a dev_path, or is built on one, so it stays in %s", node.Short(), to.Cache)
	} else if to != b.Public {
		reason := "its recipe forbids redistribution"
		if !pkg.Private {
			reason = "a remote cache cannot keep it to the readers that its permissions name"
		}
		b.progress.Printf("%s: %s, so it stays in %s; --private pushes it anyway", node.Short(), reason, to.Cache)
	}
	return to
}

// push publishes what a build has installed.
func (b *Builder) push(ctx context.Context, pkg buildcache.Package) (*buildcache.Entry, error) {
	to := b.destinationTold(pkg)
	pushed, err := Publish(ctx, to.Publisher, pkg, b.Job.Jobs, b.progress)
	switch {
	case err == nil:
		return pushed.Entry, nil
	case ctx.Err() != nil, errors.Is(err, buildcache.ErrOtherInputs):
		return nil, err
	}
	return nil, b.kept.keep(ctx, pkg, to, err)
}

// namedPrefixes lists every path that a build could have written into its files.
func namedPrefixes(layout tree.Layout, root *spec.Node, result *phases.Result) []buildcache.Prefix {
	prefixes := buildcache.PrefixesOf(root, func(node *spec.Node) string {
		if !hasEntry(node) {
			return ""
		}
		return layout.Prefix(buildcache.RefOf(node))
	})
	for _, link := range slices.Sorted(maps.Keys(result.Wrappers)) {
		language := result.Wrappers[link]
		if compiler := buildapi.Compiler(root, language); compiler != nil {
			prefixes = append(prefixes, buildcache.Prefix{
				Role: buildcache.CompilerPrefix, Path: link, Ref: buildcache.RefOf(compiler),
				Language: language, Program: cmp.Or(result.Compilers[language], compiler.External.Compiler(language)),
			})
		}
	}
	return buildcache.Mappable(append(prefixes,
		buildcache.Prefix{Role: buildcache.RootPrefix, Path: layout.Root},
		buildcache.Prefix{Role: buildcache.PaddingPrefix, Path: tree.Filler}))
}
