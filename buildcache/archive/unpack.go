package archive

import (
	"context"
	"fmt"
	"io"
	"slices"
	"sort"
	"sync"
	"time"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/sync/errgroup"

	"rcache/relocate"
	"rcache/verify"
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

// An unpackFrame is a frame with its place in both streams.
type unpackFrame struct {
	Frame
	storedAt, at int64
	stored       []byte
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

	workers := min(workerCount(opts.Jobs), len(t.Frames))
	streams := splitStreams(t)
	buffers := make(chan []byte, workers+2*len(streams))
	for range cap(buffers) {
		buffers <- nil
	}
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

// splitStreams shares the frames among a few long ranges. One stream would
// leave a distant server's bandwidth unused, and a request for each frame would
// make a server that ignores ranges send the archive over and over.
func splitStreams(t *Table) [][]unpackFrame {
	const mostStreams, leastStream = 4, 16 << 20
	share := max(leastStream, t.StoredSize()/mostStreams+1)
	var streams [][]unpackFrame
	var storedAt, at int64
	for _, f := range t.Frames {
		if storedAt >= share*int64(len(streams)) {
			streams = append(streams, nil)
		}
		streams[len(streams)-1] = append(streams[len(streams)-1], unpackFrame{Frame: f, storedAt: storedAt, at: at})
		storedAt += f.StoredSize
		at += f.Size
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
		f.stored = slices.Grow(f.stored[:0], int(f.StoredSize))[:f.StoredSize]
		if n, err := io.ReadFull(stream, f.stored); err != nil {
			return &DataError{fmt.Errorf("the archive ends after %d bytes: %w", f.storedAt+int64(n), err)}
		}
		work <- f
	}
	return nil
}

func decodeFrames(ctx context.Context, out *tree, work <-chan unpackFrame, buffers chan<- []byte) error {
	decoder := decoders.Get().(*frameDecoder)
	defer decoders.Put(decoder)
	for f := range work {
		if err := ctx.Err(); err != nil {
			return err
		}
		raw, err := decoder.decode(f)
		if err != nil {
			return &DataError{fmt.Errorf("the frame at byte %d: %w", f.storedAt, err)}
		}
		buffers <- f.stored
		if err := out.writeFrame(raw, f.at, &decoder.edited); err != nil {
			return err
		}
		if out.Progress != nil {
			out.Progress(f.StoredSize)
		}
	}
	return nil
}

// A frameDecoder keeps its tables and its buffers from one package to the next.
type frameDecoder struct {
	*zstd.Decoder
	raw, edited []byte
}

var decoders = sync.Pool{New: func() any {
	decoder, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), // it cannot fail with these options
		zstd.WithDecoderMaxWindow(largestFrame), zstd.WithDecodeAllCapLimit(true))
	return &frameDecoder{Decoder: decoder}
}}

// decode's result is valid until its next call.
func (d *frameDecoder) decode(f unpackFrame) ([]byte, error) {
	if err := verify.FromSHA256(f.SHA256).Check(f.stored); err != nil {
		return nil, err
	}
	// With some slack the decoder takes its faster path, which copies past the end.
	const slack = 64
	if int64(cap(d.raw)) < f.Size+slack {
		d.raw = make([]byte, 0, f.Size+f.Size/4+slack)
	}
	raw, err := d.DecodeAll(f.stored, d.raw)
	if err == nil && int64(len(raw)) != f.Size {
		err = fmt.Errorf("it decodes to %d bytes, not %d", len(raw), f.Size)
	}
	return raw, err
}

// writeFrame writes all file content in raw, which starts at offset at of the decoded stream.
func (t *tree) writeFrame(raw []byte, at int64, edited *[]byte) error {
	defer takeTurn()()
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
	return nil
}
