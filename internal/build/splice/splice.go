// Package splice puts another library under packages that are built already. It checks from their ELF
// files that they will run with it, and publishes each under a new hash over the archive that it has.
// It reads no recipe. docs/splicing.md has the rules.
package splice

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"rcache/buildcache"
	"rcache/internal/host"
	"rcache/internal/parallel"
	"rcache/internal/progress"
	"rcache/spec"
)

// A Splicer checks and publishes spliced nodes. It is safe for concurrent use, and reads each package once.
type Splicer struct {
	Caches buildcache.Set
	// Known, if set, returns the entry of a hash if that is at hand.
	Known func(hash string) *buildcache.Entry
	// Root is the install tree that the results must fit into, if the old packages did.
	Root string
	// Force turns what does not fit into a warning.
	Force    bool
	Jobs     int
	Progress *progress.Reporter

	// bases has, by the hash of a node that is not published yet, the node whose entry has its files.
	bases    map[string]*spec.Node
	entries  parallel.Memo[string, *buildcache.Entry]
	contents parallel.Memo[contentsKey, *contents]
}

var systemFolders = sync.OnceValue(host.LoaderFolders)

// ErrMisfit marks a replacement with which some package would not run, or would still run the old code.
var ErrMisfit = errors.New("the replacement does not fit")

// misfitError lists the first few causes, or returns nil if there are none.
func misfitError(causes []string) error {
	const mostShown = 12
	if len(causes) == 0 {
		return nil
	}
	text := strings.Join(causes[:min(len(causes), mostShown)], "\n  ")
	if len(causes) > mostShown {
		text += fmt.Sprintf("\n  and %d more", len(causes)-mostShown)
	}
	return fmt.Errorf("%w:\n  %s", ErrMisfit, text)
}

func (s *Splicer) entry(ctx context.Context, node *spec.Node) (*buildcache.Entry, error) {
	if s.Known != nil {
		if entry := s.Known(node.Hash); entry != nil {
			return entry, nil
		}
	}
	return s.entries.Try(node.Hash, func() (*buildcache.Entry, error) {
		return s.Caches.Entry(ctx, buildcache.RefOf(node))
	})
}

// baseOf returns the node whose entry has the files of another.
func (s *Splicer) baseOf(node *spec.Node) *spec.Node {
	if base := s.bases[node.Hash]; base != nil {
		return base
	}
	return node
}

// Splice checks and publishes one spliced node. Its build spec and all that it needs to run must have entries.
// supersede is as in [buildcache.Package].
func (s *Splicer) Splice(
	ctx context.Context, to *buildcache.Publisher, node *spec.Node, supersede bool,
) (*buildcache.Entry, error) {
	c, err := s.check(ctx, node, node.BuildSpec())
	if err != nil {
		return nil, err
	}
	if err := s.judge(c); err != nil {
		return nil, err
	}
	c.supersedes = supersede
	return s.publish(ctx, to, c)
}

// judge gives each warning of some checks once, and returns their faults as one error.
func (s *Splicer) judge(checks ...*check) error {
	var faults, warnings []string
	for _, c := range checks {
		faults = append(faults, c.faults...)
		warnings = append(warnings, c.warnings...)
	}
	slices.Sort(warnings)
	for _, warning := range slices.Compact(warnings) {
		s.Progress.Warnf("%s", warning)
	}
	err := misfitError(faults)
	if err != nil && s.Force {
		s.Progress.Warn(err)
		return nil
	}
	return err
}

func (s *Splicer) publish(ctx context.Context, to *buildcache.Publisher, c *check) (*buildcache.Entry, error) {
	if unmoved := c.entry.Unmoved; len(unmoved) > 0 {
		s.Progress.Warnf("%s: a splice may not reach the hash or the prefix in %s; try the package first",
			c.entry.Ref, strings.Join(unmoved, ", "))
	}
	pkg := buildcache.Package{Node: c.node, Externals: c.externals, Supersede: c.supersedes}
	for _, dep := range c.closure {
		if dep.External != nil {
			continue
		}
		entry, err := s.entry(ctx, s.baseOf(dep))
		if err != nil {
			return nil, err
		}
		// A spliced dependency has the inputs and the archive of its base.
		used := *entry
		used.Ref = buildcache.RefOf(dep)
		pkg.BuiltWith = append(pkg.BuiltWith, &used)
	}
	return to.Derive(ctx, c.entry, pkg, c.counterparts)
}

// A Result is one package of a spliced graph that differs from the graph it was made of.
type Result struct {
	*buildcache.Entry
	Fresh bool // false if a cache had it already
}

// spliceAll gives entries to the new nodes below some roots, dependencies first, if all of them fit.
// madeFrom is that of [spec.Splice.Apply]. publish returns the entry that it has written.
func (s *Splicer) spliceAll(
	ctx context.Context, roots []*spec.Node, madeFrom map[*spec.Node]*spec.Node,
	publish func(*check) (*buildcache.Entry, error),
) ([]Result, error) {
	var nodes []*spec.Node
	var refs []buildcache.Ref
	s.bases = map[string]*spec.Node{}
	for _, node := range spec.Distinct(spec.PostOrder(spec.Link|spec.Run, roots...)) {
		for base := madeFrom[node]; base != nil; base = madeFrom[base] {
			s.bases[node.Hash] = base
		}
		if s.bases[node.Hash] != nil {
			nodes = append(nodes, node)
			refs = append(refs, buildcache.RefOf(node))
		}
	}
	checks, errs := parallel.Attempt(max(s.Jobs, 2), nodes, func(node *spec.Node) (*check, error) {
		return s.check(ctx, node, s.baseOf(node))
	})
	for _, err := range errs {
		if err != nil {
			return nil, err
		}
	}
	if err := s.judge(checks...); err != nil {
		return nil, err
	}

	cached, lacks := s.Caches.Installable(ctx, refs)
	results := make([]Result, len(nodes))
	err := inOrder(ctx, nodes, func(i int) (err error) {
		if lacks[i] == nil && cached[i].MadeBy().Is(checks[i].entry.MadeBy()) {
			results[i].Entry = cached[i]
			return nil
		}
		checks[i].supersedes = cached[i] != nil
		results[i].Fresh = true
		results[i].Entry, err = publish(checks[i])
		return err
	})
	return results, err
}

// inOrder calls do with the position of each node, many at once, but after its calls for the node's
// dependencies. So no entry appears before those that it needs. nodes has dependencies first.
func inOrder(ctx context.Context, nodes []*spec.Node, do func(position int) error) error {
	const atOnce = 32
	positions := make([]int, len(nodes))
	done := map[string]chan struct{}{}
	for i, node := range nodes {
		positions[i] = i
		done[node.Hash] = make(chan struct{})
	}
	return parallel.ForEach(ctx, atOnce, positions, func(ctx context.Context, i int) error {
		for _, d := range nodes[i].Deps {
			if done[d.Node.Hash] == nil {
				continue
			}
			select {
			case <-done[d.Node.Hash]:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		if err := do(i); err != nil {
			return err
		}
		close(done[nodes[i].Hash])
		return nil
	})
}
