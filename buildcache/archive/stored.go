package archive

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"sort"
	"sync"

	"rcache/internal/disk"
	"rcache/internal/host/limits"
)

// mostDecodings lets a few passes over the archive do without a temporary file.
const mostDecodings = 3

// recentRoom bounds the bytes of decoded frames that a Stored keeps in memory.
func recentRoom() int64 {
	const ample, shareOfHeap = 24 << 20, 24
	return min(ample, limits.OfProcess().Heap()/shareOfHeap)
}

// A Stored is an archive whose files can be read at any offset. It asks for one frame at a time, and checks it.
// The frames that are needed again and again are kept, decoded, in a temporary file.
type Stored struct {
	table  *Table
	open   Opener
	frames []*storedFrame

	mu     sync.Mutex
	recent []*storedFrame // those in memory, the last used last
	spill  *os.File       // has frames at their offsets in the decoded stream
}

type storedFrame struct {
	placedFrame
	loading   sync.Mutex // guards the two fields below it
	decodings int
	spilt     bool

	raw []byte // guarded by the archive's lock
}

// OpenStored returns the files of an archive that t describes. It reads nothing yet.
func OpenStored(t *Table, open Opener) *Stored {
	s := &Stored{table: t, open: open}
	for _, f := range t.placeFrames() {
		s.frames = append(s.frames, &storedFrame{placedFrame: f})
	}
	return s
}

// Close removes the temporary file.
func (s *Stored) Close() error {
	s.table.forgetLongFrames()
	if s.spill == nil {
		return nil
	}
	return s.spill.Close()
}

// ReadFile implements [Files]. A fault of the archive is a *DataError.
func (s *Stored) ReadFile(ctx context.Context, number int, p []byte, offset int64) error {
	at := s.table.Members[number-1].Offset + offset
	first := sort.Search(len(s.frames), func(i int) bool { return s.frames[i].end() > at })
	for _, f := range s.frames[first:] {
		if len(p) == 0 {
			break
		}
		size := min(int64(len(p)), f.end()-at)
		if err := s.readFrame(ctx, f, p[:size], at-f.at); err != nil {
			return err
		}
		p = p[size:]
		at += size
	}
	if len(p) > 0 {
		return &DataError{io.ErrUnexpectedEOF}
	}
	return nil
}

// Frame returns the stored bytes of a frame, which have its digest. Frames are numbered from 0.
func (s *Stored) Frame(ctx context.Context, index int) ([]byte, error) {
	f := s.frames[index]
	stored, err := s.fetch(ctx, f)
	if err != nil {
		return nil, err
	}
	return stored, f.check(stored)
}

func (s *Stored) fetch(ctx context.Context, f *storedFrame) ([]byte, error) {
	stream, err := s.open(ctx, f.storedAt, f.StoredSize)
	if err != nil {
		return nil, &DataError{err}
	}
	defer stream.Close()
	return f.readStored(stream, nil)
}

func (s *Stored) readFrame(ctx context.Context, f *storedFrame, p []byte, offset int64) error {
	f.loading.Lock()
	raw := s.keep(f, nil)
	if raw == nil && !f.spilt {
		defer f.loading.Unlock()
		return s.decodeAndRead(ctx, f, p, offset)
	}
	f.loading.Unlock()
	if raw == nil {
		_, err := s.spill.ReadAt(p, f.at+offset)
		return err
	}
	copy(p, raw[offset:])
	return nil
}

// decodeAndRead fills p from a frame that is not at hand, and keeps the frame for later reads.
func (s *Stored) decodeAndRead(ctx context.Context, f *storedFrame, p []byte, offset int64) error {
	stored, err := s.fetch(ctx, f)
	if err != nil {
		return err
	}
	decoder, giveBack, err := f.borrowDecoder(ctx, forDecoding)
	if err != nil {
		return err
	}
	defer giveBack()
	var buffer []byte
	if f.needsMuchMemory() {
		buffer = decoder.buffer(f.placedFrame)
	}
	raw, err := decoder.decode(f.placedFrame, stored, buffer)
	if err != nil {
		return err
	}
	copy(p, raw[offset:])

	// A large frame would push all others out of memory. After a short read from it, more will follow.
	f.decodings++
	if f.decodings >= mostDecodings || f.needsMuchMemory() && len(p) < frameSize {
		return s.writeSpill(f, raw)
	}
	if !f.needsMuchMemory() {
		s.keep(f, raw)
	}
	return nil
}

// keep makes f the frame that was used last. With no raw, it only does so for one that is in memory.
func (s *Stored) keep(f *storedFrame, raw []byte) []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	if raw != nil {
		f.raw = raw
	}
	if f.raw == nil {
		return nil
	}
	s.recent = slices.DeleteFunc(s.recent, func(other *storedFrame) bool { return other == f })
	held := f.Size
	for _, other := range s.recent {
		held += other.Size
	}
	for held > recentRoom() && len(s.recent) > 1 {
		held -= s.recent[0].Size
		s.recent[0].raw = nil
		s.recent = s.recent[1:]
	}
	s.recent = append(s.recent, f)
	return f.raw
}

func (s *Stored) writeSpill(f *storedFrame, raw []byte) (err error) {
	s.mu.Lock()
	if s.spill == nil {
		s.spill, err = disk.Scratch()
	}
	s.mu.Unlock()
	if err == nil {
		_, err = s.spill.WriteAt(raw, f.at)
	}
	if err != nil {
		return fmt.Errorf("keep a part of the archive in a temporary file: %w", err)
	}
	f.spilt = true
	return nil
}
