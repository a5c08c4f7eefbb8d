package delta

import (
	"bytes"

	"rcache/buildcache/internal/chunks"
)

const (
	// shortestCopy leaves shorter matches to zstd, which spends fewer bytes on each.
	shortestCopy = 1024

	// shortestAnchor is the least match that says where in the reference like content is.
	shortestAnchor = 32
)

// A stretch is the part of a segment's content that comes from one file.
type stretch struct {
	size int64
	// like is the file of the reference that this one probably came from, or empty.
	like extent
	// expected is where in that file the stretch probably starts.
	expected int64
}

// An anchor says that the content at a place is like that of the reference at that place plus shift.
type anchor struct{ at, shift int64 }

// A run is a range of a stretch that no copy covers.
type run struct {
	from, to int64
	anchors  []anchor // ascending
	like     extent   // of its stretch
}

// A search finds what the content of one segment has in common with a reference.
type search struct {
	index     *index
	reference *referenceCache
	content   []byte

	steps  []step
	runs   []run
	copied int64 // the end of the last copy, in the content
}

// scan covers the stretch that starts at from.
func (s *search) scan(from int64, part stretch) {
	to := from + part.size
	current := run{from: from, like: part.like}
	shift := part.expected - from
	if part.like.size > 0 {
		current.anchors = []anchor{{from, shift}}
	}
	for at := from; at < to; {
		chunk := chunks.First(s.content[at:to])
		found, ahead := s.match(chunk, at, to, shift)
		if ahead == 0 {
			at += int64(len(chunk))
			continue
		}
		shift = found
		start := at - s.reference.matchBefore(s.content[current.from:at], at+shift)
		end := at + ahead
		current.anchors = append(current.anchors, anchor{at, shift})
		if end-start < shortestCopy && end-start < part.size {
			at += max(ahead, int64(len(chunk)))
			continue
		}
		s.endRun(current, start)
		s.addCopy(start, extent{start + shift, end - start})
		current = run{from: end, like: part.like, anchors: []anchor{{end, shift}}}
		at = end
	}
	s.endRun(current, to)
}

// match compares the content from a chunk on with the reference, both where the last
// match would go on and where the index says. It returns the better shift, and its length or 0.
func (s *search) match(chunk []byte, at, to, lastShift int64) (shift, length int64) {
	rest := s.content[at:to]
	shift = lastShift
	length = s.reference.matchAfter(rest, at+shift)
	if length >= shortestCopy {
		return shift, length
	}
	if indexed, found := s.index.find(chunk); found && indexed != at+shift {
		if other := s.reference.matchAfter(rest, indexed); other > length {
			shift = indexed - at
			length = other
		}
	}
	if length < min(shortestAnchor, int64(len(rest))) {
		return lastShift, 0
	}
	return shift, length
}

func (s *search) endRun(r run, to int64) {
	if to > r.from {
		r.to = to
		s.runs = append(s.runs, r)
	}
}

func (s *search) addCopy(at int64, copied extent) {
	literals := at - s.copied
	s.copied = at + copied.size
	if last := len(s.steps) - 1; last >= 0 && literals == 0 && s.steps[last].copied.end() == copied.start {
		s.steps[last].copied.size += copied.size
		return
	}
	s.steps = append(s.steps, step{literals, copied})
}

// finish adds the step for the literals after the last copy.
func (s *search) finish() {
	if literals := int64(len(s.content)) - s.copied; literals > 0 {
		s.steps = append(s.steps, step{literals: literals})
	}
}

const (
	cacheBlockSize = 16 << 10
	cacheBlocks    = 128
)

// A referenceCache compares content with a reference, and keeps the blocks that it has read.
// After its first error, nothing matches.
type referenceCache struct {
	*reference
	blocks [cacheBlocks]struct {
		start int64
		data  []byte
	}
	err error
}

// block returns the one that holds a position, and the position within it. It is empty outside the reference.
func (c *referenceCache) block(at int64) ([]byte, int64) {
	if at < 0 || at >= c.size || c.err != nil {
		return nil, 0
	}
	start := at - at%cacheBlockSize
	b := &c.blocks[start/cacheBlockSize%cacheBlocks]
	if b.data == nil || b.start != start {
		b.start = start
		b.data = resize(b.data, min(cacheBlockSize, c.size-start))
		c.err = c.read(b.data, start)
	}
	return b.data, at - start
}

// matchAfter returns how many bytes at the start of content the reference has from a position on.
func (c *referenceCache) matchAfter(content []byte, at int64) (length int64) {
	for {
		block, within := c.block(at + length)
		same := commonPrefix(content[length:], block[within:])
		length += same
		if same == 0 || within+same < int64(len(block)) {
			return length
		}
	}
}

// matchBefore returns how many bytes at the end of content the reference has just before a position.
func (c *referenceCache) matchBefore(content []byte, at int64) (length int64) {
	size := int64(len(content))
	for length < size {
		block, within := c.block(at - length - 1)
		if block == nil {
			break
		}
		for ; within >= 0 && length < size; within-- {
			if block[within] != content[size-length-1] {
				return length
			}
			length++
		}
	}
	return length
}

func commonPrefix(a, b []byte) int64 {
	const stride = 128
	size := min(len(a), len(b))
	same := 0
	for same+stride <= size && bytes.Equal(a[same:same+stride], b[same:same+stride]) {
		same += stride
	}
	for same < size && a[same] == b[same] {
		same++
	}
	return int64(same)
}
