package relocate

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"encoding/binary"
	"io"
	"sync"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	"github.com/mikelolasagasti/xz"
)

// A format is a way to compress data.
type format struct {
	magic string
	fits  func(head []byte) bool // looks at what follows the magic; nil accepts anything
	open  func(*decoders, *bufio.Reader) (io.Reader, error)
	cost  int // how many times slower than gzip it is to decode, roughly

	// occursByChance says that other data often starts as this format does, so
	// that only a stream with the right checksum is one.
	occursByChance bool
}

const (
	headSize      = 10 // the bytes that tell a format
	largestWindow = 128 << 20
)

var formats = [...]format{
	{magic: "\x1f\x8b\x08", open: (*decoders).openGzip, cost: 1},
	{magic: "x", fits: fitsZlib, open: (*decoders).openZlib, cost: 1, occursByChance: true},
	{magic: "PK\x03\x04", open: (*decoders).openZipMember, cost: 1},
	{magic: "\x28\xb5\x2f\xfd", open: (*decoders).openZstd, cost: 1},
	{magic: "\xfd7zXZ\x00", open: (*decoders).openXZ, cost: 8},
	{magic: "BZh", fits: fitsBzip2, open: (*decoders).openBzip2, cost: 64},
}

// magics has the first two bytes of each format.
var magics = sync.OnceValue(func() *pairSet {
	pairs := new(pairSet)
	for _, f := range formats {
		if len(f.magic) > 1 {
			pairs.add(f.magic[0], f.magic[1])
		}
	}
	// The only magic of one byte is zlib's. The next says which of four levels was used.
	for _, level := range []byte{0x01, 0x5e, 0x9c, 0xda} {
		pairs.add('x', level)
	}
	return pairs
})

// formatAt returns the format in which data seems to start, or nil.
func formatAt(data []byte) *format {
	for i := range formats {
		if formats[i].starts(data) {
			return &formats[i]
		}
	}
	return nil
}

func (f *format) starts(data []byte) bool {
	if len(data) < headSize || data[0] != f.magic[0] {
		return false
	}
	return string(data[:len(f.magic)]) == f.magic && (f.fits == nil || f.fits(data))
}

func fitsBzip2(head []byte) bool { return string(head[4:10]) == "1AY&SY" }

// fitsZlib checks the header of RFC 1950, and that of the first block of RFC 1951.
func fitsZlib(head []byte) bool {
	const presetDictionary = 0x20
	if binary.BigEndian.Uint16(head)%31 != 0 || head[1]&presetDictionary != 0 {
		return false
	}
	const stored, fixedCodes, ownCodes = 0, 1, 2
	switch head[2] >> 1 & 3 {
	case stored:
		return head[3] == ^head[5] && head[4] == ^head[6]
	case fixedCodes:
		return true
	case ownCodes:
		return head[2]>>3 < 30 && head[3]&31 < 30
	}
	return false
}

// decoders are kept from stream to stream, as a zip archive has thousands. Each open method returns
// the content of the one stream at the start of its input.
type decoders struct {
	gzip        gzip.Reader
	zlib, flate io.Reader
	zstd        *zstd.Decoder
}

func (d *decoders) openGzip(in *bufio.Reader) (io.Reader, error) {
	err := d.gzip.Reset(in)
	d.gzip.Multistream(false)
	return &d.gzip, err
}

func (d *decoders) openZlib(in *bufio.Reader) (io.Reader, error) {
	if used, ok := d.zlib.(zlib.Resetter); ok {
		return d.zlib, used.Reset(in, nil)
	}
	content, err := zlib.NewReader(in)
	if err == nil {
		d.zlib = content
	}
	return content, err
}

// openZipMember goes by the member's own header, so it also serves for an archive inside another file.
// A member that is not deflated counts as empty.
func (d *decoders) openZipMember(in *bufio.Reader) (io.Reader, error) {
	const headerSize, methodField, nameLengthField, extraLengthField, deflated = 30, 8, 26, 28, 8
	header, err := in.Peek(headerSize)
	if err != nil {
		return nil, err
	}
	field := func(offset int) int { return int(binary.LittleEndian.Uint16(header[offset:])) }
	if field(methodField) != deflated {
		return bytes.NewReader(nil), nil
	}
	if _, err := in.Discard(headerSize + field(nameLengthField) + field(extraLengthField)); err != nil {
		return nil, err
	}
	if used, ok := d.flate.(flate.Resetter); ok {
		return d.flate, used.Reset(in, nil)
	}
	d.flate = flate.NewReader(in)
	return d.flate, nil
}

func (d *decoders) openZstd(in *bufio.Reader) (io.Reader, error) {
	if d.zstd != nil {
		return d.zstd, d.zstd.Reset(in)
	}
	var err error
	d.zstd, err = zstd.NewReader(in, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(largestWindow))
	return d.zstd, err
}

func (*decoders) openXZ(in *bufio.Reader) (io.Reader, error) { return xz.NewReader(in, largestWindow) }

func (*decoders) openBzip2(in *bufio.Reader) (io.Reader, error) { return bzip2.NewReader(in), nil }
