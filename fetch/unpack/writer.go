package unpack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// ErrOutside is wrapped by the error for a member that names a path outside the archive's folder.
var ErrOutside = errors.New("it leaves the folder, so the archive is refused")

// maxLinkTarget is the longest path that a system takes.
const maxLinkTarget = 4096

// A member is one entry of an archive.
type member struct {
	name     string
	mode     fs.FileMode
	time     time.Time
	content  io.Reader // a file's bytes, or a symbolic link's target
	hardLink string
}

// A writer creates members under a root, which the system keeps it inside.
type writer struct {
	root *os.Root
	// folder is the open folder of the last member. The next is usually beside it.
	folder     *os.Root
	folderName string
	folders    []member
	buffer     []byte
}

func newWriter(dir string) (*writer, error) {
	if err := os.Mkdir(dir, 0o777); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(dir)
	return &writer{root: root, buffer: make([]byte, bufferSize)}, err
}

func (w *writer) close() {
	w.leave()
	w.root.Close()
}

func (w *writer) leave() {
	if w.folder != nil {
		w.folder.Close()
		w.folder = nil
	}
}

// enter opens a folder, making it if the archive has not.
func (w *writer) enter(name string) (err error) {
	if w.folder != nil && w.folderName == name {
		return nil
	}
	w.leave()
	w.folderName = name
	if w.folder, err = w.root.OpenRoot(name); errors.Is(err, fs.ErrNotExist) {
		if err = w.root.MkdirAll(name, 0o777); err == nil {
			w.folder, err = w.root.OpenRoot(name)
		}
	}
	return err
}

func (w *writer) add(m member) error {
	if err := w.create(m); err != nil {
		return fmt.Errorf("member %q: %w", m.name, err)
	}
	return nil
}

func (w *writer) create(m member) error {
	if !isInside(m.name) || !isInside(m.hardLink) {
		return ErrOutside
	}
	name := path.Clean(m.name)
	if m.mode.IsDir() {
		w.folders = append(w.folders, member{name: name, time: m.time})
		return w.enter(name)
	}
	if err := w.enter(path.Dir(name)); err != nil {
		return err
	}
	err := w.place(name, m)
	if errors.Is(err, fs.ErrExist) { // A later member replaces an earlier one.
		if err = w.folder.Remove(path.Base(name)); err == nil {
			err = w.place(name, m)
		}
	}
	return err
}

func isInside(name string) bool {
	return !filepath.IsAbs(name) && !slices.Contains(strings.Split(name, "/"), "..")
}

// place creates what is not a folder. It fails with fs.ErrExist before it reads a file's content.
func (w *writer) place(name string, m member) error {
	base := path.Base(name)
	switch {
	case m.hardLink != "":
		if path.Clean(m.hardLink) == name { // tar writes this for a file that it was given twice
			return nil
		}
		return w.root.Link(m.hardLink, name)
	case m.mode&fs.ModeSymlink != 0:
		if _, err := w.folder.Lstat(base); err == nil {
			return fs.ErrExist
		}
		target, err := io.ReadAll(io.LimitReader(m.content, maxLinkTarget+1))
		if err != nil {
			return err
		}
		return w.folder.Symlink(string(target), base)
	case !m.mode.IsRegular():
		return nil // No build needs a device or a pipe from its source.
	}
	file, err := w.folder.OpenFile(base, os.O_WRONLY|os.O_CREATE|os.O_EXCL, cmp.Or(m.mode.Perm(), 0o644)|0o400)
	if err != nil {
		return err
	}
	// The wrappers hide ReadFrom and WriteTo, which would allocate a buffer for each file.
	_, err = io.CopyBuffer(struct{ io.Writer }{file}, struct{ io.Reader }{m.content}, w.buffer)
	if err != nil {
		file.Close()
		return err
	}
	if err := file.Close(); err != nil {
		return err
	}
	return w.folder.Chtimes(base, m.time, m.time)
}

// finish sets the times of folders, which writing into them has changed.
func (w *writer) finish() error {
	for _, folder := range w.folders {
		if err := w.root.Chtimes(folder.name, folder.time, folder.time); err != nil {
			return fmt.Errorf("member %q: %w", folder.name, err)
		}
	}
	return nil
}

// addAndClose adds a member of an archive that opens each by itself. It fails once ctx has ended.
func (w *writer) addAndClose(ctx context.Context, m member, content io.ReadCloser) error {
	m.content = content
	err := w.add(m)
	content.Close() // Reading has reported any damage.
	if err != nil {
		return err
	}
	return ctx.Err()
}
