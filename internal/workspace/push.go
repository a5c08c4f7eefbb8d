package workspace

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"rcache/buildcache"
	"rcache/spec"
	"rcache/spec/target"
)

// PushTree caches the tree in dir as the package NAME@VERSION in args.
func (w *Workspace) PushTree(ctx context.Context, dir string, args []string, o PushOptions) (*buildcache.Entry, error) {
	node, err := w.describeTree(args)
	if err != nil {
		return nil, err
	}
	prefixes, err := ownPrefixes(dir)
	if err != nil {
		return nil, err
	}
	o.To = cmp.Or(o.To, w.cacheLocations()[0])
	to, err := w.destination(o, nil)
	if err != nil {
		return nil, err
	}
	if resolved := prefixes[len(prefixes)-1].Path; isInside(to.Push.String(), resolved) || isInside(to.Push.String(), prefixes[0].Path) {
		return nil, fmt.Errorf("the cache %s is inside %s, so it would be packed into itself; choose another --cache", to.Push, dir)
	}
	paceCollector(archiveGCPercent)
	return to.Publish(ctx, buildcache.Package{Dir: dir, Node: node, Prefixes: prefixes}, w.Options.Jobs, w.Progress())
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

// ownPrefixes returns dir as it is spelled and, if links lead there, as it
// really is: a build may have recorded either.
func ownPrefixes(dir string) ([]buildcache.Prefix, error) {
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
	var prefixes []buildcache.Prefix
	for _, path := range slices.Compact([]string{spelled, resolved}) {
		prefixes = append(prefixes, buildcache.Prefix{Role: buildcache.OwnPrefix, Path: path})
	}
	return prefixes, nil
}
