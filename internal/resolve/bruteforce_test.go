package resolve_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"rcache/internal/recipe"
	"rcache/spec"
)

var sites = flag.Uint64("sites", 150, "how many random sites to compare with brute force")

const randomPackages = 4

type generator struct{ *rand.Rand }

func (g generator) one(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g generator) constraint() string {
	return g.one("", "", "@1", "@2:", "@:2") + g.one("", "", "", "+x", "~x", " m=b")
}

// dependency mostly names a later package, so that most graphs have no cycle.
func (g generator) dependency(from int) string {
	switch {
	case g.IntN(5) == 0:
		return "api" + g.one("", "", "@2:", "@:1")
	case g.IntN(12) == 0 || from == randomPackages-1:
		return fmt.Sprint("p", 1+g.IntN(randomPackages-1), g.constraint())
	}
	return fmt.Sprint("p", from+1+g.IntN(randomPackages-from-1), g.constraint())
}

func (g generator) condition(in int) string {
	if g.IntN(5) == 0 {
		name, _, _ := strings.Cut(g.dependency(in), "@")
		return g.constraint() + " ^" + name
	}
	return g.constraint()
}

func (g generator) site() string {
	var text strings.Builder
	line := func(oneIn int, parts ...any) {
		if g.IntN(oneIn) == 0 {
			fmt.Fprintln(&text, parts...)
		}
	}
	for i := range randomPackages {
		name := fmt.Sprint("p", i)
		line(1, "package", name, g.one("2 1", "2 1", "3 2 1", "2 1!"))
		line(1, "variant", g.one("+x", "~x"), "| when", g.one("", "", "", "@2:"))
		line(3, "variant m=a | of a", g.one("b", "b?+x"))
		for range 3 * min(1, randomPackages-1-i) {
			line(2, "depends", g.dependency(i), "| when", g.condition(i),
				"| type", g.one("build,link", "link", "run", "build"))
		}
		line(8, "depends", g.dependency(i), "| when", g.one("@1", "+x"))
		line(3, "conflicts", g.one("+x", "~x", "@2", "@1"), "| when", g.condition(i))
		line(6, "requires", g.one("+x; @1", "@1; ~x", "~x"), "| when", g.constraint(), g.one("", "| any"))
		if i >= 2 {
			line(1, "provides api"+g.one("", "@:1", "@:2"), "| when", g.one("", "", "@2:", "+x"))
			line(5, "external", name+g.one("@1", "@2", "@4")+g.one("+x", "~x"))
		}
	}
	line(1, "providers api", g.one("p2 p3", "p3 p2"))
	return text.String()
}

// An enumerator tries every version and variant of every package.
type enumerator struct {
	*site
	root     *spec.Spec
	nodes    map[string]*spec.Node
	provider string
	best     []int
	// bestNames are the packages of the best graph.
	bestNames []string
}

func (e *enumerator) configurations(name string) (nodes []*spec.Node) {
	r := e.recipes[name]
	for _, v := range r.Versions {
		nodes = append(nodes, &spec.Node{Name: name, Version: v.Version})
	}
	for _, d := range r.Variants {
		choices := []spec.Variant{spec.BoolVariant(d.Name, true), spec.BoolVariant(d.Name, false)}
		if d.Kind == spec.Single {
			choices = []spec.Variant{spec.SingleVariant(d.Name, "a"), spec.SingleVariant(d.Name, "b")}
		}
		for _, n := range slices.Clone(nodes) {
			if n.Satisfies(d.When) {
				other := *n
				n.Variants, other.Variants = n.Variants.With(choices[0]), n.Variants.With(choices[1])
				nodes = append(nodes, &other)
			}
		}
	}
	for _, external := range e.options.Packages[name].Externals {
		version, _ := external.Spec.Versions.Single()
		n := &spec.Node{Name: name, Version: version, Variants: external.Spec.Variants, External: &external.Location}
		if len(r.Variants) > 1 {
			n.Variants = n.Variants.With(spec.SingleVariant("m", "a"))
		}
		nodes = append(nodes, n)
	}
	return nodes
}

func (e *enumerator) run(from int) {
	if from == randomPackages {
		for _, e.provider = range []string{"p2", "p3"} {
			e.judge()
		}
		return
	}
	name := fmt.Sprint("p", from)
	for _, e.nodes[name] = range e.configurations(name) {
		e.run(from + 1)
	}
}

func (e *enumerator) checker(root *spec.Node) *checker {
	c := &checker{recipes: e.site, options: e.options, mentioned: map[*spec.Node][]*spec.Node{}}
	for _, edge := range e.root.Edges {
		c.mentioned[root] = append(c.mentioned[root], e.nodes[edge.Spec.Name])
	}
	return c
}

// link gives n the least set of edges that its recipe asks for, and reports false for a cycle.
func (e *enumerator) link(c *checker, n *spec.Node, path []*spec.Node) bool {
	if slices.Contains(path, n) {
		return false
	}
	n.Deps = nil
	for range 4 {
		for _, d := range e.recipes[n.Name].Dependencies {
			if n.External != nil || !c.holds(n, d.When) {
				continue
			}
			dep := spec.Dep{Node: e.nodes[d.Spec.Name]}
			if d.Spec.Name == "api" {
				dep = spec.Dep{Node: e.nodes[e.provider], Virtuals: []string{"api"}}
			}
			i := slices.IndexFunc(n.Deps, func(have spec.Dep) bool { return have.Node == dep.Node })
			if i < 0 {
				i, n.Deps = len(n.Deps), append(n.Deps, dep)
			}
			if n.Deps[i].Types |= d.Types; dep.Virtuals != nil {
				n.Deps[i].Virtuals = dep.Virtuals
			}
		}
	}
	return !slices.ContainsFunc(n.Deps, func(d spec.Dep) bool { return !e.link(c, d.Node, append(path, n)) })
}

