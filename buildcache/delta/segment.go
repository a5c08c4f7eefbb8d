package delta

import (
	"fmt"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"
)

// largestDictionary bounds what a reader takes from the reference for one batch.
const largestDictionary = 8 << 20

// A segment gives a few megabytes of new content. Long stretches are copied from the
// reference. The rest, the literals, are compressed with the parts of it that are most like them.
type segment struct {
	steps   []step
	batches []batch
}

// A step takes some literals, and then copies from the reference.
type step struct {
	literals int64
	copied   extent
}

// A batch is a zstd frame of literals, whose dictionary is some ranges of the reference, end to end.
type batch struct {
	size       int64
	dictionary []extent // ascending
	stored     []byte
}

// largestSegment bounds the encoded form of a segment that gives size bytes.
func largestSegment(size int64) int64 { return 2*size + 1<<20 }

func (s *segment) encode() []byte {
	var out encoder
	var previous int64
	writeExtent := func(e extent) {
		out.number(e.size)
		if e.size > 0 {
			out.signed(e.start - previous)
			previous = e.end()
		}
	}
	out.count(len(s.steps))
	for _, step := range s.steps {
		out.number(step.literals)
		previous += step.literals
		writeExtent(step.copied)
	}
	out.count(len(s.batches))
	for _, b := range s.batches {
		out.number(b.size)
		out.count(len(b.dictionary))
		for _, e := range b.dictionary {
			writeExtent(e)
		}
		out.bytes(b.stored)
	}
	return out
}

// decodeSegment refuses one that does not give exactly size bytes.
func decodeSegment(data []byte, size int64) (*segment, error) {
	in := &decoder{rest: data}
	var previous int64
	readExtent := func(limit int64) (e extent) {
		e.size = in.number(limit)
		if e.size > 0 {
			e.start = previous + in.signed()
			previous = e.end()
		}
		return e
	}
	s := &segment{}
	var literals int64
	for count := in.count(); count > 0 && in.err == nil; count-- {
		next := step{literals: in.number(size)}
		previous += next.literals
		next.copied = readExtent(size - next.literals)
		s.steps = append(s.steps, next)
		size -= next.literals + next.copied.size
		literals += next.literals
	}
	const mostBatches = 256
	for range in.number(mostBatches) {
		next := batch{size: in.number(literals)}
		if next.size == 0 {
			return nil, errMalformed
		}
		literals -= next.size
		room := int64(largestDictionary)
		for count := in.count(); count > 0 && in.err == nil; count-- {
			e := readExtent(room)
			next.dictionary = append(next.dictionary, e)
			room -= e.size
		}
		next.stored = in.bytes()
		s.batches = append(s.batches, next)
	}
	if size != 0 || literals != 0 {
		return nil, errMalformed
	}
	return s, in.finish()
}

// readDictionary returns the batch's dictionary, in buffer if that is large enough.
func (b batch) readDictionary(from *reference, buffer []byte) ([]byte, error) {
	dictionary := buffer[:0]
	for _, e := range b.dictionary {
		start := len(dictionary)
		dictionary = resize(dictionary, int64(start)+e.size)
		if err := from.read(dictionary[start:], e.start); err != nil {
			return nil, err
		}
	}
	return dictionary, nil
}

// resize keeps what a buffer holds.
func resize(buffer []byte, size int64) []byte {
	return slices.Grow(buffer, max(int(size)-len(buffer), 0))[:size]
}

// A segmentReader keeps its decoder and its buffers from one segment to the next.
type segmentReader struct {
	decoder              *zstd.Decoder
	literals, dictionary []byte
}

var segmentReaders = sync.Pool{New: func() any {
	const largestWindow = 2 * largestDictionary
	decoder, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), // it cannot fail with these options
		zstd.WithDecoderMaxWindow(largestWindow), zstd.WithDecodeAllCapLimit(true))
	return &segmentReader{decoder: decoder}
}}

// expand fills some places, end to end, with what an encoded segment gives.
func (r *segmentReader) expand(places [][]byte, encoded []byte, from *reference) error {
	var size int64
	for _, place := range places {
		size += int64(len(place))
	}
	s, err := decodeSegment(encoded, size)
	if err != nil {
		return err
	}
	out := &unfilled{places}
	var literals []byte
	for _, step := range s.steps {
		for left := step.literals; left > 0; {
			if len(literals) == 0 {
				literals, err = r.decodeBatch(s.batches[0], from)
				if err != nil {
					return err
				}
				s.batches = s.batches[1:]
			}
			done := copy(out.take(min(left, int64(len(literals)))), literals)
			literals = literals[done:]
			left -= int64(done)
		}
		for rest := step.copied; rest.size > 0; {
			place := out.take(rest.size)
			if err := from.read(place, rest.start); err != nil {
				return err
			}
			rest = extent{rest.start + int64(len(place)), rest.size - int64(len(place))}
		}
	}
	return nil
}

// unfilled is the places that are still to be filled, in order.
type unfilled struct{ places [][]byte }

// take returns the next place, or as much of it as is wanted.
func (u *unfilled) take(wanted int64) []byte {
	place := u.places[0]
	if wanted >= int64(len(place)) {
		u.places = u.places[1:]
		return place
	}
	u.places[0] = place[wanted:]
	return place[:wanted]
}

// decodeBatch returns the literals of a batch. They are valid until its next call.
func (r *segmentReader) decodeBatch(b batch, from *reference) (literals []byte, err error) {
	r.dictionary, err = b.readDictionary(from, r.dictionary)
	if err != nil {
		return nil, err
	}
	if err := r.decoder.ResetWithOptions(nil, zstd.WithDecoderDictRaw(0, r.dictionary)); err != nil {
		return nil, err
	}
	// With some slack the decoder takes its faster path.
	const slack = 64
	r.literals = slices.Grow(r.literals[:0], int(b.size)+slack)
	literals, err = r.decoder.DecodeAll(b.stored, r.literals)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errMalformed, err)
	}
	if int64(len(literals)) != b.size {
		return nil, errMalformed
	}
	return literals, nil
}
