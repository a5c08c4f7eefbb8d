package delta

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
)

// An encoder appends the fields of a delta.
type encoder []byte

func (e *encoder) number(n int64) { *e = binary.AppendUvarint(*e, uint64(n)) }
func (e *encoder) signed(n int64) { *e = binary.AppendVarint(*e, n) }
func (e *encoder) count(n int)    { e.number(int64(n)) }

func (e *encoder) bytes(data []byte) {
	e.count(len(data))
	*e = append(*e, data...)
}

// members takes ascending numbers.
func (e *encoder) members(numbers []int) {
	e.count(len(numbers))
	previous := 0
	for _, number := range numbers {
		e.count(number - previous)
		previous = number
	}
}

// A decoder reads those fields. After its first error it yields zeros.
type decoder struct {
	rest []byte
	err  error
}

func (d *decoder) number(limit int64) int64 {
	n, width := binary.Uvarint(d.rest)
	if d.err != nil || width <= 0 || limit < 0 || n > uint64(limit) {
		d.err = errMalformed
		return 0
	}
	d.rest = d.rest[width:]
	return int64(n)
}

func (d *decoder) signed() int64 {
	n, width := binary.Varint(d.rest)
	if d.err != nil || width <= 0 {
		d.err = errMalformed
		return 0
	}
	d.rest = d.rest[width:]
	return n
}

// count reads the length of a list, each of whose items takes at least a byte.
func (d *decoder) count() int { return int(d.number(int64(len(d.rest) - 1))) }

func (d *decoder) bytes() []byte {
	size := d.count()
	if size > len(d.rest) {
		d.err = errMalformed
		return nil
	}
	data := d.rest[:size]
	d.rest = d.rest[size:]
	return data
}

func (d *decoder) members() []int {
	var numbers []int
	var number int64
	for range d.count() {
		number += d.number(math.MaxInt32 - number)
		if d.err != nil {
			return nil
		}
		numbers = append(numbers, int(number))
	}
	return numbers
}

// finish also refuses bytes that are left over.
func (d *decoder) finish() error {
	if len(d.rest) > 0 {
		return errMalformed
	}
	return d.err
}

// A stream is where a delta's records are read from.
type stream interface {
	io.Reader
	io.ByteReader
}

// readSized reads a length of at most limit, and then that many bytes.
func readSized(from stream, limit int64) ([]byte, error) {
	size, err := binary.ReadUvarint(from)
	if err != nil {
		return nil, cutShort(err)
	}
	if size > uint64(limit) {
		return nil, errMalformed
	}
	return readExactly(from, int64(size))
}

// readExactly takes much memory only as the bytes arrive, since nothing vouches for size.
func readExactly(from io.Reader, size int64) ([]byte, error) {
	const trusted = 8 << 20
	data := bytes.NewBuffer(make([]byte, 0, min(size, trusted)+bytes.MinRead))
	if _, err := io.CopyN(data, from, size); err != nil {
		return nil, cutShort(err)
	}
	return data.Bytes(), nil
}

func cutShort(err error) error {
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return fmt.Errorf("read the delta: %w", err)
}
