package bundle

import (
	"context"
	"errors"
	"io"
	"slices"

	"rcache/buildcache"
	"rcache/buildcache/front"
	"rcache/buildcache/maintain"
	"rcache/cache"
	"rcache/internal/bundle/sourcedelta"
	"rcache/internal/disk/meter"
	"rcache/internal/install/tree"
	"rcache/internal/workspace"
)

// A rebuilding is the part of an extraction that makes whole what a bundle holds as deltas.
// So the folder needs no base, and is as quick to install from after any number of bundles.
type rebuilding struct {
	entries   []*buildcache.Entry
	deltaKeys map[string]bool
	sources   map[string]*sourcedelta.Spooled // by path
}

// prepare finds all the bases, and names each that is missing or has changed. It writes nothing to dir.
func (r *rebuilding) prepare(
	ctx context.Context, w *workspace.Workspace, from *cache.Bundle, c *Contents, pointers []File, dir string,
) error {
	folder, err := cache.OpenDir(dir)
	if err != nil {
		return err
	}
	caches, _ := w.Caches() // one that cannot be opened has no base to offer
	bases := &buildcache.Bases{
		Installed: tree.BasesIn(w.Config.Root),
		Caches:    slices.Concat(buildcache.Set{{Store: folder}}, w.CachesOnDisk(), caches),
		Jobs:      w.Options.Jobs,
	}
	written := byPath(pointers)
	r.deltaKeys = map[string]bool{}
	var errs []error
	for _, listed := range c.Entries {
		if _, isWritten := written[listed.Key]; !isWritten || listed.Original.IsZero() {
			continue
		}
		e, err := (&buildcache.Cache{Store: from}).Inspect(ctx, listed.Ref)
		if err != nil {
			return err
		}
		if !e.IsOnlyDelta(ctx) {
			continue
		}
		e = e.Using(bases)
		r.entries = append(r.entries, e)
		r.deltaKeys[front.BlobKey(e.Deltas()[0].Digest)] = true
		errs = append(errs, e.CheckBase(ctx))
	}
	r.sources = map[string]*sourcedelta.Spooled{}
	for _, f := range c.Files {
		if f.Omitted || f.Delta == nil {
			continue
		}
		made, err := makeSource(ctx, from, folder, f)
		if err == nil {
			r.sources[f.Path] = made
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

func (r *rebuilding) close() {
	for _, source := range r.sources {
		source.Close()
	}
}

// isDelta reports a member that is of no use once its entry is whole.
func (r *rebuilding) isDelta(f File) bool {
	return r.deltaKeys[f.Path]
}

// writeBlobs writes those that the deltas stand for.
func (x *extraction) writeBlobs(ctx context.Context) error {
	for _, e := range x.rebuilt.entries {
		x.inBundle[front.ArchiveKey(e)] = e.Readers()
		for _, o := range maintain.Objects(e) {
			info, err := x.root.Stat(o.Key)
			if !o.Role.DescribesFiles() || err == nil && info.Size() == o.Size {
				continue
			}
			fill := func(w io.Writer) error { return o.Write(ctx, meter.Writer(w, x.progress), e) }
			if err := x.write(File{Path: o.Key}, fill); err != nil {
				return err
			}
		}
	}
	return nil
}
