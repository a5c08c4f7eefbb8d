// Package prebuilt caches what rcache has not built: a tree from elsewhere, or what Spack has installed.
package prebuilt

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"rcache/buildcache"
	"rcache/internal/build"
	"rcache/internal/build/audit"
	"rcache/internal/host/pace"
	"rcache/internal/plan"
	"rcache/internal/progress"
	"rcache/internal/workspace"
	"rcache/spec"
	"rcache/spec/target"
)

// TreeOptions say how to cache a tree that was built elsewhere.
type TreeOptions struct {
	workspace.PushOptions
	BuiltAt     []string // the prefixes that it was built for, if not where it is
	KeepStrings bool     // leave those prefixes as they are in binary data
}

// PushTree caches the tree in dir as the package NAME@VERSION in args.
func PushTree(
	ctx context.Context, w *workspace.Workspace, dir string, args []string, o TreeOptions,
) (*buildcache.Entry, error) {
	node, err := describeTree(args, w.Arch())
	if err != nil {
		return nil, err
	}
	places, err := placesOf(dir)
	if err != nil {
		return nil, err
	}
	prefixes, err := ownPrefixes(places, o.BuiltAt)
	if err != nil {
		return nil, err
	}
	to, err := w.Publisher(o.PushOptions, nil)
	if err != nil {
		return nil, err
	}
	holdsCache := func(place string) bool { return strings.HasPrefix(to.Cache.String()+"/", place+"/") }
	if slices.ContainsFunc(places, holdsCache) {
		return nil, fmt.Errorf("the cache %s is inside %s, so it would be packed into itself; choose another --cache",
			to.Cache, dir)
	}
	pace.Set(pace.Archives)
	pkg := buildcache.Package{Dir: dir, Node: node, Prefixes: prefixes, KeepStrings: o.KeepStrings}
	pushed, err := build.Publish(ctx, to, pkg, w.Options.Jobs, w.Progress())
	if err != nil {
		return nil, err
	}
	warnOfLimits(w.Progress(), pushed, o)
	return pushed.Entry, build.Finish(ctx, to, nil, w.Options.Jobs, w.Progress())
}

// warnOfLimits tells the pusher, who can do something about it, what would stop an install.
func warnOfLimits(reporter *progress.Reporter, pushed *buildcache.Pushed, o TreeOptions) {
	if len(o.BuiltAt) > 0 && len(pushed.Fixed) == 0 && !o.KeepStrings {
		reporter.Warnf("no file of %s names %s, so nothing will be relocated; is --built-at right?",
			pushed.Ref, strings.Join(o.BuiltAt, " or "))
	}
	for _, path := range slices.Sorted(maps.Keys(pushed.Fixed)) {
		if len(pushed.Fixed[path]) == 0 {
			continue
		}
		limit := "no root is short enough for it"
		if longest := len(path) - len("/"+pushed.Folder()); longest >= len("/a") {
			limit = fmt.Sprintf("the longest root that fits has %d characters", longest)
		}
		finding := audit.Finding{Fault: "holds " + path + " in binary data", Files: pushed.Fixed[path]}
		reporter.Notef("%s %s\n  So %s. If the programs can do without those paths, push it with --keep-strings.",
			pushed.Ref, finding, limit)
	}
}

// describeTree makes the node of a package that has no recipe. Nothing is known
// about its CPU level, so it claims the whole family unless the spec says more.
func describeTree(args []string, arch spec.Arch) (*spec.Node, error) {
	s, err := plan.OneSpec(args)
	if err != nil {
		return nil, err
	}
	version, single := s.Versions.Single()
	if s.Name == "" || !single || len(s.Edges) > 0 || s.Hash != "" {
		return nil, fmt.Errorf("%q is not NAME@VERSION, with variants or a target at most", strings.Join(args, " "))
	}
	arch.OS = cmp.Or(s.Arch.OS, arch.OS)
	arch.Target = cmp.Or(s.Arch.Target, target.Host().Family().Name)
	if _, known := target.Lookup(arch.Target); !known {
		return nil, fmt.Errorf("%q is not a CPU target, such as x86_64_v3", arch.Target)
	}
	namespace := cmp.Or(s.Namespace, "local")
	node := &spec.Node{Name: s.Name, Namespace: namespace, Version: version, Arch: arch, Flags: s.Flags}
	for _, v := range s.Variants {
		v.Exact = true
		v.Propagate = false
		node.Variants = node.Variants.With(v)
	}
	return node, nil
}

// placesOf returns dir as it is spelled and, if links lead there, as it
// really is: a build may have recorded either.
func placesOf(dir string) ([]string, error) {
	spelled, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	resolved, err := filepath.EvalSymlinks(spelled)
	if err != nil {
		return nil, fmt.Errorf("--prefix: %w", err)
	}
	if info, err := os.Stat(resolved); err != nil || !info.IsDir() {
		return nil, fmt.Errorf("--prefix %s is not a folder; give the top of an installed tree", dir)
	}
	return slices.Compact([]string{spelled, resolved}), nil
}

// ownPrefixes leaves out where a tree is if it was built for another place, so
// that its hash does not depend on where it was unpacked.
func ownPrefixes(places, builtAt []string) ([]buildcache.Prefix, error) {
	if len(builtAt) > 0 {
		places = nil
	}
	for _, given := range builtAt {
		path := filepath.Clean(given)
		if !filepath.IsAbs(path) || len(path) < len("/ab") {
			return nil, fmt.Errorf("--built-at %q: give the absolute prefix that the tree's files name, "+
				"such as /opt/rocm-6.1.2", given)
		}
		if !slices.Contains(places, path) {
			places = append(places, path)
		}
	}
	var prefixes []buildcache.Prefix
	for _, path := range places {
		prefixes = append(prefixes, buildcache.Prefix{Role: buildcache.OwnPrefix, Path: path})
	}
	return prefixes, nil
}
