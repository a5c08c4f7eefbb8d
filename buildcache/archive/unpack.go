package archive

import (
	"context"
	"io"
	"sort"
	"time"

	"golang.org/x/sync/errgroup"

	"rcache/relocate"
)

// An Opener streams a range of the stored archive. It is called from several goroutines.
type Opener func(ctx context.Context, offset, length int64) (io.ReadCloser, error)

// UnpackOptions tunes Unpack.
type UnpackOptions struct {
	Edits    map[int]relocate.Edits // by member number
	ModTime  time.Time              // given to every file
	Jobs     int                    // 0 means all cores
	Progress func(bytes int64)      // is told of stored bytes as they are unpacked, from any goroutine
}

// A DataError reports that the stored archive, not the destination, is at fault.
type DataError struct{ Err error }

func (e *DataError) Error() string { return e.Err.Error() }

// Unwrap returns the cause.
func (e *DataError) Unwrap() error { return e.Err }

// An unpackFrame is a frame on its way to a decoder.
type unpackFrame struct {
	placedFrame
	stored []byte
}

// Unpack fills the empty folder dir from an archive that t describes. No frame
// is decoded before it matches its digest in t. After an error, dir holds a
// part of the tree, and nothing outside it was touched.
func Unpack(ctx context.Context, t *Table, open Opener, dir string, opts UnpackOptions) error {
	if err := t.check(); err != nil {
		return &DataError{err}
	}
	out, err := newTree(t, dir, opts)
	if err != nil {
		return err
	}
	defer out.close()
	defer t.forgetLongFrames()

	workers := min(t.workerCount(opts.Jobs), len(t.Frames))
	streams := splitStreams(t)
	buffers := newStoredBuffers(t, workers, len(streams))
	work := make(chan unpackFrame, cap(buffers))
	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer close(work)
		readers, ctx := errgroup.WithContext(groupCtx)
		for _, frames := range streams {
			readers.Go(func() error { return readFrames(ctx, open, frames, buffers, work) })
		}
		return readers.Wait()
	})
	for range workers {
		group.Go(func() error { return decodeFrames(groupCtx, out, work, buffers) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return out.finish(ctx)
}

// newStoredBuffers returns one for each worker, and some for the frames that wait for a worker. Each fits any frame.
func newStoredBuffers(t *Table, workers, streams int) chan []byte {
	const waitingRoom = 40 << 20
	var largest int64 = 1
	for _, f := range t.Frames {
		largest = max(largest, f.StoredSize)
	}
	waiting := min(2*streams, int(max(waitingRoom/largest, 1)))
	buffers := make(chan []byte, min(workers+waiting, len(t.Frames)))
	for range cap(buffers) {
		buffers <- make([]byte, 0, largest)
	}
	return buffers
}

// splitStreams shares the frames among a few long ranges. One stream would
// leave a distant server's bandwidth unused, and a request for each frame would
// make a server that ignores ranges send the archive over and over.
func splitStreams(t *Table) [][]unpackFrame {
	const mostStreams, leastStream = 4, 16 << 20
	share := max(leastStream, t.StoredSize()/mostStreams+1)
	var streams [][]unpackFrame
	for _, f := range t.placeFrames() {
		if f.storedAt >= share*int64(len(streams)) {
			streams = append(streams, nil)
		}
		streams[len(streams)-1] = append(streams[len(streams)-1], unpackFrame{placedFrame: f})
	}
	return streams
}

func readFrames(
	ctx context.Context, open Opener, frames []unpackFrame, buffers <-chan []byte, work chan<- unpackFrame,
) error {
	first, last := frames[0], frames[len(frames)-1]
	stream, err := open(ctx, first.storedAt, last.storedAt+last.StoredSize-first.storedAt)
	if err != nil {
		return &DataError{err}
	}
	defer func() { _ = stream.Close() }()
	for _, f := range frames {
		select {
		case f.stored = <-buffers:
		case <-ctx.Done():
			return ctx.Err()
		}
		f.stored, err = f.readStored(stream, f.stored)
		if err != nil {
			return err
		}
		work <- f
	}
	return nil
}

func decodeFrames(ctx context.Context, out *tree, work <-chan unpackFrame, buffers chan<- []byte) error {
	for f := range work {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := decodeFrame(ctx, out, f, buffers); err != nil {
			return err
		}
	}
	return nil
}

func decodeFrame(ctx context.Context, out *tree, f unpackFrame, buffers chan<- []byte) error {
	decoder, giveBack, err := f.borrowDecoder(ctx, forDecoding)
	if err != nil {
		return err
	}
	defer giveBack()
	raw, err := decoder.decode(f.placedFrame, f.stored, decoder.buffer(f.placedFrame))
	if err != nil {
		return err
	}
	buffers <- f.stored
	return out.writeFrame(f.placedFrame, raw, &decoder.edited)
}

// writeFrame writes all file content in raw, which is the decoded frame.
func (t *tree) writeFrame(frame placedFrame, raw []byte, edited *[]byte) error {
	defer takeTurn()()
	at := frame.at
	end := at + int64(len(raw))
	first := sort.Search(len(t.files), func(i int) bool { return t.files[i].Offset+t.files[i].Size > at })
	for _, f := range t.files[first:] {
		if f.Offset >= end {
			break
		}
		from, to := max(f.Offset, at), min(f.Offset+f.Size, end)
		if err := t.writePart(f, raw[from-at:to-at], from-f.Offset, edited); err != nil {
			return t.failure(f.number, err)
		}
	}
	if t.Progress != nil {
		t.Progress(frame.StoredSize)
	}
	return nil
}
