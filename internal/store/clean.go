package store

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
)

// Clean removes what killed commands left in the tree, and the records of
// prefixes that were deleted by hand. It returns their paths.
func (r *Remover) Clean(ctx context.Context) ([]string, error) {
	if !exists(filepath.Join(r.Root, ownFolder)) {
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
	for _, name := range staged {
		path := filepath.Join(r.Root, stagingFolder, name)
		if folder, _, _ := strings.Cut(name, stagedMark); folder == "" {
			err = errors.Join(err, r.Discard(path, &removed))
		} else {
			err = errors.Join(err, r.DiscardIfIdle(folder, path, &removed))
		}
	}
	return removed, err
}

// Discard removes a file or folder, if there is one, and adds its path to removed.
func (r *Remover) Discard(path string, removed *[]string) error {
	if !exists(path) {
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

// DiscardIfIdle is Discard unless a process is at work on the package of that folder name.
func (r *Remover) DiscardIfIdle(folder, path string, removed *[]string) error {
	if _, err := r.setUp(r.Root); err != nil {
		return err
	}
	lock, err := tryLock(filepath.Join(r.Root, locksFolder, folder), &sighting{})
	if lock == nil {
		return err
	}
	defer lock.Release()
	return r.Discard(path, removed)
}
