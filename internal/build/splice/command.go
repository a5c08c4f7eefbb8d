package splice

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"rcache/buildcache"
	"rcache/internal/disk"
	"rcache/internal/install/tree"
	"rcache/internal/plan"
	"rcache/internal/workspace"
	"rcache/spec"
)

// Options say what is spliced in, and where the results go.
type Options struct {
	workspace.PushOptions
	With    string // the replacement, as a spec
	Prefix  string // where the replacement is, if it is an external that no configuration lists
	Replace string // the dependency to replace, as a spec; "" to infer it

	Transitive bool // as in [spec.Splice]
	Force      bool // as in [Splicer]
}

// New returns a splicer for the workspace's install tree.
func New(w *workspace.Workspace, caches buildcache.Set) *Splicer {
	return &Splicer{Caches: caches, Root: w.Config.Root, Jobs: w.Options.Jobs, Progress: w.Progress()}
}

// Specs publishes the graphs that args name with one dependency replaced. The roots come last in the results.
func Specs(ctx context.Context, w *workspace.Workspace, args []string, o Options) ([]Result, error) {
	o.Batch = true
	to, err := w.Publisher(o.PushOptions, w.CacheLocations())
	if err != nil {
		return nil, err
	}
	s := New(w, to.Others)
	s.Force = o.Force
	roots, err := s.rootsOf(ctx, w, args)
	if err != nil {
		return nil, err
	}
	change, err := s.spliceOf(ctx, w, roots, o)
	if err != nil {
		return nil, err
	}
	spliced, madeFrom := change.Apply(roots...)

	// As in a build, what the cache does not admit stays in the home.
	home := sync.OnceValues(func() (*buildcache.Publisher, error) {
		return w.Publisher(workspace.PushOptions{To: w.Home.Cache, Key: o.Key}, w.CacheLocations())
	})
	results, err := s.spliceAll(ctx, spliced, madeFrom, func(c *check) (*buildcache.Entry, error) {
		if to.Admits(c.entry.Name, c.entry.Private) {
			return s.publish(ctx, to, c)
		}
		private, err := home()
		if err != nil {
			return nil, err
		}
		s.Progress.Printf("%s may not go to %s, so it stays in %s", c.node.Short(), to.Cache, private.Cache)
		return s.publish(ctx, private, c)
	})
	results = slices.DeleteFunc(results, func(r Result) bool { return r.Entry == nil })
	_, finishErr := to.Finish(ctx, nil, buildcache.Transfer{Jobs: s.Jobs})
	if err := errors.Join(err, finishErr); err != nil {
		return results, err
	}
	return s.withRoots(ctx, results, spliced)
}

// withRoots adds the roots that needed no new entry, as they have the replacement or were built with it.
func (s *Splicer) withRoots(ctx context.Context, results []Result, roots []*spec.Node) ([]Result, error) {
	for _, root := range spec.Distinct(roots) {
		if slices.ContainsFunc(results, func(r Result) bool { return r.Hash == root.Hash }) {
			continue
		}
		entry, err := s.entry(ctx, root)
		if err != nil {
			return results, err
		}
		results = append(results, Result{Entry: entry})
	}
	return results, nil
}

// rootsOf returns the newest entry that matches each spec in args, or what those match in the environment's lock.
func (s *Splicer) rootsOf(ctx context.Context, w *workspace.Workspace, args []string) ([]*spec.Node, error) {
	specs, locked, err := plan.Wanted(w, args)
	if err != nil {
		return nil, err
	}
	if locked != nil {
		return locked.Nodes(), nil
	}
	var roots []*spec.Node
	for _, want := range specs {
		root, err := plan.NewestGraph(ctx, s.Caches, want)
		if err != nil {
			return nil, err
		}
		roots = append(roots, root)
	}
	return roots, nil
}

