package buildapi

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"rcache/internal/python/interp"
	"rcache/internal/python/stdlib"
)

// A copier copies files and trees.
type copier struct {
	install     bool // give copies the modes of installed files
	followLinks bool
	// ignore is asked about each path in a tree, relative to its root. It may be nil.
	ignore func(path string) (bool, error)
}

func sources(in *interp.Interp, pattern interp.Path) ([]string, error) {
	matches := glob(in, string(pattern))
	if len(matches) == 0 {
		return nil, &fs.PathError{Op: "copy", Path: string(pattern), Err: syscall.ENOENT}
	}
	return matches, nil
}

func (c copier) files(in *interp.Interp, a interp.Args) (interp.Value, error) {
	var pattern, dest interp.Path
	if err := in.Unpack("copy", a, "src", &pattern, "dest", &dest); err != nil {
		return nil, err
	}
	matches, err := sources(in, pattern)
	if err != nil {
		return nil, err
	}
	intoFolder := stdlib.IsDir(string(dest))
	if len(matches) > 1 && !intoFolder {
		return nil, interp.ValueError.Errorf("%s matches %d files, but %s is not a folder", pattern, len(matches), dest)
	}
	for _, source := range matches {
		target := string(dest)
		if intoFolder {
			target = stdlib.JoinPath(target, filepath.Base(source))
		}
		if _, err := c.file(source, target); err != nil {
			return nil, err
		}
	}
	return interp.None, nil
}

// file copies content and mode, and returns when the source was modified.
func (c copier) file(source, target string) (modified time.Time, err error) {
	info, err := os.Stat(source)
	if err == nil {
		err = stdlib.CopyFile(source, target)
	}
	if err != nil {
		return modified, err
	}
	mode := info.Mode()
	if c.install {
		mode = 0o644 | mode&0o111
	}
	return info.ModTime(), os.Chmod(target, mode)
}

func (c copier) trees(in *interp.Interp, a interp.Args) (interp.Value, error) {
	var (
		pattern, dest interp.Path
		ignore        interp.Value = interp.None
	)
	keepLinks := true
	err := in.Unpack("copy_tree", a, "src", &pattern, "dest", &dest, "symlinks?", &keepLinks, "ignore?", &ignore)
	if err != nil {
		return nil, err
	}
	c.followLinks = !keepLinks
	if ignore != interp.None {
		c.ignore = func(path string) (bool, error) {
			answer, err := in.Call(ignore, interp.Str(path))
			if err != nil {
				return false, err
			}
			return in.Truth(answer)
		}
	}
	matches, err := sources(in, pattern)
	if err != nil {
		return nil, err
	}
	for _, source := range matches {
		if err := c.tree(source, string(dest)); err != nil {
			return nil, err
		}
	}
	return interp.None, nil
}

// tree merges the content of source into target.
func (c copier) tree(source, target string) error {
	source, err := filepath.Abs(source)
	if err != nil {
		return err
	}
	target, err = filepath.Abs(target)
	if err != nil {
		return err
	}
	if within(target, source) {
		return interp.ValueError.Errorf("cannot copy %s into %s, which is inside it", source, target)
	}
	return c.folder(source, target, "")
}

func within(path, root string) bool {
	return strings.HasPrefix(path+"/", strings.TrimSuffix(root, "/")+"/")
}

func (c copier) folder(sourceRoot, targetRoot, folder string) error {
	entries, err := os.ReadDir(filepath.Join(sourceRoot, folder))
	if err != nil {
		return err
	}
	target := filepath.Join(targetRoot, folder)
	if err := os.MkdirAll(target, 0o777); err != nil {
		return err
	}
	if c.install {
		if err := setInstallMode(target); err != nil {
			return err
		}
	}
	for _, entry := range entries {
		if err := c.entry(sourceRoot, targetRoot, filepath.Join(folder, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

func (c copier) entry(sourceRoot, targetRoot, path string) error {
	if c.ignore != nil {
		if skip, err := c.ignore(path); skip || err != nil {
			return err
		}
	}
	source, target := filepath.Join(sourceRoot, path), filepath.Join(targetRoot, path)
	if link, err := os.Readlink(source); err == nil && !c.followLinks {
		if within(link, sourceRoot) {
			link = targetRoot + link[len(sourceRoot):]
		}
		return os.Symlink(link, target)
	}
	if stdlib.IsDir(source) {
		return c.folder(sourceRoot, targetRoot, path)
	}
	modified, err := c.file(source, target)
	if err != nil {
		return err
	}
	return os.Chtimes(target, time.Time{}, modified)
}
