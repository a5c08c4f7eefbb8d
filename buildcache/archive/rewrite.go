package archive

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"rcache/internal/parallel"
	"rcache/relocate"
)

// Extracted is a tree as Extract left it. Paths are relative to its top.
type Extracted struct {
	dir     string
	opts    ExtractOptions
	table   *Table
	numbers map[string]int
	copies  []int // the hard links that the file system refused

	// Privileges has, by path, what the stream gave a member and Extract did not.
	Privileges map[string][]Privilege
}

// number returns the member that has the content of a path, or 0.
func (x *Extracted) number(name string) int {
	number := x.numbers[name]
	if number > 0 && x.table.Members[number-1].Type == HardLink {
		return x.table.Members[number-1].Twin
	}
	return number
}

func (x *Extracted) path(number int) string { return filepath.Join(x.dir, x.table.Path(number)) }

// Open opens a regular file of the tree.
func (x *Extracted) Open(name string) (*os.File, error) {
	number := x.number(name)
	if number == 0 || x.table.Members[number-1].Type != File {
		return nil, fmt.Errorf("%s: %w", name, os.ErrNotExist)
	}
	return os.Open(x.path(number))
}

// Scan describes the tree as Pack would, but looks for prefixes only in the named members.
// Those in texts are text whatever they hold. The table has frames that state
// the length of the content and nothing else.
func (x *Extracted) Scan(ctx context.Context, scanner *relocate.Scanner, texts, others []string) (*Packed, error) {
	var end int64
	for _, m := range x.table.Members {
		m.Offset = end
		end += m.Size
	}
	x.table.Frames = slices.Repeat([]Frame{{Size: largestFrame}}, int(end/largestFrame)+1)

	isText := map[int]bool{}
	for i, name := range slices.Concat(others, texts) {
		isText[x.number(name)] = i >= len(others)
	}
	delete(isText, 0)
	found := newRecorder(x.table)
	err := x.each(ctx, slices.Collect(maps.Keys(isText)), func(number int) error {
		s := &source{Member: x.table.Members[number-1], number: number}
		if s.Type != File {
			found.record(s, scanTarget(s, scanner))
			return nil
		}
		if err := scanFile(x.path(number), s, scanner, func([]byte) error { return nil }); err != nil {
			return err
		}
		file, linkage := s.scan.Finish()
		if file != nil && isText[number] {
			file.Kind = relocate.Text
		}
		found.record(s, findings{file: file, linkage: linkage})
		return s.file.close()
	})
	return &found.packed, err
}

var pieceBuffers = sync.Pool{New: func() any { return new([pieceSize]byte) }}

// scanFile adds the file at path to a new scan of the source, and also hands each piece to use.
// Unless it fails, it leaves the file open for the scan to be finished.
func scanFile(path string, s *source, scanner *relocate.Scanner, use func(piece []byte) error) (err error) {
	if s.file, err = openFile(path); err != nil {
		return err
	}
	buffer := pieceBuffers.Get().(*[pieceSize]byte)
	defer pieceBuffers.Put(buffer)
	s.scan = scanner.Start(s.file, s.Size, s.Mode&0o111 != 0)
	for offset := int64(0); offset < max(1, s.Size); offset += pieceSize {
		part := buffer[:min(pieceSize, s.Size-offset)]
		err = s.readAndScan(part, offset)
		if err == nil {
			err = use(part)
		}
		if err != nil {
			_ = s.file.close()
			return err
		}
	}
	return nil
}

// Edit changes members, by number, where they are. Hard links stay linked.
func (x *Extracted) Edit(ctx context.Context, edits map[int]relocate.Edits) error {
	edits = maps.Clone(edits)
	for _, number := range x.copies {
		if ofTwin := edits[x.table.Members[number-1].Twin]; ofTwin != nil {
			edits[number] = ofTwin
		}
	}
	return x.each(ctx, slices.Collect(maps.Keys(edits)), func(number int) error {
		if len(edits[number]) == 0 {
			return nil
		}
		return x.edit(number, edits[number])
	})
}

func (x *Extracted) edit(number int, edits relocate.Edits) error {
	m := x.table.Members[number-1]
	path := x.path(number)
	switch m.Type {
	case Symlink:
		if err := os.Remove(path); err != nil {
			return err
		}
		return os.Symlink(edits.String(m.Target), path)
	case HardLink:
		m = x.table.Members[m.Twin-1]
	case Folder, File:
	}
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	err = editFile(file, m.Size, edits)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	return os.Chtimes(path, x.opts.ModTime, x.opts.ModTime)
}

func editFile(file *os.File, size int64, edits relocate.Edits) error {
	if !slices.ContainsFunc(edits, func(e relocate.Edit) bool { return len(e.Text) != e.Length }) {
		for _, e := range edits {
			if _, err := file.WriteAt([]byte(e.Text), e.Offset); err != nil {
				return err
			}
		}
		return edits.Grow(file, size)
	}
	content := make([]byte, size)
	if _, err := file.ReadAt(content, 0); err != nil {
		return err
	}
	content, _ = edits.Apply(content, 0)
	if _, err := file.WriteAt(content, 0); err != nil {
		return err
	}
	return file.Truncate(int64(len(content)))
}

func (x *Extracted) each(ctx context.Context, numbers []int, do func(number int) error) error {
	return parallel.ForEach(ctx, workerCount(x.opts.Jobs), numbers, func(_ context.Context, number int) error {
		defer takeTurn()()
		if err := do(number); err != nil {
			return fmt.Errorf("%s: %w", x.table.Path(number), err)
		}
		return nil
	})
}
