package relocate

import (
	"io"
	"sort"
)

// Reversed returns the edits that turn edited content back into the old. They leave out [Edits.Grow].
func (edits Edits) Reversed() Edits {
	reversed := make(Edits, 0, len(edits))
	for i, e := range edits {
		reversed = reversed.add(e.Offset+edits.shiftBefore(i), e.Text, e.Old)
	}
	return reversed
}

// Growth returns how many bytes longer the edits make a file, apart from [Edits.Grow].
func (edits Edits) Growth() int64 { return edits.shiftBefore(len(edits)) }

// View returns content as it is after the edits, to be read at any offset. A read that passes the end gives no bytes.
func (edits Edits) View(content io.ReaderAt) io.ReaderAt {
	if len(edits) == 0 {
		return content
	}
	return editedView{edits, content}
}

type editedView struct {
	edits Edits
	old   io.ReaderAt
}

// ReadAt reads the old content once, however many edits lie in the range.
func (v editedView) ReadAt(p []byte, offset int64) (int, error) {
	edits := v.edits
	end := offset + int64(len(p))
	first := sort.Search(len(edits), func(i int) bool { return edits[i].end()+edits[i].shift > offset })
	last := sort.Search(len(edits), func(i int) bool { return edits[i].Offset+edits.shiftBefore(i) >= end })
	from := offset - edits.shiftBefore(first)
	if first >= last {
		return v.old.ReadAt(p, from)
	}

	// The range is widened to hold its edits whole.
	from = min(from, edits[first].Offset)
	to := max(end-edits.shiftBefore(last), edits[last-1].end())
	old := make([]byte, to-from)
	if n, err := v.old.ReadAt(old, from); n < len(old) {
		return 0, err
	}
	edited, at := edits.Apply(old, from)
	return copy(p, edited[offset-at:]), nil
}
