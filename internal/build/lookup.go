package build

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"

	"rcache/buildcache"
	"rcache/cache"
	"rcache/spec"
)

// lookUp finds the nodes that are cached, all at once.
func (b *Builder) lookUp(ctx context.Context, nodes []*spec.Node) error {
	const parallelLookups = 64
	var mu sync.Mutex
	warned := map[*buildcache.Cache]bool{}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelLookups)
	for _, node := range nodes {
		if !hasEntry(node) || b.mustRebuild(node) {
			continue
		}
		group.Go(func() error {
			entry, err := b.cached(ctx, node, func(c *buildcache.Cache, fault error) {
				mu.Lock()
				defer mu.Unlock()
				b.faults[node.Hash] = cmp.Or(b.faults[node.Hash], fault)
				// A fault of the store itself is the same for every package.
				_, ofStore := errors.AsType[*cache.Error](fault)
				if !ofStore || !warned[c] {
					b.Progress.Printf("warning: not counted as cached: %v", fault)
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

// cached returns a node's entry if it verifies, is whole, and was built from
// today's inputs. passOver is told of each other entry of that hash.
func (b *Builder) cached(ctx context.Context, node *spec.Node, passOver func(*buildcache.Cache, error)) (*buildcache.Entry, error) {
	to, err := b.destination(node)
	if err != nil {
		return nil, err
	}
	for _, c := range to.Search {
		if c == to.Push && to.Staging && b.isAssigned(node) {
			continue
		}
		entry, err := c.Find(ctx, buildcache.RefOf(node))
		if err == nil {
			err = b.checkCurrent(ctx, entry, node)
		}
		switch {
		case err == nil:
			return entry, nil
		case ctx.Err() != nil, c == to.Push && errors.Is(err, cache.ErrUnreachable):
			return nil, err
		case !errors.Is(err, cache.ErrNotFound):
			passOver(c, err)
		}
	}
	return nil, nil
}

func (b *Builder) checkCurrent(ctx context.Context, entry *buildcache.Entry, node *spec.Node) error {
	if entry.Withdrawn != "" {
		return fmt.Errorf("%s was withdrawn from %s: %s", entry.Ref, entry.Cache, entry.Withdrawn)
	}
	if !entry.MadeBySpack() && entry.InputDigest != b.Inputs[node].Digest() {
		return fmt.Errorf("%s in %s was built from other recipe inputs than today's", entry.Ref, entry.Cache)
	}
	return entry.CheckPresent(ctx)
}
