// Package overlap supplies an archive with no delta: the frames whose content a base
// has come from that, and the others from a few ranges of the archive itself.
package overlap

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"slices"

	"rcache/buildcache/archive"
	"rcache/internal/parallel"
)

// mostRanges is as many requests as a whole archive takes. A server that ignores ranges sends each from the start.
const mostRanges = 4

// A Plan says where each frame of an archive comes from.
type Plan struct {
	table  *archive.Table
	frames []*source // nil for one that the base lacks
	ranges []span
}

// A source is the place of a frame's content in the base.
type source struct {
	parts []archive.Part // of the base, one for each of the frame's
	twin  int            // the base's frame that has the same stored bytes, or noTwin
}

const noTwin = -1

// A span is the frames from first to before end, which are fetched with one request.
type span struct {
	first, end   int
	offset, size int64
}

// New compares the tables of a base and of the archive that is wanted.
func New(base, wanted *archive.Table) (*Plan, error) {
	known, err := newIndex(base)
	if err != nil {
		return nil, err
	}
	parts, err := wanted.Parts()
	if err != nil {
		return nil, err
	}
	p := &Plan{table: wanted, frames: make([]*source, len(parts))}
	for i, frame := range wanted.Frames {
		p.frames[i] = known.find(wanted, frame, parts[i])
	}
	p.chooseRanges()
	return p, nil
}

// Avoid gives up the frames that need an altered file of the base. It asks once of each file, jobs at a time.
func (p *Plan) Avoid(jobs int, isAltered func(member int) bool) {
	var altered parallel.Memo[int, bool]
	needsAltered := func(part archive.Part) bool { return altered.Get(part.Member, isAltered) }
	p.frames, _ = parallel.Attempt(jobs, p.frames, func(s *source) (*source, error) {
		if s == nil || slices.ContainsFunc(s.parts, needsAltered) {
			return nil, nil
		}
		return s, nil
	})
	p.chooseRanges()
}

func (p *Plan) chooseRanges() {
	var lacking []span
	var offset int64
	for i, frame := range p.table.Frames {
		if p.frames[i] == nil {
			lacking = append(lacking, span{first: i, end: i + 1, offset: offset, size: frame.StoredSize})
		}
		offset += frame.StoredSize
	}
	p.ranges = merge(lacking)
}

// An index has the frames and the files of a base by their digests.
type index struct {
	parts  [][]archive.Part
	frames map[[sha256.Size]byte]int
	files  map[content]int
}

// A content names a file's bytes. The size tells a large file from a small one that holds the digests of its pieces.
type content struct {
	digest [sha256.Size]byte
	size   int64
}

func newIndex(base *archive.Table) (*index, error) {
	parts, err := base.Parts()
	x := &index{parts: parts, frames: map[[sha256.Size]byte]int{}, files: map[content]int{}}
	for i, frame := range base.Frames {
		x.frames[frame.SHA256] = i
	}
	for i, m := range base.Members {
		if m.Type == archive.File {
			x.files[content{m.SHA256, m.Size}] = i + 1
		}
	}
	return x, err
}

// find returns where the base has all the content of a frame, or nil.
func (x *index) find(wanted *archive.Table, frame archive.Frame, parts []archive.Part) *source {
	liesAlike := func(a, b archive.Part) bool { return a.At == b.At && a.Size == b.Size }
	if twin, has := x.frames[frame.SHA256]; has && slices.EqualFunc(x.parts[twin], parts, liesAlike) {
		return &source{parts: x.parts[twin], twin: twin}
	}
	found := &source{parts: slices.Clone(parts), twin: noTwin}
	for i, part := range parts {
		m := wanted.Members[part.Member-1]
		found.parts[i].Member = x.files[content{m.SHA256, m.Size}]
		if found.parts[i].Member == 0 {
			return nil
		}
	}
	return found
}

// merge joins spans across all but their widest gaps.
func merge(spans []span) []span {
	gapBefore := func(i int) int64 { return spans[i].offset - spans[i-1].offset - spans[i-1].size }
	var cuts []int
	for i := 1; i < len(spans); i++ {
		if gapBefore(i) > 0 {
			cuts = append(cuts, i)
		}
	}
	slices.SortStableFunc(cuts, func(a, b int) int { return cmp.Compare(gapBefore(b), gapBefore(a)) })
	cuts = cuts[:min(len(cuts), mostRanges-1)]

	var merged []span
	for i, next := range spans {
		if i == 0 || slices.Contains(cuts, i) {
			merged = append(merged, next)
			continue
		}
		last := &merged[len(merged)-1]
		last.end = next.end
		last.size = next.offset + next.size - last.offset
	}
	return merged
}

// Download returns the bytes that must be read from the archive.
func (p *Plan) Download() (size int64) {
	for _, r := range p.ranges {
		size += r.size
	}
	return size
}

// Supply calls use with the archive's content, from the files of the base and from the archive itself.
func (p *Plan) Supply(
	ctx context.Context, base archive.Files, open archive.Opener, use func(archive.Supply) error,
) error {
	streams, errs := parallel.Attempt(mostRanges, p.ranges, func(r span) (io.ReadCloser, error) {
		return open(ctx, r.offset, r.size)
	})
	for i, stream := range streams {
		if errs[i] == nil {
			defer stream.Close()
		}
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	return use(func(frame int, parts []archive.Part) (archive.Supplied, error) {
		i := slices.IndexFunc(p.ranges, func(r span) bool { return r.first <= frame && frame < r.end })
		if i < 0 {
			return p.frames[frame].supply(ctx, base, parts)
		}
		stored := make([]byte, p.table.Frames[frame].StoredSize)
		_, err := io.ReadFull(streams[i], stored)
		return archive.Supplied{Stored: stored}, err
	})
}

func (s *source) supply(ctx context.Context, base archive.Files, parts []archive.Part) (archive.Supplied, error) {
	// A frame that is taken as it is stored need not be compressed again.
	if stored, isStored := base.(*archive.Stored); isStored && s.twin != noTwin {
		frame, err := stored.Frame(ctx, s.twin)
		return archive.Supplied{Stored: frame}, err
	}
	fill := func(ctx context.Context, raw []byte) error {
		for i, from := range s.parts {
			if err := base.ReadFile(ctx, from.Member, parts[i].In(raw), from.Offset); err != nil {
				return err
			}
		}
		return nil
	}
	return archive.Supplied{Fill: fill}, nil
}
