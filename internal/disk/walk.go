package disk

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// WalkLinks calls visit for each regular file below dir, and passes over the files and folders
// that skip picks. It follows links, but not in a circle, and leaves out those that lead nowhere.
func WalkLinks(dir string, skip func(path string) bool, visit func(path string, info fs.FileInfo) error) error {
	var walk func(dir string, parents []fs.FileInfo) error
	walk = func(dir string, parents []fs.FileInfo) error {
		entries, err := os.ReadDir(dir)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			path := filepath.Join(dir, entry.Name())
			if skip(path) {
				continue
			}
			info, err := os.Stat(path)
			isSame := func(parent fs.FileInfo) bool { return os.SameFile(parent, info) }
			switch {
			case errors.Is(err, fs.ErrNotExist):
				continue
			case err != nil:
			case info.Mode().IsRegular():
				err = visit(path, info)
			case info.IsDir() && !slices.ContainsFunc(parents, isSame):
				err = walk(path, append(parents, info))
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
	return walk(dir, nil)
}
