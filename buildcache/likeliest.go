package buildcache

import (
	"cmp"
	"context"
	"math"
	"slices"

	"rcache/buildcache/internal/layout"
	"rcache/cache"
	"rcache/spec"
)

// This file guesses which entry of a name someone had before a new one.

// mostCandidates bounds the entries that are read to choose one.
const mostCandidates = 8

// likeliestEntries is likeliestAmong for all the cache's entries of ref's name.
func (c *Cache) likeliestEntries(ctx context.Context, ref Ref) []*Entry {
	var listed []layout.Listed
	if cache.RegistryOf(c.Store) != nil {
		listed, _ = c.place().ReadIndex(ctx, ref.Name) // a registry's listing takes a request for each entry
	} else {
		listed, _ = c.place().List(ctx, ref.Name, "")
	}
	return c.likeliestAmong(ctx, listed, ref)
}

// likeliestAmong returns a few of the listed entries, whoever signed them: those of the versions nearest
// to ref's, and among equals the latest. It leaves out withdrawals and all that it cannot read.
func (c *Cache) likeliestAmong(ctx context.Context, listed []layout.Listed, ref Ref) []*Entry {
	listed = slices.Clone(listed)
	slices.SortFunc(listed, func(a, b layout.Listed) int {
		return cmp.Or(compareNearness(ref.Version, a.Version, b.Version), b.Time.Compare(a.Time))
	})
	entries, _ := layout.Each(listed[:min(len(listed), mostCandidates)], func(l layout.Listed) (*Entry, error) {
		return c.Inspect(ctx, Ref(l.Ref))
	})
	entries = slices.DeleteFunc(entries, func(e *Entry) bool { return e == nil || e.Withdrawn != "" })
	sortByLikelihood(entries, ref) // a copy or a signature gives a pointer a new time
	return entries
}

func sortByLikelihood(entries []*Entry, ref Ref) {
	slices.SortStableFunc(entries, func(a, b *Entry) int {
		return cmp.Or(compareNearness(ref.Version, a.Version, b.Version), b.Built.Compare(a.Built))
	})
}

// compareNearness puts a version itself first, then the lower ones from the highest down, and then the higher ones.
func compareNearness(to, a, b spec.Version) int {
	aIsHigher := a.Compare(to) > 0
	bIsHigher := b.Compare(to) > 0
	if aIsHigher || bIsHigher {
		return a.Compare(b)
	}
	return b.Compare(a)
}

// likeliestBase returns the first of the candidates whose configuration is most like a node's.
// Whoever uses one configuration stays with it from version to version.
func likeliestBase(ctx context.Context, node *spec.Node, candidates []*Entry) *Entry {
	if len(candidates) == 1 {
		return candidates[0]
	}
	distances, _ := layout.Each(candidates, func(e *Entry) (distance, error) {
		other, err := e.Node(ctx)
		if err != nil {
			return distance{variants: math.MaxInt}, nil
		}
		return distanceOf(node, other), nil
	})
	best := 0
	for i, d := range distances {
		isSameVersion := candidates[i].Version.Equal(candidates[best].Version)
		least := distances[best]
		if d.variants < least.variants || d.variants == least.variants && isSameVersion && d.uses < least.uses {
			best = i
		}
	}
	return candidates[best]
}

// A distance counts what differs between two builds of one package.
type distance struct {
	variants int // that both have
	uses     int // direct dependencies, by name and version
}

func distanceOf(node, other *spec.Node) (d distance) {
	for _, variant := range node.Variants {
		if theirs, has := other.Variants.Get(variant.Name); has && !slices.Equal(theirs.Values, variant.Values) {
			d.variants++
		}
	}
	for _, ours := range node.Deps {
		isSame := func(theirs spec.Dep) bool {
			return theirs.Node.Name == ours.Node.Name && theirs.Node.Version.Equal(ours.Node.Version)
		}
		if !slices.ContainsFunc(other.Deps, isSame) {
			d.uses++
		}
	}
	return d
}
