package world

import (
	"io"
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// pathError names the file in an error from a system call.
func pathError(op, path string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: path, Err: err}
}

// Mkdir makes one folder. The mode is as the system spells it.
func Mkdir(path string, mode uint32) error {
	return Change(On("mkdir", path, numberText(mode)), func() error {
		return pathError("mkdir", path, unix.Mkdir(path, mode))
	})
}

// MkdirAll makes a folder and those above it, unless they exist.
func MkdirAll(path string) error {
	return Change(On("mkdirp", path), func() error { return os.MkdirAll(path, 0o777) })
}

// MkdirTemp makes a folder in parent. Its name is the pattern, with random digits for the last star.
func MkdirTemp(parent, pattern string) (string, error) {
	call := On("mkdtemp", parent, parent, pattern)
	call.Changes = true
	return Text(call, func() (string, error) { return os.MkdirTemp(parent, pattern) })
}

// Unlink removes a name that is no folder.
func Unlink(path string) error {
	return Change(On("unlink", path), func() error { return pathError("unlink", path, unix.Unlink(path)) })
}

// Rmdir removes an empty folder.
func Rmdir(path string) error {
	return Change(On("rmdir", path), func() error { return pathError("rmdir", path, unix.Rmdir(path)) })
}

// RemoveAll removes a path and all that is below it, if it exists.
func RemoveAll(path string) error {
	return Change(On("remove", path), func() error { return os.RemoveAll(path) })
}

// Rename replaces an empty folder, which os.Rename does not.
func Rename(from, to string) error {
	return Change(Copying("rename", from, to), func() error {
		if err := unix.Rename(from, to); err != nil {
			return &os.LinkError{Op: "rename", Old: from, New: to, Err: err}
		}
		return nil
	})
}

// Link gives a file another name.
func Link(from, to string) error {
	return Change(Copying("link", from, to), func() error { return os.Link(from, to) })
}

// Symlink makes a link that leads to a target.
func Symlink(target, link string) error {
	return Change(On(MakeLink, link, target), func() error { return os.Symlink(target, link) })
}

// MakeLink names the calls whose argument is the target of a symbolic link.
const MakeLink = "symlink"

// Chmod sets the permissions of a file.
func Chmod(path string, mode fs.FileMode) error {
	return Change(On("chmod", path, mode.String()), func() error { return os.Chmod(path, mode) })
}

// Permissions reads a mode as the system spells it.
func Permissions(bits int) fs.FileMode {
	mode := fs.FileMode(bits) & fs.ModePerm
	special := map[int]fs.FileMode{
		unix.S_ISUID: fs.ModeSetuid, unix.S_ISGID: fs.ModeSetgid, unix.S_ISVTX: fs.ModeSticky,
	}
	for bit, flag := range special {
		if bits&bit != 0 {
			mode |= flag
		}
	}
	return mode
}

// Chtimes sets the times of a file. A zero time stays as it is.
func Chtimes(path string, accessed, modified time.Time) error {
	call := On("utime", path, accessed.UTC().String(), modified.UTC().String())
	return Change(call, func() error { return os.Chtimes(path, accessed, modified) })
}

// StampNow leaves the time to the kernel, whose clock stamps other files and lags the one that Go reads.
func StampNow(path string) error {
	return Change(On("touch", path), func() error { return pathError("utime", path, unix.Utimes(path, nil)) })
}

// Umask sets the mask of new files' modes, and returns the one before.
func Umask(mask int) (int, error) {
	call := Call{Name: "umask", Args: []string{numberText(mask)}, Changes: true}
	before, err := Text(call, func() (string, error) { return numberText(unix.Umask(mask)), nil })
	return int(number(before)), err
}

// WriteFile replaces the content of a file, or makes one with some permissions.
func WriteFile(path, content string, perm fs.FileMode) error {
	return Change(On(Write, path, content, perm.String()), func() error {
		return os.WriteFile(path, []byte(content), perm)
	})
}

// Write names the calls whose first argument is the content of a file.
const Write = "write"

// Copying returns a call that takes what is at one path to another.
func Copying(name, from, to string, args ...string) Call {
	return Call{Name: name, Paths: []string{from, to}, Args: args, Copies: true}
}

// CopyContent writes the content of one file to another.
func CopyContent(from, to string) error {
	return Change(Copying("copy", from, to), func() error {
		source, err := os.Open(from)
		if err != nil {
			return err
		}
		defer source.Close()
		target, err := os.Create(to)
		if err != nil {
			return err
		}
		defer target.Close()
		if _, err := io.Copy(target, source); err != nil {
			return err
		}
		return target.Close()
	})
}
