// Package reuse offers the resolver what binary caches hold, as far as today's
// recipes would build the same.
package reuse

import (
	"context"
	"slices"
	"sync"

	"rcache/buildcache"
	"rcache/internal/inputs"
	"rcache/internal/recipe"
	"rcache/spec"
)

// perName is how many of a package's entries, the latest, are considered.
const perName = 32

// A Pool is the entries of some caches. Its methods may be called from several goroutines.
type Pool struct {
	Caches   buildcache.Set
	Recipes  recipe.Finder
	Settings inputs.Settings
	// Stale also offers entries whose recipes have changed.
	Stale bool

	listed map[string][]buildcache.Ref // by name, the latest first

	mu      sync.Mutex
	nodes   map[string]*spec.Node        // one for each hash, so that graphs share them
	entries map[string]*buildcache.Entry // those that were verified
	current map[*spec.Node]bool          // what is known of a node and all below it
	refused map[*spec.Node]bool
}

// Open lists the caches. Until then the pool offers nothing.
func (p *Pool) Open(ctx context.Context) error {
	p.listed, p.nodes, p.entries = map[string][]buildcache.Ref{}, map[string]*spec.Node{}, map[string]*buildcache.Entry{}
	p.current, p.refused = map[*spec.Node]bool{}, map[*spec.Node]bool{}
	listed, err := p.Caches.List(ctx, nil)
	slices.SortStableFunc(listed, func(a, b buildcache.Listed) int { return b.Time.Compare(a.Time) })
	for _, l := range listed {
		if len(p.listed[l.Name]) < perName {
			p.listed[l.Name] = append(p.listed[l.Name], l.Ref)
		}
	}
	return err
}

// Offer returns the packages of a name that need no build. An entry that cannot
// be read or is not trusted is passed over; whoever needs it will report that.
func (p *Pool) Offer(ctx context.Context, name string) []*spec.Node {
	refs := p.listed[name]
	nodes := make([]*spec.Node, len(refs))
	var reads sync.WaitGroup
	for i, ref := range refs {
		reads.Go(func() { nodes[i] = p.read(ctx, ref) })
	}
	reads.Wait()
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.DeleteFunc(nodes, func(n *spec.Node) bool { return n == nil || !p.Stale && !p.isCurrent(n) })
}

func (p *Pool) read(ctx context.Context, ref buildcache.Ref) *spec.Node {
	p.mu.Lock()
	known, verified := p.nodes[ref.Hash], p.entries[ref.Hash] != nil
	p.mu.Unlock()
	if verified {
		return known
	}
	entry, err := p.Caches.Entry(ctx, ref)
	if err == nil && known == nil {
		known, err = entry.Node(ctx)
	}
	if err != nil || entry.Withdrawn != "" {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.entries[ref.Hash] = entry
	return p.share(known)
}

// share returns the pool's own node for the hash of n, and adopts n if it has none.
func (p *Pool) share(n *spec.Node) *spec.Node {
	if p.nodes[n.Hash] == nil {
		p.nodes[n.Hash] = n
		for i, d := range n.Deps {
			n.Deps[i].Node = p.share(d.Node)
		}
	}
	return p.nodes[n.Hash]
}

func (p *Pool) isCurrent(root *spec.Node) bool {
	if current, known := p.current[root]; known {
		return current
	}
	lists, err := inputs.Collect(p.Recipes, p.Settings, root)
	if err != nil { // a recipe or a patch is gone
		return false
	}
	for _, n := range spec.PostOrder(spec.AllTypes, root) {
		if _, known := p.current[n]; !known {
			p.current[n] = !p.refused[n] && lists[n].Digest() == n.PackageHash && followsRecipe(p.Recipes, n) &&
				!slices.ContainsFunc(n.Deps, func(d spec.Dep) bool { return !p.current[d.Node] })
		}
	}
	return p.current[root]
}

// Confirm checks the offered nodes of a solution against their inputs there,
// which differ if a new dependent patches one. After false, resolve again:
// those nodes are no longer offered.
func (p *Pool) Confirm(lists map[*spec.Node]inputs.List) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	confirmed := true
	for n, list := range lists {
		if p.current[n] && list.Digest() != n.PackageHash {
			p.refused[n], confirmed = true, false
		}
	}
	if !confirmed {
		clear(p.current)
	}
	return confirmed
}

// Recorded returns what an offered node was built from, or nil for any other node.
func (p *Pool) Recorded(ctx context.Context, n *spec.Node) (inputs.List, error) {
	p.mu.Lock()
	entry, offered := p.entries[n.Hash], p.nodes[n.Hash] == n
	p.mu.Unlock()
	if entry == nil || !offered {
		return nil, nil
	}
	return Inputs(ctx, entry)
}

// Inputs returns what an entry was built from, if it says.
func Inputs(ctx context.Context, entry *buildcache.Entry) (inputs.List, error) {
	recorded, err := entry.Inputs(ctx)
	var list inputs.List
	for _, in := range recorded {
		list = append(list, inputs.Input(in))
	}
	return list, err
}
