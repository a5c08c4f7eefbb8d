// Package reuse offers the resolver what binary caches hold, as far as today's
// recipes would build the same.
package reuse

import (
	"context"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"rcache/buildcache"
	"rcache/internal/install/upstream"
	"rcache/internal/parallel"
	"rcache/internal/plan/inputs"
	"rcache/internal/recipe"
	"rcache/spec"
)

// A Pool is the entries of some caches. Its methods may be called from several goroutines.
type Pool struct {
	// Caches are all that a build reads, and Suppliers those whose entries are on offer.
	Caches    buildcache.Set
	Suppliers []Supplier
	// Held are packages that another machine has installed.
	Held []*spec.Node
	// Installed, if set, returns the packages of upstreams. They are on offer whatever today's recipes say.
	Installed func(name string) []upstream.Package
	Recipes   recipe.Finder
	Settings  inputs.Settings
	// Stale also offers entries whose recipes have changed.
	Stale bool
	// Warn hears once of each cache that cannot be listed.
	Warn func(error)

	stocks []*stock
	held   map[string][]*spec.Node // by name

	mu      sync.Mutex
	nodes   map[string]*spec.Node        // one for each hash, so that graphs share them
	entries map[string]*buildcache.Entry // those that were verified
	current map[*spec.Node]bool          // what is known of a node and all below it
	refused map[*spec.Node]bool
	spacks  map[string]bool // the hashes in graphs that Spack built
}

// Open asks the caches which names they have. Until then the pool offers nothing.
func (p *Pool) Open(ctx context.Context) {
	p.nodes = map[string]*spec.Node{}
	p.entries = map[string]*buildcache.Entry{}
	p.current = map[*spec.Node]bool{}
	p.refused = map[*spec.Node]bool{}
	p.spacks = map[string]bool{}
	p.held = map[string][]*spec.Node{}
	for _, n := range p.Held {
		p.held[n.Name] = append(p.held[n.Name], p.share(n))
	}
	p.stocks = make([]*stock, len(p.Suppliers))
	var opening sync.WaitGroup
	for i, supplier := range p.Suppliers {
		opening.Go(func() { p.stocks[i] = openStock(ctx, supplier, p.Warn) })
	}
	opening.Wait()
}

// Offer returns the packages of a name that need no build. An entry that cannot
// be read or is not trusted is passed over; whoever needs it will report that.
func (p *Pool) Offer(ctx context.Context, name string) []*spec.Node {
	nodes := slices.Clone(p.held[name])
	const readsAtOnce = 256
	var reads errgroup.Group
	reads.SetLimit(parallel.Width(readsAtOnce))
	for _, s := range p.stocks {
		for _, ref := range s.latest(ctx, name) {
			reads.Go(func() error {
				n := p.read(ctx, ref)
				p.mu.Lock()
				defer p.mu.Unlock()
				if n != nil && s.Allows(n) && !slices.Contains(nodes, n) {
					nodes = append(nodes, n)
				}
				return nil
			})
		}
	}
	_ = reads.Wait() // none fails
	var installed []upstream.Package
	if p.Installed != nil {
		installed = p.Installed(name)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	// Only an entry can stand in for a build that today's recipes would not repeat.
	nodes = slices.DeleteFunc(nodes, func(n *spec.Node) bool {
		return (!p.Stale || p.entries[n.Hash] == nil) && !p.isCurrent(n)
	})
	for _, found := range installed {
		if found.IsSpacks {
			p.noteSpacks(found.Node)
		}
		if n := p.share(found.Node); !slices.Contains(nodes, n) {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

func (p *Pool) noteSpacks(root *spec.Node) {
	for _, n := range spec.PostOrder(spec.AllTypes, root) {
		p.spacks[n.Hash] = true
	}
}

// read returns the graph of the entry that a build would find for ref, or nil.
func (p *Pool) read(ctx context.Context, ref buildcache.Ref) *spec.Node {
	p.mu.Lock()
	node := p.nodes[ref.Hash]
	verified := p.entries[ref.Hash] != nil
	p.mu.Unlock()
	if verified {
		return node
	}
	entry, err := p.Caches.Entry(ctx, ref)
	// Only the user may choose a splice, by its hash or in the configuration.
	if err != nil || entry.Withdrawn != "" || entry.Derived == buildcache.Spliced {
		return nil
	}
	if node == nil {
		node, err = entry.Node(ctx)
	}
	if err != nil {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.entries[ref.Hash] = entry
	if entry.InputDigest == "" {
		p.noteSpacks(node)
	}
	return p.share(node)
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
	lists, faults := inputs.Collect(p.Recipes, p.Settings, root)
	if len(faults) > 0 { // a recipe or a patch is gone
		return false
	}
	for _, n := range spec.PostOrder(spec.AllTypes, root) {
		if _, known := p.current[n]; !known {
			p.current[n] = !p.refused[n] && p.hasInputs(n, lists[n]) &&
				hasFixedSource(p.Recipes, n) && FollowsRecipe(p.Recipes, n) &&
				!slices.ContainsFunc(n.Deps, func(d spec.Dep) bool { return !p.current[d.Node] })
		}
	}
	return p.current[root]
}

// hasInputs reports whether a node was built from list. Spack records no inputs,
// so of what it built only the patches can be compared.
func (p *Pool) hasInputs(n *spec.Node, list inputs.List) bool {
	return list.Digest() == n.PackageHash || p.spacks[n.Hash] && hasPatches(p.Recipes, n)
}

// Confirm checks the offered nodes of a solution against their inputs there,
// which differ if a new dependent patches one. After false, resolve again:
// those nodes are no longer offered.
func (p *Pool) Confirm(lists map[*spec.Node]inputs.List) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	confirmed := true
	for n, list := range lists {
		if p.current[n] && !p.hasInputs(n, list) {
			p.refused[n] = true
			confirmed = false
		}
	}
	if !confirmed {
		clear(p.current)
	}
	return confirmed
}

// Entry returns the entry that a node was offered for, or nil.
func (p *Pool) Entry(n *spec.Node) *buildcache.Entry {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.entries[n.Hash]
}

// HasOwnHash reports a node from the pool whose hash is not known to be Spack's.
func (p *Pool) HasOwnHash(n *spec.Node) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	entry := p.entries[n.Hash]
	return p.nodes[n.Hash] == n && !p.spacks[n.Hash] && (entry == nil || entry.InputDigest == n.PackageHash)
}
