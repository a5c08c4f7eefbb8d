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

// kept returns the cache of one node in which its build waits after a failed push.
func (b *Builder) kept(node *spec.Node, to *Destination) (*buildcache.Cache, error) {
	dir, err := cache.OpenDir(filepath.Join(b.Places.Root, "unpushed", buildcache.RefOf(node).Folder()))
	policy := to.Push.Policy
	if signer, noKey := to.Signer(); signer == nil && noKey == nil { // the build is pushed unsigned
		policy = verify.Policy{AllowUnsigned: true}
	}
	return &buildcache.Cache{Store: dir, Policy: policy}, err
}

// keep saves a package whose push failed, and adds to the error where it is.
func (b *Builder) keep(ctx context.Context, pkg buildcache.Package, to *Destination, pushErr error) error {
	signer, _ := to.Signer() // it was checked before the build
	kept, err := b.kept(pkg.Node, to)
	if err == nil {
		_, err = kept.Push(ctx, pkg, signer, buildcache.Transfer{Jobs: b.Job.Jobs})
	}
	if err != nil {
		return pushErr
	}
	return fmt.Errorf("%w\n  The package is kept in %s, and the next build pushes it without building", pushErr, kept)
}

// pushKept returns no entry, and no error, unless a current build of the node was kept.
func (b *Builder) pushKept(ctx context.Context, node *spec.Node) (*buildcache.Entry, error) {
	to, err := b.destination(node)
	if err != nil {
		return nil, err
	}
	kept, err := b.kept(node, to)
	if err != nil {
		return nil, err
	}
	entry, err := kept.Entry(ctx, buildcache.RefOf(node))
	if err != nil || b.checkCurrent(ctx, entry, node) != nil {
		if ctx.Err() != nil { // an interruption says nothing against it
			return nil, ctx.Err()
		}
		return nil, tree.RemoveTree(kept.String())
	}
	signer, _ := to.Signer()
	b.Progress.Printf("%s: pushing the build that was kept", entry.Ref)
	if entry, err = to.Push.Adopt(ctx, entry, signer, b.mustRebuild(node), to.Search...); err != nil {
		return nil, err
	}
	return entry, tree.RemoveTree(kept.String())
}
