package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"rcache/buildcache"
	"rcache/cache"
	"rcache/internal/config"
	"rcache/internal/workspace"
	"rcache/spec"
)

// This file has the splices of a plan. The resolver knows nothing of them: it
// is given what a lock's graphs were built as, and its answer is spliced again.

// withoutSplices returns a lock whose roots are as they were built. locked may be nil.
func withoutSplices(locked *spec.Lock) *spec.Lock {
	if locked == nil {
		return nil
	}
	built := &spec.Lock{Roots: slices.Clone(locked.Roots), PackageInputs: locked.PackageInputs}
	for i, root := range built.Roots {
		if root.From == "" {
			built.Roots[i].Node = root.Node.BuiltAs()
		}
	}
	return built
}

// splice gives a plan the splices that its roots have in a lock, which may be nil, and those of the configuration.
func (p *planner) splice(ctx context.Context, plan *Plan, locked *spec.Lock) (*Plan, error) {
	spliced := &spec.Lock{Roots: slices.Clone(plan.Roots), PackageInputs: maps.Clone(plan.PackageInputs)}
	if locked != nil && !p.Refresh && !p.Update {
		restoreSplices(spliced, locked)
	}
	roots := spliced.Nodes()
	for _, asked := range p.w.Config.Splices {
		if !IsPending(asked, roots) {
			continue
		}
		with, err := p.replacement(ctx, asked, roots, spliced)
		if err != nil {
			return nil, fmt.Errorf("%s: the replacement of %s: %w", asked.Pos, asked.Target, err)
		}
		roots, _ = spec.Splice{Target: asked.Target, With: with, Transitive: asked.Transitive}.Apply(roots...)
	}
	for i, root := range spliced.Roots {
		if root.From == "" {
			spliced.Roots[i].Node = roots[i]
		}
	}
	if !hasSplices(spliced) {
		return plan, nil
	}
	// The graphs come from several places, and in a lock that is read again each hash is one node.
	text, err := spliced.MarshalJSON()
	if err != nil {
		return nil, err
	}
	spliced, err = spec.ParseLock(text)
	if err != nil {
		return nil, err
	}
	return p.planSpliced(ctx, spliced, plan.beside)
}

func hasSplices(lock *spec.Lock) bool {
	return slices.ContainsFunc(spec.PostOrder(spec.AllTypes, lock.Nodes()...), isSpliced)
}

func isSpliced(n *spec.Node) bool { return n.BuildSpec() != nil }

// restoreSplices gives each root of a solution the form that it has in a lock.
func restoreSplices(solution, locked *spec.Lock) {
	forms := map[string]*spec.Node{} // by the hash that they were built as
	for _, n := range spec.PostOrder(spec.Link|spec.Run, locked.Nodes()...) {
		if isSpliced(n) {
			forms[n.BuildSpec().Hash] = n
		}
	}
	for i, root := range solution.Roots {
		n := cmp.Or(findRoot(locked, root), forms[root.Node.Hash])
		if n != nil && n.BuiltAs().Hash == root.Node.Hash {
			solution.Roots[i].Node = n
		}
	}
	for _, n := range spec.WithBuildSpecs(solution.Nodes()...) {
		if known := locked.PackageInputs[n.PackageHash]; known != nil {
			solution.PackageInputs[n.PackageHash] = known
		}
	}
}

// IsPending reports whether some root has a target of a splice that is not its replacement yet.
func IsPending(asked config.Splice, roots []*spec.Node) bool {
	isOther := func(n *spec.Node) bool { return !n.BuiltAs().Satisfies(asked.Replacement) }
	return slices.ContainsFunc(roots, func(root *spec.Node) bool {
		return slices.ContainsFunc(spec.Splice{Target: asked.Target}.Targets(root), isOther)
	})
}

