package build

import (
	"context"
	"fmt"
	"slices"

	"rcache/buildcache"
	"rcache/spec"
)

// A Survey is what the caches have of a graph.
type Survey struct {
	// Nodes has each package once, dependencies first. A missing one that only served to build a cached one is left out.
	Nodes []*spec.Node
	// Missing are those of Nodes that must be built.
	Missing []*spec.Node
	// Entries has those that are cached, and Faults why an entry of a missing one does not count, both by hash.
	Entries map[string]*buildcache.Entry
	Faults  map[string]error
}

// Survey looks all packages up at once, and reads no blob.
func (b *Builder) Survey(ctx context.Context) (*Survey, error) {
	b.entries, b.faults = map[string]*buildcache.Entry{}, map[string]error{}
	find := b.findAll
	if b.Only != nil {
		find = b.findOnly
	}
	nodes, err := find(ctx)
	if err != nil {
		return nil, err
	}
	missing := slices.DeleteFunc(slices.Clone(nodes), func(n *spec.Node) bool { return !b.lacks(n) })
	return &Survey{Nodes: nodes, Missing: missing, Entries: b.entries, Faults: b.faults}, nil
}

func (b *Builder) findAll(ctx context.Context) ([]*spec.Node, error) {
	nodes := Distinct(b.Lock.Nodes()...)
	if err := b.lookUp(ctx, nodes); err != nil {
		return nil, err
	}
	return b.withoutUnneeded(nodes), nil
}

// findOnly looks up no more than the builds of Only use. What stays in a home
// cannot come from another builder, so that is built here if it is missing.
func (b *Builder) findOnly(ctx context.Context) ([]*spec.Node, error) {
	mine, asked := map[string]bool{}, map[string]bool{}
	for added := b.Only; len(added) > 0; {
		var fresh []*spec.Node
		for _, node := range added {
			mine[node.Hash] = true
			for _, n := range append(UsedToBuild(node), node) {
				if !asked[n.Hash] {
					asked[n.Hash], fresh = true, append(fresh, n)
				}
			}
		}
		if err := b.lookUp(ctx, fresh); err != nil {
			return nil, err
		}
		added = slices.DeleteFunc(fresh, func(n *spec.Node) bool { return mine[n.Hash] || !b.lacks(n) })
		for _, node := range added {
			if !b.StaysInHome(node) {
				return nil, fmt.Errorf("%s is not in %s, and it is not this job's to build; run the job that builds it, or plan again", node.Short(), b.Public.Search)
			}
		}
	}
	return slices.DeleteFunc(Distinct(b.Only...), func(n *spec.Node) bool { return !mine[n.Hash] }), nil
}

// Distinct lists the nodes under roots, dependencies first and each hash once.
func Distinct(roots ...*spec.Node) []*spec.Node {
	return spec.Distinct(spec.PostOrder(spec.AllTypes, roots...))
}

func (b *Builder) lacks(n *spec.Node) bool { return hasEntry(n) && b.entries[n.Hash] == nil }

// withoutUnneeded drops the missing packages that only served to build one that is cached.
func (b *Builder) withoutUnneeded(nodes []*spec.Node) []*spec.Node {
	needed := map[string]bool{}
	for _, root := range b.Lock.Nodes() {
		needed[root.Hash] = true
	}
	for _, node := range slices.Backward(nodes) {
		for _, dep := range node.Deps {
			if needed[node.Hash] && (b.lacks(node) || dep.Types.Has(spec.Link|spec.Run)) {
				needed[dep.Node.Hash] = true
			}
		}
	}
	return slices.DeleteFunc(nodes, func(n *spec.Node) bool { return b.lacks(n) && !needed[n.Hash] })
}

// isAssigned reports whether a node is one of Only.
func (b *Builder) isAssigned(node *spec.Node) bool {
	return slices.ContainsFunc(b.Only, func(n *spec.Node) bool { return n.Hash == node.Hash })
}

// StaysInHome reports whether a node that was looked up is pushed to the home's own cache.
func (b *Builder) StaysInHome(node *spec.Node) bool {
	to, err := b.destination(node)
	return err == nil && to.InHome
}
