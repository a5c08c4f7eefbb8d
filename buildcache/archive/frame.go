package archive

import (
	"context"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"

	"rcache/verify"
)

// A placedFrame is a frame with its place in both streams.
type placedFrame struct {
	Frame
	index        int
	storedAt, at int64
}

func (f placedFrame) end() int64 { return f.at + f.Size }

func (t *Table) placeFrames() []placedFrame {
	placed := make([]placedFrame, len(t.Frames))
	var storedAt, at int64
	for i, f := range t.Frames {
		placed[i] = placedFrame{Frame: f, index: i, storedAt: storedAt, at: at}
		storedAt += f.StoredSize
		at += f.Size
	}
	return placed
}

// readStored reads the frame's stored bytes, into buffer if that is large enough.
func (f placedFrame) readStored(stream io.Reader, buffer []byte) ([]byte, error) {
	stored := slices.Grow(buffer[:0], int(f.StoredSize))[:f.StoredSize]
	if n, err := io.ReadFull(stream, stored); err != nil {
		return nil, &DataError{fmt.Errorf("the archive ends after %d bytes: %w", f.storedAt+int64(n), err)}
	}
	return stored, nil
}

func (f placedFrame) check(stored []byte) error {
	if err := verify.FromSHA256(f.SHA256).Check(stored); err != nil {
		return f.fault(err)
	}
	return nil
}

func (f placedFrame) fault(err error) error {
	return &DataError{fmt.Errorf("the frame at byte %d: %w", f.storedAt, err)}
}

// A frameDecoder keeps its tables and its buffers from one package to the next.
type frameDecoder struct {
	*zstd.Decoder
	raw, edited []byte
}

func newFrameDecoder() *frameDecoder {
	decoder, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), // it cannot fail with these options
		zstd.WithDecoderMaxWindow(largestFrame), zstd.WithDecodeAllCapLimit(true))
	return &frameDecoder{Decoder: decoder}
}

var decoders = sync.Pool{New: func() any { return newFrameDecoder() }}

// These are for large frames. Filling one from a base may need another to be decoded, so each kind of work has its own.
var forDecoding, forFilling = newScarce(newFrameDecoder), newScarce(newFrameDecoder)

// borrowDecoder returns one that suits the frame.
func (f placedFrame) borrowDecoder(
	ctx context.Context, ifLarge *scarce[*frameDecoder],
) (decoder *frameDecoder, giveBack func(), err error) {
	if f.needsMuchMemory() {
		return ifLarge.borrow(ctx)
	}
	decoder = decoders.Get().(*frameDecoder)
	return decoder, func() { decoders.Put(decoder) }, nil
}

// decodingSlack lets the decoder take its faster path, which copies past the end.
const decodingSlack = 64

// buffer returns room for a decoded frame. It is valid until the next call.
func (d *frameDecoder) buffer(f placedFrame) []byte {
	if int64(cap(d.raw)) < f.Size+decodingSlack {
		// The next frame may be somewhat larger.
		size := f.Size
		if f.needsMuchMemory() {
			size = max(size, longFrameSize)
		}
		d.raw = make([]byte, 0, size+min(size/4, pieceSize)+decodingSlack)
	}
	return d.raw[:f.Size]
}

// decode checks a frame's digest before the decoder sees it. With no buffer, it makes one.
func (d *frameDecoder) decode(f placedFrame, stored, buffer []byte) ([]byte, error) {
	if err := f.check(stored); err != nil {
		return nil, err
	}
	if buffer == nil {
		buffer = make([]byte, 0, f.Size+decodingSlack)
	}
	raw, err := d.DecodeAll(stored, buffer[:0])
	if err != nil {
		return nil, f.fault(err)
	}
	if int64(len(raw)) != f.Size {
		return nil, f.fault(fmt.Errorf("it decodes to %d bytes, not %d", len(raw), f.Size))
	}
	return raw, nil
}
