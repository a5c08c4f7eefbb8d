// Package explain answers questions about resolved graphs: why a package is in
// one, what it looks like, and how it differs from another.
package explain

import (
	"fmt"
	"slices"
	"strings"

	"rcache/internal/recipe"
	"rcache/spec"
)

// Why says, for each node that has a name or provides it, who depends on the
// node, by which lines of their recipes, and how a root leads to them.
func Why(recipes recipe.Finder, name string, roots ...*spec.Node) (string, error) {
	nodes := spec.TopoOrder(spec.AllTypes, roots...)
	chains := shortestChains(roots)
	var out strings.Builder
	for _, n := range nodes {
		var reasons []string
		if n.Name == name && slices.Contains(roots, n) {
			reasons = append(reasons, "was asked for")
		}
		for _, parent := range nodes {
			for _, d := range parent.Deps {
				if d.Node == n && (n.Name == name || slices.Contains(d.Virtuals, name)) {
					reasons = append(reasons, fmt.Sprintf("%s -> %s (%s)", chains[parent], n.Name, edgeLabel(d)))
					reasons = append(reasons, directives(recipes, parent, d)...)
				}
			}
		}
		if len(reasons) > 0 {
			fmt.Fprintf(&out, "%s\n  %s\n", n.Short(), strings.Join(reasons, "\n  "))
		}
	}
	if out.Len() == 0 {
		return "", fmt.Errorf("nothing in the graph depends on %s", name)
	}
	return out.String(), nil
}

// shortestChains spells for each node a shortest way to it from a root.
func shortestChains(roots []*spec.Node) map[*spec.Node]string {
	chains := map[*spec.Node]string{}
	for _, root := range roots {
		chains[root] = root.Name
	}
	for queue := slices.Clone(roots); len(queue) > 0; queue = queue[1:] {
		for _, dep := range queue[0].Direct(spec.AllTypes) {
			if chains[dep] == "" {
				chains[dep] = chains[queue[0]] + " -> " + dep.Name
				queue = append(queue, dep)
			}
		}
	}
	return chains
}

func edgeLabel(d spec.Dep) string {
	if len(d.Virtuals) == 0 {
		return d.Types.String()
	}
	return d.Types.String() + " as " + strings.Join(d.Virtuals, ",")
}

// directives lists the lines of a recipe that ask for an edge. Those to a compiler's runtime have none.
func directives(recipes recipe.Finder, parent *spec.Node, edge spec.Dep) []string {
	r, err := recipe.Of(recipes, parent)
	if err != nil {
		return nil
	}
	var lines []string
	for _, d := range r.Dependencies {
		named := d.Spec.Name == edge.Node.Name || slices.Contains(edge.Virtuals, d.Spec.Name)
		if !named || !parent.SatisfiesWith(d.When, recipe.Provides(recipes)) {
			continue
		}
		line := fmt.Sprintf("  %s: depends on %s", d.Pos, d.Spec)
		if !d.When.IsEmpty() {
			line += " when " + d.When.String()
		}
		lines = append(lines, line)
	}
	return lines
}

// Dot draws graphs in Graphviz's language. Externals are grey, and edges that only a build needs are dashed.
func Dot(roots ...*spec.Node) string {
	var out strings.Builder
	out.WriteString("digraph rcache {\n  node [shape=box];\n")
	for _, n := range spec.TopoOrder(spec.AllTypes, roots...) {
		style := ""
		if n.External != nil {
			style = ", style=filled"
		}
		fmt.Fprintf(&out, "  %q [label=%q%s];\n", n.Hash, n.Name+"@"+n.Version.String(), style)
		for _, d := range n.Deps {
			style := "solid"
			if !d.Types.Has(spec.Link | spec.Run) {
				style = "dashed"
			}
			label := strings.Join(d.Virtuals, ",")
			fmt.Fprintf(&out, "  %q -> %q [label=%q, style=%s];\n", n.Hash, d.Node.Hash, label, style)
		}
	}
	return out.String() + "}\n"
}
