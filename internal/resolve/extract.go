package resolve

import (
	"fmt"
	"slices"
	"strings"

	"rcache/internal/recipe"
	"rcache/internal/resolve/sat"
	"rcache/spec"
)

// An extractor reads a model as a graph.
type extractor struct {
	*problem
	model sat.Model
	made  map[*node]*spec.Node
	// fresh lists the built nodes, and dependents those of each.
	fresh      []*spec.Node
	dependents map[*spec.Node][]*spec.Node
}

func (p *problem) extract(m sat.Model) ([]*spec.Node, error) {
	x := extractor{problem: p, model: m, made: map[*node]*spec.Node{}, dependents: map[*spec.Node][]*spec.Node{}}
	x.adoptExternals()
	roots := mapped(p.roots, func(r *root) *spec.Node { return x.node(x.taken(r.ways)) })
	for _, n := range x.fresh {
		patches, err := recipe.PatchesFrom(p.recipes, n, x.dependents[n])
		if err != nil {
			return nil, err
		}
		for _, patch := range patches {
			n.Patches = append(n.Patches, patch.SHA256)
		}
	}
	for _, d := range p.patchDemands {
		n := x.made[d.node]
		want := &spec.Spec{Name: d.node.name, Variants: spec.Variants{d.want}}
		if m.Holds(d.on) && slices.Contains(x.fresh, n) && !n.Satisfies(want) {
			return nil, fmt.Errorf("cannot resolve %s: no such patch applies to %s@%s", want, n.Name, n.Version)
		}
	}
	return roots, nil
}

func (x *extractor) taken(ways []way) *node {
	return ways[slices.IndexFunc(ways, func(w way) bool { return x.model.Holds(w.on) })].child
}

func (x *extractor) option(n *node) *option {
	if i := slices.IndexFunc(n.options, func(o *option) bool { return x.model.Holds(o.on) }); i >= 0 {
		return n.options[i]
	}
	return nil
}

// adoptExternals makes new nodes use the very externals that reused ones do.
func (x *extractor) adoptExternals() {
	for _, n := range x.nodes {
		if o := x.option(n); o != nil && o.node.Hash != "" {
			x.adoptBelow(n, o.node)
		}
	}
}

// adoptBelow adopts the externals that finished, which n stands for, links to or runs.
func (x *extractor) adoptBelow(n *node, finished *spec.Node) {
	for _, d := range finished.Deps {
		if child := x.child(n, d.Node.Name); child != nil && d.Node.External != nil {
			x.made[child] = d.Node
			x.adoptBelow(child, d.Node)
		}
	}
}

// child returns the dependency of n with a name, or nil if the search does not hold it.
func (x *extractor) child(n *node, name string) *node {
	for _, e := range n.edges {
		if e.child.name == name && x.model.Holds(e.on) {
			return e.child
		}
	}
	return nil
}

// finishedNode returns the node of an option. A new external gets the dependencies that the rest of the graph has.
func (x *extractor) finishedNode(n *node, o *option) *spec.Node {
	for i, d := range o.node.Deps {
		if child := x.child(n, d.Node.Name); child != nil && o.node.Hash == "" {
			o.node.Deps[i].Node = x.node(child)
		}
	}
	return o.node
}

func (x *extractor) node(n *node) *spec.Node {
	if made := x.made[n]; made != nil {
		return made
	}
	if o := x.option(n); o != nil {
		return x.finishedNode(n, o)
	}
	made := &spec.Node{Name: n.name, Namespace: n.recipe.Namespace, Arch: x.arch}
	x.made[n] = made
	x.fresh = append(x.fresh, made)
	made.Version = n.versions[slices.IndexFunc(n.atLeast, func(l lit) bool { return !x.model.Holds(l) })-1]
	made.Arch.Target = x.targets[slices.IndexFunc(n.targets, x.model.Holds)].Name
	for _, v := range n.variants {
		d, values := v.chosen(x.model)
		switch {
		case d != nil:
			made.Variants = append(made.Variants, concreteVariant(v.name, d.Kind, values))
		case values != nil:
			made.Variants = append(made.Variants, concreteVariant(v.name, spec.Single, values))
		}
	}
	slices.SortFunc(made.Variants, byVariantName)
	for _, u := range n.uses {
		if x.model.Holds(u.on) {
			x.addDep(made, u)
		}
	}
	slices.SortFunc(made.Deps, func(a, b spec.Dep) int { return strings.Compare(a.Node.Name, b.Node.Name) })
	made.Flags = x.flags(n, made)
	return made
}

func byVariantName(a, b spec.Variant) int { return strings.Compare(a.Name, b.Name) }

func (x *extractor) addDep(parent *spec.Node, u *use) {
	child := x.node(x.taken(u.ways))
	i := slices.IndexFunc(parent.Deps, func(d spec.Dep) bool { return d.Node == child })
	if i < 0 {
		i = len(parent.Deps)
		parent.Deps = append(parent.Deps, spec.Dep{Node: child})
		x.dependents[child] = append(x.dependents[child], parent)
	}
	d := &parent.Deps[i]
	for _, r := range u.rules {
		if x.model.Holds(r.on) {
			d.Types |= r.Types
		}
	}
	if d.Types != spec.Test { // or testing would change the hash for no new dependency
		d.Types &^= spec.Test
	}
	if u.virtual != nil {
		d.Virtuals = appendNew(d.Virtuals, u.name)
		slices.Sort(d.Virtuals)
	}
}

func compilersOf(n *spec.Node) (found []*spec.Node) {
	for _, d := range n.Deps {
		if slices.ContainsFunc(d.Virtuals, isLanguage) {
			found = append(found, d.Node)
		}
	}
	return found
}

// share makes the graphs of separate searches point to one node wherever theirs are equal.
func share(roots []*spec.Node) []*spec.Node {
	first := map[string]*spec.Node{}
	same := map[*spec.Node]*spec.Node{}
	for _, n := range spec.PostOrder(spec.AllTypes, roots...) {
		var key strings.Builder
		key.WriteString(n.Hash)
		if n.Hash == "" {
			fmt.Fprint(&key, n.Namespace, " ", n, " ", n.Patches)
			if n.External != nil {
				fmt.Fprint(&key, n.External.Prefix, n.External.Modules)
			}
			for i := range n.Deps {
				d := &n.Deps[i]
				d.Node = same[d.Node]
				fmt.Fprintf(&key, " %p %d %s", d.Node, d.Types, d.Virtuals)
			}
		}
		if first[key.String()] == nil {
			first[key.String()] = n
		}
		same[n] = first[key.String()]
	}
	return mapped(roots, func(n *spec.Node) *spec.Node { return same[n] })
}
