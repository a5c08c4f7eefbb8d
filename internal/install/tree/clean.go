package tree

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"rcache/internal/disk"
)

// Clean removes what killed commands left in the tree, and the records of
// prefixes that were deleted by hand. It returns their paths.
func (r *Remover) Clean(ctx context.Context) ([]string, error) {
	if !disk.Exists(filepath.Join(r.Root, ownFolder)) {
		return nil, nil
	}
	lock, err := r.lockTree(ctx, r.Progress.Printf)
	if err != nil {
		return nil, r.explainDenial(err)
	}
	staged := stagedNames(r.Root) // under the lock, no uninstall is filling one
	records, err := recordNames(r.Root)
	var removed []string
	for _, folder := range records {
		if _, absent := os.Lstat(filepath.Join(r.Root, folder)); errors.Is(absent, os.ErrNotExist) {
			err = errors.Join(err, r.Discard(filepath.Join(r.Root, recordsFolder, folder), &removed))
		}
	}
	lock.Release()
	busy := r.Busy() // whoever made one of staged held its lock by then
	for _, name := range staged {
		if folder, _, _ := strings.Cut(name, stagedMark); !slices.Contains(busy, folder) {
			err = errors.Join(err, r.Discard(filepath.Join(r.Root, stagingFolder, name), &removed))
		}
	}
	return removed, err
}

// Discard removes a file or folder, if there is one, and adds its path to removed.
func (r *Remover) Discard(path string, removed *[]string) error {
	if !disk.Exists(path) {
		return nil
	}
	if !r.DryRun {
		if err := RemoveTree(path); err != nil {
			return err
		}
	}
	*removed = append(*removed, path)
	return nil
}

// Busy returns the folder names of the packages that a process is at work on.
func (l Layout) Busy() (folders []string) {
	entries, _ := os.ReadDir(filepath.Join(l.Root, locksFolder))
	for _, entry := range entries {
		folder := strings.TrimSuffix(entry.Name(), claimSuffix)
		if folder == noFlockFile || strings.HasPrefix(folder, ".") {
			continue
		}
		if lock, _ := tryLock(filepath.Join(l.Root, locksFolder, folder), &sighting{}); lock != nil {
			lock.Release()
		} else {
			folders = append(folders, folder)
		}
	}
	return folders
}

// Empty removes every package.
func (r *Remover) Empty(ctx context.Context) ([]Installed, error) {
	return r.remove(ctx, func(all []Installed) ([]Installed, error) { return all, nil })
}
