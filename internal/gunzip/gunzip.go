// Package gunzip decodes gzip streams about twice as fast as the libraries.
//
// A gzip stream cannot be decoded in parallel, so one core sets the time of an
// install from a Spack cache. The libraries take their input byte by byte, so
// as never to read past the stream's end; this reader owns all of its input.
package gunzip

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
)

const (
	inputSize  = 256 << 10
	outputSize = 512 << 10
	windowSize = 32 << 10

	// No block header is longer. Past the end of the stream, so many zeros stand in
	// for input, which lets the decoder check for that end only now and then.
	lookahead = 1 << 10
	// A match that starts before the output is full may write so far past it.
	overshoot = 258 + 32
)

var (
	errHeader   = errors.New("it is not gzip data")
	errCorrupt  = errors.New("the gzip data is corrupt")
	errChecksum = errors.New("the gzip data does not match its checksum")
)

// A Reader decodes one or more gzip members, end to end.
type Reader struct {
	src  io.Reader
	step func() error // what comes next in the stream
	err  error

	in          [inputSize + 2*lookahead]byte
	inAt, inEnd int
	drained     bool   // src has no more
	bits        uint64 // the next bits of input, of which bitCount are taken from in
	bitCount    uint

	out           [windowSize + outputSize + overshoot]byte
	outAt, outEnd int // what Read has not handed over
	summed        int // how much of out is in crc and size
	crc, size     uint32

	lastBlock bool
	stored    int // bytes left in a block that is not compressed
	symbols   table
	distances table
}

// NewReader returns a reader of what src holds compressed.
func NewReader(src io.Reader) *Reader {
	r := &Reader{src: src}
	r.step = r.memberHeader
	return r
}

func (r *Reader) Read(p []byte) (int, error) {
	for r.outAt == r.outEnd && r.err == nil {
		if r.outEnd >= windowSize+outputSize {
			r.sum()
			r.outEnd = copy(r.out[:], r.out[r.outEnd-windowSize:r.outEnd])
			r.outAt, r.summed = r.outEnd, r.outEnd
		}
		if r.err = r.fill(); r.err == nil {
			r.err = r.step()
		}
		if r.position() > r.inEnd { // it has decoded the zeros
			r.outEnd, r.err = r.outAt, io.ErrUnexpectedEOF
		}
	}
	if r.outAt == r.outEnd {
		return 0, r.err
	}
	n := copy(p, r.out[r.outAt:r.outEnd])
	r.outAt += n
	return n, nil
}

func (r *Reader) sum() {
	r.crc = crc32.Update(r.crc, crc32.IEEETable, r.out[r.summed:r.outEnd])
	r.size, r.summed = r.size+uint32(r.outEnd-r.summed), r.outEnd
}

// position is that of the first byte of in of which no bit has been used.
func (r *Reader) position() int { return r.inAt - int(r.bitCount/8) }

// fill sees to it that lookahead bytes of input are at hand.
func (r *Reader) fill() error {
	if r.drained || r.inEnd-r.inAt >= lookahead {
		return nil
	}
	from := r.position()
	r.inAt, r.inEnd = r.inAt-from, copy(r.in[:], r.in[from:r.inEnd])
	for r.inEnd-r.inAt < lookahead {
		n, err := r.src.Read(r.in[r.inEnd:inputSize])
		if r.inEnd += n; errors.Is(err, io.EOF) {
			r.drained = true
			clear(r.in[r.inEnd:][:2*lookahead])
			return nil
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (r *Reader) refill() {
	r.bits |= binary.LittleEndian.Uint64(r.in[r.inAt:]) << r.bitCount
	r.inAt += int(63-r.bitCount) / 8
	r.bitCount |= 56
}

func (r *Reader) take(count uint) int {
	r.refill()
	value := r.bits & (1<<count - 1)
	r.bits, r.bitCount = r.bits>>count, r.bitCount-count
	return int(value)
}

// takeBytes starts at the next whole byte.
func (r *Reader) takeBytes(count int) []byte {
	from := r.position()
	r.inAt, r.bits, r.bitCount = from+count, 0, 0
	return r.in[from:r.inAt]
}

// The optional parts of a member's header.
const (
	hasHeaderSum = 2 << iota
	hasExtra
	hasName
	hasComment
)

func (r *Reader) memberHeader() error {
	header := r.takeBytes(10)
	if !bytes.HasPrefix(header, []byte("\x1f\x8b\x08")) {
		return errHeader
	}
	flags := header[3]
	skip := func(more func(byte) bool) error {
		for r.inAt < r.inEnd && more(r.takeBytes(1)[0]) {
			if err := r.fill(); err != nil {
				return err
			}
		}
		return r.fill()
	}
	var err error
	if flags&hasExtra != 0 {
		if left := int(binary.LittleEndian.Uint16(r.takeBytes(2))); left > 0 {
			err = skip(func(byte) bool { left--; return left > 0 })
		}
	}
	for _, text := range []byte{hasName, hasComment} {
		if flags&text != 0 && err == nil {
			err = skip(func(c byte) bool { return c != 0 })
		}
	}
	if flags&hasHeaderSum != 0 {
		r.takeBytes(2)
	}
	// All output has been read, and a match may not reach into an earlier member.
	r.outAt, r.outEnd, r.summed, r.crc, r.size, r.lastBlock = 0, 0, 0, 0, 0, false
	r.step = r.blockHeader
	return err
}

func (r *Reader) memberTrailer() error {
	r.sum()
	if trailer := r.takeBytes(8); binary.LittleEndian.Uint64(trailer) != uint64(r.size)<<32|uint64(r.crc) {
		return errChecksum
	}
	r.step = func() error {
		if r.inAt == r.inEnd {
			return io.EOF
		}
		return r.memberHeader()
	}
	return nil
}
