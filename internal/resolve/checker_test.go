package resolve_test

import (
	"fmt"
	"slices"

	"rcache/internal/recipe"
	"rcache/internal/resolve"
	"rcache/spec"
)

// A checker judges finished graphs by reading each directive against them. It
// shares nothing with the search.
type checker struct {
	recipes resolve.Recipes
	options resolve.Options
	// mentioned holds the ^ dependencies of each root, which its conditions see.
	mentioned map[*spec.Node][]*spec.Node
	faults    []string
}

func check(recipes resolve.Recipes, options resolve.Options, roots []*spec.Spec, nodes []*spec.Node) []string {
	c := &checker{recipes: recipes, options: options, mentioned: map[*spec.Node][]*spec.Node{}}
	for i, n := range nodes {
		own := *roots[i]
		own.Edges = nil
		for _, e := range roots[i].Edges {
			if e.Direct {
				own.Edges = append(own.Edges, e)
			} else if c.holds(n, e.When) {
				c.checkMention(n, e)
			}
		}
		if !c.accepts(n, &own) {
			c.fault(n, "is not %s", &own)
		}
	}
	for _, n := range spec.PostOrder(spec.AllTypes, nodes...) {
		c.checkUnique(n, n)
		if n.External == nil && n.Hash == "" {
			c.checkBuilt(n)
		}
	}
	if options.Unify == resolve.Together {
		c.checkUnique(nodes[0], slices.DeleteFunc(slices.Clone(nodes), builtCompilersIn(nodes))...)
	}
	return c.faults
}

// builtCompilersIn returns the test for a compiler of some graphs that is no external. As a root it may stand apart.
func builtCompilersIn(roots []*spec.Node) func(*spec.Node) bool {
	isCompiler := map[*spec.Node]bool{}
	for _, n := range spec.PostOrder(spec.AllTypes, roots...) {
		for _, d := range n.Deps {
			isCompiler[d.Node] = isCompiler[d.Node] || compiles(d) && d.Node.External == nil
		}
	}
	return func(n *spec.Node) bool { return isCompiler[n] }
}

func (c *checker) fault(n *spec.Node, format string, args ...any) {
	c.faults = append(c.faults, fmt.Sprintf("%s@%s ", n.Name, n.Version)+fmt.Sprintf(format, args...))
}

func (c *checker) checkMention(root *spec.Node, e spec.Edge) {
	for _, n := range slices.Concat(root.Direct(spec.AllTypes), spec.PostOrder(spec.Link|spec.Run, root)) {
		named := n.Name == e.Spec.Name || c.provides(n, e.Spec)
		if named && c.accepts(n, e.Spec) || e.Spec.Hash != "" && n.Satisfies(e.Spec) {
			c.mentioned[root] = append(c.mentioned[root], n)
			return
		}
	}
	c.fault(root, "lacks ^%s", e.Spec)
}

func (c *checker) checkUnique(where *spec.Node, tops ...*spec.Node) {
	seen := map[string]*spec.Node{}
	for _, n := range spec.PostOrder(spec.Link|spec.Run, tops...) {
		if other := seen[n.Name]; other != nil && other.Hash == "" && n.Hash == "" {
			c.fault(where, "links to or runs two of %s", n.Name)
		}
		seen[n.Name] = n
	}
}

func (c *checker) provides(n *spec.Node, virtual *spec.Spec) bool {
	listed := virtual.Name == "libc" || slices.Contains(c.options.Providers[virtual.Name], n.Name)
	if n.External != nil && (n.External.Compiler(virtual.Name) != "" || listed && !c.recipes.Has(n.Name)) {
		return true
	}
	return recipe.Provides(c.recipes)(n, virtual.Name, virtual.Versions)
}

// holds tests a condition, in which ^ and % see only direct dependencies.
func (c *checker) holds(n *spec.Node, s *spec.Spec) bool { return c.matches(n, s, false) }