// replacement returns the graph that a splice names, and adds to a lock what that is built from.
// A hash names an entry, or else what the rest of the spec resolves to, such as an external.
func (p *planner) replacement(
	ctx context.Context, asked config.Splice, roots []*spec.Node, lock *spec.Lock,
) (*spec.Node, error) {
	want := asked.Replacement
	var missing error
	if want.Hash != "" {
		caches, err := p.w.Caches()
		if err != nil {
			return nil, err
		}
		var node *spec.Node
		node, missing = NewestGraph(ctx, caches, want)
		if missing == nil {
			cached := &spec.Lock{Roots: []spec.Root{{Node: node}}, PackageInputs: lock.PackageInputs}
			return node, RecordCachedInputs(ctx, cached, caches)
		}
		if want.Name == "" || !errors.Is(missing, cache.ErrNotFound) {
			return nil, missing
		}
	}
	open := *want
	open.Hash = ""
	resolver := newPlanner(p.w, p.Options)
	resolver.Refresh = false
	resolver.Test = false
	alone := &request{roots: []spec.Root{{Spec: &open}}, locked: &spec.Lock{}, beside: roots}
	resolved, err := resolver.plan(ctx, alone)
	if err != nil {
		return nil, errors.Join(missing, err)
	}
	node := resolved.Roots[0].Node
	if !strings.HasPrefix(node.Hash, want.Hash) {
		return nil, fmt.Errorf("%w\n  and %s resolves to %s; to take that, leave the hash out",
			missing, &open, node.Short())
	}
	maps.Copy(lock.PackageInputs, resolved.PackageInputs)
	return node, nil
}

// planSpliced returns the Plan of settled graphs with splices. It has the inputs of all that those were built as.
func (p *planner) planSpliced(ctx context.Context, lock *spec.Lock, beside []*spec.Node) (*Plan, error) {
	var built []spec.Root
	for _, n := range spec.WithBuildSpecs(lock.Nodes()...) {
		if !isSpliced(n) {
			built = append(built, spec.Root{Spec: n.Spec(), Node: n})
		}
	}
	settled := newPlanner(p.w, p.Options)
	settled.Refresh = false
	plan, err := settled.plan(ctx, &request{roots: built, locked: lock, beside: beside})
	if err != nil {
		return nil, err
	}
	plan.beside = plan.Whole()
	plan.Roots = lock.Roots
	return plan, nil
}

// Replacement returns what a spec names for a splice into some roots, and reads no recipe. That is the newest
// entry that matches, or an external of the configuration. If both do, the roots must have been built with the entry.
func Replacement(
	ctx context.Context, w *workspace.Workspace, caches buildcache.Set, want *spec.Spec, roots []*spec.Node,
) (*spec.Node, error) {
	if want.Name == "" && want.Hash == "" {
		return nil, fmt.Errorf("%q names no package; start it with a name or a /hash", want)
	}
	external := matchingExternal(w.Config, want, roots[0])
	cached, err := NewestGraph(ctx, caches, want)
	isMissing := errors.Is(err, cache.ErrNotFound)
	switch {
	case isMissing && external == nil:
		return nil, fmt.Errorf("%w\n  and the configuration has no such external", err)
	case isMissing:
		return external, nil
	case err != nil || external == nil:
		return cached, err
	}
	isCached := func(n *spec.Node) bool { return n.Hash == cached.Hash }
	if slices.ContainsFunc(spec.WithBuildSpecs(roots...), isCached) {
		return external, nil
	}
	return nil, fmt.Errorf("%s is both the entry %s and the external %s in %s; add a version or a hash",
		want, cached.Short(), external.Short(), external.External.Prefix)
}

// matchingExternal returns the first external of the configuration that satisfies want, or nil.
func matchingExternal(c *config.Config, want *spec.Spec, user *spec.Node) *spec.Node {
	for _, node := range ConfiguredExternals(c, want.Name, user) {
		asProvider := *want
		asProvider.Name = node.Name
		if node.Satisfies(&asProvider) {
			return node
		}
	}
	return nil
}

// ConfiguredExternals returns the externals of a package, or of the providers of a virtual, as replacements below user.
func ConfiguredExternals(c *config.Config, name string, user *spec.Node) (nodes []*spec.Node) {
	for _, pkg := range append([]string{name}, c.Solver.Providers[name]...) {
		for _, e := range c.Solver.Packages[pkg].Externals {
			if _, isOne := e.Spec.Versions.Single(); isOne && e.Location.Prefix != "" {
				nodes = append(nodes, ExternalNode(e.Spec, e.Location, user))
			}
		}
	}
	return nodes
}

// ExternalNode describes an external below user without its recipe. s has a name and one version.
func ExternalNode(s *spec.Spec, location spec.External, user *spec.Node) *spec.Node {
	node := &spec.Node{Name: s.Name, Namespace: s.Namespace, Arch: user.Arch, Flags: s.Flags, External: &location}
	node.Version, _ = s.Versions.Single()
	for _, v := range s.Variants {
		v.Exact = true
		v.Propagate = false
		node.Variants = node.Variants.With(v)
	}
	spec.HashNodes(node)
	return node
}
