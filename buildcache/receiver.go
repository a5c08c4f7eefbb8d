package buildcache

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"

	"rcache/buildcache/archive"
	"rcache/buildcache/internal/layout"
	"rcache/cache"
	"rcache/internal/disk/meter"
	"rcache/verify"
)

// This file has the order in which a receiver tries the ways to an entry: those that are quicker than
// the whole blob, then the whole blob, and if the cache has lost or never had that, any way at all.

// storedBlob reads each of the smaller blobs once, as the table is needed both in itself and for the archive.
func (r *receiver) storedBlob(ctx context.Context, role BlobRole) ([]byte, error) {
	if known, isKnown := r.blobs.Load(role); isKnown {
		return known.([]byte), nil
	}
	stored, err := r.fetchBlob(ctx, role)
	if err == nil {
		r.blobs.Store(role, stored)
	}
	return stored, err
}

func (r *receiver) fetchBlob(ctx context.Context, role BlobRole) ([]byte, error) {
	if quick := r.quickWay(ctx); quick != nil {
		// If the shortcut is at fault, the files meet that too, and then it is told.
		if stored, _ := blobBy(ctx, quick, r.entry, role); stored != nil {
			r.sparedBlobs.Add(int64(len(stored)))
			return stored, nil
		}
	}
	stored, damage := r.entry.storedBlob(ctx, role)
	err := r.lastResort(ctx, damage, func(s shortcut) (err error) {
		stored, err = r.madeBlob(ctx, s, role)
		r.sparedBlobs.Add(int64(len(stored)))
		return err
	})
	return stored, err
}

// madeBlob is blobBy for a blob that cannot be read whole.
func (r *receiver) madeBlob(ctx context.Context, s shortcut, role BlobRole) ([]byte, error) {
	stored, err := blobBy(ctx, s, r.entry, role)
	if stored == nil && err == nil {
		return nil, errNotInDelta
	}
	return stored, err
}

var errNotInDelta = errors.New("the delta does not hold all that is missing")

