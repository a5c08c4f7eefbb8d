package patch

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"syscall"
)

// A file is the state of a regular file or a symbolic link.
type file struct {
	content string // or the link's target
	mode    fs.FileMode
	fresh   bool // its mode is subject to the umask
}

// A tree holds a patch's changes in memory until all of them are known to apply.
type tree struct {
	root    *os.Root
	dir     string
	changed map[string]*file // nil for a file to remove
	order   []string
	// before holds the files that the present commit has changed, as they were.
	// A git diff copies and renames from that state.
	before map[string]*file
}

func (t *tree) read(name string) (*file, error) {
	if f, ok := t.changed[name]; ok {
		return f, nil
	}
	info, err := t.root.Lstat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR):
		return nil, nil
	case err != nil:
		return nil, err
	case info.Mode()&fs.ModeSymlink != 0:
		target, err := t.root.Readlink(name)
		return &file{content: target, mode: fs.ModeSymlink}, err
	case !info.Mode().IsRegular():
		return nil, errors.New("it is not a regular file")
	}
	content, err := t.root.ReadFile(name)
	return &file{content: string(content), mode: info.Mode().Perm()}, err
}

func (t *tree) exists(name string) bool {
	if f, ok := t.changed[name]; ok {
		return f != nil
	}
	_, err := t.root.Lstat(name)
	return err == nil
}

func (t *tree) missingFolders(name string) (count int) {
	for name = path.Dir(name); name != "." && !t.exists(name); name = path.Dir(name) {
		count++
	}
	return count
}

func (t *tree) set(name string, f *file) {
	if _, again := t.before[name]; again || t.before == nil { // One commit changes a file once.
		t.before = map[string]*file{}
	}
	t.before[name], _ = t.read(name) // What cannot be read cannot be copied either.
	t.changed[name] = f
	t.order = append(slices.DeleteFunc(t.order, func(other string) bool { return other == name }), name)
}

// write makes the changes in the patch's order, so that make sees the files' times in that order.
func (t *tree) write() error {
	for _, name := range t.order {
		if t.changed[name] == nil {
			if err := t.remove(name); err != nil {
				return err
			}
			for dir := path.Dir(name); dir != t.dir && t.removeEmptyFolder(dir); {
				dir = path.Dir(dir)
			}
		}
	}
	for _, name := range t.order {
		if f := t.changed[name]; f != nil {
			if err := t.replace(name, f); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *tree) remove(name string) error {
	if err := t.root.Remove(name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (t *tree) removeEmptyFolder(name string) bool {
	info, err := t.root.Lstat(name)
	return err == nil && info.IsDir() && t.root.Remove(name) == nil
}

// replace makes a new file, as the old one may be read-only or have other names.
func (t *tree) replace(name string, f *file) error {
	if err := t.root.MkdirAll(path.Dir(name), 0o777); err != nil {
		return err
	}
	if err := t.remove(name); err != nil {
		return err
	}
	if f.mode&fs.ModeSymlink != 0 {
		return t.root.Symlink(f.content, name)
	}
	if err := t.root.WriteFile(name, []byte(f.content), f.mode); err != nil || f.fresh {
		return err
	}
	return t.root.Chmod(name, f.mode)
}
