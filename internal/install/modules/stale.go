package modules

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"rcache/internal/disk"
	"rcache/internal/install/tree"
	"rcache/spec"
)

// stalePaths returns the files that rcache wrote and that are of no more use. It leaves the modules
// of installed packages that this refresh does not cover, and fails if it cannot be sure of any one.
func (u *Update) stalePaths(installed []tree.Installed, unreadable map[string]error) ([]string, error) {
	uncovered, inUse := u.g.coverage(installed)
	shared := map[string]bool{} // the folders with a module that this refresh leaves alone
	filesOf := map[string]int{} // by hash
	for path, file := range u.found {
		if uncovered[file.hash] {
			shared[filepath.Dir(path)] = true
		}
		if file.isModule() {
			filesOf[file.hash]++
		}
	}
	var stale []string
	gone := map[string]bool{}
	for _, path := range slices.Sorted(maps.Keys(u.found)) {
		file, dir := u.found[path], filepath.Dir(path)
		_, isPlanned := u.files[path]
		switch {
		case isPlanned, uncovered[file.hash], file.hash == anyPackage && shared[dir]:
		case file.edited, file.seal == "" && filesOf[file.hash] > 1: // Without a seal, only a twin shows a copy.
			u.g.Progress.Warnf("%s was edited or copied since rcache wrote it, so it stays as it is", path)
		case unreadable[dir] != nil:
			return nil, fmt.Errorf("no module is changed, as %s is to go and its folder cannot be read in full: %w",
				path, unreadable[dir])
		default:
			stale = append(stale, path)
			if file.isModule() && !inUse[file.hash] {
				gone[fmt.Sprintf("%.8s", file.hash)] = true
			}
		}
	}
	return stale, u.g.checkGone(gone)
}

// coverage returns, by hash, the packages in use that have had no module planned, and all that are in use.
func (g *Generator) coverage(installed []tree.Installed) (uncovered, inUse map[string]bool) {
	uncovered = map[string]bool{}
	inUse = map[string]bool{}
	for _, p := range installed {
		nodes := spec.PostOrder(spec.Link|spec.Run, p.Node)
		if compiler := p.Node.Compiler(); compiler != nil {
			nodes = append(nodes, compiler)
		}
		for _, node := range nodes {
			inUse[node.Hash] = true
			if g.modules[node.Hash] == nil && g.modules[p.Node.Hash] == nil {
				uncovered[node.Hash] = true
			}
		}
	}
	return uncovered, inUse
}

// checkGone fails if the tree has a prefix for any of the short hashes, though it did not list that package.
func (g *Generator) checkGone(shortHashes map[string]bool) error {
	if len(shortHashes) == 0 {
		return nil
	}
	items, err := os.ReadDir(g.Layout.Root)
	if err != nil {
		return err
	}
	for _, item := range items {
		name := item.Name()
		lastPart := name[strings.LastIndex(name, "-")+1:]
		if !shortHashes[lastPart] {
			continue
		}
		gone, err := tree.IsGone(filepath.Join(g.Layout.Root, name))
		if err != nil {
			return fmt.Errorf("no module is changed: %w", err)
		}
		if !gone {
			return tree.ErrChanged
		}
	}
	return nil
}

// inTheWay returns the stale files that stand where a new one's folder must, or in a folder that must become one.
func (u *Update) inTheWay() []string {
	needed := map[string]bool{}
	for _, path := range u.changed {
		for _, folder := range u.g.foldersOf(path) {
			needed[folder] = true
		}
	}
	isPlanned := func(path string) bool {
		_, ok := u.files[path]
		return ok
	}
	return slices.DeleteFunc(slices.Clone(u.stale), func(path string) bool {
		return !needed[path] && !slices.ContainsFunc(u.g.foldersOf(path), isPlanned)
	})
}

// foldersOf lists the folders between a file and the root of the modules, the nearest first.
func (g *Generator) foldersOf(path string) (folders []string) {
	for dir := filepath.Dir(path); len(dir) > len(g.Root); dir = filepath.Dir(dir) {
		folders = append(folders, dir)
	}
	return folders
}

// remove deletes files, and the folders that are empty then. A file that a colleague must remove is a warning.
func (u *Update) remove(paths []string) error {
	for _, path := range paths {
		err := os.Remove(path)
		switch {
		case errors.Is(err, fs.ErrPermission):
			u.g.Progress.Warn(err)
		case err != nil && disk.Exists(path):
			return err
		}
		for _, folder := range u.g.foldersOf(path) {
			if syscall.Rmdir(folder) != nil {
				break
			}
		}
	}
	return nil
}
