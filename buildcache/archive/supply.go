package archive

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"
)

// A Part is the content of one file that lies in one frame.
type Part struct {
	Member int
	Offset int64 // in the file
	At     int64 // in the decoded frame
	Size   int64
}

// In returns the part's place in its decoded frame.
func (p Part) In(raw []byte) []byte { return raw[p.At : p.At+p.Size] }

// TotalSize returns the size of some parts, end to end.
func TotalSize(parts []Part) (size int64) {
	for _, part := range parts {
		size += part.Size
	}
	return size
}

// Parts returns those of each frame, in order. Empty files have none.
func (t *Table) Parts() ([][]Part, error) {
	if err := t.check(); err != nil {
		return nil, err
	}
	parts := make([][]Part, len(t.Frames))
	frames := t.placeFrames()
	for i, m := range t.Members {
		for offset := int64(0); m.Type == File && offset < m.Size; {
			if offset%pieceSize != 0 {
				return nil, fmt.Errorf("a frame ends within a piece of %s", t.Path(i+1))
			}
			for frames[0].end() <= m.Offset+offset {
				frames = frames[1:]
			}
			f := frames[0]
			part := Part{Member: i + 1, Offset: offset, At: m.Offset + offset - f.at}
			part.Size = min(m.Size-offset, f.Size-part.At)
			parts[f.index] = append(parts[f.index], part)
			offset += part.Size
		}
	}
	return parts, nil
}

// A Supply gives the content of an archive from elsewhere than the archive itself, and needs no trust.
// It is called for each frame in order, from one goroutine.
type Supply func(frame int, parts []Part) (Supplied, error)

// Supplied is one frame of a [Supply], in one of two forms.
type Supplied struct {
	Stored []byte
	// Fill writes each of the frame's parts to its place in raw. Several run at once.
	Fill func(ctx context.Context, raw []byte) error
}

// A receivedFrame has its parts in raw. What lies between them is not defined.
type receivedFrame struct {
	placedFrame
	Supplied
	parts []Part
	raw   []byte
	spare *[]byte // a buffer of the worker
}

// A reception takes a supply in on all cores, and checks each file against the table.
type reception struct {
	table *Table
	found map[int]*source // by member number, the files as they arrive
	use   func(context.Context, receivedFrame) error

	workers *semaphore.Weighted
}

// receive calls use for each frame. A file of several frames is checked only
// with the last of them, so nothing may count before receive has returned.
func (t *Table) receive(
	ctx context.Context, supply Supply, workers int, use func(context.Context, receivedFrame) error,
) error {
	parts, err := t.Parts()
	if err != nil {
		return &DataError{err}
	}
	defer t.forgetLongFrames()
	r := &reception{table: t, found: map[int]*source{}, use: use}
	for i, m := range t.Members {
		if m.Size > pieceSize {
			r.found[i+1] = newSource(m.Size)
		}
	}
	group, groupCtx := errgroup.WithContext(ctx)
	r.workers = semaphore.NewWeighted(int64(workers))
	group.Go(func() error {
		for _, f := range t.placeFrames() {
			supplied, err := supply(f.index, parts[f.index])
			if err != nil {
				return &DataError{err}
			}
			received := receivedFrame{placedFrame: f, Supplied: supplied, parts: parts[f.index]}
			if err := r.start(groupCtx, group, received); err != nil {
				return err
			}
		}
		return nil
	})
	if err := group.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}

// start waits for a worker and a decoder. Frames get them in order,
// as one may keep both until those before it are done.
func (r *reception) start(ctx context.Context, group *errgroup.Group, f receivedFrame) error {
	if err := r.workers.Acquire(ctx, 1); err != nil {
		return err
	}
	decoder, giveBack, err := f.borrowDecoder(ctx, forFilling)
	if err != nil {
		return err
	}
	group.Go(func() error {
		defer r.workers.Release(1)
		defer giveBack()
		return r.take(ctx, decoder, f)
	})
	return nil
}

// newSource returns a file of a size that is ready to be hashed.
func newSource(size int64) *source {
	s := &source{Member: &Member{Type: File, Size: size}}
	s.split()
	return s
}

func (r *reception) take(ctx context.Context, decoder *frameDecoder, f receivedFrame) error {
	f.raw = decoder.buffer(f.placedFrame)
	f.spare = &decoder.edited
	if f.Stored != nil {
		var err error
		f.raw, err = decoder.decode(f.placedFrame, f.Stored, f.raw)
		if err != nil {
			return err
		}
	} else if err := f.Fill(ctx, f.raw); err != nil {
		return &DataError{err}
	}
	for _, part := range f.parts {
		if err := r.hash(part, part.In(f.raw)); err != nil {
			return err
		}
	}
	return r.use(ctx, f)
}

var errOtherContent = errors.New("does not have its signed digest")

func (r *reception) hash(part Part, content []byte) error {
	found := r.found[part.Member]
	if found == nil {
		found = newSource(part.Size)
	}
	for done := int64(0); done < part.Size; done += pieceSize {
		next := piece{found, (part.Offset + done) / pieceSize}
		isLast := next.hash(content[done:min(done+pieceSize, part.Size)])
		if isLast && found.SHA256 != r.table.Members[part.Member-1].SHA256 {
			return &DataError{fmt.Errorf("%s %w", r.table.Path(part.Member), errOtherContent)}
		}
	}
	return nil
}

// Receive hands the content of a supply to use, from several goroutines. It returns
// a *DataError if a file does not have its digest, and then none of the content counts.
func Receive(ctx context.Context, t *Table, supply Supply, jobs int, use func(Part, []byte) error) error {
	return t.receive(ctx, supply, t.workerCount(jobs), func(_ context.Context, f receivedFrame) error {
		for _, part := range f.parts {
			if err := use(part, part.In(f.raw)); err != nil {
				return err
			}
		}
		return nil
	})
}

// UnpackSupply is [Unpack] from a supply. It is each file's digest in t that is checked.
func UnpackSupply(ctx context.Context, t *Table, supply Supply, dir string, opts UnpackOptions) error {
	out, err := newTree(t, dir, opts)
	if err != nil {
		return err
	}
	defer out.close()
	err = t.receive(ctx, supply, t.workerCount(opts.Jobs), func(_ context.Context, f receivedFrame) error {
		return out.writeFrame(f.placedFrame, f.raw, f.spare)
	})
	if err != nil {
		return err
	}
	return out.finish(ctx)
}
