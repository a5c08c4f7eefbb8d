// Package reuse offers the resolver what binary caches hold, as far as today's
// recipes would build the same.
package reuse

import (
	"context"
	"slices"
	"sync"

	"rcache/buildcache"
	"rcache/internal/plan/inputs"
	"rcache/internal/recipe"
	"rcache/spec"
)

// A Pool is the entries of some caches. Its methods may be called from several goroutines.
type Pool struct {
	Sources []Source
	// Held are packages that another machine has installed.
	Held     []*spec.Node
	Recipes  recipe.Finder
	Settings inputs.Settings
	// Stale also offers entries whose recipes have changed.
	Stale bool
	// Warn hears once of each cache that cannot be listed.
	Warn func(error)

	shelves []*shelf
	held    map[string][]*spec.Node // by name

	mu      sync.Mutex
	nodes   map[string]*spec.Node        // one for each hash, so that graphs share them
	entries map[string]*buildcache.Entry // those that were verified
	current map[*spec.Node]bool          // what is known of a node and all below it
	refused map[*spec.Node]bool
	spacks  map[string]bool // the hashes in graphs that Spack built
}

// Open asks the caches which names they have. Until then the pool offers nothing.
func (p *Pool) Open(ctx context.Context) {
	p.nodes, p.entries = map[string]*spec.Node{}, map[string]*buildcache.Entry{}
	p.current, p.refused, p.spacks = map[*spec.Node]bool{}, map[*spec.Node]bool{}, map[string]bool{}
	p.held = map[string][]*spec.Node{}
	for _, n := range p.Held {
		p.held[n.Name] = append(p.held[n.Name], p.share(n))
	}
	p.shelves = make([]*shelf, len(p.Sources))
	var opening sync.WaitGroup
	for i, source := range p.Sources {
		opening.Go(func() { p.shelves[i] = openShelf(ctx, source, p.Warn) })
	}
	opening.Wait()
}

// Offer returns the packages of a name that need no build. An entry that cannot
// be read or is not trusted is passed over; whoever needs it will report that.
func (p *Pool) Offer(ctx context.Context, name string) []*spec.Node {
	nodes := slices.Clone(p.held[name])
	var reads sync.WaitGroup
	for _, s := range p.shelves {
		for _, ref := range s.latest(ctx, name) {
			reads.Go(func() {
				n := p.read(ctx, s.Cache, ref)
				p.mu.Lock()
				defer p.mu.Unlock()
				if n != nil && s.Allows(n) && !slices.Contains(nodes, n) {
					nodes = append(nodes, n)
				}
			})
		}
	}
	reads.Wait()
	p.mu.Lock()
	defer p.mu.Unlock()
	// Only an entry can stand in for a build that today's recipes would not repeat.
	return slices.DeleteFunc(nodes, func(n *spec.Node) bool { return (!p.Stale || p.entries[n.Hash] == nil) && !p.isCurrent(n) })
}

func (p *Pool) read(ctx context.Context, from *buildcache.Cache, ref buildcache.Ref) *spec.Node {
	p.mu.Lock()
	known, verified := p.nodes[ref.Hash], p.entries[ref.Hash] != nil
	p.mu.Unlock()
	if verified {
		return known
	}
	entry, err := from.Find(ctx, ref)
	if err == nil && known == nil {
		known, err = entry.Node(ctx)
	}
	if err != nil || entry.Withdrawn != "" || p.isWithdrawnElsewhere(ctx, entry) {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.entries[ref.Hash] = entry
	if entry.MadeBySpack() {
		for _, n := range spec.PostOrder(spec.AllTypes, known) {
			p.spacks[n.Hash] = true
		}
	}
	return p.share(known)
}

func (p *Pool) isWithdrawnElsewhere(ctx context.Context, entry *buildcache.Entry) bool {
	var caches buildcache.Set
	for _, source := range p.Sources {
		caches = append(caches, source.Cache)
	}
	later := caches.Successor(ctx, entry)
	return later != nil && later.Withdrawn != ""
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
			p.current[n] = !p.refused[n] && p.hasInputs(n, lists[n]) && followsRecipe(p.Recipes, n) &&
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
