package world

import (
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// This file has the calls that only ask. Each asks for as little as its users need,
// since an answer that holds a time or an inode is never the same twice.

// Chdir changes the working folder.
func Chdir(path string) error {
	hasGone := false
	folder, err := Text(On("chdir", path), func() (string, error) {
		if err := os.Chdir(path); err != nil {
			return "", err
		}
		hasGone = true
		return syscall.Getwd()
	})
	if hasGone {
		process.pretended = ""
	} else if err == nil {
		process.pretended = folder
	}
	return err
}

// Abs returns a path that is absolute and clean.
func Abs(path string) (string, error) {
	path, err := Anchored(path)
	return filepath.Clean(path), err
}

// Mode returns the type and the permissions of the file that a path leads to.
func Mode(path string) (fs.FileMode, error) { return modeBy("mode", path, os.Stat) }

// OwnMode is [Mode] for a link itself.
func OwnMode(path string) (fs.FileMode, error) { return modeBy("own mode", path, os.Lstat) }

func modeBy(name, path string, stat func(string) (fs.FileInfo, error)) (fs.FileMode, error) {
	text, err := Text(On(name, path), func() (string, error) {
		info, err := stat(path)
		if err != nil {
			return "", err
		}
		return numberText(info.Mode()), nil
	})
	return fs.FileMode(number(text)), err
}

type integer interface {
	~int | ~int32 | ~int64 | ~uint16 | ~uint32 | ~uint64
}

func numberText[N integer](n N) string { return strconv.FormatInt(int64(n), 10) }

// number reads what numberText wrote, and gives 0 for the empty answer that comes with an error.
func number(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}

// Exists reports whether a name is taken, if only by a link that leads nowhere.
func Exists(path string) bool {
	_, err := OwnMode(path)
	return err == nil
}

// Resolves reports whether a path leads to something.
func Resolves(path string) bool {
	_, err := Mode(path)
	return err == nil
}

// IsDir reports whether a path leads to a folder.
func IsDir(path string) bool {
	mode, err := Mode(path)
	return err == nil && mode.IsDir()
}

// IsFile reports whether a path leads to a regular file.
func IsFile(path string) bool {
	mode, err := Mode(path)
	return err == nil && mode.IsRegular()
}

// IsLink reports whether a path is a symbolic link.
func IsLink(path string) bool {
	mode, err := OwnMode(path)
	return err == nil && mode.Type() == fs.ModeSymlink
}

// IsExecutable reports whether a path leads to a file that can be run.
func IsExecutable(path string) bool { return IsFile(path) && MayAccess(path, unix.X_OK) }

// MayAccess is access(2).
func MayAccess(path string, rights uint32) bool {
	return Holds(On("access", path, numberText(rights)), func() bool { return unix.Access(path, rights) == nil })
}

// Holds is [Do] for a call that answers yes or no.
func Holds(call Call, test func() bool) bool {
	text, _ := Text(call, func() (string, error) { return strconv.FormatBool(test()), nil })
	return text == "true"
}

// SameFile reports whether two paths lead to one file.
func SameFile(a, b string) (bool, error) {
	text, err := Text(Call{Name: "same file", Paths: []string{a, b}}, func() (string, error) {
		first, err := os.Stat(a)
		if err != nil {
			return "", err
		}
		second, err := os.Stat(b)
		return strconv.FormatBool(os.SameFile(first, second)), err
	})
	return text == "true", err
}

// A Status is all that the system tells of a file.
type Status struct {
	Mode, Inode, Device, Links, User, Group, Size int64
	Accessed, Modified, Changed                   time.Time
}

// Stat is stat(2), or lstat(2) if links are not followed.
func Stat(path string, followLinks bool) (Status, error) {
	stat := unix.Lstat
	if followLinks {
		stat = unix.Stat
	}
	var fields [10]string
	answer, err := Do(On("stat", path, strconv.FormatBool(followLinks)), func() ([]string, error) {
		var s unix.Stat_t
		if err := stat(path, &s); err != nil {
			return nil, pathError("stat", path, err)
		}
		return []string{
			numberText(s.Mode), numberText(s.Ino), numberText(s.Dev), numberText(s.Nlink),
			numberText(s.Uid), numberText(s.Gid), numberText(s.Size),
			numberText(s.Atim.Nano()), numberText(s.Mtim.Nano()), numberText(s.Ctim.Nano()),
		}, nil
	})
	copy(fields[:], answer)
	field := func(i int) int64 { return number(fields[i]) }
	return Status{
		Mode: field(0), Inode: field(1), Device: field(2), Links: field(3),
		User: field(4), Group: field(5), Size: field(6),
		Accessed: time.Unix(0, field(7)), Modified: time.Unix(0, field(8)), Changed: time.Unix(0, field(9)),
	}, err
}

// Readlink returns the target of a link.
func Readlink(path string) (string, error) {
	return Text(On("readlink", path), func() (string, error) { return os.Readlink(path) })
}

// EvalSymlinks returns the path without links of a file that exists.
func EvalSymlinks(path string) (string, error) {
	// A relative path gives a relative answer, so the call holds it as it was given too.
	return Text(On("resolve", path, path), func() (string, error) { return filepath.EvalSymlinks(path) })
}

// ReadFile returns the content of a file.
func ReadFile(path string) (string, error) {
	return Text(Call{Name: "read", Paths: []string{path}, Quotes: true}, func() (string, error) {
		content, err := os.ReadFile(path)
		return string(content), err
	})
}

// An Entry is a name in a folder.
type Entry struct {
	Name string
	Type fs.FileMode
}

// ReadDir lists a folder by name, so that a build does not depend on the order in the file system.
func ReadDir(path string) ([]Entry, error) {
	lines, err := Do(On("list", path), func() (lines []string, err error) {
		found, err := os.ReadDir(path)
		for _, entry := range found {
			lines = append(lines, numberText(entry.Type())+" "+entry.Name())
		}
		return lines, err
	})
	entries := make([]Entry, len(lines))
	for i, line := range lines {
		kind, name, _ := strings.Cut(line, " ")
		entries[i] = Entry{Name: name, Type: fs.FileMode(number(kind))}
	}
	return entries, err
}