// lastResort returns the outcome of reading a whole blob, unless that found damage and the entry's deltas can help.
func (r *receiver) lastResort(ctx context.Context, outcome error, use func(shortcut) error) error {
	if !errors.Is(outcome, ErrDamaged) || len(r.deltas) == 0 {
		return outcome
	}
	if r.entry.IsOnlyDelta(ctx) {
		return r.byCarriedDelta(ctx, use)
	}
	if found := r.anyWay(ctx); found != nil && use(found) == nil {
		r.entry.Cache.warn(fmt.Errorf("%w; using its delta instead", outcome))
		return nil
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return outcome
}

// quickWays yields the ways to the archive's content that should be quicker than the archive, the best first.
// It reads the entry's table only once there is a base.
func (r *receiver) quickWays(ctx context.Context) iter.Seq[way] {
	return func(yield func(way) bool) {
		if r.entry.IsOnlyDelta(ctx) {
			return
		}
		if quick := r.quickWay(ctx); quick != nil && !yield(quick) {
			return
		}
		neighbours := (&search{receiver: r}).neighbours(ctx)
		if len(neighbours) == 0 {
			return
		}
		if table, err := r.table(ctx); err == nil {
			if found := r.partialWay(ctx, table, neighbours); found != nil {
				yield(found)
			}
		}
	}
}

// noteWay records how much of the archive a way spares. It is nil for the whole archive.
func (r *receiver) noteWay(w way) {
	var spared int64
	if w != nil {
		spared = r.entry.Blobs[ArchiveBlob].Size - w.effort().download
	}
	r.sparedArchive.Store(spared)
}

// giveUp says why the whole archive is fetched, unless no other way was tried or there is nothing to mend.
func (r *receiver) giveUp(fault error) {
	r.noteWay(nil)
	isUsual := errors.Is(fault, cache.ErrUnreachable) || errors.Is(fault, archive.ErrOtherPacker)
	if fault == nil || isUsual || layout.IsAbsent(fault) {
		return
	}
	const message = "%s is fetched whole, as it could not be made from an earlier build: %w"
	r.entry.Cache.warn(fmt.Errorf(message, r.entry.Ref, fault))
}

func (r *receiver) unpack(ctx context.Context, table *archive.Table, dir string, o archive.UnpackOptions) error {
	by := func(w way) error {
		r.noteWay(w)
		return w.unpack(ctx, table, dir, o)
	}
	var fault error
	for quick := range r.quickWays(ctx) {
		fault = by(quick)
		if fault == nil || ctx.Err() != nil {
			return fault
		}
		if err := emptyFolder(dir); err != nil {
			return err
		}
	}
	r.giveUp(fault)
	return r.lastResort(ctx, r.entry.unpackWhole(ctx, table, dir, o), func(s shortcut) error {
		if err := emptyFolder(dir); err != nil {
			return err
		}
		return by(s)
	})
}

// emptyFolder removes what an unpack has written. The folder stays, with the permissions that it was given.
func emptyFolder(dir string) error {
	written, err := os.ReadDir(dir)
	for _, entry := range written {
		err = errors.Join(err, os.RemoveAll(filepath.Join(dir, entry.Name())))
	}
	return err
}

// An archiveWriter hashes what it passes on, and remembers whether its destination has failed.
type archiveWriter struct {
	io.Writer
	hasher *verify.Hasher
	fault  error
	skip   int64 // how many of the next bytes it has passed on already
}

// restart readies the writer for another way, which writes the archive from its start.
func (w *archiveWriter) restart() { w.skip = w.hasher.Size() }

func (w *archiveWriter) Write(data []byte) (int, error) {
	skipped := int(min(w.skip, int64(len(data))))
	w.skip -= int64(skipped)
	n, err := w.Writer.Write(data[skipped:])
	_, _ = w.hasher.Write(data[skipped : skipped+n])
	w.fault = err
	return skipped + n, err
}

func (r *receiver) writeArchive(ctx context.Context, w io.Writer) error {
	blob := r.entry.Blobs[ArchiveBlob]
	out := &archiveWriter{Writer: w, hasher: verify.NewHasher()}
	by := func(found way) error {
		table, err := r.table(ctx)
		if err != nil {
			return err
		}
		r.noteWay(found)
		out.restart()
		if err := found.repack(ctx, table, out, r.Jobs); err != nil {
			return err
		}
		return out.hasher.Check(blob.Digest)
	}
	var fault error
	for quick := range r.quickWays(ctx) {
		fault = by(quick)
		if fault == nil || ctx.Err() != nil || out.fault != nil {
			return fault
		}
	}
	r.giveUp(fault)
	if out.hasher.Size() > 0 {
		return r.writeRest(ctx, out)
	}
	var written int64
	damage := r.entry.streamBlob(ctx, meter.Writer(w, func(bytes int64) { written += bytes }), ArchiveBlob)
	if written > 0 {
		return damage // that cannot be taken back
	}
	return r.lastResort(ctx, damage, func(s shortcut) error { return by(s) })
}

func (r *receiver) table(ctx context.Context) (*archive.Table, error) {
	using := *r.entry
	using.receiver = r
	table, err := tableOf(ctx, &using)
	if err != nil {
		return nil, err
	}
	return table, r.entry.checkFrames(table)
}

// writeRest goes on with the whole archive from where another way has stopped.
func (r *receiver) writeRest(ctx context.Context, out *archiveWriter) error {
	blob := r.entry.Blobs[ArchiveBlob]
	done := out.hasher.Size()
	out.skip = 0
	rest, err := r.entry.openArchive(ctx, done, blob.Size-done)
	if err == nil {
		defer rest.Close()
		_, err = io.Copy(out, rest)
	}
	if err == nil {
		err = out.hasher.Check(blob.Digest)
	}
	if err == nil || out.fault != nil {
		return err
	}
	return r.entry.blobError(ArchiveBlob, err)
}

// Download returns the bytes of blobs that the pull reads from its cache. Before Unpack, that is what it expects.
func (p *Pull) Download() int64 {
	if p.receiver == nil {
		return p.storedSize()
	}
	return p.storedSize() - p.receiver.sparedBlobs.Load() - p.receiver.sparedArchive.Load()
}