func (e *enumerator) judge() {
	root := e.nodes["p0"]
	c := e.checker(root)
	own := *e.root
	own.Edges = nil
	if !root.Satisfies(&own) || !e.link(c, root, nil) {
		return
	}
	cost, possible := e.cost(root)
	if possible && (e.best == nil || slices.Compare(cost, e.best) < 0) &&
		len(check(e.site, e.options, []*spec.Spec{e.root}, []*spec.Node{root})) == 0 {
		e.best, e.bestNames = cost, nil
		for _, n := range spec.PostOrder(spec.AllTypes, root) {
			e.bestNames = append(e.bestNames, n.Name)
		}
	}
}

// cost scores a graph by Spack's criteria, as far as these sites exercise them.
// It also reports whether the versions of the virtual and externals' requirements work out.
func (e *enumerator) cost(root *spec.Node) (cost []int, possible bool) {
	const requirements, rootVersion, rootVariants, variants, providers, versions, builds = 0, 1, 2, 3, 4, 5, 6
	cost, possible = make([]int, builds+1), true
	c, all := e.checker(root), spec.PostOrder(spec.AllTypes, root)
	set := map[string][]*spec.Spec{"p0": {e.root}}
	for _, edge := range e.root.Edges {
		set[edge.Spec.Name] = append(set[edge.Spec.Name], edge.Spec)
	}
	var provider *spec.Node
	for _, n := range all {
		r := e.recipes[n.Name]
		for _, d := range r.Dependencies {
			if n.External == nil && c.holds(n, d.When) {
				set[d.Spec.Name] = append(set[d.Spec.Name], d.Spec)
			}
		}
		for _, requirement := range r.Requirements {
			unmet := func(s *spec.Spec) bool { return !n.Satisfies(s) }
			met := slices.DeleteFunc(slices.Clone(requirement.Specs), unmet)
			if !c.holds(n, requirement.When) {
				continue
			}
			if len(met) == 0 || len(met) > 1 && !requirement.AnyOf {
				return nil, false
			}
			cost[requirements] += slices.Index(requirement.Specs, met[0])
			set[n.Name] = append(set[n.Name], met...)
		}
		m := len(r.Variants) - 1
		if m == 1 && n.Satisfies(spec.MustParse("m=b")) && r.Variants[m].Values[1].When != nil {
			set[n.Name] = append(set[n.Name], r.Variants[m].Values[1].When)
		}
		for _, d := range n.Deps {
			if d.Virtuals != nil {
				provider = d.Node
			}
		}
	}
	for _, a := range set["api"] {
		clashes := func(b *spec.Spec) bool { return !a.Versions.Intersects(b.Versions) }
		possible = possible && !slices.ContainsFunc(set["api"], clashes)
	}
	if provider != nil && provider.External == nil {
		cost[providers] = slices.Index(e.options.Providers["api"], provider.Name)
	}
	for _, n := range all {
		if n.External != nil {
			continue
		}
		r, version, variant := e.recipes[n.Name], versions, variants
		if n == root {
			version, variant = rootVersion, rootVariants
		}
		cost[builds]++
		isChosen := func(v recipe.Version) bool { return v.Version.Equal(n.Version) }
		cost[version] += slices.IndexFunc(r.VersionsByPreference(), isChosen)
		for _, d := range r.Variants {
			have, defined := n.Variants.Get(d.Name)
			odd := defined && !slices.Equal(have.Values, d.Default)
			if odd && !slices.ContainsFunc(set[n.Name], func(s *spec.Spec) bool {
				_, ok := s.Variants.Get(d.Name)
				return ok
			}) {
				cost[variant]++
			}
		}
	}
	return cost, possible
}

func TestAgreesWithBruteForce(t *testing.T) {
	var solvable int
	for seed := range *sites {
		g := generator{rand.New(rand.NewPCG(seed, 0))}
		text := g.site()
		request := "p0" + g.one("", "", "", "@1", "+x") + g.one("", "", "", " ^p2", " ^p3@1", " ^p1~x")
		e := &enumerator{site: newSite(text), root: spec.MustParse(request), nodes: map[string]*spec.Node{}}
		got, err := e.resolve(t, request)
		loaded := maps.Clone(e.loaded)
		e.run(0)
		if (err == nil) != (e.best != nil) {
			t.Fatalf("seed %d: %s: got %v, but the best cost is %v\n%s", seed, request, err, e.best, text)
		}
		if err != nil {
			continue
		}
		solvable++
		for _, n := range spec.PostOrder(spec.AllTypes, got...) {
			e.nodes[n.Name] = n
		}
		// A recipe is not loaded just in case it sets a variant.
		unseen := slices.ContainsFunc(e.bestNames, func(name string) bool { return !loaded[name] })
		if cost, possible := e.cost(got[0]); !possible || !slices.Equal(cost, e.best) && !unseen {
			t.Fatalf("seed %d: %s costs %v, want %v\n%s\n%s", seed, request, cost, e.best, spec.Tree(got...), text)
		} else if !slices.Equal(cost, e.best) {
			t.Logf("seed %d: %s costs %v; with a recipe that was not loaded, %v", seed, request, cost, e.best)
		}
	}
	t.Logf("%d of %d requests can be met", solvable, *sites)
}
