package workspace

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
	"rcache/spec"
	"rcache/spec/target"
)

// TreeOptions say how to cache a tree that was built elsewhere.
type TreeOptions struct {
	PushOptions
	BuiltAt     []string // the prefixes that it was built for, if not where it is
	KeepStrings bool     // leave those prefixes as they are in binary data
}

// PushTree caches the tree in dir as the package NAME@VERSION in args.
func (w *Workspace) PushTree(ctx context.Context, dir string, args []string, o TreeOptions) (*buildcache.Entry, error) {
	node, err := w.describeTree(args)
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
	to, err := w.pushDestination(o.PushOptions)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(places, func(place string) bool { return isInside(to.Push.String(), place) }) {
		return nil, fmt.Errorf("the cache %s is inside %s, so it would be packed into itself; choose another --cache", to.Push, dir)
	}
	pace.Set(pace.Archives)
	entry, err := to.Publish(ctx, buildcache.Package{Dir: dir, Node: node, Prefixes: prefixes, KeepStrings: o.KeepStrings}, w.Options.Jobs, w.Progress())
	if err != nil {
		return nil, err
	}
	if entry.Foreign == nil {
		w.warnOfLimits(ctx, entry, o)
	}
	return entry, to.Finish(ctx, nil, w.Options.Jobs, w.Progress())
}

func (w *Workspace) pushLocation(o PushOptions) string { return cmp.Or(o.To, w.cacheLocations()[0]) }

func (w *Workspace) pushDestination(o PushOptions) (*build.Destination, error) {
	o.To = w.pushLocation(o)
	return w.destination(o, nil)
}

// warnOfLimits tells the pusher, who can do something about it, what would stop an install.
func (w *Workspace) warnOfLimits(ctx context.Context, entry *buildcache.Entry, o TreeOptions) {
	if len(o.BuiltAt) == 0 && !slices.ContainsFunc(entry.Prefixes, func(p buildcache.Prefix) bool { return p.FixedLength }) {
		return
	}
	all, fixed, err := entry.Holders(ctx)
	if err != nil {
		return // a key that may write to a cache need not be allowed to read it
	}
	if len(o.BuiltAt) > 0 && len(all) == 0 && !o.KeepStrings {
		w.Progress().Warnf("no file of %s names %s, so nothing will be relocated; is --built-at right?", entry.Ref, strings.Join(o.BuiltAt, " or "))
	}
	for _, path := range slices.Sorted(maps.Keys(fixed)) {
		limit := "no root is short enough for it"
		if longest := len(path) - len("/"+entry.Folder()); longest >= len("/a") {
			limit = fmt.Sprintf("the longest root that fits has %d characters", longest)
		}
		finding := audit.Finding{Fault: "holds " + path + " in binary data", Files: fixed[path]}
		w.Progress().Notef("%s %s\n  So %s. If the programs can do without those paths, push it with --keep-strings.", entry.Ref, finding, limit)
	}
}

func isInside(path, dir string) bool { return strings.HasPrefix(path+"/", dir+"/") }

// describeTree makes the node of a package that has no recipe. Nothing is known
// about its CPU level, so it claims the whole family unless the spec says more.
func (w *Workspace) describeTree(args []string) (*spec.Node, error) {
	s, err := oneSpec(args)
	if err != nil {
		return nil, err
	}
	version, single := s.Versions.Single()
	if s.Name == "" || !single || len(s.Edges) > 0 || s.Hash != "" {
		return nil, fmt.Errorf("%q is not NAME@VERSION, with variants or a target at most", strings.Join(args, " "))
	}
	arch := w.Arch()
	arch.OS, arch.Target = cmp.Or(s.Arch.OS, arch.OS), cmp.Or(s.Arch.Target, target.Host().Family().Name)
	if _, known := target.Lookup(arch.Target); !known {
		return nil, fmt.Errorf("%q is not a CPU target, such as x86_64_v3", arch.Target)
	}
	node := &spec.Node{Name: s.Name, Namespace: cmp.Or(s.Namespace, "local"), Version: version, Arch: arch, Flags: s.Flags}
	for _, v := range s.Variants {
		v.Exact, v.Propagate = true, false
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
func ownPrefixes(places, builtAt []string) (prefixes []buildcache.Prefix, err error) {
	if len(builtAt) > 0 {
		places = nil
	}
	for _, path := range builtAt {
		if !filepath.IsAbs(path) || len(filepath.Clean(path)) < len("/ab") {
			return nil, fmt.Errorf("--built-at %q: give the absolute prefix that the tree's files name, such as /opt/rocm-6.1.2", path)
		}
		if path = filepath.Clean(path); !slices.Contains(places, path) {
			places = append(places, path)
		}
	}
	for _, path := range places {
		prefixes = append(prefixes, buildcache.Prefix{Role: buildcache.OwnPrefix, Path: path})
	}
	return prefixes, nil
}
