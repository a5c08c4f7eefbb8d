package phases

import (
	"slices"

	"rcache/internal/recipe/buildapi"
	"rcache/spec"
)

// A use is a set of reasons for which a build needs a package.
type use uint8

const (
	tool    use = 1 << iota // the build runs it: a direct build dependency
	linked                  // the result links to it, directly or not
	invoked                 // a tool runs it
	loaded                  // a tool links to it
)

func (u use) has(reasons use) bool { return u&reasons != 0 }

// passedOn returns what follows for a dependency from the uses of its dependent.
func (u use) passedOn(types spec.DepTypes) (next use) {
	if u.has(linked) && types.Has(spec.Link) {
		next |= linked
	}
	if u.has(tool|invoked|loaded) && types.Has(spec.Link) {
		next |= loaded
	}
	if u.has(tool|invoked|loaded) && types.Has(spec.Run) {
		next |= invoked
	}
	return next
}

type dependency struct {
	*spec.Node
	use use
}

// dependenciesOf lists what the build of root needs. Whoever comes later gets to prepend to a search
// path later, so externals come first, and a package after all that it depends on.
func dependenciesOf(root *spec.Node, task Task) []dependency {
	uses := map[*spec.Node]use{}
	for _, dep := range root.Deps {
		uses[dep.Node] = linked.passedOn(dep.Types)
		if dep.Types.Has(spec.Build | spec.Test) {
			uses[dep.Node] |= tool
		}
		if task == Test {
			uses[dep.Node] |= invoked.passedOn(dep.Types)
		}
	}
	order := spec.TopoOrder(spec.AllTypes, root)[1:]
	for _, node := range order {
		for _, dep := range node.Deps {
			uses[dep.Node] |= uses[node].passedOn(dep.Types)
		}
	}
	var external, built []dependency
	for _, node := range slices.Backward(order) {
		switch d := (dependency{node, uses[node]}); {
		case d.use == 0 || node.Name == buildapi.WrapperName:
		case node.External != nil:
			external = append(external, d)
		default:
			built = append(built, d)
		}
	}
	return append(external, built...)
}

type edgeFrom struct {
	dependent *spec.Node
	types     spec.DepTypes
}

// dependents returns the nodes of a build that depend on one of them in some ways, the root last.
func (b *build) dependents(node *spec.Node, types spec.DepTypes) []*spec.Node {
	if b.edgesTo == nil {
		b.edgesTo = map[*spec.Node][]edgeFrom{}
		for _, parent := range b.nodes() {
			for _, edge := range parent.Deps {
				b.edgesTo[edge.Node] = append(b.edgesTo[edge.Node], edgeFrom{parent, edge.Types})
			}
		}
	}
	var parents []*spec.Node
	for _, edge := range b.edgesTo[node] {
		if edge.types.Has(types) {
			parents = append(parents, edge.dependent)
		}
	}
	return slices.Compact(parents)
}

// nodes returns the dependencies and then the root.
func (b *build) nodes() []*spec.Node {
	var nodes []*spec.Node
	for _, dep := range b.dependencies {
		nodes = append(nodes, dep.Node)
	}
	return append(nodes, b.root)
}
