package delta

import (
	"bytes"
	"cmp"
	"maps"
	"slices"

	"github.com/klauspost/compress/zstd"
)

// The encoder's tables remember about a megabyte, so a larger dictionary would gain little.
const (
	batchSize      = 512 << 10
	dictionarySize = 1280 << 10
)

// A segmentWriter keeps its encoder and its buffers from one segment to the next. It serves one reference.
type segmentWriter struct {
	index     *index
	reference *referenceCache

	encoder              *zstd.Encoder // made when it is first needed
	literals, dictionary []byte
}

func newSegmentWriter(of *reference, x *index) *segmentWriter {
	return &segmentWriter{index: x, reference: &referenceCache{reference: of}}
}

// describe extends a segment to give content, which is the stretches end to end.
func (w *segmentWriter) describe(s *segment, content []byte, stretches []stretch) error {
	found := &search{index: w.index, reference: w.reference, content: content}
	var at int64
	for _, part := range stretches {
		found.scan(at, part)
		at += part.size
	}
	found.finish()
	if w.reference.err != nil {
		return w.reference.err
	}
	s.steps = append(s.steps, found.steps...)
	for _, runs := range batchRuns(found.runs) {
		b, err := w.compress(content, runs)
		if err != nil {
			return err
		}
		s.batches = append(s.batches, b)
	}
	return nil
}

// batchRuns shares the runs evenly among the fewest batches, and cuts them where it must.
func batchRuns(runs []run) (batches [][]run) {
	var total int64
	for _, r := range runs {
		total += r.to - r.from
	}
	share := total/(total/batchSize+1) + 1
	var room int64
	for _, r := range runs {
		for r.from < r.to {
			if room == 0 {
				batches = append(batches, nil)
				room = share
			}
			piece := r
			piece.to = min(r.to, r.from+room)
			batches[len(batches)-1] = append(batches[len(batches)-1], piece)
			room -= piece.to - piece.from
			r.from = piece.to
		}
	}
	return batches
}

func (w *segmentWriter) compress(content []byte, runs []run) (b batch, err error) {
	w.literals = w.literals[:0]
	for _, r := range runs {
		w.literals = append(w.literals, content[r.from:r.to]...)
	}
	b = batch{size: int64(len(w.literals)), dictionary: chooseDictionary(w.reference.reference, runs)}
	w.dictionary, err = b.readDictionary(w.reference.reference, w.dictionary)
	if err != nil {
		return b, err
	}
	if len(w.dictionary) < shortestAnchor {
		b.dictionary = nil
		b.stored = plainEncoder().EncodeAll(w.literals, nil)
		return b, nil
	}
	b.stored, err = w.compressWithDictionary()
	return b, err
}

func (w *segmentWriter) compressWithDictionary() ([]byte, error) {
	const window = 2 << 20 // holds a dictionary and a batch
	var stored bytes.Buffer
	var err error
	dictionary := zstd.WithEncoderDictRaw(0, w.dictionary)
	if w.encoder == nil {
		w.encoder, err = zstd.NewWriter(&stored, dictionary, zstd.WithEncoderLevel(zstd.SpeedBetterCompression),
			zstd.WithEncoderConcurrency(1), zstd.WithEncoderCRC(false), zstd.WithWindowSize(window))
	} else {
		err = w.encoder.ResetWithOptions(&stored, dictionary)
	}
	if err != nil {
		return nil, err
	}
	if _, err := w.encoder.Write(w.literals); err != nil {
		return nil, err
	}
	err = w.encoder.Close()
	return stored.Bytes(), err
}

// A ballot counts, for each block of a reference, how much speaks for putting it in a dictionary.
type ballot struct {
	reference *reference
	votes     map[int64]int64
}

const ballotBlock = 1 << 10

// chooseDictionary returns the ranges of the reference that the runs' anchors point to most.
func chooseDictionary(of *reference, runs []run) []extent {
	b := ballot{of, map[int64]int64{}}
	for _, r := range runs {
		b.voteForRun(r)
	}
	blocks := slices.Collect(maps.Keys(b.votes))
	if most := dictionarySize / ballotBlock; len(blocks) > most {
		slices.SortFunc(blocks, func(x, y int64) int {
			return cmp.Or(cmp.Compare(b.votes[y], b.votes[x]), cmp.Compare(x, y))
		})
		blocks = blocks[:most]
	}
	slices.Sort(blocks)

	// A range costs a few bytes, so a short gap is cheaper to fill while there is room.
	const longestGap = 8 * ballotBlock
	room := int64(dictionarySize - len(blocks)*ballotBlock)
	var ranges []extent
	for _, block := range blocks {
		next := of.clip(block*ballotBlock, (block+1)*ballotBlock)
		if last := len(ranges) - 1; last >= 0 && next.start-ranges[last].end() <= min(longestGap, room) {
			room -= next.start - ranges[last].end()
			ranges[last].size = next.end() - ranges[last].start
		} else {
			ranges = append(ranges, next)
		}
	}
	return ranges
}

// voteForRun lets each anchor speak for the content up to its neighbours, and with less weight for what lies around.
func (b ballot) voteForRun(r run) {
	const near, around, sameFile = 4, 1, 1
	const leastMargin, mostMargin, smallFile = 256, 64 << 10, 256 << 10
	for i, a := range r.anchors {
		from, to := r.from, r.to
		if i > 0 {
			from = max(from, r.anchors[i-1].at)
		}
		if i+1 < len(r.anchors) {
			to = min(to, r.anchors[i+1].at)
		}
		if from >= to {
			continue
		}
		margin := min(leastMargin+to-from, mostMargin)
		b.vote(from+a.shift, to+a.shift, near)
		b.vote(from+a.shift-margin, to+a.shift+margin, around)
	}
	if r.like.size <= min(smallFile, 8*(r.to-r.from)) {
		b.vote(r.like.start, r.like.end(), sameFile)
	}
}

func (b ballot) vote(from, to, weight int64) {
	e := b.reference.clip(from, to)
	for block := e.start / ballotBlock; e.size > 0 && block*ballotBlock < e.end(); block++ {
		b.votes[block] += weight
	}
}
