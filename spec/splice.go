package spec

import (
	"maps"
	"slices"
	"strings"
)

// A hash that this package gives a spliced node has splicedMark at splicedMarkAt,
// so that a listing can tell such a node by its name alone.
const (
	splicedMark   = "spliced"
	splicedMarkAt = 8
)

// IsSplicedHash reports whether a hash is that of a node which a [Splice] has made.
func IsSplicedHash(hash string) bool {
	return len(hash) > splicedMarkAt && strings.HasPrefix(hash[splicedMarkAt:], splicedMark)
}

// splicedHash marks a node's own hash, and makes its prefixes end as those of its build spec do: in rcache's trees,
// which take 8 characters of a hash, and in Spack's, which take all. A linker may have stored a short string
// as the end of a prefix, and that string must stay the same.
func splicedHash(own, built string) string {
	const shortEnd, longEnd = 4, 7
	hash := []byte(own)
	if len(built) == len(own) {
		copy(hash[splicedMarkAt-shortEnd:], built[splicedMarkAt-shortEnd:splicedMarkAt])
		copy(hash[len(hash)-longEnd:], built[len(built)-longEnd:])
	}
	copy(hash[splicedMarkAt:], splicedMark)
	return string(hash)
}

// BuildSpec returns the node that a spliced one was built as, and nil for any other.
func (n *Node) BuildSpec() *Node { return n.heritage.buildSpec }

// BuiltAs returns the node whose build made the files of n: its build spec, or else itself.
func (n *Node) BuiltAs() *Node {
	if n.heritage.buildSpec != nil {
		return n.heritage.buildSpec
	}
	return n
}

// A Splice puts another package in the place of a dependency, under packages that are built already.
type Splice struct {
	// Target matches the dependencies to replace, by their own names or by a virtual that they provide.
	Target *Spec
	// With is a hashed graph.
	With *Node
	// Transitive settles a dependency that both graphs have in favour of With's.
	// Otherwise With is itself spliced, to use that of the other graph.
	Transitive bool
}

// Apply returns each of some hashed roots as it is after the splice, which is itself if nothing changes.
// Only link and run edges are followed. Each node above a change is a new one with a hash of its own,
// which has no build dependencies and keeps what it was built as. The map has the node that each was made from.
func (s Splice) Apply(roots ...*Node) ([]*Node, map[*Node]*Node) {
	madeFrom := map[*Node]*Node{}
	rewriters := map[string]*rewriter{} // by the hash of the replacement
	spliced := slices.Clone(roots)
	for i, root := range roots {
		targets := s.Targets(root)
		if len(targets) == 0 {
			continue
		}
		with := s.With
		var shared []Dep
		if s.Transitive {
			shared = runEdges(with)
		} else {
			with = newRewriter(analogsAmong(edgesBeside(root, targets)), madeFrom).rewrite(with)
		}
		if rewriters[with.Hash] == nil {
			rewriters[with.Hash] = newRewriter(nil, madeFrom)
		}
		r := rewriters[with.Hash]
		analogOf := analogsAmong(shared)
		r.replacement = func(d Dep) *Node {
			if slices.Contains(targets, d.Node) {
				return with
			}
			return analogOf(d)
		}
		spliced[i] = r.rewrite(root)
	}
	return spliced, madeFrom
}

// ApplySplices is [Splice.Apply] for one splice after another. A node may then be made from one that another made.
func ApplySplices(splices []Splice, roots []*Node) ([]*Node, map[*Node]*Node) {
	madeFrom := map[*Node]*Node{}
	for _, s := range splices {
		var made map[*Node]*Node
		roots, made = s.Apply(roots...)
		maps.Copy(madeFrom, made)
	}
	return roots, madeFrom
}

// Targets returns the nodes below root that the splice would replace.
func (s Splice) Targets(root *Node) []*Node {
	var targets []*Node
	for _, d := range runEdges(root) {
		isInPlace := s.With != nil && d.Node.BuiltAs().Hash == s.With.BuiltAs().Hash
		if d.matches(Edge{Spec: s.Target}, nil) && !isInPlace && !slices.Contains(targets, d.Node) {
			targets = append(targets, d.Node)
		}
	}
	return targets
}

// runEdges lists the link and run edges of root and of all that it needs to run. An external's are not its to change.
func runEdges(root *Node) (edges []Dep) {
	for _, n := range PostOrder(Link|Run, root) {
		for _, d := range n.Deps {
			if n.External == nil && d.Types.Has(Link|Run) {
				edges = append(edges, d)
			}
		}
	}
	return edges
}

// edgesBeside lists the run edges below root that lead to no target, directly or not.
func edgesBeside(root *Node, targets []*Node) []Dep {
	leadsToTarget := map[*Node]bool{}
	for _, n := range PostOrder(Link|Run, root) {
		hasOneBelow := slices.ContainsFunc(n.Direct(Link|Run), func(dep *Node) bool { return leadsToTarget[dep] })
		leadsToTarget[n] = hasOneBelow || slices.Contains(targets, n)
	}
	return slices.DeleteFunc(runEdges(root), func(d Dep) bool { return leadsToTarget[d.Node] })
}

// analogsAmong returns a function that finds, among some edges, the node of the
// same name as a dependency, or else another provider of its virtuals, or else nil.
func analogsAmong(edges []Dep) func(Dep) *Node {
	byName := map[string]*Node{}
	byVirtual := map[string]*Node{}
	for _, d := range edges {
		byName[d.Node.Name] = d.Node
		for _, virtual := range d.Virtuals {
			byVirtual[virtual] = d.Node
		}
	}
	return func(d Dep) *Node {
		if namesake := byName[d.Node.Name]; namesake != nil || len(d.Virtuals) == 0 {
			return namesake
		}
		provider := byVirtual[d.Virtuals[0]]
		if !all(d.Virtuals, func(virtual string) bool { return byVirtual[virtual] == provider }) {
			return nil
		}
		return provider
	}
}

