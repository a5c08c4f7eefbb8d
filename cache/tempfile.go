package cache

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// tempPrefix begins the names of files that are not objects yet.
const tempPrefix = ".rcache-tmp-"

// A tempFile is written out of sight and then published in one step.
type tempFile struct {
	file *os.File
	name string // empty while the file has no temporary name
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
	return &tempFile{f, name}, nil
}

func tempName(dir string) string { return filepath.Join(dir, tempPrefix+rand.Text()) }

func (t *tempFile) publish(name string) error {
	if err := t.file.Sync(); err != nil {
		return err
	}
	return replace(name, func(tmp string) error {
		if t.name == "" {
			return linkUnnamed(t.file, tmp)
		}
		return os.Rename(t.name, tmp)
	})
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
		return errors.Join(err, os.Remove(tmp))
	}
	return syncDir(dir)
}

// makeDirs is os.MkdirAll, but the new folders survive a crash.
func makeDirs(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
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
	f, err := os.Open(dir)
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
