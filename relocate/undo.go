package relocate

import (
	"bufio"
	"errors"
	"io"
)

// ErrNotAsEdited reports content that lacks the text of one of its edits.
var ErrNotAsEdited = errors.New("a relocated path in it has changed")

// Undo copies edited content to w as it was before the edits. It reads through
// edited's own buffer, so that one can serve many files.
func (edits Edits) Undo(w io.Writer, edited *bufio.Reader) error {
	var done int64
	var text []byte
	for _, e := range edits {
		text = append(text[:0], e.Text...)
		err := copyBuffered(w, edited, e.Offset-done)
		if err == nil {
			_, err = io.ReadFull(edited, text)
		}
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || err == nil && string(text) != e.Text {
			return ErrNotAsEdited
		}
		if err == nil {
			_, err = io.WriteString(w, e.Old)
		}
		if err != nil {
			return err
		}
		done = e.end()
	}
	_, err := edited.WriteTo(w)
	return err
}

// copyBuffered is io.CopyN without a buffer of its own.
func copyBuffered(w io.Writer, r *bufio.Reader, n int64) error {
	for n > 0 {
		part, err := r.Peek(int(min(n, int64(r.Size()))))
		if err == nil {
			_, err = w.Write(part)
		}
		if err != nil {
			return err
		}
		skipped, _ := r.Discard(len(part)) // they are buffered
		n -= int64(skipped)
	}
	return nil
}
