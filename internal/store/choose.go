package store

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"rcache/buildcache"
	"rcache/spec"
	"rcache/spec/target"
)

// Choose returns, for each spec, the graph of the newest entry that a machine
// of the given platform and this CPU can run. It reads no recipe.
func Choose(ctx context.Context, caches buildcache.Set, specs []*spec.Spec, platform string) ([]*spec.Node, map[string]*buildcache.Entry, error) {
	nodes, entries := make([]*spec.Node, len(specs)), make([]*buildcache.Entry, len(specs))
	errs := make([]error, len(specs))
	cpu := target.Host()
	var group errgroup.Group
	group.SetLimit(parallelPulls)
	for i, want := range specs {
		group.Go(func() error {
			usable := func(m *buildcache.Manifest) error {
				// Whoever names a hash or a target may be filling a tree for other nodes.
				if want.Hash != "" || want.Arch.Target != "" {
					return nil
				}
				return runsOn(m, platform, cpu)
			}
			if entries[i], errs[i] = caches.Newest(ctx, want, usable); errs[i] == nil {
				nodes[i], errs[i] = entries[i].Node(ctx)
			}
			return nil
		})
	}
	_ = group.Wait() // the errors are in errs
	if err := errors.Join(errs...); err != nil {
		return nil, nil, err
	}
	known := map[string]*buildcache.Entry{}
	for _, entry := range entries {
		known[entry.Hash] = entry
	}
	return nodes, known, nil
}

func runsOn(m *buildcache.Manifest, platform string, cpu *target.Target) error {
	if m.Platform != platform {
		return fmt.Errorf("it is for %s, and this is %s", m.Platform, platform)
	}
	if needed, _ := target.Lookup(m.Target); !cpu.Runs(needed) {
		return fmt.Errorf("it needs a %s CPU, and this is a %s; add target=%s to take it anyway", m.Target, cpu, m.Target)
	}
	return nil
}

// Closure returns the roots and all that they need to run, dependencies first
// and externals left out. known holds entries already at hand, by hash.
func Closure(ctx context.Context, caches buildcache.Set, roots []*spec.Node, known map[string]*buildcache.Entry) ([]*Item, error) {
	var items, unknown []*Item
	var refs []buildcache.Ref
	seen := map[string]bool{} // graphs read from different entries share hashes, not nodes
	for _, node := range spec.PostOrder(spec.Link|spec.Run, roots...) {
		if node.External != nil || seen[node.Hash] {
			continue
		}
		seen[node.Hash] = true
		isRoot := slices.ContainsFunc(roots, func(root *spec.Node) bool { return root.Hash == node.Hash })
		item := &Item{Entry: known[node.Hash], Explicit: isRoot}
		items = append(items, item)
		if item.Entry == nil {
			unknown, refs = append(unknown, item), append(refs, buildcache.RefOf(node))
		}
	}
	entries, err := caches.Entries(ctx, refs)
	if err != nil {
		return nil, err
	}
	for i, item := range unknown {
		item.Entry = entries[i]
	}
	return items, nil
}
