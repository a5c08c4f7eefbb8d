package build

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"rcache/buildcache"
	"rcache/buildcache/spackcache"
	"rcache/cache"
	"rcache/internal/progress"
	"rcache/verify"
)

// CheckWritable finds out, before a long build, whether a push would be refused.
func (d *Destination) CheckWritable(ctx context.Context) error {
	signer, err := d.Signer()
	if err == nil && d.Format.HasSpack() {
		err = spackcache.CheckWritable(d.Push, signer)
	}
	if err != nil {
		return err
	}
	return d.Push.CheckWritable(ctx)
}

// write pushes a package in the destination's formats, and returns the entry that readers will find.
func (d *Destination) write(ctx context.Context, pkg buildcache.Package, signer verify.Signer, how buildcache.Transfer) (*buildcache.Pushed, error) {
	if !d.Format.HasSpack() {
		pushed, err := d.Push.Push(ctx, pkg, signer, how)
		if err == nil {
			spackcache.WarnIfOutdated(ctx, d.Push, pushed.Ref, pushed.Revision)
		}
		return pushed, err
	}
	if err := spackcache.CheckWritable(d.Push, signer); err != nil {
		return nil, err
	}
	if !d.Format.HasOwn() && !d.hasOwn(ctx, pkg) {
		return spackcache.Push(ctx, d.Push, pkg, signer, how)
	}
	pushed, err := d.Push.Push(ctx, pkg, signer, how)
	if err == nil && pkg.Node.Hash == "" {
		pkg.Node, err = pushed.Node(ctx)
		pkg.InputDigest = pushed.InputDigest
	}
	if err == nil {
		_, err = spackcache.Push(ctx, d.Push, pkg, signer, how)
	}
	return pushed, err
}

// hasOwn finds an entry of our own, which would hide a newer one in Spack's format.
func (d *Destination) hasOwn(ctx context.Context, pkg buildcache.Package) bool {
	if pkg.Node.Hash == "" {
		return false
	}
	_, err := d.Push.Entry(ctx, buildcache.RefOf(pkg.Node))
	return !errors.Is(err, cache.ErrNotFound)
}

// Finish ends a command that may have written Spack's format. It gives the
// entries that format where they lack it, and updates Spack's index once.
func (d *Destination) Finish(ctx context.Context, entries []*buildcache.Entry, jobs int, reporter *progress.Reporter) error {
	if !d.Format.HasSpack() || ctx.Err() != nil {
		return nil
	}
	signer, err := d.Signer()
	if err == nil {
		err = spackcache.CheckWritable(d.Push, signer)
	}
	if err != nil {
		return err
	}
	const parallelConversions = 8
	var group errgroup.Group
	group.SetLimit(parallelConversions)
	for _, entry := range entries {
		group.Go(func() error {
			wrote, err := spackcache.Convert(ctx, d.Push, entry, signer, buildcache.ConvertOptions{Transfer: buildcache.Transfer{Jobs: jobs}})
			if wrote {
				reporter.Printf("%s: converted to Spack's format", entry.Ref)
			}
			return err
		})
	}
	return errors.Join(group.Wait(), spackcache.Announce(ctx, d.Push, signer))
}

// finish leaves out what may not be redistributed, and what Spack can take from another cache.
func (b *Builder) finish(ctx context.Context) error {
	entries := slices.DeleteFunc(slices.Collect(maps.Values(b.knownEntries())), func(e *buildcache.Entry) bool {
		return e.Foreign != nil || e.Private && b.Private != b.Public
	})
	if err := b.Public.Finish(ctx, entries, b.Job.Jobs, b.Progress); err != nil {
		return fmt.Errorf("--format %s: %w", b.Public.Format, err)
	}
	return nil
}
