package archive

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"
)

// A tree is the destination of an unpack. Its files are written by several
// goroutines, and its links only afterwards, so no write passes through one.
type tree struct {
	UnpackOptions
	table   *Table
	dir     string
	top     descriptor
	times   [2]unix.Timespec
	folders map[int]*folder // by member number
	files   []file          // those with content, in stream order

	mu      sync.Mutex
	partial map[int]*partialFile
}

// A folder is made by the first goroutine that needs it.
type folder struct {
	once sync.Once
	path string // ends in a slash
	err  error
}

type file struct {
	*Member
	number int
}

// A partialFile spans frames, and stays open until the last of them is written.
type partialFile struct {
	descriptor
	missing int64
}

func newTree(table *Table, dir string, opts UnpackOptions) (*tree, error) {
	top, err := openFolder(dir)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", dir, err)
	}
	t := &tree{UnpackOptions: opts, table: table, dir: dir, top: top}
	t.folders = map[int]*folder{}
	t.partial = map[int]*partialFile{}
	t.times = [2]unix.Timespec{{Sec: opts.ModTime.Unix()}, {Sec: opts.ModTime.Unix()}}
	for i, m := range table.Members {
		switch {
		case m.Type == Folder:
			t.folders[i+1] = &folder{}
		case m.Type == File && m.Size > 0:
			t.files = append(t.files, file{m, i + 1})
		}
	}
	return t, nil
}

func (t *tree) close() {
	for _, f := range t.partial {
		_ = f.close()
	}
	_ = t.top.close()
}

func (t *tree) failure(number int, err error) error {
	if errors.Is(err, unix.EEXIST) {
		return &DataError{fmt.Errorf("archive member %q occurs twice", t.table.Path(number))}
	}
	return fmt.Errorf("write %s: %w", filepath.Join(t.dir, t.table.Path(number)), err)
}

// place returns a member's path, and makes the folders that lead to it.
func (t *tree) place(m *Member) (string, error) {
	if m.Parent == 0 {
		return m.Name, nil
	}
	parent := t.makeFolder(m.Parent)
	return parent.path + m.Name, parent.err
}

func (t *tree) makeFolder(number int) *folder {
	f, m := t.folders[number], t.table.Members[number-1]
	f.once.Do(func() {
		if f.path, f.err = t.place(m); f.err == nil {
			// The owner must be able to fill the folder, and to remove it one day.
			f.err = unix.Mkdirat(int(t.top), f.path, uint32(m.Mode|0o700))
		}
		f.path += "/"
	})
	return f
}

func (t *tree) create(m *Member) (descriptor, error) {
	path, err := t.place(m)
	if err != nil {
		return 0, err
	}
	return openAt(t.top, path, unix.O_RDWR|unix.O_CREAT|unix.O_EXCL, uint32(m.Mode))
}

// seal grows a written file if it must, gives it its time and closes it. All files
// share one time, so that no source looks newer than what was compiled from it.
func (t *tree) seal(fd descriptor, f file) error {
	err := t.Edits[f.number].Grow(fd, f.Size)
	if err == nil && !t.ModTime.IsZero() {
		err = fd.setTimes(&t.times)
	}
	return errors.Join(err, fd.close())
}

// writePart writes the content that starts at offset of the packed file.
func (t *tree) writePart(f file, content []byte, offset int64, edited *[]byte) error {
	size := int64(len(content))
	content, offset = t.Edits[f.number].ApplyIn(edited, content, offset)
	if size == f.Size {
		fd, err := t.create(f.Member)
		if err != nil {
			return err
		}
		if _, err := fd.WriteAt(content, 0); err != nil {
			_ = fd.close()
			return err
		}
		return t.seal(fd, f)
	}

	shared, err := t.openPartial(f)
	if err != nil {
		return err
	}
	if _, err := shared.WriteAt(content, offset); err != nil {
		return err
	}
	t.mu.Lock()
	shared.missing -= size
	whole := shared.missing == 0
	if whole {
		delete(t.partial, f.number)
	}
	t.mu.Unlock()
	if whole {
		return t.seal(shared.descriptor, f)
	}
	return nil
}

func (t *tree) openPartial(f file) (*partialFile, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.partial[f.number] == nil {
		fd, err := t.create(f.Member)
		if err != nil {
			return nil, err
		}
		t.partial[f.number] = &partialFile{fd, f.Size}
	}
	return t.partial[f.number], nil
}

// finish makes the members that have no content in any frame.
func (t *tree) finish(ctx context.Context) error {
	for i, m := range t.table.Members {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := t.makeEmpty(m, i+1); err != nil {
			return t.failure(i+1, err)
		}
	}
	return nil
}

func (t *tree) makeEmpty(m *Member, number int) error {
	switch {
	case m.Type == Folder:
		return t.makeFolder(number).err
	case m.Type == File && m.Size > 0:
		return nil
	case m.Type == File:
		fd, err := t.create(m)
		if err != nil {
			return err
		}
		return t.seal(fd, file{m, number})
	}
	path, err := t.place(m)
	if err != nil {
		return err
	}
	if m.Type == Symlink {
		return unix.Symlinkat(t.Edits[number].String(m.Target), int(t.top), path)
	}
	_, err = linkOrCopy(t.top, t.table.Path(m.Twin), path)
	return err
}
