package archive

import (
	"context"
	"errors"
	"fmt"
	"io"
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
		m.Offset, end = end, end+m.Size
	}
	x.table.Frames = slices.Repeat([]Frame{{Size: largestFrame}}, int(end/largestFrame)+1)

	isText := map[int]bool{}
	for i, name := range slices.Concat(others, texts) {
		isText[x.number(name)] = i >= len(others)
	}
	delete(isText, 0)
	p := &packer{packed: newPacked(x.table)}
	err := x.each(ctx, slices.Collect(maps.Keys(isText)), func(number int) error {
		s := &source{Member: x.table.Members[number-1], number: number}
		if s.Type != File {
			p.record(s, scanner.Text(s.Target, relocate.Link), nil)
			return nil
		}
		file, linkage, err := scanFile(x.path(number), s.Member, scanner, func([]byte) error { return nil })
		if file != nil && isText[number] {
			file.Kind = relocate.Text
		}
		p.record(s, file, linkage)
		return err
	})
	return &p.packed, err
}

var pieceBuffers = sync.Pool{New: func() any { return new([pieceSize]byte) }}

// scanFile also hands each piece to use.
func scanFile(path string, m *Member, scanner *relocate.Scanner, use func(piece []byte) error) (*relocate.File, *relocate.Linkage, error) {
	file, err := openFile(path)
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = file.close() }()
	buffer := pieceBuffers.Get().(*[pieceSize]byte)
	defer pieceBuffers.Put(buffer)
	scan := scanner.Start(file, m.Size, m.Mode&0o111 != 0)
	for offset := int64(0); offset < max(1, m.Size); offset += pieceSize {
		part := buffer[:min(pieceSize, m.Size-offset)]
		if _, err = file.ReadAt(part, offset); errors.Is(err, io.EOF) {
			return nil, nil, errChanged
		}
		if err == nil {
			err = scan.Add(part, offset)
		}
		if err == nil {
			err = use(part)
		}
		if err != nil {
			return nil, nil, err
		}
	}
	found, linkage := scan.Finish()
	return found, linkage, nil
}

// Edit changes members, by number, where they are. Hard links stay linked.
func (x *Extracted) Edit(ctx context.Context, edits map[int]relocate.Edits) error {
	return x.each(ctx, slices.Collect(maps.Keys(edits)), func(number int) error {
		m, path := x.table.Members[number-1], x.path(number)
		switch {
		case len(edits[number]) == 0:
			return nil
		case m.Type == Symlink:
			return errors.Join(os.Remove(path), os.Symlink(edits[number].String(m.Target), path))
		}
		file, err := os.OpenFile(path, os.O_RDWR, 0)
		if err != nil {
			return err
		}
		return errors.Join(editFile(file, m.Size, edits[number]), file.Close(), os.Chtimes(path, x.opts.ModTime, x.opts.ModTime))
	})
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
		if err := do(number); err != nil {
			return fmt.Errorf("%s: %w", x.table.Path(number), err)
		}
		return nil
	})
}
