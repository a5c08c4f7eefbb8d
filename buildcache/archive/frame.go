package archive

import (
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

var decoders = sync.Pool{New: func() any {
	decoder, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), // it cannot fail with these options
		zstd.WithDecoderMaxWindow(largestFrame), zstd.WithDecodeAllCapLimit(true))
	return &frameDecoder{Decoder: decoder}
}}

// decodingSlack lets the decoder take its faster path, which copies past the end.
const decodingSlack = 64

// buffer returns room for a decoded frame. It is valid until the next call.
func (d *frameDecoder) buffer(f placedFrame) []byte {
	if int64(cap(d.raw)) < f.Size+decodingSlack {
		d.raw = make([]byte, 0, f.Size+min(f.Size/4, pieceSize)+decodingSlack)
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

// encodeFrame appends the stored form of the frame that has an index.
// Its bytes must not change, as [Repack] makes signed archives of earlier releases again.
func encodeFrame(index int, raw, out []byte) []byte {
	// On a small tree of text the default level is up to 2% larger than
	// gzip. One frame at the next level, at twice the time, makes up for it.
	encoders := usualEncoders
	if index == 0 {
		encoders = betterEncoders
	}
	encoder := encoders.Get().(*zstd.Encoder)
	defer encoders.Put(encoder)
	return encoder.EncodeAll(raw, out)
}

// A new encoder costs more than packing a small package does.
var usualEncoders, betterEncoders = encoderPool(zstd.SpeedDefault), encoderPool(zstd.SpeedBetterCompression)

// encoderPool leaves out zstd's own checksum, as the table has a SHA-256 of each frame.
func encoderPool(level zstd.EncoderLevel) *sync.Pool {
	return &sync.Pool{New: func() any {
		// It cannot fail with these options.
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(level), zstd.WithEncoderConcurrency(1),
			zstd.WithEncoderCRC(false), zstd.WithWindowSize(frameSize))
		return encoder
	}}
}
