package unpack

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"hash"
	"hash/crc32"
	"io"
	"math"

	"github.com/ulikunitz/xz/lzma"
)

// lzipMagic starts each member of an lzip file. A member is a raw LZMA stream between a header and a trailer.
const lzipMagic = "LZIP\x01"

// An lzipReader decodes the members of a file in turn.
type lzipReader struct {
	in       *bufio.Reader
	member   io.Reader // nil between two members
	checksum hash.Hash32
}

func (r *lzipReader) Read(p []byte) (int, error) {
	if r.member == nil {
		if next, _ := r.in.Peek(len(lzipMagic)); string(next) != lzipMagic {
			return 0, io.EOF // lzip too passes over what follows the last member
		}
		if err := r.startMember(); err != nil {
			return 0, err
		}
	}
	n, err := r.member.Read(p)
	if errors.Is(err, io.EOF) {
		err = r.endMember()
	}
	return n, err
}

// startMember turns lzip's header into the one that the LZMA decoder expects.
func (r *lzipReader) startMember() error {
	var header [len(lzipMagic) + 1]byte
	if _, err := io.ReadFull(r.in, header[:]); err != nil {
		return err
	}
	// The size of the dictionary is a power of two, less some sixteenths of that.
	coded := header[len(lzipMagic)]
	dictionary := uint32(1) << (coded & 0x1f)
	dictionary -= dictionary / 16 * uint32(coded>>5)

	classic := []byte{lzma.Properties{LC: 3, LP: 0, PB: 2}.Code()}
	classic = binary.LittleEndian.AppendUint32(classic, dictionary)
	classic = binary.LittleEndian.AppendUint64(classic, math.MaxUint64) // the stream marks its own end
	stream := exactReader{io.MultiReader(bytes.NewReader(classic), r.in), r.in}
	plain, err := lzma.ReaderConfig{DictCap: maxDictionary}.NewReader(stream)
	if errors.Is(err, io.EOF) { // the caller would take that for the end of the content
		return io.ErrUnexpectedEOF
	}
	if err != nil {
		return err
	}
	r.checksum = crc32.NewIEEE()
	r.member = io.TeeReader(plain, r.checksum)
	return nil
}

// An exactReader lets the decoder take single bytes after the header, so that it leaves the trailer unread.
type exactReader struct {
	io.Reader
	io.ByteReader
}

func (r *lzipReader) endMember() error {
	r.member = nil
	var trailer [20]byte // the checksum, and two sizes
	if _, err := io.ReadFull(r.in, trailer[:]); err != nil {
		return io.ErrUnexpectedEOF
	}
	if binary.LittleEndian.Uint32(trailer[:]) != r.checksum.Sum32() {
		return errors.New("lzip: wrong checksum")
	}
	return nil
}
