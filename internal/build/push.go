package build

import (
	"context"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"rcache/buildcache"
	"rcache/internal/audit"
	"rcache/internal/phases"
	"rcache/internal/progress"
	"rcache/internal/recipe"
	"rcache/internal/store"
	"rcache/spec"
)

func (b *Builder) push(ctx context.Context, node *spec.Node, layout store.Layout, result *phases.Result, took time.Duration) (*buildcache.Entry, error) {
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
		Dir: layout.Prefix(buildcache.RefOf(node)), Node: node, Prefixes: namedPrefixes(layout, node),
		InputDigest: b.Inputs[node].Digest(), RunEnv: result.RunEnv,
		License: r.LicenseFor(node), Private: !redistributable, BuildTime: took, Supersede: b.mustRebuild(node),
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
	task := reporter.Start("push "+pkg.Node.Name, 0)
	defer task.Done()
	pushed, err := d.Push.Push(ctx, pkg, signer, buildcache.Transfer{Jobs: jobs, Progress: task.Add})
	if err != nil {
		return nil, err
	}
	for _, path := range slices.Sorted(maps.Keys(pushed.Leftovers)) {
		what := "names " + path + ", which is no dependency's prefix and is not relocated"
		if path == store.Filler {
			what = "holds a piece of the build root, cut short or split up, which cannot be relocated"
		}
		reporter.Printf("warning: %s %s", pushed.Ref, audit.Finding{Fault: what, Files: pushed.Leftovers[path]})
	}
	return pushed.Entry, nil
}

// namedPrefixes lists every path that a build could have written into its files.
func namedPrefixes(layout store.Layout, root *spec.Node) []buildcache.Prefix {
	var prefixes []buildcache.Prefix
	add := func(role buildcache.PrefixRole, path string, ref buildcache.Ref) {
		// System folders name too much else to be mapped as one package.
		if path = filepath.Clean(path); filepath.IsAbs(path) && len(path) >= len("/ab") && path != "/usr" && path != "/usr/local" {
			prefixes = append(prefixes, buildcache.Prefix{Role: role, Path: path, Ref: ref})
		}
	}
	for _, node := range spec.TopoOrder(spec.AllTypes, root) {
		ref := buildcache.RefOf(node)
		switch {
		case node == root:
			add(buildcache.OwnPrefix, layout.Prefix(ref), ref)
		case node.External != nil:
			add(buildcache.ExternalPrefix, node.External.Prefix, ref)
			for _, language := range []string{"c", "cxx", "fortran"} {
				add(buildcache.CompilerPrefix, node.External.Compiler(language), buildcache.Ref{Name: language, Hash: node.Hash})
			}
		case hasEntry(node):
			add(buildcache.DependencyPrefix, layout.Prefix(ref), ref)
		}
	}
	add(buildcache.RootPrefix, layout.Root, buildcache.Ref{})
	add(buildcache.PaddingPrefix, store.Filler, buildcache.Ref{})
	return prefixes
}
