package build

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"rcache/buildcache"
	"rcache/cache"
	"rcache/internal/plan"
	"rcache/internal/progress"
	"rcache/spec"
)

// A Survey is what the caches have of a graph.
type Survey struct {
	// Nodes has each package once, dependencies first.
	// A missing one that only served to build a cached one is left out.
	Nodes []*spec.Node
	// Missing are those of Nodes that must be built.
	Missing []*spec.Node
	// Entries has those that are cached, and Faults why a missing one does not count or cannot be built, both by hash.
	Entries map[string]*buildcache.Entry
	Faults  map[string]error

	// Refusal is set if a missing package has drifted, so that no build may start.
	Refusal error
}

// Survey looks all packages up at once, and reads no archive. It says which have drifted.
func (b *Builder) Survey(ctx context.Context) (*Survey, error) {
	find := b.findAll
	if b.Only != nil {
		find = b.findOnly
	}
	nodes, err := find(ctx)
	if err != nil {
		return nil, err
	}
	survey := &Survey{Nodes: nodes, Entries: b.found.all(), Faults: map[string]error{}}
	for _, node := range nodes {
		if b.found.lacks(node) {
			survey.Missing = append(survey.Missing, node)
			survey.Faults[node.Hash] = b.found.faults[node.Hash]
		}
	}
	warnOfFaults(b.progress, survey)
	b.judgeDrift(survey)
	return survey, nil
}

func warnOfFaults(reporter *progress.Reporter, survey *Survey) {
	storeTold := false // a fault of a store itself is the same for every package
	for _, node := range survey.Missing {
		fault := survey.Faults[node.Hash]
		_, isOfStore := errors.AsType[*cache.Error](fault)
		isWanted := errors.Is(fault, errRebuild) || errors.Is(fault, errEdited)
		if fault == nil || isWanted || isOfStore && storeTold {
			continue
		}
		storeTold = storeTold || isOfStore
		reporter.Warnf("not counted as cached: %v", fault)
	}
}

// judgeDrift notes the cached packages that have drifted, and refuses to build any that has.
func (b *Builder) judgeDrift(survey *Survey) {
	var cached []string
	var refusals strings.Builder
	for _, node := range survey.Nodes {
		if !b.found.needsEntry(node) {
			continue
		}
		if entry := survey.Entries[node.Hash]; entry != nil {
			if b.Plan.Drift(node, entry) != nil {
				cached = append(cached, node.Name)
			}
			continue
		}
		if drift := b.Plan.Drift(node, b.found.standingEntry(node.Hash)); drift != nil {
			survey.Faults[node.Hash] = fmt.Errorf("it has drifted, and needs --refresh: %w", drift)
			fmt.Fprintf(&refusals, "\n  %s: %v", buildcache.RefOf(node), drift)
		}
	}
	if refusals.Len() > 0 {
		survey.Refusal = fmt.Errorf("nothing was built: these packages need a build, but have drifted from the "+
			"inputs that their hashes name:%s\n--refresh gives a lock the hashes of today's recipes, and keeps its "+
			"versions; or go back to the recipes that it was made with", &refusals)
	} else if len(cached) > 0 && b.Only == nil {
		noteDrift(b.progress, cached)
	}
}

func noteDrift(reporter *progress.Reporter, names []string) {
	const mostNamed = 5
	count := english.Plural(len(names), "package has", "packages have")
	if len(names) > mostNamed {
		names = append(names[:mostNamed], "...")
	}
	reporter.Notef("%s drifted from today's recipes (%s); the cached builds stay until you give --refresh",
		count, strings.Join(names, ", "))
}

func (b *Builder) findAll(ctx context.Context) ([]*spec.Node, error) {
	nodes := Distinct(b.Plan.Nodes()...)
	if err := b.lookUp(ctx, nodes); err != nil {
		return nil, err
	}
	return b.found.withoutUnneeded(nodes), nil
}

// findOnly looks up no more than the builds of Only use. What stays in a home
// cannot come from another builder, so that is built here if it is missing.
func (b *Builder) findOnly(ctx context.Context) ([]*spec.Node, error) {
	mine := map[string]bool{}
	asked := map[string]bool{}
	for added := b.Only; len(added) > 0; {
		var fresh []*spec.Node
		for _, node := range added {
			mine[node.Hash] = true
			for _, n := range append(plan.UsedToBuild(node), node) {
				if !asked[n.Hash] {
					asked[n.Hash] = true
					fresh = append(fresh, n)
				}
			}
		}
		if err := b.lookUp(ctx, fresh); err != nil {
			return nil, err
		}
		added = slices.DeleteFunc(fresh, func(n *spec.Node) bool { return mine[n.Hash] || !b.found.lacks(n) })
		for _, node := range added {
			if !b.StaysInHome(node) {
				return nil, b.notMineError(node)
			}
		}
	}
	return slices.DeleteFunc(Distinct(b.Only...), func(n *spec.Node) bool { return !mine[n.Hash] }), nil
}

func (b *Builder) notMineError(node *spec.Node) error {
	err := fmt.Errorf("%s is not in %s, and it is not this job's to build; run the job that builds it, or plan again",
		node.Short(), b.Public.Others)
	return errors.Join(b.found.faults[node.Hash], err)
}

// Distinct lists the nodes under roots and their build specs, dependencies first and each hash once.
func Distinct(roots ...*spec.Node) []*spec.Node {
	return spec.Distinct(spec.WithBuildSpecs(roots...))
}

// isAssigned reports whether a node is one of Only.
func (b *Builder) isAssigned(node *spec.Node) bool {
	return slices.ContainsFunc(b.Only, func(n *spec.Node) bool { return n.Hash == node.Hash })
}
