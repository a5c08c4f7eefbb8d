package pkgapi

import (
	"cmp"
	"slices"

	"rcache/internal/python/interp"
	"rcache/spec"
)

// deps returns the edges of a concrete spec, sorted by name.
func (s *specValue) deps() []spec.Dep {
	if s.node == nil {
		return nil
	}
	return slices.SortedStableFunc(slices.Values(s.node.Deps), byName)
}

func byName(a, b spec.Dep) int { return cmp.Compare(a.Node.Name, b.Node.Name) }

// parents returns the edges that lead to a spec, each with the dependent as its node.
func (s *specValue) parents() (edges []spec.Dep) {
	for parent := range s.api.nodes {
		for _, dep := range parent.Deps {
			if dep.Node == s.node {
				edges = append(edges, spec.Dep{Node: parent, Types: dep.Types, Virtuals: dep.Virtuals})
			}
		}
	}
	slices.SortFunc(edges, func(a, b spec.Dep) int {
		return cmp.Or(byName(a, b), cmp.Compare(a.Node.Hash, b.Node.Hash))
	})
	return edges
}

// selectEdges keeps the edges that suit the arguments name, deptype and virtuals.
func selectEdges(in *interp.Interp, fn string, edges []spec.Dep, args interp.Args) ([]spec.Dep, error) {
	var name string
	var typeArg, virtualsArg interp.Value
	err := in.Unpack(fn, args, "name?", &name, "deptype?", &typeArg, "*", nil, "virtuals?", &virtualsArg)
	if err != nil {
		return nil, err
	}
	types, err := depTypes(in, typeArg, spec.AllTypes)
	if err != nil {
		return nil, err
	}
	virtuals, err := oneOrMany(in, virtualsArg)
	return slices.DeleteFunc(edges, func(d spec.Dep) bool {
		carries := slices.ContainsFunc(virtuals, func(v string) bool { return slices.Contains(d.Virtuals, v) })
		return name != "" && d.Node.Name != name || !d.Types.Has(types) || virtuals != nil && !carries
	}), err
}

func (a *API) specList(edges []spec.Dep) interp.Value {
	list := interp.NewList()
	for _, edge := range edges {
		list.Items = append(list.Items, a.concrete(edge.Node))
	}
	return list
}

func dependencies(in *interp.Interp, s *specValue, args interp.Args) (interp.Value, error) {
	edges, err := selectEdges(in, "dependencies", s.deps(), args)
	return s.api.specList(edges), err
}

func dependents(in *interp.Interp, s *specValue, args interp.Args) (interp.Value, error) {
	edges, err := selectEdges(in, "dependents", s.parents(), args)
	return s.api.specList(edges), err
}

var edgeType = interp.NewType("DependencySpec")

func edgesToDependencies(in *interp.Interp, s *specValue, args interp.Args) (interp.Value, error) {
	edges, err := selectEdges(in, "edges_to_dependencies", s.deps(), args)
	list := interp.NewList()
	for _, edge := range edges {
		list.Items = append(list.Items, interp.NewRecord(edgeType, interp.Members{
			"parent": s.self, "spec": s.api.concrete(edge.Node), "virtuals": interp.StrTuple(edge.Virtuals...),
		}))
	}
	return list, err
}

func hasVirtualDependency(in *interp.Interp, s *specValue, virtual interp.Value) (interp.Value, error) {
	name, err := in.ToStr(virtual)
	providesIt := func(d spec.Dep) bool { return slices.Contains(d.Virtuals, name) }
	return interp.Bool(slices.ContainsFunc(s.deps(), providesIt)), err
}

// A walk visits each node that a spec reaches once.
type walk struct {
	types   spec.DepTypes
	upwards bool
	seen    map[*specState]bool
	order   []*specValue
}

// next returns the neighbours of s.
func (w *walk) next(s *specValue) (specs []*specValue) {
	edges := s.deps()
	if w.upwards {
		edges = s.parents()
	}
	for _, edge := range edges {
		if edge.Types.Has(w.types) {
			specs = append(specs, s.api.concrete(edge.Node))
		}
	}
	return specs
}

func (w *walk) first(s *specValue) bool {
	seen := w.seen[s.specState]
	w.seen[s.specState] = true
	return !seen
}

func (w *walk) depthFirst(s *specValue, post bool) {
	if !w.first(s) {
		return
	}
	if !post {
		w.order = append(w.order, s)
	}
	for _, next := range w.next(s) {
		w.depthFirst(next, post)
	}
	if post {
		w.order = append(w.order, s)
	}
}

func (w *walk) breadthFirst(root *specValue) {
	for queue := []*specValue{root}; len(queue) > 0; queue = queue[1:] {
		if w.first(queue[0]) {
			w.order = append(w.order, queue[0])
			queue = append(queue, w.next(queue[0])...)
		}
	}
}

func traverse(in *interp.Interp, s *specValue, args interp.Args) (interp.Value, error) {
	var typeArg interp.Value
	root, order, direction, cover := true, "pre", "children", "nodes"
	err := in.Unpack("traverse", args, "*", nil, "root?", &root, "order?", &order, "cover?", &cover,
		"direction?", &direction, "deptype?", &typeArg)
	if err != nil {
		return nil, err
	}
	w := walk{upwards: direction == "parents", seen: map[*specState]bool{}}
	if w.types, err = depTypes(in, typeArg, spec.AllTypes); err != nil {
		return nil, err
	}
	switch {
	case cover != "nodes":
		return nil, interp.Unsupported.Errorf("rcache does not implement traverse(cover=%q)", cover)
	case order == "pre" || order == "post":
		w.depthFirst(s.self, order == "post")
	case order == "breadth":
		w.breadthFirst(s.self)
	case order == "topo" && s.node != nil && !w.upwards:
		for _, n := range spec.TopoOrder(w.types, s.node) {
			w.order = append(w.order, s.api.concrete(n))
		}
	default:
		return nil, interp.ValueError.Errorf("cannot traverse %s in the order %q", s.name(), order)
	}
	var specs []interp.Value
	for _, visited := range w.order {
		if root || visited != s.self {
			specs = append(specs, visited)
		}
	}
	return interp.IterSlice(specs), nil
}
