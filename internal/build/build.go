// Package build brings caches up to date with a resolved graph: it finds what
// they lack, builds that under a padded root, and signs and pushes the result.
//
// Recipes run in a child process (package phases). Keys and credentials stay in this one.
package build

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"rcache/buildcache"
	"rcache/internal/buildapi"
	"rcache/internal/inputs"
	"rcache/internal/phases"
	"rcache/internal/progress"
	"rcache/internal/recipe"
	"rcache/internal/stage"
	"rcache/spec"
	"rcache/verify"
)

// A Builder builds one graph.
type Builder struct {
	Lock   *spec.Lock
	Inputs map[*spec.Node]inputs.List

	Recipes recipe.Finder
	Job     phases.Job // what the jobs of all packages share
	Stager  *stage.Stager
	Places  Places

	// Public takes what is built, and Private what a recipe forbids to redistribute.
	Public, Private *Destination

	Rebuild  bool // build the roots even if they are cached
	Progress *progress.Reporter
	Report   func(Outcome) // is told of each package, dependencies first

	entries map[string]*buildcache.Entry // by hash
}

// A Destination is where packages are looked for and pushed to.
type Destination struct {
	Search buildcache.Set
	Push   *buildcache.Cache

	// Signer is called only when there is something to push, as it may make a key.
	Signer func() (verify.Signer, error)
}

// A Status is what became of a package.
type Status string

// The statuses. External also stands for the compiler wrapper, which is rcache itself.
const (
	Built    Status = "built"
	Cached   Status = "cached"
	External Status = "external"
	Failed   Status = "failed"
)

// An Outcome is the result for one package.
type Outcome struct {
	buildcache.Ref
	Status Status `json:"status"`
	Log    string `json:"log,omitempty"`
	Error  string `json:"error,omitempty"`
}

// hasEntry reports whether a node is built and cached at all.
func hasEntry(n *spec.Node) bool { return n.External == nil && n.Name != buildapi.WrapperName }

// Run builds what the caches lack, stops at the first failure, and returns the
// entry of every package by hash.
func (b *Builder) Run(ctx context.Context) (map[string]*buildcache.Entry, error) {
	var nodes []*spec.Node
	seen := map[string]bool{}
	for _, node := range spec.PostOrder(spec.AllTypes, b.Lock.Nodes()...) {
		if !seen[node.Hash] {
			seen[node.Hash] = true
			nodes = append(nodes, node)
		}
	}
	if err := b.lookUp(ctx, nodes); err != nil {
		return nil, err
	}
	nodes = b.withoutUnneeded(nodes)
	missing := slices.DeleteFunc(slices.Clone(nodes), func(n *spec.Node) bool { return !b.lacks(n) })
	if err := b.checkAhead(ctx, missing); err != nil {
		return nil, err
	}
	for _, node := range nodes {
		outcome := Outcome{Ref: buildcache.RefOf(node), Status: Cached}
		switch {
		case !hasEntry(node):
			outcome.Status = External
		case b.lacks(node):
			var err error
			if outcome.Status, err = b.build(ctx, node); err != nil {
				return nil, b.fail(node, err)
			}
			if outcome.Status == Built {
				outcome.Log = b.Places.log(node)
			}
		}
		b.Report(outcome)
	}
	return b.entries, nil
}

func (b *Builder) lacks(n *spec.Node) bool { return hasEntry(n) && b.entries[n.Hash] == nil }

// withoutUnneeded drops the missing packages that only served to build one that is cached.
func (b *Builder) withoutUnneeded(nodes []*spec.Node) []*spec.Node {
	needed := map[string]bool{}
	for _, root := range b.Lock.Nodes() {
		needed[root.Hash] = true
	}
	for _, node := range slices.Backward(nodes) {
		for _, dep := range node.Deps {
			if needed[node.Hash] && (b.lacks(node) || dep.Types.Has(spec.Link|spec.Run)) {
				needed[dep.Node.Hash] = true
			}
		}
	}
	return slices.DeleteFunc(nodes, func(n *spec.Node) bool { return b.lacks(n) && !needed[n.Hash] })
}

// fail reports a package as failed, and returns err with the package's name.
func (b *Builder) fail(node *spec.Node, err error) error {
	outcome := Outcome{Ref: buildcache.RefOf(node), Status: Failed, Error: err.Error()}
	if failure, ok := errors.AsType[*Failure](err); ok {
		outcome.Log, outcome.Error = failure.Log, failure.Cause.Error()
	}
	b.Report(outcome)
	return fmt.Errorf("cannot build %s: %w", outcome.Ref, err)
}

// checkAhead finds, before the first build, whatever would waste the builds:
// no key, no right to push, or a source that cannot be had.
func (b *Builder) checkAhead(ctx context.Context, missing []*spec.Node) error {
	checked := map[*Destination]bool{}
	for _, node := range missing {
		to, err := b.destination(node)
		if err != nil {
			return err
		}
		if checked[to] {
			continue
		}
		checked[to] = true
		if _, err := to.Signer(); err != nil {
			return err
		}
		if err := to.Push.CheckWritable(ctx); err != nil {
			return err
		}
	}

	const parallelFetches = 16
	errs := make([]error, len(missing))
	var group errgroup.Group
	group.SetLimit(parallelFetches)
	for i, node := range missing {
		group.Go(func() error {
			errs[i] = b.Stager.Fetch(ctx, node, b.Lock.Nodes()...)
			return nil
		})
	}
	_ = group.Wait() // the errors are in errs, so that all missing sources are named at once
	if err := ctx.Err(); err != nil {
		return err
	}
	for i, err := range errs {
		if err != nil {
			errs[i] = b.fail(missing[i], err)
		}
	}
	return errors.Join(errs...)
}

func (b *Builder) destination(node *spec.Node) (*Destination, error) {
	r, err := recipe.Of(b.Recipes, node)
	if err != nil {
		return nil, err
	}
	if _, binary := r.Redistributable(node); !binary {
		return b.Private, nil
	}
	return b.Public, nil
}