// A rewriter makes the spliced form of each node once.
type rewriter struct {
	replacement func(Dep) *Node // returns nil for a dependency that stays
	done        map[*Node]*Node
	madeFrom    map[*Node]*Node
}

func newRewriter(replacement func(Dep) *Node, madeFrom map[*Node]*Node) *rewriter {
	return &rewriter{replacement: replacement, done: map[*Node]*Node{}, madeFrom: madeFrom}
}

func (r *rewriter) rewrite(n *Node) *Node {
	if n.External != nil {
		return n
	}
	if r.done[n] != nil {
		return r.done[n]
	}
	var deps []Dep
	for _, d := range n.Deps {
		if !d.Types.Has(Link | Run) {
			continue
		}
		dep := r.replacement(d)
		if dep == nil {
			dep = r.rewrite(d.Node)
		}
		deps = withEdge(deps, Dep{Node: dep, Types: d.Types &^ Build, Virtuals: d.Virtuals})
	}
	switch {
	case n.runsWith(deps):
		r.done[n] = n
	case n.BuiltAs().runsWith(deps):
		r.done[n] = n.BuiltAs() // an earlier splice is undone
	default:
		r.done[n] = n.splicedOnto(deps)
		r.madeFrom[r.done[n]] = n
	}
	return r.done[n]
}

// withEdge adds an edge, or joins it with one to the same package.
func withEdge(deps []Dep, added Dep) []Dep {
	i := slices.IndexFunc(deps, func(d Dep) bool { return d.Node.Hash == added.Node.Hash })
	if i < 0 {
		return append(deps, added)
	}
	deps[i].Types |= added.Types
	deps[i].Virtuals = sortedSet(slices.Concat(deps[i].Virtuals, added.Virtuals))
	return deps
}

// runsWith reports whether deps are the packages that n needs to run.
func (n *Node) runsWith(deps []Dep) bool {
	own := n.Direct(Link | Run)
	return len(own) == len(deps) && all(deps, func(d Dep) bool {
		return slices.ContainsFunc(own, func(dep *Node) bool { return dep.Hash == d.Node.Hash })
	})
}

func (n *Node) splicedOnto(deps []Dep) *Node {
	spliced := *n
	spliced.Deps = deps
	spliced.heritage.buildSpec = n.BuiltAs()
	spliced.Hash = ""
	spliced.Hash = spliced.dagHash()
	return &spliced
}

// Counterparts returns, by hash, what has taken the place of each node that base needs to run,
// in a spliced form of base. That may be the node itself. One that was dropped has none.
func Counterparts(base, spliced *Node) map[string]*Node {
	present := map[string]*Node{}
	for _, n := range PostOrder(Link|Run, spliced) {
		present[n.Hash] = n
	}
	counterparts := map[string]*Node{}
	var pair func(old, now *Node)
	pair = func(old, now *Node) {
		counterparts[old.Hash] = now
		if old.Hash == now.Hash {
			return
		}
		for dep, successor := range successors(old, now) {
			if counterparts[dep.Hash] == nil && present[dep.Hash] == nil {
				pair(dep, successor)
			}
		}
	}
	pair(base, spliced)

	// What one replacement has dropped, another part of the graph may still have.
	var analogOf func(Dep) *Node
	for _, d := range runEdges(base) {
		switch hash := d.Node.Hash; {
		case present[hash] != nil:
			counterparts[hash] = present[hash]
		case counterparts[hash] == nil:
			if analogOf == nil {
				analogOf = analogsAmong(runEdges(spliced))
			}
			if analog := analogOf(d); analog != nil {
				counterparts[hash] = analog
			}
		}
	}
	return counterparts
}

// successors pairs the direct run dependencies of a node with those of its counterpart.
func successors(old, now *Node) map[*Node]*Node {
	isForBuildOnly := func(d Dep) bool { return !d.Types.Has(Link | Run) }
	analogOf := analogsAmong(slices.DeleteFunc(slices.Clone(now.Deps), isForBuildOnly))
	pairs := map[*Node]*Node{}
	var left []*Node
	spare := now.Direct(Link | Run)
	for _, d := range slices.DeleteFunc(slices.Clone(old.Deps), isForBuildOnly) {
		analog := analogOf(d)
		if analog == nil {
			left = append(left, d.Node)
			continue
		}
		pairs[d.Node] = analog
		spare = slices.DeleteFunc(spare, func(n *Node) bool { return n == analog })
	}
	// A splice keeps a package's edges, so the one that is left over leads to a replacement of another name.
	if old.BuiltAs().Hash == now.BuiltAs().Hash && len(left) == 1 && len(spare) == 1 {
		pairs[left[0]] = spare[0]
	}
	return pairs
}

// WithBuildSpecs is [PostOrder] along all edges, and also lists before each spliced node all that it was built as.
func WithBuildSpecs(roots ...*Node) []*Node {
	var order []*Node
	seen := map[*Node]bool{}
	var visit func(nodes []*Node)
	visit = func(nodes []*Node) {
		for _, n := range nodes {
			if n != nil && !seen[n] {
				seen[n] = true
				visit(append(n.Direct(AllTypes), n.heritage.buildSpec))
				order = append(order, n)
			}
		}
	}
	visit(roots)
	return order
}
