package tree

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"rcache/buildcache"
)

// Clear removes a package's prefix and record. The caller holds its lock.
func (l Layout) Clear(ref buildcache.Ref) error {
	// The record goes first, so that a partly removed prefix never counts as installed.
	if err := os.Remove(filepath.Join(l.path(recordsFolder, ref), recordFile)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return errors.Join(RemoveTree(l.path(recordsFolder, ref)), RemoveTree(l.Prefix(ref)))
}

// RemoveTree is os.RemoveAll for trees that may hold read-only folders.
func RemoveTree(dir string) error {
	if err := os.RemoveAll(dir); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700) // the second try reports what is still in the way
		}
		return nil
	})
	return os.RemoveAll(dir)
}
