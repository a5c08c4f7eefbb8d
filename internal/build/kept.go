package build

import (
	"context"
	"fmt"
	"path/filepath"

	"rcache/buildcache"
	"rcache/cache"
	"rcache/internal/install/tree"
	"rcache/spec"
	"rcache/verify"
)

// keptBuilds saves a builder's work while its cache cannot take that.
type keptBuilds struct{ builder *Builder }

// keptCache returns the cache of one node in which its build waits after a failed push.
func (k *keptBuilds) keptCache(node *spec.Node, to *Destination) (*buildcache.Cache, error) {
	dir, err := cache.OpenDir(filepath.Join(k.builder.Places.Root, "unpushed", buildcache.RefOf(node).Folder()))
	policy := to.Cache.Policy
	if to.Unsigned {
		policy = verify.Policy{AllowUnsigned: true}
	}
	return &buildcache.Cache{Store: dir, Policy: policy}, err
}

// keep saves a package whose push failed, and adds to the error where it is.
func (k *keptBuilds) keep(ctx context.Context, pkg buildcache.Package, to *Destination, pushErr error) error {
	kept, err := k.keptCache(pkg.Node, to)
	if err != nil {
		return pushErr
	}
	// A kept build is adopted unseen, so this is its only screening.
	keeper := &buildcache.Publisher{
		Cache: kept, Signer: to.Signer, Unsigned: to.Unsigned, Private: true, Readers: to.Readers, Screen: to.Screen,
		ScreenRecord: to.ScreenRecord,
	}
	if _, err := keeper.Push(ctx, pkg, buildcache.Transfer{Jobs: k.builder.Job.Jobs}); err != nil {
		return pushErr
	}
	return fmt.Errorf("%w\n  The package is kept in %s, and the next build pushes it without building", pushErr, kept)
}

// pushKept returns no entry, and no error, unless a current build of the node was kept.
func (k *keptBuilds) pushKept(ctx context.Context, node *spec.Node, to *Destination) (*buildcache.Entry, error) {
	kept, err := k.keptCache(node, to)
	if err != nil {
		return nil, err
	}
	entry, err := kept.Entry(ctx, buildcache.RefOf(node))
	if err != nil || !k.isCurrent(ctx, node, entry) {
		if ctx.Err() != nil { // an interruption says nothing against it
			return nil, ctx.Err()
		}
		return nil, tree.RemoveTree(kept.String())
	}
	k.builder.progress.Printf("%s: pushing the build that was kept", entry.Ref)
	entry, err = to.Adopt(ctx, entry, k.builder.supersedes(node))
	if err != nil {
		return nil, err
	}
	return entry, tree.RemoveTree(kept.String())
}

// isCurrent reports whether a kept entry is what a build would give now.
func (k *keptBuilds) isCurrent(ctx context.Context, node *spec.Node, entry *buildcache.Entry) bool {
	if entry.InputDigest != k.builder.Plan.Today(node) || k.builder.downloads.checkUsed(ctx, node, entry) != nil {
		return false
	}
	return k.builder.found.checkInputs(ctx, node, entry) == nil && entry.CheckPresent(ctx) == nil
}
