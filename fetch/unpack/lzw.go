package unpack

import (
	"bufio"
	"errors"
	"io"
	"slices"
)

const (
	lzwMinWidth = 9
	lzwMaxWidth = 16
	lzwClear    = 256
	lzwNoCode   = -1
)

var errBadLZW = errors.New("the compressed data are damaged")

// An lzwReader decodes the .Z files of compress(1). The standard library's LZW
// is another dialect: here codes grow to 16 bits, and come in groups of eight,
// of which the rest is skipped whenever their width changes.
type lzwReader struct {
	in       io.Reader
	maxWidth int
	clears   bool // code 256 empties the table

	width    int
	group    [lzwMaxWidth + 2]byte
	at, bits int // the position in group, and its length

	table    []lzwEntry
	previous int
	text     []byte // of the previous code
	unread   []byte
}

// An lzwEntry is the text of the code prefix, and one more byte.
type lzwEntry struct {
	prefix int
	last   byte
}

func newLZWReader(in *bufio.Reader) (*lzwReader, error) {
	var header [3]byte
	if _, err := io.ReadFull(in, header[:]); err != nil {
		return nil, errBadLZW
	}
	z := &lzwReader{in: in, maxWidth: int(header[2] & 0x1f), clears: header[2]&0x80 != 0}
	if z.maxWidth < lzwMinWidth || z.maxWidth > lzwMaxWidth {
		return nil, errBadLZW
	}
	for b := range 256 {
		z.table = append(z.table, lzwEntry{lzwNoCode, byte(b)})
	}
	z.clear()
	return z, nil
}

func (z *lzwReader) clear() {
	z.table, z.previous, z.width, z.at = z.table[:256], lzwNoCode, lzwMinWidth, z.bits
	if z.clears {
		z.table = append(z.table, lzwEntry{prefix: lzwNoCode})
	}
}

func (z *lzwReader) Read(p []byte) (int, error) {
	for len(z.unread) == 0 {
		code, err := z.nextCode()
		if err != nil {
			return 0, err
		}
		if z.clears && code == lzwClear {
			z.clear()
		} else if err := z.decode(code); err != nil {
			return 0, err
		}
	}
	n := copy(p, z.unread)
	z.unread = z.unread[n:]
	return n, nil
}

func (z *lzwReader) nextCode() (int, error) {
	if len(z.table) >= 1<<z.width && z.width < z.maxWidth {
		z.width++
		z.at = z.bits
	}
	if z.at+z.width > z.bits {
		n, err := io.ReadFull(z.in, z.group[:z.width])
		if z.at, z.bits = 0, 8*n; z.bits < z.width {
			if errors.Is(err, io.ErrUnexpectedEOF) {
				err = io.EOF
			}
			return 0, err
		}
	}
	b := z.group[z.at/8:]
	code := (int(b[0]) | int(b[1])<<8 | int(b[2])<<16) >> (z.at % 8) & (1<<z.width - 1)
	z.at += z.width
	return code, nil
}

func (z *lzwReader) decode(code int) error {
	switch {
	case code < len(z.table):
		z.text = z.text[:0]
		for c := code; c != lzwNoCode; c = z.table[c].prefix {
			z.text = append(z.text, z.table[c].last)
		}
		slices.Reverse(z.text)
	case code == len(z.table) && z.previous != lzwNoCode: // the entry that this very step adds
		z.text = append(z.text, z.text[0])
	default:
		return errBadLZW
	}
	if z.previous != lzwNoCode && len(z.table) < 1<<z.maxWidth {
		z.table = append(z.table, lzwEntry{z.previous, z.text[0]})
	}
	z.previous, z.unread = code, z.text
	return nil
}
