package tree

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"rcache/buildcache"
	"rcache/internal/parallel"
	"rcache/spec"
)

// RunNodes lists the roots and all that they need to run, dependencies first and externals left out.
func RunNodes(roots []*spec.Node) []*spec.Node {
	nodes := spec.Distinct(spec.PostOrder(spec.Link|spec.Run, roots...))
	return slices.DeleteFunc(nodes, func(n *spec.Node) bool { return n.External != nil })
}

// Closure returns the roots and all that they need to run, dependencies first
// and without what is external or borrowed. known holds entries already at hand, by hash.
func (in *Installer) Closure(ctx context.Context, roots []*spec.Node, known entriesByHash) ([]*Item, error) {
	var items, unknown []*Item
	var refs []buildcache.Ref
	for _, node := range slices.DeleteFunc(RunNodes(roots), in.Borrowed.Has) {
		item := &Item{Entry: known[node.Hash], Explicit: isAmong(node, roots), node: node}
		items = append(items, item)
		if item.Entry == nil {
			unknown = append(unknown, item)
			refs = append(refs, buildcache.RefOf(node))
		}
	}
	entries, err := in.Caches.Entries(ctx, refs)
	if err != nil {
		return nil, err
	}
	for i, item := range unknown {
		item.Entry = entries[i]
	}
	return items, nil
}

func isAmong(node *spec.Node, nodes []*spec.Node) bool {
	return slices.ContainsFunc(nodes, func(n *spec.Node) bool { return n.Hash == node.Hash })
}

// needed lists the nodes that need an entry.
func (c *Chooser) needed(roots []*spec.Node) []*spec.Node {
	borrowed := c.borrowed(roots)
	return slices.DeleteFunc(RunNodes(roots), func(n *spec.Node) bool {
		return borrowed.Has(n) || c.Present != nil && c.Present(buildcache.RefOf(n)) && !isAmong(n, roots)
	})
}

// borrowed returns what some roots take from upstreams. What the tree holds already stays its own.
func (c *Chooser) borrowed(roots []*spec.Node) Borrowed {
	if c.Borrow == nil {
		return nil
	}
	isInstalled := func(n *spec.Node) bool { return c.isInstalled(buildcache.RefOf(n)) }
	return c.Borrow(slices.DeleteFunc(RunNodes(roots), isInstalled))
}

// lookUp returns, by hash, the entries that it finds of all that roots need to run. The error names all the others.
func (c *Chooser) lookUp(ctx context.Context, roots []*spec.Node) (entriesByHash, error) {
	const parallelLookups = 64
	nodes := c.needed(roots)
	found, errs := parallel.Attempt(parallelLookups, nodes, func(n *spec.Node) (*buildcache.Entry, error) {
		return c.entry(ctx, buildcache.RefOf(n))
	})
	entries := entriesByHash{}
	var fault error // one stands for all, as a cache that fails does so for every package
	all := &buildcache.MissingError{Caches: c.Caches}
	for i, err := range errs {
		if missing, ok := errors.AsType[*buildcache.MissingError](err); ok {
			all.Wanted = append(all.Wanted, missing.Wanted...)
			all.Passed = append(all.Passed, missing.Passed...)
		} else if err == nil {
			entries[found[i].Hash] = found[i]
		} else if fault == nil {
			fault = err
		}
	}
	if len(all.Wanted) > 0 {
		return entries, errors.Join(fault, all)
	}
	return entries, fault
}

// entry asks the caches once for each hash, and then the tree.
func (c *Chooser) entry(ctx context.Context, ref buildcache.Ref) (*buildcache.Entry, error) {
	return c.entries.Try(ref.Hash, func() (*buildcache.Entry, error) {
		entry, err := c.Caches.Entry(ctx, ref)
		missing, ok := errors.AsType[*buildcache.MissingError](err)
		if !ok || !c.isInstalled(ref) {
			return entry, err
		}
		if entry, err = c.recordedEntry(ref); err != nil {
			missing.Passed = append(missing.Passed, fmt.Errorf("%s is installed, but no longer verifies: %w", ref, err))
			return nil, missing
		}
		return entry, nil
	})
}

func (c *Chooser) isInstalled(ref buildcache.Ref) bool { return recordOf(c.Root, ref) != nil }

// recordOf returns nil for a package that is not installed under root, or if root is "".
func recordOf(root string, ref buildcache.Ref) *record {
	if root == "" {
		return nil
	}
	r, _ := readRecord(root, ref.Folder()) // the installer reports a record that it cannot read
	if r != nil && r.Hash == ref.Hash {
		return r
	}
	return nil
}

// recordedEntry returns an installed package as an entry of the first cache whose policy accepts it today.
func (c *Chooser) recordedEntry(ref buildcache.Ref) (*buildcache.Entry, error) {
	r := recordOf(c.Root, ref)
	if r == nil {
		return nil, ErrChanged
	}
	pointer, err := r.pointer()
	if err != nil {
		return nil, err
	}
	for _, from := range c.Caches {
		var manifest *buildcache.Manifest
		if manifest, err = buildcache.OpenRecordedPointer(pointer, ref, from.Policy); err == nil {
			return &buildcache.Entry{Manifest: *manifest, Cache: from, Pointer: pointer}, nil
		}
	}
	return nil, err
}

// newestInstalled returns the error otherwise if the tree has nothing for want either.
func (c *Chooser) newestInstalled(want *spec.Spec, otherwise error) (*spec.Node, error) {
	if c.Root == "" {
		return nil, otherwise
	}
	found, err := Find(c.Root, want)
	if len(found) == 0 {
		return nil, errors.Join(otherwise, err)
	}
	return found[len(found)-1].Node, nil
}
