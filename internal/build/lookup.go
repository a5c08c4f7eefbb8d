package build

import (
	"context"
	"errors"
	"slices"
	"strings"

	"rcache/buildcache"
	"rcache/cache"
	"rcache/spec"
)

// These are the faults of good entries that the user wants replaced.
var (
	errRebuild = errors.New("--rebuild asks for it")
	errEdited  = errors.New("a folder that it is developed in, or built on, has changed")
)

func (b *Builder) mustRebuild(node *spec.Node) bool {
	return b.Rebuild && b.isRoot(node) && (b.Only == nil || b.isAssigned(node))
}

// lookUp records which of some nodes are cached.
// They come after their dependencies, unless those were looked up before.
func (b *Builder) lookUp(ctx context.Context, nodes []*spec.Node) error {
	nodes = slices.DeleteFunc(slices.Clone(nodes), func(n *spec.Node) bool { return !b.found.needsEntry(n) })
	sightings, err := b.ask(ctx, nodes)
	if err != nil {
		return err
	}
	for _, node := range nodes {
		s := sightings[node.Hash]
		if b.developed[node.Hash] && s.entry != nil && s.fault == nil {
			s.fault = b.stamps.checkNotEdited(node, s.entry)
		}
		if s.entry != nil && s.fault == nil {
			s.fault = b.downloads.checkUsed(ctx, node, s.entry)
		}
		b.found.record(node.Hash, s)
	}
	if !b.found.areAllPlain(nodes) {
		for _, node := range nodes {
			if entry := b.found.entry(node.Hash); entry != nil {
				b.found.record(node.Hash, sighting{entry, b.found.checkInputs(ctx, node, entry)})
			}
		}
	}
	return ctx.Err()
}

// ask looks nodes up as an install would, all at once. It fails only where no build could follow.
func (b *Builder) ask(ctx context.Context, nodes []*spec.Node) (map[string]sighting, error) {
	type query struct {
		to        *Destination
		noStaging bool
	}
	refs := map[query][]buildcache.Ref{}
	for _, node := range nodes {
		to := b.destination(node)
		q := query{to, to.Staging && b.isAssigned(node)}
		refs[q] = append(refs[q], buildcache.RefOf(node))
	}
	sightings := make(map[string]sighting, len(nodes))
	for q, asked := range refs {
		caches := q.to.Others
		if q.noStaging {
			caches = without(caches, q.to.Cache)
		}
		entries, errs := caches.Installable(ctx, asked)
		for i, ref := range asked {
			s := q.to.asShared(ctx, caches, sighting{entries[i], errs[i]})
			if q.to.isFatal(s.fault) {
				return nil, s.fault
			}
			if _, isMissing := errors.AsType[*buildcache.MissingError](s.fault); isMissing {
				s.fault = nil
			}
			sightings[ref.Hash] = s
		}
	}
	for _, node := range nodes {
		if s := sightings[node.Hash]; s.entry != nil && b.mustRebuild(node) {
			sightings[node.Hash] = sighting{s.entry, errRebuild}
		}
	}
	return sightings, ctx.Err()
}

func without(caches buildcache.Set, c *buildcache.Cache) buildcache.Set {
	isSame := func(other *buildcache.Cache) bool { return other.String() == c.String() }
	return slices.DeleteFunc(slices.Clone(caches), isSame)
}

// asShared keeps an entry of the home's cache only if the others have that
// package too, since what only the home has is of no use to those who read them.
func (d *Destination) asShared(ctx context.Context, caches buildcache.Set, s sighting) sighting {
	if d.unshared == nil || s.fault != nil || s.entry.Cache.String() != d.unshared.String() {
		return s
	}
	entries, errs := without(caches, d.unshared).Installable(ctx, []buildcache.Ref{s.entry.Ref})
	if errs[0] != nil {
		return sighting{entries[0], errs[0]}
	}
	return s
}

// isFatal reports a fault after which a package must not count as missing: the cache to
// push to cannot be reached, or another cannot be used as it is configured.
func (d *Destination) isFatal(fault error) bool {
	ofStore, ok := errors.AsType[*cache.Error](fault)
	isOwnOutage := ok && errors.Is(fault, cache.ErrUnreachable) && strings.HasPrefix(ofStore.Location, d.Cache.String())
	return isOwnOutage || errors.Is(fault, cache.ErrMisconfigured)
}

// builtMeanwhile looks a node up again, after a wait.
func (b *Builder) builtMeanwhile(ctx context.Context, node *spec.Node) (*buildcache.Entry, error) {
	if b.mustRebuild(node) {
		return nil, nil
	}
	err := b.lookUp(ctx, []*spec.Node{node})
	return b.found.entry(node.Hash), err
}
