package archive

import (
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
type sampling struct {
	seen        map[uint64]sighting // by the hash of a chunk
	longSamples [][]uint64          // the hashes of their chunks
	untilLong   int64               // bytes of content before the next of those
	buffer      [longSample]byte
}

// A sighting is what the samples say of one chunk.
type sighting struct {
	frame  int  // the last that had it
	isFar  bool // two frames have it
	isNear bool // one frame has it twice, so it compresses away as it is
}

// repeatEachOther reports whether some frames of the tree in top would be much smaller as one.
func repeatEachOther(top descriptor, frames []cutting) bool {
	s := &sampling{seen: map[uint64]sighting{}}
	for i, frame := range frames {
		for _, piece := range frame {
			s.samplePiece(top, piece, i)
		}
	}
	repeats := 0
	for _, hashes := range s.longSamples {
		if s.isRepeat(hashes) {
			repeats++
		}
	}
	const leastShare = 4
	return repeats > 0 && repeats*leastShare >= len(s.longSamples)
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

// samplePiece passes over a file that cannot be read, which fails the push when it is packed.
func (s *sampling) samplePiece(top descriptor, p piece, frame int) {
	offset, size := p.extent()
	if size < 2*sampleStride {
		return
	}
	file, err := openAt(top, p.path, unix.O_RDONLY|unix.O_NOFOLLOW, 0)
	if err != nil {
		return
	}
	defer func() { _ = file.close() }()
	read := func(at, length int64) []byte {
		n, _ := file.ReadAt(s.buffer[:min(length, size-at)], offset+at)
		return s.buffer[:n]
	}

	// The start of a file is a header, which says little of the rest.
	middle := size / 2 / sampleStride * sampleStride
	s.untilLong -= size
	for at := int64(0); at < size; at += sampleStride {
		if at != middle || s.untilLong > 0 {
			s.note(read(at, shortSample), frame)
			continue
		}
		s.longSamples = append(s.longSamples, s.note(read(at, longSample), frame))
		s.untilLong = longSampleEvery
		at += sampleStride // it holds the next short sample too
	}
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
