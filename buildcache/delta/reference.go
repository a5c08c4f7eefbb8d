package delta

import (
	"context"
	"io"
	"sort"

	"rcache/buildcache/archive"
	"rcache/relocate"
)

// A reference is the text that a delta copies from: some files of the base, end to end, with
// the new package's prefixes in place of their own. So a prefix does not count as a difference.
type reference struct {
	files []referenceFile
	size  int64
}

type referenceFile struct {
	extent
	content io.ReaderAt
}

// An extent is a range of a reference.
type extent struct{ start, size int64 }

func (e extent) end() int64 { return e.start + e.size }

func referenceOf(file *io.SectionReader) *reference {
	r := &reference{}
	r.add(file, file.Size())
	return r
}

// newReference has one file for each of the head's sources.
func newReference(ctx context.Context, base *Package, h *head) (*reference, error) {
	var move relocate.Move
	for i, prefix := range base.Prefixes {
		move.From = append(move.From, prefix.Path)
		move.To = append(move.To, prefix.Path)
		if i < len(h.prefixes) && h.prefixes[i] != "" {
			move.To[i] = h.prefixes[i]
		}
	}
	r := &reference{}
	previous := 0
	for _, number := range h.sources {
		if number <= previous || number > len(base.Table.Members) {
			return nil, errMalformed
		}
		previous = number
		var edits relocate.Edits
		if planned := base.Plan[number]; planned != nil {
			// Every file is taken for text, so that any path fits.
			asText := &relocate.File{Kind: relocate.Text, Sites: planned.Sites, Encodings: planned.Encodings}
			var err error
			edits, err = move.Edits(asText)
			if err != nil {
				return nil, err
			}
		}
		size := base.Table.Members[number-1].Size
		if len(edits) > 0 && edits[len(edits)-1].Offset+int64(edits[len(edits)-1].Length) > size {
			return nil, errMalformed
		}
		r.add(edits.View(memberReader{ctx, base.Files, number}), size+edits.Growth())
	}
	return r, nil
}

func (r *reference) add(content io.ReaderAt, size int64) {
	r.files = append(r.files, referenceFile{extent{r.size, size}, content})
	r.size += size
}

// read fills p from an offset.
func (r *reference) read(p []byte, at int64) error {
	if at < 0 || at > r.size-int64(len(p)) {
		return errMalformed
	}
	first := sort.Search(len(r.files), func(i int) bool { return r.files[i].end() > at })
	for i := first; len(p) > 0; i++ {
		file := r.files[i]
		size := min(int64(len(p)), file.end()-at)
		if n, err := file.content.ReadAt(p[:size], at-file.start); int64(n) < size {
			return err
		}
		p = p[size:]
		at += size
	}
	return nil
}

// clip returns the part of a range that lies within the reference.
func (r *reference) clip(from, to int64) extent {
	from = min(max(from, 0), r.size)
	return extent{from, max(min(to, r.size)-from, 0)}
}

// A memberReader reads one file of a package, and must not be asked for more than that has.
type memberReader struct {
	ctx    context.Context
	files  archive.Files
	number int
}

func (m memberReader) ReadAt(p []byte, offset int64) (int, error) {
	if err := m.files.ReadFile(m.ctx, m.number, p, offset); err != nil {
		return 0, err
	}
	return len(p), nil
}
