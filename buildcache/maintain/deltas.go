package maintain

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"rcache/buildcache"
	"rcache/buildcache/internal/layout"
	"rcache/cache"
	"rcache/internal/disk/meter"
	"rcache/internal/parallel"
	"rcache/verify"
)

// A delta belongs to the entry whose archive it makes, and holds bytes of no other. It is kept, copied
// and checked with that entry alone, so it goes when that is pruned or withdrawn. Its absence is no fault.

// deltaRole marks the [Object] of a delta. No manifest has a blob of that role.
const deltaRole buildcache.BlobRole = "(delta)"

// DeltaObjects returns the delta that makes an entry's archive, if its pointer names one. A store need not hold it.
func DeltaObjects(e *buildcache.Entry) []Object {
	deltas := e.Deltas()
	if len(deltas) == 0 || deltas[0].Size == 0 {
		return nil
	}
	own := deltas[0]
	return []Object{{Key: layout.BlobKey(own.Digest), Size: own.Size, Role: deltaRole, Digest: own.Digest}}
}

// holdsFiles reports whether an object has the content of the package's files, which not everyone may read.
func (o Object) holdsFiles() bool { return o.Role == buildcache.ArchiveBlob || o.Role == deltaRole }

// writeDelta writes a delta of a store to w, and verifies it on the way.
func (o Object) writeDelta(ctx context.Context, w io.Writer, from cache.Store) error {
	body, err := from.Get(ctx, o.Key, 0, cache.ToEnd)
	if err != nil {
		return err
	}
	defer body.Close()
	_, err = io.Copy(w, verify.NewReader(body, o.Digest, o.Size))
	return err
}

// sendDelta copies a new entry's delta if the destination has its base, or is about to: its readers
// are then likely to have that too. It returns the size of what it has sent.
func (c *copier) sendDelta(ctx context.Context, e *buildcache.Entry, isNew bool) (sent int64) {
	for _, o := range DeltaObjects(e) {
		// The entry is whole without its delta, so no failure here is one of the copy.
		_ = c.sentDeltas.Get(o.Key, func(string) error {
			has, err := c.has(ctx, o)
			switch {
			case err != nil:
				return err
			case has:
				return c.restrict(e, o)
			case !isNew || !c.willHaveArchive(ctx, e.Deltas()[0].From):
				return nil
			case cache.ReadersOf(e.Cache.Store, o.Key).Circle > e.Readers().Circle:
				return nil // a wrong hint must not give away another package's archive
			}
			err = c.send(ctx, e, o)
			if err == nil {
				sent += o.Size
			}
			return err
		})
	}
	return sent
}

func (c *copier) willHaveArchive(ctx context.Context, digest verify.Digest) bool {
	if c.byArchive[digest] != nil {
		return true
	}
	_, err := c.place.Store.Stat(ctx, layout.BlobKey(digest))
	return err == nil
}

// checkBases names each entry that a bundle holds only as a delta, and that the copy could not make.
func (c *copier) checkBases(ctx context.Context, jobs []*copyJob) error {
	const checksAtOnce = 4
	_, errs := parallel.Attempt(checksAtOnce, jobs, func(job *copyJob) (struct{}, error) {
		if !job.entry.IsOnlyDelta(ctx) || !c.admits(job.entry) {
			return struct{}{}, nil
		}
		job.entry = job.entry.Using(&c.Bases)
		if job.asBytes && !c.needsFiles(ctx, job.entry) {
			return struct{}{}, nil
		}
		return struct{}{}, job.entry.CheckBase(ctx)
	})
	return errors.Join(errs...)
}

// needsFiles reports whether the destination would take an entry, and lacks a blob that describes its files.
func (c *copier) needsFiles(ctx context.Context, e *buildcache.Entry) bool {
	if status, _, err := c.compare(ctx, e); err != nil || status == CopySuperseded {
		return false
	}
	return slices.ContainsFunc(blobsOf(e), func(o Object) bool {
		has, _ := c.has(ctx, o) // the copy itself reports a store that fails
		return o.Role.DescribesFiles() && !has
	})
}

// awaitBase lets an entry's base arrive first, so that the entry can be made from it.
func (c *copier) awaitBase(job *copyJob) {
	for _, d := range job.entry.Deltas() {
		// Only a job that comes earlier in the order is sure to have started.
		if base := c.byArchive[d.From]; base != nil && base.position < job.position {
			<-base.done
			return
		}
	}
}

// checkDelta reports a delta that is there and has changed.
func (k *checker) checkDelta(ctx context.Context, r *report) {
	for _, o := range DeltaObjects(r.entry) {
		info, err := k.place.Store.Stat(ctx, o.Key)
		switch {
		case err != nil:
		case info.Size >= 0 && info.Size != o.Size:
			err = fmt.Errorf("it has %d bytes, not %d", info.Size, o.Size)
		case !k.Quick:
			err = o.writeDelta(ctx, meter.Writer(io.Discard, k.Progress), k.place.Store)
		}
		_, isOfStore := errors.AsType[*cache.Error](err)
		switch {
		case err == nil, layout.IsAbsent(err):
		case isOfStore || ctx.Err() != nil:
			r.fault(Unread, err.Error())
		case r.entry.IsOnlyDelta(ctx):
			r.fault(Damaged, fmt.Sprintf("%s: its delta %s: %v", r.Ref, k.place.Store.Location(o.Key), err))
		default:
			r.fault(Unlisted, fmt.Sprintf("%s: its delta %s: %v", r.Ref, k.place.Store.Location(o.Key), err))
			r.bad = append(r.bad, o)
		}
	}
}

// restoreDelta takes a changed delta from another cache, or else deletes it.
func (k *checker) restoreDelta(ctx context.Context, e *buildcache.Entry, o Object) error {
	ofAnySize := o
	ofAnySize.Size = verify.AnySize
	err := ofAnySize.writeDelta(ctx, io.Discard, k.place.Store)
	if err == nil {
		// The blob is sound, and may be another entry's. It is the hint that is wrong.
		_, err = amend(ctx, e, func(p *layout.Pointer) { p.Deltas = nil })
		return err
	}
	if _, hasChanged := errors.AsType[*verify.MismatchError](err); !hasChanged {
		return err
	}
	if k.restoreBlob(ctx, e, o) == nil {
		return nil
	}
	return k.place.Store.Delete(ctx, o.Key)
}
