package spec

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// sortedDeps returns the edges that have any of the types, in the order in which Spack writes them.
func (n *Node) sortedDeps(types DepTypes) []Dep {
	deps := slices.DeleteFunc(slices.Clone(n.Deps), func(d Dep) bool { return !d.Types.Has(types) })
	slices.SortStableFunc(deps, func(a, b Dep) int {
		return cmp.Or(cmp.Compare(a.Node.Name, b.Node.Name), cmp.Compare(a.Types.rank(), b.Types.rank()))
	})
	return deps
}

// rank orders two edges to one name, by Spack's numbering: link, run, build, test.
func (t DepTypes) rank() DepTypes { return t&(Link|Run)>>1 | t&Build<<2 | t&Test }

// Direct returns the direct dependencies that have any of the types, sorted by name.
func (n *Node) Direct(types DepTypes) []*Node {
	deps := n.sortedDeps(types)
	nodes := make([]*Node, len(deps))
	for i, d := range deps {
		nodes[i] = d.Node
	}
	return nodes
}

// Find returns what spec[name] gives in a recipe: the nearest dependency with
// that name or providing that virtual, or n itself. It returns nil for none.
// It sees the direct build and test dependencies and what n needs to run.
func (n *Node) Find(name string) *Node {
	named := func(d Dep) bool { return d.Node.Name == name || slices.Contains(d.Virtuals, name) }
	for _, d := range n.Deps {
		if d.Types.Has(Build|Test) && named(d) {
			return d.Node
		}
	}
	if n.Name == name {
		return n
	}
	return n.findDep(named)
}

// findDep searches the edges of n, and then breadth first the link and run edges below its own.
func (n *Node) findDep(matches func(Dep) bool) *Node {
	queue := []*Node{n}
	seen := map[*Node]bool{}
	for i := 0; i < len(queue); i++ {
		for _, d := range queue[i].Deps {
			needed := d.Types.Has(Link | Run)
			if (needed || i == 0) && matches(d) {
				return d.Node
			}
			if needed && !seen[d.Node] {
				seen[d.Node] = true
				queue = append(queue, d.Node)
			}
		}
	}
	return nil
}

// PostOrder lists the roots and all that they reach along edges with any of
// the types, each once and after its dependencies. Link|Run gives what they need to run.
func PostOrder(types DepTypes, roots ...*Node) []*Node {
	var order []*Node
	seen := map[*Node]bool{}
	var visit func(nodes []*Node)
	visit = func(nodes []*Node) {
		for _, n := range nodes {
			if !seen[n] {
				seen[n] = true
				visit(n.Direct(types))
				order = append(order, n)
			}
		}
	}
	visit(roots)
	return order
}

// Distinct returns the first node of each hash. Graphs that were read apart share hashes, but not nodes.
func Distinct(nodes []*Node) []*Node {
	seen := map[string]bool{}
	return slices.DeleteFunc(slices.Clone(nodes), func(n *Node) bool {
		repeated := seen[n.Hash]
		seen[n.Hash] = true
		return repeated
	})
}

// TopoOrder lists the same nodes as PostOrder, each before its dependencies and otherwise breadth first.
func TopoOrder(types DepTypes, roots ...*Node) []*Node {
	waiting := map[*Node]int{}
	for _, n := range roots {
		waiting[n]++
	}
	for _, n := range PostOrder(types, roots...) {
		for _, dep := range n.Direct(types) {
			waiting[dep]++
		}
	}
	var order []*Node
	release := func(nodes []*Node) {
		for _, n := range nodes {
			if waiting[n]--; waiting[n] == 0 {
				order = append(order, n)
			}
		}
	}
	release(roots)
	for i := 0; i < len(order); i++ {
		release(order[i].Direct(types))
	}
	return order
}

// Tree draws the graph under each root, a line for each node: the start of its
// hash, "[e]" for an external, and its spec under its nearest dependent.
func Tree(roots ...*Node) string {
	var out strings.Builder
	for _, root := range roots {
		children := spanningTree(root)
		var draw func(n *Node, indent, sigil string)
		draw = func(n *Node, indent, sigil string) {
			mark := "   "
			if n.External != nil {
				mark = "[e]"
			}
			fmt.Fprintf(&out, "%-7s %s %s%s%s\n", abbreviate(n.Hash), mark, indent, sigil, n)
			for _, child := range children[n] {
				draw(child, indent+"  ", "^")
			}
		}
		draw(root, "", "")
	}
	return out.String()
}

// spanningTree gives each node to the first dependent that a breadth-first walk meets.
func spanningTree(root *Node) map[*Node][]*Node {
	children := map[*Node][]*Node{root: nil}
	for queue := []*Node{root}; len(queue) > 0; queue = queue[1:] {
		for _, dep := range queue[0].Direct(AllTypes) {
			if _, seen := children[dep]; !seen {
				children[dep] = nil
				children[queue[0]] = append(children[queue[0]], dep)
				queue = append(queue, dep)
			}
		}
	}
	return children
}
