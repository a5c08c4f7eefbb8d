package ci

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"rcache/buildcache"
	"rcache/internal/parallel"
	"rcache/internal/plan/explain"
	"rcache/internal/plan/inputs"
	"rcache/spec"
)

// explain compares each missing package with the closest build of its name that
// the caches have. That gives its reason and its time, and so the critical path.
// faults has, by hash, why an entry of the very package does not count.
func (packages Packages) explain(
	ctx context.Context, caches buildcache.Set, lists map[*spec.Node]inputs.List, faults map[string]error,
) error {
	const parallelLookups = 64
	var group errgroup.Group
	group.SetLimit(parallel.Width(parallelLookups))
	for _, p := range packages.With(Missing) {
		group.Go(func() error {
			earlier := closestBuild(ctx, caches, p.Ref)
			if earlier != nil {
				p.Seconds = earlier.BuildSeconds
			}
			fault := faults[p.Hash]
			switch {
			case p.Rebuild:
				p.Reason = "--rebuild asks for it"
			case fault != nil:
				p.Reason = strings.TrimLeft(strings.TrimPrefix(fault.Error(), p.String()), ": ")
			case earlier != nil:
				changes := differences(ctx, earlier, p.Node, lists[p.Node])
				p.Reason = fmt.Sprintf("differs from %s: %s", earlier.Ref, changes)
			default:
				p.Reason = "no build of it is cached"
			}
			return ctx.Err()
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for _, p := range packages.criticalPath() {
		p.Critical = true
	}
	return nil
}

// closestBuild prefers the same hash, then the same version, then the latest. A cache that cannot tell has none.
func closestBuild(ctx context.Context, caches buildcache.Set, want buildcache.Ref) *buildcache.Entry {
	const mostTries = 3
	distance := func(l buildcache.Listed) int {
		return slices.Index([]bool{l.Hash == want.Hash, l.Version.Equal(want.Version), true}, true)
	}
	for _, c := range caches {
		listed, _ := c.List(ctx, want.Name, "")
		slices.SortFunc(listed, func(a, b buildcache.Listed) int {
			return cmp.Or(distance(a)-distance(b), b.Time.Compare(a.Time))
		})
		for _, l := range listed[:min(len(listed), mostTries)] {
			if entry, err := c.Entry(ctx, l.Ref); err == nil && entry.Withdrawn == "" {
				return entry
			}
		}
	}
	return nil
}

// differences names what sets a node apart from an entry, as far as the entry's pointer alone tells.
func differences(ctx context.Context, earlier *buildcache.Entry, node *spec.Node, list inputs.List) string {
	const mostNamed = 4
	old, unread := outline(node), "variants or dependencies"
	old.Version, old.Arch.OS, old.Arch.Target = earlier.Version, earlier.OS, earlier.Target
	if earlier.Blobs[buildcache.SpecBlob].Data != nil {
		if whole, err := earlier.Node(ctx); err == nil {
			old, unread = outline(whole), "package hash"
		}
	}
	current := outline(node)
	old.Hash, old.PackageHash, current.PackageHash = "", earlier.InputDigest, list.Digest()
	before := &spec.Lock{Roots: []spec.Root{{Node: old}}, PackageInputs: map[string]map[string]string{}}
	after := &spec.Lock{
		Roots:         []spec.Root{{Node: current}},
		PackageInputs: map[string]map[string]string{current.PackageHash: {}},
	}
	for _, in := range list {
		after.PackageInputs[current.PackageHash][in.Label] = in.Value
	}
	if earlier.Blobs[buildcache.InputsBlob].Data != nil {
		recorded, _ := earlier.Inputs(ctx)
		before.PackageInputs[old.PackageHash] = map[string]string{}
		for _, in := range recorded {
			before.PackageInputs[old.PackageHash][in.Label] = in.Value
		}
	}
	var named []string
	for _, d := range explain.Diff(before, after) {
		if d.Name == node.Name {
			named = append(named, changeNames(d.Changes)...)
		}
	}
	if len(named) > mostNamed {
		named = append(named[:mostNamed], fmt.Sprintf("and %d more", len(named)-mostNamed))
	}
	return cmp.Or(strings.Join(named, ", "), unread)
}

// outline copies a node with its direct dependencies alone.
func outline(node *spec.Node) *spec.Node {
	top := *node
	top.Deps = slices.Clone(node.Deps)
	for i, dep := range top.Deps {
		top.Deps[i].Node = &spec.Node{Name: dep.Node.Name, Version: dep.Node.Version, Hash: dep.Node.Hash}
	}
	return &top
}

// changeNames puts dependencies last, as they change most often for reasons of their own.
func changeNames(changes []explain.Change) (names []string) {
	var dependencies []string
	for _, c := range changes {
		switch what, _, _ := strings.Cut(c.What, " ("); {
		case what == "version":
			names = slices.Insert(names, 0, what)
		case strings.Contains(what, "dependency "):
			dependencies = append(dependencies, what)
		default:
			names = append(names, what)
		}
	}
	return append(names, slices.Compact(dependencies)...)
}