// accepts tests a constraint, which an external meets on all that it does not state.
func (c *checker) accepts(n *spec.Node, s *spec.Spec) bool { return c.matches(n, s, true) }

func (c *checker) matches(n *spec.Node, s *spec.Spec, constraint bool) bool {
	if s == nil {
		return true
	}
	own := *s
	own.Name, own.Edges = "", nil
	if s.Name != "" && s.Name != n.Name {
		if !c.provides(n, s) {
			return !constraint && c.hasEdge(n, spec.Edge{Spec: s}, false)
		}
		own.Versions = nil
	}
	own.Variants = slices.DeleteFunc(slices.Clone(own.Variants), func(v spec.Variant) bool {
		_, stated := n.Variants.Get(v.Name)
		return constraint && (v.Propagate || n.External != nil && !stated)
	})
	if constraint && n.External != nil {
		own.Arch, own.Flags = spec.Arch{}, nil
		return n.Satisfies(&own)
	}
	lacks := func(e spec.Edge) bool { return !c.hasEdge(n, e, constraint) }
	return n.Satisfies(&own) && !slices.ContainsFunc(s.Edges, lacks)
}

func (c *checker) hasEdge(n *spec.Node, e spec.Edge, constraint bool) bool {
	if !c.holds(n, e.When) {
		return true
	}
	deps := slices.Clone(n.Deps)
	for _, m := range c.mentioned[n] {
		if !e.Direct {
			deps = append(deps, spec.Dep{Node: m})
		}
	}
	r, _ := c.recipes.Recipe(n.Name)
	return slices.ContainsFunc(deps, func(d spec.Dep) bool {
		if e.Direct && r != nil && r.Dialect == spec.Legacy && !compiles(d) ||
			slices.ContainsFunc(e.Virtuals, func(v string) bool { return !slices.Contains(d.Virtuals, v) }) {
			return false
		}
		if d.Node.Name == e.Spec.Name {
			return c.matches(d.Node, e.Spec, constraint)
		}
		hasVersion := constraint || c.forces(d.Node, e.Spec)
		return slices.Contains(d.Virtuals, e.Spec.Name) && hasVersion && c.accepts(d.Node, e.Spec)
	})
}

// forces reports whether a provider leaves a virtual no version outside a range.
func (c *checker) forces(provider *spec.Node, virtual *spec.Spec) bool {
	r, err := c.recipes.Recipe(provider.Name)
	return len(virtual.Versions) == 0 || err == nil && slices.ContainsFunc(r.Provides, func(p recipe.Provision) bool {
		return c.holds(provider, p.When) && slices.ContainsFunc(p.Virtuals, func(v *spec.Spec) bool {
			return v.Name == virtual.Name && v.Versions.Satisfies(virtual.Versions)
		})
	})
}

func compiles(d spec.Dep) bool {
	return slices.ContainsFunc(d.Virtuals, func(v string) bool { return v == "c" || v == "cxx" || v == "fortran" })
}

func (c *checker) checkBuilt(n *spec.Node) {
	r, err := c.recipes.Recipe(n.Name)
	if err != nil {
		c.fault(n, "is built without a recipe: %v", err)
		return
	}
	settings := c.options.Packages[n.Name]
	if settings.Buildable != nil && !*settings.Buildable {
		c.fault(n, "may not be built")
	}
	for _, v := range r.Versions {
		if v.Deprecated && !c.options.Deprecated && v.Version.Equal(n.Version) {
			c.fault(n, "is deprecated")
		}
	}
	c.checkVariants(n, r)
	c.checkDependencies(n, r)
	for _, conflict := range r.Conflicts {
		if !c.holds(n, conflict.When) {
			continue
		}
		rivals := []*spec.Node{n}
		if conflict.Spec.Name != "" && conflict.Spec.Name != n.Name {
			isOther := func(m *spec.Node) bool { return m.Name != conflict.Spec.Name }
			rivals = slices.DeleteFunc(spec.PostOrder(spec.Link|spec.Run, n), isOther)
		}
		if slices.ContainsFunc(rivals, func(m *spec.Node) bool { return c.holds(m, conflict.Spec) }) {
			c.fault(n, "breaks the conflict at %s", conflict.Pos)
		}
	}
	for _, requirement := range slices.Concat(r.Requirements, settings.Require) {
		met := 0
		for _, s := range requirement.Specs {
			if c.accepts(n, s) {
				met++
			}
		}
		if c.holds(n, requirement.When) && (met == 0 || met > 1 && !requirement.AnyOf) {
			c.fault(n, "breaks the requirement at %s", requirement.Pos)
		}
	}
}

