package archive

import (
	"fmt"

	"golang.org/x/sys/unix"

	"rcache/buildcache/internal/chunks"
)

// A sampling reads a short sample at every stride of the files, and now and then a whole stride.
// If that is a repeat, at whatever distance, then one of the short samples lies in its original.
const (
	sampleStride    = 64 << 10
	shortSample     = 1 << 10
	longSample      = sampleStride + shortSample
	longSampleEvery = 2 << 20
)

// A sampling is what a twentieth of the bytes of some frames says about their repeats.
// It keeps its memory for the next frames.
type sampling struct {
	seen        map[uint64]sighting // by the hash of a chunk
	longSamples [][]uint64          // the hashes of their chunks
	untilLong   int64               // bytes of content before the next of those
	buffer      [longSample]byte
}

func newSampling() *sampling { return &sampling{seen: map[uint64]sighting{}} }

// A sighting is what the samples say of one chunk.
type sighting struct {
	frame  int  // the last that had it
	isFar  bool // two frames have it
	isNear bool // one frame has it twice, so it compresses away as it is
}

// repeatEachOther reports whether some frames of the tree in top would be much smaller as one.
func (s *sampling) repeatEachOther(top descriptor, frames []cutting) (bool, error) {
	clear(s.seen)
	s.longSamples = nil
	s.untilLong = 0
	for i, frame := range frames {
		for _, piece := range frame {
			if err := s.samplePiece(top, piece, i); err != nil {
				return false, fmt.Errorf("%s: %w", piece.path, err)
			}
		}
	}
	repeats := 0
	for _, hashes := range s.longSamples {
		if s.isRepeat(hashes) {
			repeats++
		}
	}
	const leastShare = 4
	return repeats > 0 && repeats*leastShare >= len(s.longSamples), nil
}

// isRepeat reports whether a long sample has a chunk of another frame, and does not mostly repeat its own frame.
func (s *sampling) isRepeat(hashes []uint64) bool {
	near, far := 0, 0
	for _, hash := range hashes {
		if found := s.seen[hash]; found.isNear {
			near++
		} else if found.isFar {
			far++
		}
	}
	return far > 0 && 2*near < len(hashes)
}

func (s *sampling) samplePiece(top descriptor, p piece, frame int) error {
	offset, size := p.extent()
	if size < 2*sampleStride {
		return nil
	}
	file, err := openAt(top, p.path, unix.O_RDONLY|unix.O_NOFOLLOW, 0)
	if err != nil {
		return err
	}
	defer func() { _ = file.close() }()

	// The start of a file is a header, which says little of the rest.
	middle := size / 2 / sampleStride * sampleStride
	s.untilLong -= size
	for at := int64(0); at < size; at += sampleStride {
		takesLong := at == middle && s.untilLong <= 0
		sample := s.buffer[:min(shortSample, size-at)]
		if takesLong {
			sample = s.buffer[:min(longSample, size-at)]
		}
		if err := file.readUnchanged(sample, offset+at); err != nil {
			return err
		}
		hashes := s.note(sample, frame)
		if takesLong {
			s.longSamples = append(s.longSamples, hashes)
			s.untilLong = longSampleEvery
			at += sampleStride // it holds the next short sample too
		}
	}
	return nil
}

// note returns the hashes of the sample's chunks.
func (s *sampling) note(sample []byte, frame int) (hashes []uint64) {
	for _, hash := range chunks.Hashes(sample) {
		found, isKnown := s.seen[hash]
		found.isFar = found.isFar || isKnown && found.frame != frame
		found.isNear = found.isNear || isKnown && found.frame == frame
		found.frame = frame
		s.seen[hash] = found
		hashes = append(hashes, hash)
	}
	return hashes
}
