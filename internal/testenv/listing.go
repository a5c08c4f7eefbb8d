package testenv

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"slices"
)

// A Listing describes all that is in a folder, by relative path: its mode, and its content or the target of its link.
type Listing map[string]string

// List reads a folder. It follows no link, and leaves out times and owners.
func List(dir string) (Listing, error) {
	files := os.DirFS(dir)
	listing := Listing{}
	err := fs.WalkDir(files, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		var content string
		switch {
		case entry.Type() == fs.ModeSymlink:
			content, err = fs.ReadLink(files, path)
		case entry.Type().IsRegular():
			var data []byte
			data, err = fs.ReadFile(files, path)
			content = fmt.Sprintf("%x", sha256.Sum256(data))
		}
		listing[path] = fmt.Sprint(info.Mode(), " ", content)
		return err
	})
	return listing, err
}

// Differences returns, in order, the paths that only one of two listings has or that they describe differently.
func (l Listing) Differences(other Listing) []string {
	var paths []string
	for path, description := range l {
		if other[path] != description {
			paths = append(paths, path)
		}
	}
	for path := range other {
		if l[path] == "" {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return paths
}
