package build

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"rcache/buildcache"
	"rcache/internal/build/replay"
	"rcache/internal/parallel"
	"rcache/spec"
)

// This file finds the earlier builds that a missing package might repeat.

// mostEarlierEntries is how many of a version's latest entries are read in each cache.
const mostEarlierEntries = 64

// An earlierBuild is a trusted entry with the name and version of a missing package.
type earlierBuild struct {
	entry *buildcache.Entry
	// record reads the entry's record once, and fails if that is of no use.
	record func() (*storedRecord, error)
}

type storedRecord struct {
	*replay.Record
	data []byte
}

// earlierBuilds returns one entry for each such build, the likeliest first.
func (r *reuser) earlierBuilds(ctx context.Context, node *spec.Node) []earlierBuild {
	return r.earlier.Get(node.Hash, func(string) []earlierBuild {
		entries := earlierEntries(ctx, r.builder.destination(node).vouchedFor(), node)
		var builds []earlierBuild
		for _, entry := range standingBuilds(entries) {
			builds = append(builds, earlierBuild{entry, sync.OnceValues(func() (*storedRecord, error) {
				return recordOf(ctx, entry)
			})})
		}
		return withLikeOptionsFirst(builds, optionsOf(node))
	})
}

// vouchedFor returns the caches whose files a builder may put its own signature on.
func (d *Destination) vouchedFor() buildcache.Set {
	if d.Staging {
		return without(d.Others, d.Cache)
	}
	return d.Others
}

// earlierEntries passes over what cannot be listed, read or trusted. The lookup has told of those caches.
func earlierEntries(ctx context.Context, caches buildcache.Set, node *spec.Node) []*buildcache.Entry {
	const readsAtOnce = 16
	listings, _ := parallel.Attempt(readsAtOnce, caches, func(c *buildcache.Cache) ([]buildcache.Listed, error) {
		return c.List(ctx, node.Name, "")
	})
	var refs []buildcache.Ref
	for _, listed := range listings {
		listed = slices.DeleteFunc(listed, func(l buildcache.Listed) bool {
			isListed := slices.ContainsFunc(refs, func(r buildcache.Ref) bool { return r.Hash == l.Hash })
			return l.Version.String() != node.Version.String() || l.Hash == node.Hash || isListed
		})
		slices.SortFunc(listed, func(a, b buildcache.Listed) int { return b.Time.Compare(a.Time) })
		for _, l := range listed[:min(len(listed), mostEarlierEntries)] {
			refs = append(refs, l.Ref)
		}
	}
	entries, _ := parallel.Attempt(readsAtOnce, refs, func(ref buildcache.Ref) (*buildcache.Entry, error) {
		return caches.Entry(ctx, ref)
	})
	return slices.DeleteFunc(entries, func(e *buildcache.Entry) bool { return e == nil })
}

// standingBuilds keeps one entry of each build, the latest build first.
// It leaves out a build if any entry that has its files is withdrawn.
func standingBuilds(entries []*buildcache.Entry) (kept []*buildcache.Entry) {
	// A splice was made for other dependencies than it has, and its withdrawal says nothing against the build.
	entries = slices.DeleteFunc(entries, func(e *buildcache.Entry) bool { return e.Derived == buildcache.Spliced })
	latestFirst := func(a, b *buildcache.Entry) int { return b.MadeBy().Built.Compare(a.MadeBy().Built) }
	slices.SortStableFunc(entries, latestFirst)
	for _, entry := range entries {
		isSame := func(other *buildcache.Entry) bool { return other.MadeBy().Is(entry.MadeBy()) }
		withdrawsIt := func(other *buildcache.Entry) bool { return other.Withdrawn != "" && isSame(other) }
		if !slices.ContainsFunc(kept, isSame) && !slices.ContainsFunc(entries, withdrawsIt) {
			kept = append(kept, entry)
		}
	}
	return kept
}

func withLikeOptionsFirst(builds []earlierBuild, options string) []earlierBuild {
	const readsAtOnce = 16
	read := func(e earlierBuild) (*storedRecord, error) { return e.record() }
	records, _ := parallel.Attempt(readsAtOnce, builds, read)
	var like, others []earlierBuild
	for i, earlier := range builds {
		// One of no use keeps its place, so that the latest build gives the reason for a compile.
		if records[i] == nil || records[i].Options == options {
			like = append(like, earlier)
		} else {
			others = append(others, earlier)
		}
	}
	return append(like, others...)
}

func optionsOf(node *spec.Node) string {
	options := spec.Spec{Variants: node.Variants, Flags: node.Flags}
	return options.String() + " " + node.Arch.String()
}

func recordOf(ctx context.Context, entry *buildcache.Entry) (*storedRecord, error) {
	if _, has := entry.Blobs[buildcache.RecordBlob]; !has {
		return nil, errors.New("that build left no record")
	}
	if len(entry.Unmoved) > 0 {
		return nil, fmt.Errorf("a hash or a prefix cannot be replaced in %s", strings.Join(entry.Unmoved, ", "))
	}
	data, err := entry.Blob(ctx, buildcache.RecordBlob)
	if err != nil {
		return nil, err
	}
	record, err := replay.Parse(data)
	if err != nil {
		return nil, err
	}
	if record.Doubt != "" {
		return nil, fmt.Errorf("that build cannot be replayed, as %s", record.Doubt)
	}
	return &storedRecord{record, data}, nil
}

// checkStands fails if an entry's files are gone, or if the build that made them was withdrawn or replaced.
func checkStands(ctx context.Context, caches buildcache.Set, entry *buildcache.Entry) error {
	if maker := entry.MadeBy(); maker.Hash != entry.Hash {
		first, err := caches.Entry(ctx, maker.Ref)
		_, isPruned := errors.AsType[*buildcache.MissingError](err)
		switch {
		case isPruned:
		case err != nil:
			return err
		case first.Withdrawn != "" || !first.MadeBy().Is(maker):
			return fmt.Errorf("%s made its files, and has been withdrawn or replaced", maker.Ref)
		}
	}
	return entry.CheckPresent(ctx)
}

// counterpartsOf returns, by the hash of each package in an entry's graph, the one that takes its place under node.
func counterpartsOf(ctx context.Context, entry *buildcache.Entry, node *spec.Node) (map[string]*spec.Node, error) {
	old, err := entry.Node(ctx)
	if err != nil {
		return nil, err
	}
	labels := replay.Labels(node)
	byLabel := map[string]*spec.Node{}
	for _, n := range spec.PostOrder(spec.AllTypes, node) {
		byLabel[labels[n.Hash]] = n
	}
	counterparts := map[string]*spec.Node{}
	for hash, label := range replay.Labels(old) {
		if byLabel[label] != nil {
			counterparts[hash] = byLabel[label]
		}
	}
	for _, prefix := range entry.Prefixes {
		if prefix.Hash != "" && counterparts[prefix.Hash] == nil {
			return nil, fmt.Errorf("its files name %s, which is no longer in the graph", prefix.Name)
		}
	}
	return counterparts, nil
}
