// Package disk asks whether files exist, and replaces them so that no reader sees half of one.
package disk

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// Exists reports whether a name is taken, if only by a link that leads nowhere.
func Exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// Resolves reports whether a name leads to something once links are followed.
func Resolves(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// DraftOf returns a new hidden name beside path. There a file gets the group and
// the default ACL of its folder, which one made in TMPDIR would lack.
func DraftOf(path string) string {
	return filepath.Join(filepath.Dir(path), ".draft-"+rand.Text()[:12])
}

// Replace is os.WriteFile in one step: even a power cut leaves the old file or the new one.
// prepare, which may be nil, is called with the draft's name before the file appears.
func Replace(path string, data []byte, perm fs.FileMode, prepare func(draft string) error) error {
	draft := DraftOf(path)
	file, err := os.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return &fs.PathError{Op: "write", Path: path, Err: errors.Unwrap(err)} // the draft's name means nothing to a user
	}
	defer os.Remove(draft)
	_, err = file.Write(data)
	if err == nil && prepare != nil {
		err = prepare(draft)
	}
	if err := cmp.Or(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(draft, path)
}

// WriteFile is Replace for a path that a user names. It makes the folder, keeps the
// permissions of a file that is there, and writes through a link or a device, which must stay one.
func WriteFile(path string, data []byte) error {
	if old, err := os.Lstat(path); err == nil {
		if !old.Mode().IsRegular() {
			return os.WriteFile(path, data, 0o666)
		}
		return Replace(path, data, old.Mode().Perm(), func(draft string) error {
			_ = os.Chmod(draft, old.Mode().Perm()) // only undoes the umask, and some file systems have no modes
			return nil
		})
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return Replace(path, data, 0o666, nil)
}

// Symlink makes or replaces a link in one step.
func Symlink(target, path string) error {
	draft := DraftOf(path)
	if err := os.Symlink(target, draft); err != nil {
		return err
	}
	defer os.Remove(draft)
	return os.Rename(draft, path)
}
