package archive

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"io"
	"sort"
	"sync/atomic"
)

// ErrOtherPacker reports files that are right, but that this release packs to other bytes than the signed ones.
var ErrOtherPacker = errors.New("this release of rcache compresses it to other bytes than those that were signed")

// mostRepackers keeps the memory of their encoders small.
const mostRepackers = 8

// A Repacker makes the frames of an archive again from the content of its files. It is safe for concurrent use.
type Repacker struct {
	table   *Table
	frames  []placedFrame
	headers []int64 // where each member's header starts in the decoded stream
}

// NewRepacker returns the repacker of the archive that t describes.
func NewRepacker(t *Table) *Repacker {
	r := &Repacker{table: t, frames: t.placeFrames(), headers: make([]int64, len(t.Members))}
	var at int64
	for i, m := range t.Members {
		r.headers[i] = at
		if m.Type == File {
			at = m.Offset + m.Size + -m.Size&(tarBlock-1)
		} else {
			at += int64(len(t.header(i + 1)))
		}
	}
	return r
}

// header returns the tar header of a member, or nothing if tar cannot express it.
func (t *Table) header(number int) []byte {
	s := source{Member: t.Members[number-1], path: t.Path(number)}
	if s.Type == HardLink {
		s.twinPath = t.Path(s.Twin)
	}
	var header bytes.Buffer
	_ = tar.NewWriter(&header).WriteHeader(s.header()) // the frame then fails its digest
	return header.Bytes()
}

// Check returns [ErrOtherPacker] unless [Repack] would make a stored frame again from its parts.
func (r *Repacker) Check(ctx context.Context, index int, parts []Part, stored []byte) error {
	f := r.frames[index]
	decoder, giveBack, err := f.borrowDecoder(ctx, forDecoding)
	if err != nil {
		return err
	}
	defer giveBack()
	raw, err := decoder.decode(f, stored, decoder.buffer(f))
	if err != nil {
		return err
	}
	_, err = r.frame(ctx, index, parts, raw)
	return err
}

// frame returns the stored bytes of a frame whose parts are in raw, or else [ErrOtherPacker].
// It overwrites what lies between the parts.
func (r *Repacker) frame(ctx context.Context, index int, parts []Part, raw []byte) ([]byte, error) {
	f := r.frames[index]
	var done int64
	for _, part := range parts {
		clear(raw[done:part.At])
		done = part.At + part.Size
	}
	clear(raw[done:])
	first := sort.Search(len(r.headers), func(i int) bool { return r.headers[i] >= f.at })
	for i := first; i < len(r.headers) && f.at <= r.headers[i] && r.headers[i] < f.end(); i++ {
		copy(raw[r.headers[i]-f.at:], r.table.header(i+1))
	}
	stored, err := encodeAgain(ctx, f, TotalSize(parts), raw)
	if err != nil {
		return nil, err
	}
	if f.check(stored) != nil {
		return nil, ErrOtherPacker
	}
	return stored, nil
}

func encodeAgain(ctx context.Context, f placedFrame, contentSize int64, raw []byte) ([]byte, error) {
	room := make([]byte, 0, f.StoredSize)
	if !isLong(contentSize) {
		return encodeShortFrame(f.index, raw, room), nil
	}
	stored := bytes.NewBuffer(room)
	err := encodeLongFrame(ctx, stored, func(encoder io.Writer) error {
		_, err := encoder.Write(raw)
		return err
	})
	return stored.Bytes(), err
}

// Repack writes the archive that t describes from a supply. Each frame has its digest before it is
// written. The error is a *DataError if the content is wrong, and [ErrOtherPacker] if it is right.
func Repack(ctx context.Context, t *Table, supply Supply, w io.Writer, jobs int) error {
	if err := t.check(); err != nil {
		return &DataError{err}
	}
	repacker := NewRepacker(t)
	turns := make([]chan struct{}, len(t.Frames)+1)
	for i := range turns {
		turns[i] = make(chan struct{})
	}
	close(turns[0])

	// After a frame that differs, the rest is only hashed, to tell wrong content from another packer.
	var differs atomic.Bool
	write := func(ctx context.Context, f receivedFrame) (err error) {
		if f.Stored == nil && !differs.Load() {
			f.Stored, err = repacker.frame(ctx, f.index, f.parts, f.raw)
			if errors.Is(err, ErrOtherPacker) {
				differs.Store(true)
			} else if err != nil {
				return err
			}
		}
		select {
		case <-turns[f.index]:
		case <-ctx.Done():
			return ctx.Err()
		}
		if !differs.Load() {
			if _, err := w.Write(f.Stored); err != nil {
				return err
			}
		}
		close(turns[f.index+1])
		return nil
	}
	err := t.receive(ctx, supply, min(t.workerCount(jobs), mostRepackers), write)
	if err == nil && differs.Load() {
		return ErrOtherPacker
	}
	return err
}
