package bundle

import (
	"bytes"
	"context"
	"io"
	"slices"

	"golang.org/x/sync/errgroup"

	"rcache/buildcache"
	"rcache/buildcache/maintain"
	"rcache/cache"
	"rcache/internal/parallel"
	"rcache/verify"
)

// A piece is an object of an entry on its way into the bundle.
type piece struct {
	maintain.Object
	entry *buildcache.Entry
}

// AddEntries packs entries with their signatures. All that those cover travels byte for byte, or as a delta.
func (p *packer) AddEntries(ctx context.Context, entries []*buildcache.Entry) error {
	deltas, err := p.addDeltas(ctx, slices.DeleteFunc(slices.Clone(entries), p.known.Has))
	if err != nil {
		return err
	}
	var pieces []piece
	for _, e := range entries {
		if _, added := p.entries[e.Hash]; added {
			continue
		}
		if p.known.Has(e) {
			p.items = append(p.items, itemOf(e, Omitted))
			continue
		}
		objects, err := p.noteEntry(e, deltas[contentOf(e)])
		if err != nil {
			return err
		}
		e = p.known.Readable(ctx, e)
		for _, o := range objects {
			pieces = append(pieces, piece{o, e})
		}
	}
	const piecesAtOnce = 96
	for batch := range slices.Chunk(pieces, piecesAtOnce) {
		if err := p.addPieces(ctx, batch); err != nil {
			return err
		}
	}
	return nil
}

func itemOf(e *buildcache.Entry, status Status) Item {
	item := Item{Kind: Binary, Ref: e.Ref, Revision: e.Revision, Status: status, Size: sizeOf(maintain.Objects(e))}
	if e.Withdrawn != "" {
		item.Kind = Withdrawal
	}
	return item
}

func sizeOf(objects []maintain.Object) (size int64) {
	for _, o := range objects {
		size += o.Size
	}
	return size
}

// noteEntry describes an entry, and returns the objects that the bundle must hold beside its delta. That may be zero.
func (p *packer) noteEntry(e *buildcache.Entry, d buildcache.Delta) ([]maintain.Object, error) {
	item := itemOf(e, Packed)
	objects := maintain.Objects(e)
	noted := Entry{
		Ref:      e.Ref,
		Revision: e.Revision,
		Key:      objects[len(objects)-1].Key,
		Digest:   verify.Sum(e.Pointer),
		Archive:  e.Blobs[buildcache.ArchiveBlob].Digest,
	}
	if d.Size > 0 {
		withDelta, err := e.WithDeltas([]buildcache.Delta{d})
		if err != nil {
			return nil, err
		}
		isInDelta := func(o maintain.Object) bool { return o.Role.DescribesFiles() }
		objects = slices.DeleteFunc(maintain.Objects(withDelta), isInDelta)
		noted.Original = noted.Digest
		noted.Digest = verify.Sum(withDelta.Pointer)
		item.Base = d.Base.String()
		item.WholeSize = item.Size
		item.Size = sizeOf(objects) + d.Size
	}
	p.entries[e.Hash] = noted
	p.items = append(p.items, item)
	return objects, nil
}

// addPieces first reads the small blobs side by side, which hides a remote cache's latency.
func (p *packer) addPieces(ctx context.Context, pieces []piece) error {
	const largestReadAhead = 2 << 20
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(parallel.Width(len(pieces)))
	ahead := make([]*bytes.Buffer, len(pieces))
	for i, piece := range pieces {
		if piece.Data == nil && 0 <= piece.Size && piece.Size <= largestReadAhead && !p.DryRun {
			ahead[i] = bytes.NewBuffer(make([]byte, 0, piece.Size))
			group.Go(func() error { return piece.Write(groupCtx, ahead[i], piece.entry) })
		}
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for i, piece := range pieces {
		if ahead[i] != nil {
			piece.Data = ahead[i].Bytes()
		}
		var readers cache.Readers
		if piece.Role == buildcache.ArchiveBlob {
			readers = p.archiveReaders(piece.entry)
		}
		// Of two builds of one version, an install looks at the later pointer first.
		info := cache.Info{Key: piece.Key, Size: piece.Size, ModTime: piece.entry.Built}
		write := func(w io.Writer) error { return piece.Write(ctx, w, piece.entry) }
		if err := p.add(info, 0o666, readers, write); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// archiveReaders returns who may read an entry's files. A package that the
// configuration does not restrict keeps the readers that it has in its cache.
func (p *packer) archiveReaders(e *buildcache.Entry) cache.Readers {
	if readers := p.Readers(e.Name); readers.Restricted() {
		return readers
	}
	return e.Readers()
}
