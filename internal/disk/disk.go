// Package disk asks whether files exist, and replaces them so that no reader sees half of one.
package disk

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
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

// IsGone reports whether err says that a file is not there. NFS calls one stale that another node has removed.
func IsGone(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ESTALE)
}

// UniqueName returns 12 random capitals and digits.
func UniqueName() string { return rand.Text()[:12] }

// IsUniqueName reports whether [UniqueName] could have returned name.
func IsUniqueName(name string) bool {
	return len(name) == 12 && strings.Trim(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567") == ""
}

// DraftOf returns a new hidden name beside path. There a file gets the group and
// the default ACL of its folder, which one made in TMPDIR would lack.
func DraftOf(path string) string {
	return filepath.Join(filepath.Dir(path), draftPrefix+UniqueName())
}

const draftPrefix = ".draft-"

// IsDraft reports whether [DraftOf] could have given a file this name.
func IsDraft(name string) bool {
	id, ok := strings.CutPrefix(name, draftPrefix)
	return ok && IsUniqueName(id)
}

// Replace is os.WriteFile in one step: even a power cut leaves the old file or the new one.
// prepare, which may be nil, is called with the draft's name before the file appears.
func Replace(path string, data []byte, perm fs.FileMode, prepare func(draft string) error) error {
	draft := DraftOf(path)
	file, err := os.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		// The draft's name means nothing to a user.
		return &fs.PathError{Op: "write", Path: path, Err: errors.Unwrap(err)}
	}
	defer os.Remove(draft)
	_, err = file.Write(data)
	if err == nil && prepare != nil {
		err = prepare(draft)
	}
	if err == nil {
		err = file.Sync()
	}
	closeErr := file.Close()
	if err != nil {
		return err
	}
	if closeErr != nil {
		return closeErr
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

// Present is [Exists] for a caller that must not take a failure for an answer.
func Present(path string) (bool, error) {
	_, err := os.Lstat(path)
	if IsGone(err) {
		return false, nil
	}
	return err == nil, err
}

// Names lists a folder in order. One that does not exist is empty.
func Names(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if IsGone(err) {
		return nil, nil
	}
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, err
}

// Inode returns the number that a file keeps when it is renamed, and that a copy does not have.
func Inode(path string) (uint64, error) {
	info, err := os.Lstat(path)
	if err != nil {
		return 0, err
	}
	return info.Sys().(*syscall.Stat_t).Ino, nil
}
