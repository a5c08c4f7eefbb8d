package view

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"rcache/internal/install/tree"
)

// A place is where a view is: the link that users name, and the hidden folder of versions beside it.
type place struct {
	root     string
	versions string
}

func placeOf(root string) place {
	parent, name := filepath.Split(root)
	return place{root: root, versions: filepath.Join(parent, "."+name+".rcache")}
}

// current returns the name of the version that the view shows, or "". It refuses to replace what is no view.
func (p place) current() (string, error) {
	info, err := os.Lstat(p.root)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	if info.IsDir() && isEmptyFolder(p.root) {
		return "", nil
	}
	if info.Mode()&fs.ModeSymlink != 0 {
		target, err := os.Readlink(p.root)
		if err != nil {
			return "", err
		}
		target = filepath.Clean(target)
		switch filepath.Base(filepath.Dir(target)) {
		case filepath.Base(p.versions):
			return filepath.Base(target), nil
		case "._" + filepath.Base(p.root): // This is a view of Spack's, whose folder is left alone.
			return "", nil
		}
	}
	return "", fmt.Errorf("%s exists and is not a view; move it away, or choose another place", p.root)
}

func isEmptyFolder(path string) bool {
	dir, err := os.Open(path)
	if err != nil {
		return false
	}
	defer dir.Close()
	_, err = dir.Readdirnames(1)
	return errors.Is(err, io.EOF)
}

// checkApartFrom refuses a view that would hold an install tree, or lie in a package or among a tree's records.
func (p place) checkApartFrom(treeRoot string, members []Member) error {
	roots := []string{treeRoot}
	for _, member := range members {
		roots = append(roots, filepath.Dir(member.Prefix))
	}
	slices.Sort(roots)
	for _, root := range slices.Compact(roots) {
		if err := p.checkApartFromTree(root); err != nil {
			return err
		}
	}
	return nil
}

func (p place) checkApartFromTree(treeRoot string) error {
	if p.contains(treeRoot) {
		return fmt.Errorf("it would contain the install tree %s; choose another place for one of them", treeRoot)
	}
	inside, ok := strings.CutPrefix(realPath(filepath.Dir(p.root)), realPath(treeRoot)+"/")
	if !ok {
		return nil
	}
	name, _, _ := strings.Cut(inside, "/")
	folder := filepath.Join(treeRoot, name)
	_, isPackage, err := tree.At(folder)
	if err != nil {
		return err
	}
	if isPackage || name == ".rcache" {
		return fmt.Errorf("it would lie inside %s, which belongs to the install tree; choose another place", folder)
	}
	return nil
}

// contains reports whether an absolute path leads through the view, or into one of its versions.
func (p place) contains(path string) bool {
	// The last link is not followed, as the view's own may not be there yet.
	unfollowed := func(path string) string { return filepath.Join(realPath(filepath.Dir(path)), filepath.Base(path)) }
	root := unfollowed(p.root)
	for above := path; above != filepath.Dir(above); above = filepath.Dir(above) {
		if unfollowed(above) == root {
			return true
		}
	}
	return isWithin(realPath(path), root) || isWithin(realPath(path), realPath(p.versions))
}

// realPath follows the links in as much of an absolute path as exists.
func realPath(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if path == filepath.Dir(path) {
		return path
	}
	return filepath.Join(realPath(filepath.Dir(path)), filepath.Base(path))
}

// isWithin reports whether path is folder or lies below it.
func isWithin(path, folder string) bool { return strings.HasPrefix(path+"/", folder+"/") }
