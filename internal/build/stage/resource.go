package stage

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"rcache/internal/recipe"
)

func (a *assembly) addResource(ctx context.Context, resource recipe.Resource) error {
	dir := filepath.Join(a.scratch, "resource")
	defer os.RemoveAll(dir)
	top, err := a.expandNext(ctx, resource.Source, dir)
	if err != nil {
		return err
	}
	// Roots keep the copy inside both trees, whatever links their archives held.
	from, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.OpenRoot(a.tree)
	if err != nil {
		return err
	}
	defer to.Close()
	destination := path.Clean(resource.Destination)
	if err := to.MkdirAll(destination, 0o777); err != nil {
		return err
	}
	placements := resource.Placement
	if len(placements) == 0 {
		placements = []recipe.Placement{{To: top}}
	}
	for _, p := range placements {
		if err := place(from, path.Clean(p.From), to, path.Join(destination, p.To)); err != nil {
			return err
		}
	}
	return nil
}

// place copies source to target. A target that exists is left alone, unless it is
// an empty folder, such as a release tarball has in place of a submodule.
func place(from *os.Root, source string, to *os.Root, target string) error {
	if _, err := to.Lstat(target); err == nil {
		if entries, err := fs.ReadDir(to.FS(), target); err != nil || len(entries) > 0 {
			return nil
		}
	}
	if err := to.MkdirAll(path.Dir(target), 0o777); err != nil {
		return err
	}
	return fs.WalkDir(from.FS(), source, func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		dest := path.Join(target, name)
		if source != "." {
			dest = target + strings.TrimPrefix(name, source)
		}
		switch {
		case entry.IsDir():
			return to.MkdirAll(dest, 0o777)
		case entry.Type()&fs.ModeSymlink != 0:
			link, err := from.Readlink(name)
			if err != nil {
				return err
			}
			return to.Symlink(link, dest)
		}
		return copyFile(from, name, to, dest)
	})
}

func copyFile(from *os.Root, source string, to *os.Root, target string) error {
	in, err := from.Open(source)
	if err != nil {
		return err
	}
	defer in.Close()
	info, err := in.Stat()
	if err != nil {
		return err
	}
	out, err := to.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm()|0o200)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	if err := errors.Join(err, out.Close()); err != nil {
		return err
	}
	return to.Chtimes(target, info.ModTime(), info.ModTime())
}
