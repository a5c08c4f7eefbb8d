package archive

import (
	"bytes"
	"context"
	"io"
	"sync"

	"github.com/klauspost/compress/zstd"
)

// The bytes that these encoders give must not change, as [Repack] makes signed archives of earlier releases again.

// encodeShortFrame appends the stored form of the frame that has an index.
func encodeShortFrame(index int, raw, out []byte) []byte {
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

// encodeLongFrame adds to stored the frame that fill writes. How fill divides its writes changes nothing.
func encodeLongFrame(ctx context.Context, stored *bytes.Buffer, fill func(encoder io.Writer) error) error {
	encoder, giveBack, err := longEncoders.borrow(ctx)
	if err != nil {
		return err
	}
	defer giveBack()
	encoder.Reset(stored)
	if err := fill(encoder); err != nil {
		return err
	}
	return encoder.Close()
}

var longEncoders = newScarce(func() *zstd.Encoder {
	// With less memory, it holds one window and not two.
	return newEncoder(zstd.WithWindowSize(longFrameSize), zstd.WithLowerEncoderMem(true))
})

// A new encoder costs more than packing a small package does.
var usualEncoders, betterEncoders = encoderPool(zstd.SpeedDefault), encoderPool(zstd.SpeedBetterCompression)

func encoderPool(level zstd.EncoderLevel) *sync.Pool {
	return &sync.Pool{New: func() any {
		return newEncoder(zstd.WithEncoderLevel(level), zstd.WithWindowSize(frameSize))
	}}
}

// newEncoder leaves out zstd's own checksum, as the table has a SHA-256 of each frame.
func newEncoder(options ...zstd.EOption) *zstd.Encoder {
	options = append(options, zstd.WithEncoderConcurrency(1), zstd.WithEncoderCRC(false))
	encoder, _ := zstd.NewWriter(nil, options...) // it cannot fail with these options
	return encoder
}
