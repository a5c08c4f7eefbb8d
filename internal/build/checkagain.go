package build

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/dustin/go-humanize/english"

	"rcache/buildcache"
	"rcache/buildcache/masked"
	"rcache/internal/host/pace"
	"rcache/internal/install/tree"
	"rcache/internal/plan"
	"rcache/internal/workspace"
	"rcache/spec"
)

// This file compiles cached packages again, to compare them with their entries.

// The statuses of a package that was compiled to be compared. It may also have Failed.
const (
	Same    Status = "same"
	Differs Status = "differs"
)

// Check resolves the specs in args, or the environment, and compiles the roots again, or with whole every
// package of the graph. Each is built against its cached dependencies. Nothing is published.
// It goes on after a failure, and fails at the end unless all are the same as their entries.
func Check(ctx context.Context, w *workspace.Workspace, args []string, o Options, whole bool) error {
	o.Resolve.ReadOnly = true
	b, err := open(ctx, w, args, o)
	if err != nil {
		return err
	}
	nodes, err := b.findAll(ctx)
	if err != nil {
		return err
	}
	nodes = slices.DeleteFunc(nodes, func(n *spec.Node) bool {
		return !b.found.needsEntry(n) || n.BuildSpec() != nil || !whole && !b.isRoot(n)
	})
	if len(nodes) == 0 {
		return errors.New("there is nothing to check, as only externals are asked for")
	}
	pace.Set(pace.Archives)
	return (&checker{builder: b}).checkAll(ctx, nodes)
}

// A checker compiles cached packages again, and compares.
type checker struct{ builder *Builder }

// checkAll takes dependencies first, as a package cannot be compiled while another build is using its prefix.
func (c *checker) checkAll(ctx context.Context, nodes []*spec.Node) error {
	if err := c.builder.shareCores(); err != nil {
		return err
	}
	defer c.builder.jobs.close()
	done := map[string]chan struct{}{}
	for _, node := range nodes {
		done[node.Hash] = make(chan struct{})
	}
	failures := make([]error, len(nodes))
	statuses := make([]Status, len(nodes))
	var running sync.WaitGroup
	for i, node := range nodes {
		running.Go(func() {
			defer close(done[node.Hash])
			for _, dep := range plan.UsedToBuild(node) {
				if depDone := done[dep.Hash]; depDone != nil {
					<-depDone
				}
			}
			outcome, err := c.checkOne(ctx, node)
			if err == nil {
				statuses[i] = outcome.Status
				c.builder.report(outcome)
			} else if ctx.Err() == nil {
				failures[i] = c.builder.fail(node, err)
			}
		})
	}
	running.Wait()
	if differing := len(slices.DeleteFunc(statuses, func(s Status) bool { return s != Differs })); differing > 0 {
		failures = append(failures, fmt.Errorf("%d of %s came out other than in the cache",
			differing, english.Plural(len(nodes), "package", "")))
	}
	return errors.Join(append(failures, ctx.Err())...)
}

func (c *checker) checkOne(ctx context.Context, node *spec.Node) (Outcome, error) {
	outcome := Outcome{Ref: buildcache.RefOf(node), Status: Same, Log: c.builder.Places.Log(node)}
	for _, needed := range append([]*spec.Node{node}, plan.UsedToBuild(node)...) {
		if c.builder.found.lacks(needed) {
			absence := fmt.Errorf("%s is not cached, and a check builds nothing that is missing", needed.Short())
			return outcome, errors.Join(absence, c.builder.found.faults[needed.Hash])
		}
	}
	outcome.Entry = c.builder.found.entry(node.Hash)
	if drift := c.builder.Plan.Drift(node, outcome.Entry); drift != nil {
		c.builder.progress.Warnf("%s is compiled from today's recipes, though it has drifted: %v", outcome.Ref, drift)
	}
	release, err := c.builder.acquire(ctx)
	if err != nil {
		return outcome, err
	}
	defer release()
	err = c.builder.Places.underFittingRoot(node, func(layout tree.Layout) (err error) {
		outcome.Differences, err = c.compileAndCompare(ctx, node, layout)
		return err
	})
	if len(outcome.Differences) > 0 {
		outcome.Status = Differs
	}
	if !c.builder.mayQuoteLog(node) {
		for i := range outcome.Differences {
			outcome.Differences[i].Detail = ""
		}
	}
	return outcome, err
}

func (c *checker) compileAndCompare(
	ctx context.Context, node *spec.Node, layout tree.Layout,
) ([]masked.Difference, error) {
	release, err := c.builder.holdPrefix(ctx, node, layout)
	if err != nil {
		return nil, err
	}
	defer release()
	made, err := c.builder.compile(ctx, node, layout, "building to compare")
	if err != nil {
		return nil, err
	}
	defer made.remove()
	return c.compare(ctx, node, layout, made)
}

// compare unpacks a node's entry into the stage, which is private, and compares it with what was just built.
func (c *checker) compare(
	ctx context.Context, node *spec.Node, layout tree.Layout, made *compilation,
) ([]masked.Difference, error) {
	how := buildcache.Transfer{Jobs: c.builder.Job.Jobs}
	built := buildcache.Package{
		Dir:      layout.Prefix(buildcache.RefOf(node)),
		Node:     node,
		Prefixes: namedPrefixes(layout, node, made.Result),
	}
	fresh, err := built.Masked(ctx, how)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(made.stage, "cached-")
	if err != nil {
		return nil, err
	}
	entry := c.builder.found.entry(node.Hash)
	cached, err := entry.Masked(ctx, dir, how)
	if err != nil {
		return nil, err
	}
	differences, err := masked.Compare(ctx, cached, fresh)
	if entry.IsForeign() { // Spack's format adds its own records to a package
		differences = slices.DeleteFunc(differences, func(d masked.Difference) bool {
			return d.Change == masked.Removed && strings.HasPrefix(d.Path+"/", ".spack/")
		})
	}
	return differences, err
}
