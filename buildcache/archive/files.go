package archive

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"rcache/internal/parallel"
	"rcache/relocate"
)

// Files gives the content of a table's files as it was packed. It is safe for concurrent use.
type Files interface {
	// ReadFile fills p from an offset of the file that has a member number.
	ReadFile(ctx context.Context, number int, p []byte, offset int64) error
	io.Closer
}

// An AlteredError names a file whose content is not what was packed.
type AlteredError struct {
	Path string // relative to the top
	Err  error  // why it could not be read, if it could not
}

func (e *AlteredError) Error() string {
	switch {
	case e.Err == nil:
		return e.Path + " has changed"
	case errors.Is(e.Err, fs.ErrNotExist):
		return e.Path + " is missing"
	}
	return fmt.Sprintf("%s cannot be read: %v", e.Path, e.Err)
}

// CheckFile reads a file, and returns an *AlteredError unless it has the table's digest.
func (t *Table) CheckFile(ctx context.Context, files Files, number int) error {
	buffer := pieceBuffers.Get().(*[pieceSize]byte)
	defer pieceBuffers.Put(buffer)
	m := t.Members[number-1]
	var digest pieceHasher
	for offset := int64(0); offset < m.Size; offset += pieceSize {
		part := buffer[:min(pieceSize, m.Size-offset)]
		if err := files.ReadFile(ctx, number, part, offset); err != nil {
			return err
		}
		_, _ = digest.Write(part)
	}
	if digest.sum() != m.SHA256 {
		return &AlteredError{Path: t.Path(number)}
	}
	return nil
}

// OpenInstalled returns the files that Unpack wrote to dir, with their edits undone.
// It checks no digest, so a file that has changed since may give other bytes and no error.
func OpenInstalled(t *Table, dir string, written CheckOptions) Files {
	return &installed{CheckOptions: written, table: t, dir: dir}
}

type installed struct {
	CheckOptions
	table  *Table
	dir    string
	undone parallel.Memo[int, io.ReaderAt] // by member number
}

func (*installed) Close() error { return nil }

func (i *installed) ReadFile(ctx context.Context, number int, p []byte, offset int64) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	content, err := i.undone.Try(number, func() (io.ReaderAt, error) { return i.undo(number) })
	if err == nil {
		_, err = io.ReadFull(io.NewSectionReader(content, offset, int64(len(p))), p)
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, relocate.ErrNotAsGrown):
		err = nil
	}
	return &AlteredError{Path: i.table.Path(number), Err: err}
}

func (i *installed) undo(number int) (io.ReaderAt, error) {
	file := fileAtPath(filepath.Join(i.dir, i.table.Path(number)))
	edits := i.Edits[number]
	if len(edits) == 0 {
		return file, nil
	}
	// The two forms of a file differ in their first edit.
	if i.OtherEdits != nil && !file.holds(edits[0]) {
		edits = i.OtherEdits()[number]
	}
	info, err := os.Lstat(string(file))
	if err != nil {
		return nil, err
	}
	shrunk, err := edits.Shrink(file, info.Size())
	if err != nil {
		return nil, err
	}
	return edits.Reversed().View(shrunk), nil
}

// A fileAtPath is opened for each read, so that any number of them can be in use.
type fileAtPath string

func (f fileAtPath) ReadAt(p []byte, offset int64) (int, error) {
	defer takeTurn()()
	fd, err := openForCheck(string(f))
	if err != nil {
		return 0, err
	}
	defer func() { _ = fd.close() }()
	return fd.ReadAt(p, offset)
}

// holds reports whether the file has the text of its first edit.
func (f fileAtPath) holds(first relocate.Edit) bool {
	found := make([]byte, len(first.Text))
	_, err := f.ReadAt(found, first.Offset)
	return err == nil && string(found) == first.Text
}