// spliceOf finds the replacement that the options name, and what it is to replace.
func (s *Splicer) spliceOf(
	ctx context.Context, w *workspace.Workspace, roots []*spec.Node, o Options,
) (spec.Splice, error) {
	change := spec.Splice{Transitive: o.Transitive}
	with, err := plan.OneSpec([]string{o.With})
	if err != nil {
		return change, fmt.Errorf("--with: %w", err)
	}
	if o.Prefix != "" {
		change.With, err = externalAt(with, o.Prefix, roots[0])
	} else {
		change.With, err = plan.Replacement(ctx, w, s.Caches, with, roots)
	}
	if err != nil {
		return change, err
	}
	if o.Replace != "" {
		change.Target, err = plan.OneSpec([]string{o.Replace})
	} else {
		change.Target, err = s.inferTarget(ctx, w, roots, change.With)
	}
	if err != nil {
		return change, err
	}
	if !hasTarget(roots, change.Target) {
		return change, noTargetError(roots, change.Target.String())
	}
	for _, root := range roots {
		if change.With.Find(root.Name) != nil && hasTarget([]*spec.Node{root}, change.Target) {
			return change, fmt.Errorf("%s cannot go below %s, as it is or needs that", change.With.Short(), root.Name)
		}
	}
	return change, nil
}

func externalAt(want *spec.Spec, dir string, user *spec.Node) (*spec.Node, error) {
	prefix, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if err := tree.CheckRunPath(prefix); err != nil {
		return nil, fmt.Errorf("--prefix %q: %w", dir, err)
	}
	if !disk.Resolves(prefix) {
		return nil, fmt.Errorf("--prefix %s: there is no such folder", dir)
	}
	if _, isOne := want.Versions.Single(); want.Name == "" || !isOne || want.Hash != "" {
		return nil, fmt.Errorf("with --prefix, --with takes NAME@VERSION, and not %s", want)
	}
	return plan.ExternalNode(want, spec.External{Prefix: prefix}, user), nil
}

func hasTarget(roots []*spec.Node, target *spec.Spec) bool {
	return slices.ContainsFunc(roots, func(root *spec.Node) bool {
		return len(spec.Splice{Target: target}.Targets(root)) > 0
	})
}

func noTargetError(roots []*spec.Node, target string) error {
	return fmt.Errorf("%s does not need %s to run; what only served to build it cannot be replaced",
		roots[0].Short(), target)
}

// inferTarget returns the replacement's name if the graphs have it, or else a virtual that it provides.
// With no recipe to ask, that is one for which the configuration names it, or whose provider has its sonames.
func (s *Splicer) inferTarget(
	ctx context.Context, w *workspace.Workspace, roots []*spec.Node, with *spec.Node,
) (*spec.Spec, error) {
	if namesake := (&spec.Spec{Name: with.Name}); hasTarget(roots, namesake) {
		return namesake, nil
	}
	offered, err := s.contentsOf(ctx, with, false)
	if err != nil {
		return nil, err
	}
	var providers []string
	for _, d := range virtualEdges(roots) {
		virtual := &spec.Spec{Name: d.Virtuals[0]}
		if slices.Contains(w.Config.Solver.Providers[virtual.Name], with.Name) {
			return virtual, nil
		}
		if with.Find(d.Node.Name) != nil {
			continue // the replacement uses it too
		}
		current, err := s.contentsOf(ctx, d.Node, false)
		if err != nil {
			return nil, err
		}
		if current != nil && offered != nil && current.resembles(offered) {
			return virtual, nil
		}
		providers = append(providers, virtual.Name)
	}
	if len(providers) == 0 {
		return nil, noTargetError(roots, with.Name)
	}
	return nil, fmt.Errorf("%s does not need %s to run, and no provider of %s has a soname like one of its; "+
		"--replace says what it is to replace", roots[0].Short(), with.Name, strings.Join(providers, ", "))
}

// virtualEdges returns one run edge to each provider of a virtual, but for the C library.
func virtualEdges(roots []*spec.Node) (edges []spec.Dep) {
	for _, node := range spec.TopoOrder(spec.Link|spec.Run, roots...) {
		for _, d := range node.Deps {
			isKnown := slices.ContainsFunc(edges, func(known spec.Dep) bool { return known.Node.Hash == d.Node.Hash })
			if len(d.Virtuals) > 0 && d.Types.Has(spec.Link|spec.Run) && !isKnown && d.Virtuals[0] != "libc" {
				edges = append(edges, d)
			}
		}
	}
	return edges
}

// resembles reports whether two packages have a library of one name, whatever its version.
func (c *contents) resembles(other *contents) bool {
	return slices.ContainsFunc(c.libraries, func(o *object) bool { return len(other.relatives(o.loadName())) > 0 })
}
