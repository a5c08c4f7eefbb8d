package relocate

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
)

// A ReadWriterAt is a file that can grow.
type ReadWriterAt interface {
	io.ReaderAt
	io.WriterAt
}

// Grow is the second step for an ELF file whose new strings did not fit: it adds
// a segment that holds them. file has the given size, and the edits are applied
// to it already. For any other edits Grow does nothing.
func (edits Edits) Grow(file ReadWriterAt, size int64) error {
	texts := edits.outgrown()
	if texts == nil {
		return nil
	}
	g, err := planGrowth(file, size, texts)
	if err != nil {
		return err
	}
	return g.write(file)
}

// outgrown returns the strings that need room, by the offset of those that they replace.
func (edits Edits) outgrown() (texts map[int64]string) {
	for _, e := range edits {
		if e.outgrown != "" {
			if texts == nil {
				texts = map[int64]string{}
			}
			texts[e.Offset] = e.outgrown
		}
	}
	return texts
}

// ErrNotAsGrown reports a file that differs from what [Edits.Grow] wrote.
var ErrNotAsGrown = errors.New("its ELF headers or its added segment have changed")

// Shrink returns content as it was before [Edits.Grow]. It takes nothing in the
// file on trust: if growing the result would not give content, the error is [ErrNotAsGrown].
func (edits Edits) Shrink(content io.ReaderAt, size int64) (*io.SectionReader, error) {
	texts := edits.outgrown()
	if texts == nil {
		return io.NewSectionReader(content, 0, size), nil
	}
	overwritten, oldSize, ok := readUndoRecord(content, size)
	if !ok {
		return nil, ErrNotAsGrown
	}
	before := io.NewSectionReader(overlay{content, overwritten}, 0, oldSize)
	g, err := planGrowth(before, oldSize, texts)
	if err != nil || g.start+g.length != size || !isZero(content, oldSize, g.start) {
		return nil, ErrNotAsGrown
	}
	if err := g.write(comparer{content}); err != nil {
		return nil, err
	}
	return before, nil
}

// RewriteELF passes each string that an ELF file has for the loader through
// rewrite: a whole RPATH or RUNPATH, a needed library, the soname or the
// interpreter. The file, open for reading and writing, grows only if a result
// does not fit. Any other kind of file is left alone.
func RewriteELF(file *os.File, rewrite func(kind SpanKind, text string) string) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	_, spans := readELF(file)
	var inPlace []patch
	outgrown := map[int64]string{}
	for _, span := range spans {
		text := rewrite(span.Kind, string(span.Text))
		if text == string(span.Text) {
			continue
		}
		fitted, excess := span.fit(text, bytes.IndexByte([]byte(text), '/'))
		switch {
		case span.sharesTail(spans):
			outgrown[span.Offset] = text
			continue
		case excess > 0:
			outgrown[span.Offset], fitted = text, span.blank()
		}
		inPlace = append(inPlace, patch{span.Offset, []byte(fitted)})
	}
	if len(outgrown) == 0 {
		return writePatches(file, inPlace)
	}
	// The growth is planned first, so that a refusal leaves the file as it was.
	g, err := planGrowth(overlay{file, inPlace}, info.Size(), outgrown)
	if err == nil {
		err = writePatches(file, inPlace)
	}
	if err == nil {
		err = g.write(file)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", file.Name(), err)
	}
	return nil
}

// A patch is bytes for a place in a file.
type patch struct {
	offset int64
	data   []byte
}

func writePatches(file io.WriterAt, patches []patch) error {
	for _, p := range patches {
		if _, err := file.WriteAt(p.data, p.offset); err != nil {
			return err
		}
	}
	return nil
}

// An overlay reads a file as if the patches were written.
type overlay struct {
	io.ReaderAt
	patches []patch
}

func (o overlay) ReadAt(buffer []byte, offset int64) (int, error) {
	n, err := o.ReaderAt.ReadAt(buffer, offset)
	for _, p := range o.patches {
		if at := p.offset - offset; at < int64(n) && at+int64(len(p.data)) > 0 {
			copy(buffer[max(0, at):n], p.data[max(0, -at):])
		}
	}
	return n, err
}

// A comparer fails where a write would change the file.
type comparer struct{ content io.ReaderAt }

func (c comparer) WriteAt(data []byte, offset int64) (int, error) {
	found := make([]byte, len(data))
	if n, err := c.content.ReadAt(found, offset); n < len(data) {
		return 0, err
	}
	if !bytes.Equal(found, data) {
		return 0, ErrNotAsGrown
	}
	return len(data), nil
}

func isZero(content io.ReaderAt, from, to int64) bool {
	buffer := make([]byte, min(max(0, to-from), MinPart))
	for ; from < to; from += MinPart {
		part := buffer[:min(to-from, MinPart)]
		if n, _ := content.ReadAt(part, from); n < len(part) || bytes.Count(part, []byte{0}) < n {
			return false
		}
	}
	return true
}

// undoMagic ends a grown file. Its digit names the rules of layout, which
// Shrink repeats, so new rules need a new digit.
const undoMagic = "rcgrown1"

// undoRecord ends the added segment. docs/other-formats.md specifies it.
func undoRecord(overwritten []patch, oldSize int64) []byte {
	record := binary.AppendUvarint(nil, uint64(oldSize))
	for _, p := range overwritten {
		record = binary.AppendUvarint(record, uint64(p.offset))
		record = binary.AppendUvarint(record, uint64(len(p.data)))
		record = append(record, p.data...)
	}
	return append(binary.LittleEndian.AppendUint32(record, uint32(len(record))), undoMagic...)
}

func readUndoRecord(content io.ReaderAt, size int64) (overwritten []patch, oldSize int64, ok bool) {
	const largestRecord = 16 << 20
	end := make([]byte, 4+len(undoMagic))
	if n, _ := content.ReadAt(end, size-int64(len(end))); n < len(end) || string(end[4:]) != undoMagic {
		return nil, 0, false
	}
	record := make([]byte, min(binary.LittleEndian.Uint32(end), largestRecord))
	if n, _ := content.ReadAt(record, size-int64(len(end)+len(record))); n < len(record) {
		return nil, 0, false
	}
	// A damaged record needs no error of its own, as it will differ from the one that Shrink makes.
	rest := bytes.NewBuffer(record)
	number := func() int64 {
		n, _ := binary.ReadUvarint(rest)
		return int64(min(n, uint64(size)))
	}
	for oldSize = number(); rest.Len() > 0 && len(overwritten) < mostELFRecords; {
		overwritten = append(overwritten, patch{number(), slices.Clip(rest.Next(int(number())))})
	}
	return overwritten, oldSize, true
}
