package relocate

import (
	"slices"
	"sort"
)

// Edits are the changes to one file, in order.
type Edits []Edit

// An Edit replaces Length bytes at Offset of the old content with Text.
type Edit struct {
	Offset int64
	Length int
	Text   string
	Old    string // the bytes that it replaces

	shift    int64  // how far this edit and those before it move what follows
	outgrown string // the new ELF string, if Text only blanks the old one
}

func (e Edit) end() int64 { return e.Offset + int64(e.Length) }

func (edits Edits) add(offset int64, old, text string) Edits {
	if old == text {
		return edits
	}
	shift := edits.shiftBefore(len(edits)) + int64(len(text)-len(old))
	return append(edits, Edit{Offset: offset, Length: len(old), Text: text, Old: old, shift: shift})
}

func (edits Edits) shiftBefore(i int) int64 {
	if i == 0 {
		return 0
	}
	return edits[i-1].shift
}

// Apply edits the part of the old content that starts at offset, and returns
// the result with its offset in the new content. Parts are independent, so
// they can be edited and written in any order. Where no length changes, part
// itself is edited and returned.
func (edits Edits) Apply(part []byte, offset int64) ([]byte, int64) {
	return edits.ApplyIn(new([]byte), part, offset)
}

// ApplyIn is [Edits.Apply] with a buffer to use again: a result that is not part itself lies in it.
func (edits Edits) ApplyIn(buffer *[]byte, part []byte, offset int64) ([]byte, int64) {
	end := offset + int64(len(part))
	first := sort.Search(len(edits), func(i int) bool { return edits[i].end() > offset })
	last := sort.Search(len(edits), func(i int) bool { return edits[i].Offset >= end })
	at := offset + edits.shiftBefore(first)
	touching := edits[first:max(first, last)]

	inPlace := true
	for _, e := range touching {
		inPlace = inPlace && len(e.Text) == e.Length
	}
	if inPlace {
		for _, e := range touching {
			copy(part[max(0, e.Offset-offset):], e.Text[max(0, offset-e.Offset):])
		}
		return part, at
	}

	// An edit across a seam is cut there: each part gets the text that lies
	// over its own bytes, and the last part whatever is left.
	*buffer = slices.Grow((*buffer)[:0], len(part)+int(max(0, edits.shiftBefore(last)-edits.shiftBefore(first))))
	out := *buffer
	done := offset
	for _, e := range touching {
		text := e.Text
		if e.end() > end {
			text = text[:min(int64(len(text)), end-e.Offset)]
		}
		if e.Offset < offset {
			before := min(int64(len(text)), offset-e.Offset)
			at -= offset - e.Offset - before
			text = text[before:]
		} else {
			out = append(out, part[done-offset:e.Offset-offset]...)
		}
		out = append(out, text...)
		done = min(e.end(), end)
	}
	return append(out, part[done-offset:]...), at
}

// String applies the edits to the whole of a short text.
func (edits Edits) String(text string) string {
	out, _ := edits.Apply([]byte(text), 0)
	return string(out)
}
