package build

import (
	"context"
	"maps"
	"slices"
	"time"

	"rcache/buildcache"
	"rcache/internal/build/audit"
	"rcache/internal/build/phases"
	"rcache/internal/install/tree"
	"rcache/internal/progress"
	"rcache/internal/recipe"
	"rcache/internal/recipe/buildapi"
	"rcache/spec"
)

func (b *Builder) push(ctx context.Context, node *spec.Node, layout tree.Layout, result *phases.Result, took time.Duration) (*buildcache.Entry, error) {
	r, err := recipe.Of(b.Recipes, node)
	if err != nil {
		return nil, err
	}
	to, err := b.destination(node)
	if err != nil {
		return nil, err
	}
	_, redistributable := r.Redistributable(node)
	pkg := buildcache.Package{
		Dir: layout.Prefix(buildcache.RefOf(node)), Node: node, Prefixes: namedPrefixes(layout, node, result.Wrappers),
		InputDigest: b.Inputs[node].Digest(), RunEnv: result.RunEnv,
		License: r.LicenseFor(node), Private: !redistributable, InstallHook: result.InstallHook, BuildTime: took, Supersede: b.mustRebuild(node),
	}
	if pkg.Origin, err = b.origin(r, node); err != nil {
		return nil, err
	}
	for _, input := range b.Inputs[node] {
		pkg.Inputs = append(pkg.Inputs, buildcache.Input(input))
	}
	if to.Push != b.Public.Push {
		b.Progress.Printf("%s: its recipe forbids redistribution, so it stays in %s; --private pushes it anyway", node.Short(), to.Push)
	}
	entry, err := to.Publish(ctx, pkg, b.Job.Jobs, b.Progress)
	if err != nil && ctx.Err() == nil {
		return nil, b.keep(ctx, pkg, to, err)
	}
	return entry, err
}

// Publish signs and pushes a package, and warns of the paths in it that will not be relocated.
func (d *Destination) Publish(ctx context.Context, pkg buildcache.Package, jobs int, reporter *progress.Reporter) (*buildcache.Entry, error) {
	signer, err := d.Signer()
	if err != nil {
		return nil, err
	}
	pkg.Others = d.Search
	task := reporter.Start("push "+pkg.Node.Name, 0)
	defer task.Done()
	pushed, err := d.write(ctx, pkg, signer, buildcache.Transfer{Jobs: jobs, Progress: task.Add})
	if err != nil {
		return nil, err
	}
	for _, path := range slices.Sorted(maps.Keys(pushed.Leftovers)) {
		what := "names " + path + ", which is no dependency's prefix and is not relocated"
		if path == tree.Filler {
			what = "holds a piece of the build root, cut short or split up, which cannot be relocated"
		}
		reporter.Warnf("%s %s", pushed.Ref, audit.Finding{Fault: what, Files: pushed.Leftovers[path]})
	}
	return pushed.Entry, nil
}

// namedPrefixes lists every path that a build could have written into its
// files. wrappers has the language of each link to the compiler wrapper.
func namedPrefixes(layout tree.Layout, root *spec.Node, wrappers map[string]string) []buildcache.Prefix {
	prefixes := buildcache.PrefixesOf(root, func(node *spec.Node) string {
		if !hasEntry(node) {
			return ""
		}
		return layout.Prefix(buildcache.RefOf(node))
	})
	for _, link := range slices.Sorted(maps.Keys(wrappers)) {
		language := wrappers[link]
		if compiler := buildapi.Compiler(root, language); compiler != nil && compiler.External != nil {
			prefixes = append(prefixes, buildcache.Prefix{
				Role: buildcache.CompilerPrefix, Path: link, Ref: buildcache.RefOf(compiler),
				Language: language, Program: compiler.External.Compiler(language),
			})
		}
	}
	return buildcache.Mappable(append(prefixes,
		buildcache.Prefix{Role: buildcache.RootPrefix, Path: layout.Root},
		buildcache.Prefix{Role: buildcache.PaddingPrefix, Path: tree.Filler}))
}