// definitions returns the definition that counts for each variant of n.
func (c *checker) definitions(n *spec.Node, r *recipe.Recipe) map[string]recipe.Variant {
	defined := map[string]recipe.Variant{}
	for _, d := range r.Variants {
		if c.holds(n, d.When) {
			defined[d.Name] = d
		}
	}
	return defined
}

func (c *checker) checkVariants(n *spec.Node, r *recipe.Recipe) {
	defined := c.definitions(n, r)
	for _, v := range n.Variants {
		if _, ok := defined[v.Name]; !ok && v.Name != "commit" && v.Name != "dev_path" {
			c.fault(n, "has the undefined variant %s", v)
		}
	}
	for name, d := range defined {
		v, _ := n.Variants.Get(name)
		tooMany := len(v.Values) > 1 && (d.Kind != spec.Multi || slices.Contains(v.Values, "none"))
		if len(v.Values) == 0 || v.Kind != d.Kind || tooMany {
			c.fault(n, "has a malformed %s: %s", name, v)
		}
		for _, text := range v.Values {
			isListed := func(x recipe.Value) bool { return x.Value == text && c.holds(n, x.When) }
			listed := slices.ContainsFunc(d.Values, isListed)
			accepted := d.Accepts != nil && (d.Accepts(text) || slices.Contains(d.Default, text))
			if !listed && !accepted && (len(d.Values) > 0 || d.Accepts != nil) {
				c.fault(n, "may not have %s=%s", name, text)
			}
		}
		if len(d.DisjointSets) > 0 && !slices.ContainsFunc(d.DisjointSets, func(set []string) bool {
			return !slices.ContainsFunc(v.Values, func(text string) bool { return !slices.Contains(set, text) })
		}) {
			c.fault(n, "mixes the sets of %s", v)
		}
	}
}

func (c *checker) checkDependencies(n *spec.Node, r *recipe.Recipe) {
	declared := make([]spec.DepTypes, len(n.Deps))
	for _, want := range r.Dependencies {
		types := want.Types &^ spec.Test
		if types == 0 || !c.holds(n, want.When) {
			continue
		}
		i := slices.IndexFunc(n.Deps, func(d spec.Dep) bool {
			return d.Node.Name == want.Spec.Name || slices.Contains(d.Virtuals, want.Spec.Name)
		})
		if i < 0 || n.Deps[i].Types&types != types || !c.accepts(n.Deps[i].Node, want.Spec) {
			c.fault(n, "lacks %s (%s)", want.Spec, want.Pos)
			continue
		}
		declared[i] |= types
	}
	compiled := slices.ContainsFunc(n.Deps, compiles)
	for i, d := range n.Deps {
		supplied := slices.Contains([]string{"compiler-wrapper", "gcc-runtime", "glibc"}, d.Node.Name)
		implied := compiled && (supplied || r.Dialect == spec.Legacy && compiles(d))
		if !implied && declared[i] != d.Types {
			c.fault(n, "depends on %s (%s) for no reason", d.Node.Name, d.Types)
		}
		lacks := func(language string) bool { return !recipe.Provides(c.recipes)(d.Node, language, nil) }
		if compiles(d) && d.Node.External == nil && slices.ContainsFunc(d.Virtuals, lacks) {
			c.fault(n, "has a compiler that does not provide %s", d.Virtuals)
		}
	}
}
