package build

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"rcache/buildcache"
	"rcache/cache"
	"rcache/internal/parallel"
	"rcache/spec"
)

// lookUp finds the nodes that are cached, all at once.
func (b *Builder) lookUp(ctx context.Context, nodes []*spec.Node) error {
	const parallelLookups = 64
	var mu sync.Mutex
	warned := map[*buildcache.Cache]bool{}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelLookups)
	var listings parallel.Memo[*buildcache.Cache, buildcache.BlobSizes]
	checkPresent := func(entry *buildcache.Entry) error {
		sizes := listings.Get(entry.Cache, func(c *buildcache.Cache) buildcache.BlobSizes { return c.ListBlobs(ctx, len(nodes)) })
		return sizes.CheckPresent(ctx, entry)
	}
	for _, node := range nodes {
		if !hasEntry(node) || b.mustRebuild(node) {
			continue
		}
		group.Go(func() error {
			entry, err := b.cached(ctx, node, checkPresent, func(c *buildcache.Cache, fault error) {
				mu.Lock()
				defer mu.Unlock()
				b.faults[node.Hash] = cmp.Or(b.faults[node.Hash], fault)
				// A fault of the store itself is the same for every package.
				_, ofStore := errors.AsType[*cache.Error](fault)
				if !ofStore || !warned[c] {
					b.Progress.Warnf("not counted as cached: %v", fault)
				}
				warned[c] = warned[c] || ofStore
			})
			if entry != nil {
				b.setEntry(entry)
			}
			return err
		})
	}
	return group.Wait()
}

func (b *Builder) mustRebuild(node *spec.Node) bool {
	return b.Rebuild && b.isRoot(node) && (b.Only == nil || b.isAssigned(node))
}

// cached returns a node's entry if it verifies, is whole, was built from today's
// inputs, and no cache supersedes it. passOver is told of each other entry of that hash.
func (b *Builder) cached(ctx context.Context, node *spec.Node, checkPresent func(*buildcache.Entry) error, passOver func(*buildcache.Cache, error)) (*buildcache.Entry, error) {
	to, err := b.destination(node)
	if err != nil {
		return nil, err
	}
	var candidates []*buildcache.Entry
	for _, c := range to.Search {
		if _, down := b.unreachable.Load(c); down || c == to.Push && to.Staging && b.isAssigned(node) {
			continue
		}
		find := c.Find
		if len(candidates) > 0 { // what Spack has written supersedes nothing
			find = c.Entry
		}
		entry, err := find(ctx, buildcache.RefOf(node))
		if err == nil && entry.Withdrawn == "" {
			err = b.checkInputs(entry, node)
		}
		switch {
		case err == nil:
			candidates = append(candidates, entry)
		case ctx.Err() != nil, c == to.Push && errors.Is(err, cache.ErrUnreachable):
			return nil, err
		case errors.Is(err, cache.ErrUnreachable) && len(candidates) > 0:
			b.unreachable.Store(c, true) // or each package would wait for it
			passOver(c, err)
		case !errors.Is(err, cache.ErrNotFound) && len(candidates) == 0:
			passOver(c, err)
		}
	}
	for len(candidates) > 0 {
		entry := buildcache.Latest(candidates)
		if entry.Withdrawn != "" {
			passOver(entry.Cache, entry.Withdrawal())
			break
		}
		err := checkPresent(entry)
		switch {
		case err == nil:
			return entry, nil
		case ctx.Err() != nil, entry.Cache == to.Push && errors.Is(err, cache.ErrUnreachable):
			return nil, err
		}
		passOver(entry.Cache, err)
		candidates = slices.DeleteFunc(candidates, func(e *buildcache.Entry) bool { return e == entry })
	}
	return nil, nil
}

func (b *Builder) checkInputs(entry *buildcache.Entry, node *spec.Node) error {
	if !entry.MadeBySpack() && entry.InputDigest != b.Inputs[node].Digest() {
		return fmt.Errorf("%s in %s was built from other recipe inputs than today's", entry.Ref, entry.Cache)
	}
	return nil
}

func (b *Builder) checkCurrent(ctx context.Context, entry *buildcache.Entry, node *spec.Node) error {
	if entry.Withdrawn != "" {
		return entry.Withdrawal()
	}
	if err := b.checkInputs(entry, node); err != nil {
		return err
	}
	return entry.CheckPresent(ctx)
}
