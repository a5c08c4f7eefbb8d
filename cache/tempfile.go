package cache

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"syscall"
)

// tempPrefix begins the names of files that are not objects yet.
const tempPrefix = ".rcache-tmp-"

// A tempFile is written out of sight and then published in one step.
type tempFile struct {
	file    *os.File
	name    string // empty while the file has no temporary name
	readers Readers
}

// createTemp returns a file that is closed to all but the readers from the start.
func createTemp(dir string, readers Readers) (*tempFile, error) {
	if err := makeDirs(dir); err != nil {
		return nil, err
	}
	tmp, err := createAnyTemp(dir, readers.FirstMode())
	if err != nil {
		return nil, err
	}
	tmp.readers = readers
	if err := readers.Apply(tmp.file); err != nil {
		tmp.Close()
		return nil, err
	}
	return tmp, nil
}

// createAnyTemp prefers a file with no name, of which a kill leaves nothing.
func createAnyTemp(dir string, mode fs.FileMode) (*tempFile, error) {
	if f, err := openUnnamed(dir, mode); err == nil {
		return &tempFile{file: f}, nil
	}
	return createNamedTemp(dir, mode)
}

func createNamedTemp(dir string, mode fs.FileMode) (*tempFile, error) {
	name := tempName(dir)
	f, err := os.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return nil, err
	}
	return &tempFile{file: f, name: name}, nil
}

func tempName(dir string) string { return filepath.Join(dir, tempPrefix+rand.Text()) }

// publish gives the file its name. Where it cannot be moved there, a copy is published.
func (t *tempFile) publish(name string) error {
	if err := t.file.Sync(); err != nil {
		return err
	}
	return replace(name, func(tmp string) error {
		if err := t.moveTo(tmp); err == nil {
			return nil
		}
		// The folder may be on another file system. BeeGFS refuses both a link
		// into another folder and, between its servers, the move of an open file.
		return t.copyTo(tmp)
	})
}

func (t *tempFile) moveTo(name string) error {
	if t.name == "" {
		return linkUnnamed(t.file, name)
	}
	return os.Rename(t.name, name)
}

func (t *tempFile) copyTo(name string) error {
	_ = os.Remove(name) // NFS can report a failure for a move that it has made.
	copied, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, t.readers.FirstMode())
	if err != nil {
		return err
	}
	defer copied.Close()
	if err := t.fill(copied); err != nil {
		os.Remove(name)
		return err
	}
	return nil
}

func (t *tempFile) fill(copied *os.File) error {
	if err := t.readers.Apply(copied); err != nil {
		return err
	}
	if _, err := io.Copy(copied, io.NewSectionReader(t.file, 0, math.MaxInt64)); err != nil {
		return err
	}
	return copied.Sync()
}

func (t *tempFile) Close() error {
	if t.name != "" {
		_ = os.Remove(t.name) // gone already if it was published
	}
	return t.file.Close()
}

// replace has create make a file beside name, and durably renames it to name.
func replace(name string, create func(tmp string) error) error {
	dir := filepath.Dir(name)
	if err := makeDirs(dir); err != nil {
		return err
	}
	tmp := tempName(dir)
	if err := create(tmp); err != nil {
		return err
	}
	if err := os.Rename(tmp, name); err != nil {
		os.Remove(tmp)
		return err
	}
	return syncDir(dir)
}

// makeDirs is os.MkdirAll, but the new folders survive a crash.
func makeDirs(dir string) error {
	if _, err := despiteStale(os.Stat, dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	parent := filepath.Dir(dir)
	if err := makeDirs(parent); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncDir(parent)
}

func syncDir(dir string) error {
	f, err := despiteStale(os.Open, dir)
	if errors.Is(err, fs.ErrPermission) {
		return nil // A folder that may be entered but not listed cannot be synced.
	}
	if err != nil {
		return err
	}
	defer f.Close()
	err = f.Sync()
	if errors.Is(err, errors.ErrUnsupported) || errors.Is(err, syscall.EINVAL) {
		return nil // some network file systems cannot sync a folder
	}
	return err
}
