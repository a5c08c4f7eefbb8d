package buildapi

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"rcache/internal/python/interp"
	"rcache/internal/python/stdlib"
	"rcache/internal/python/world"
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
	intoFolder := world.IsDir(string(dest))
	if len(matches) > 1 && !intoFolder {
		return nil, interp.ValueError.Errorf("%s matches %d files, but %s is not a folder", pattern, len(matches), dest)
	}
	for _, source := range matches {
		target := string(dest)
		if intoFolder {
			target = stdlib.JoinPath(target, filepath.Base(source))
		}
		if err := c.file(source, target); err != nil {
			return nil, err
		}
	}
	return interp.None, nil
}

// options describes the copier in a call.
func (c copier) options() string { return fmt.Sprint(c.install, c.followLinks) }

// file copies content and mode.
func (c copier) file(source, target string) error {
	return world.Change(world.Copying("copy", source, target, c.options()), func() error {
		mode, err := world.Mode(source)
		if err != nil {
			return err
		}
		if err := stdlib.CopyFile(source, target); err != nil {
			return err
		}
		if c.install {
			mode = 0o644 | mode&0o111
		}
		return world.Chmod(target, mode)
	})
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
	source, err := world.Abs(source)
	if err != nil {
		return err
	}
	target, err = world.Abs(target)
	if err != nil {
		return err
	}
	if within(target, source) {
		return interp.ValueError.Errorf("cannot copy %s into %s, which is inside it", source, target)
	}
	copyAll := func() error { return c.folder(source, target, "") }
	if c.ignore != nil {
		return copyAll() // Python code runs between the steps
	}
	return world.Change(world.Copying("copy_tree", source, target, c.options()), copyAll)
}

func within(path, root string) bool {
	return strings.HasPrefix(path+"/", strings.TrimSuffix(root, "/")+"/")
}

func (c copier) folder(sourceRoot, targetRoot, folder string) error {
	entries, err := world.ReadDir(filepath.Join(sourceRoot, folder))
	if err != nil {
		return err
	}
	target := filepath.Join(targetRoot, folder)
	if err := world.MkdirAll(target); err != nil {
		return err
	}
	if c.install {
		if err := setInstallMode(target); err != nil {
			return err
		}
	}
	for _, entry := range entries {
		if err := c.entry(sourceRoot, targetRoot, filepath.Join(folder, entry.Name)); err != nil {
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
	if link, err := world.Readlink(source); err == nil && !c.followLinks {
		if within(link, sourceRoot) {
			link = targetRoot + link[len(sourceRoot):]
		}
		return world.Symlink(link, target)
	}
	if world.IsDir(source) {
		return c.folder(sourceRoot, targetRoot, path)
	}
	return world.Change(world.Copying("copy with its time", source, target, c.options()), func() error {
		status, err := world.Stat(source, true)
		if err != nil {
			return err
		}
		if err := c.file(source, target); err != nil {
			return err
		}
		return world.Chtimes(target, time.Time{}, status.Modified)
	})
}
