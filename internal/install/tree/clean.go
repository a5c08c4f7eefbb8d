package tree

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"rcache/internal/disk"
	"rcache/internal/disk/lock"
)

// Clean removes what killed commands left in the tree, and the records of
// prefixes that were deleted by hand. It returns their paths.
func (r *Remover) Clean(ctx context.Context) ([]string, error) {
	isTree, err := disk.Present(filepath.Join(r.Root, ownFolder))
	if !isTree {
		return nil, err
	}
	if _, err := r.orphanedRecords(); err != nil {
		return nil, fmt.Errorf("nothing was removed: %w", err)
	}
	if err := r.setUp(r.Root); err != nil {
		return nil, r.explainDenial(err)
	}
	// The lock needs a little room, which the first sweep may have to make.
	removed, _ := sweep(r.Root, r.DryRun, r.Progress) // the second reports what cannot be deleted
	forgotten, err := r.forgetOrphans(ctx)
	removed = append(removed, forgotten...)
	if err != nil || r.DryRun {
		return removed, r.explainDenial(err)
	}
	swept, err := sweep(r.Root, false, r.Progress)
	removed = append(removed, swept...)
	if err != nil {
		return removed, err
	}
	_, err = r.busy() // this removes the locks of dead processes
	return removed, err
}

// orphanedRecords returns the paths of the records whose prefix is known to be gone.
func (r *Remover) orphanedRecords() ([]string, error) {
	names, err := recordNames(r.Root)
	if err != nil {
		return nil, err
	}
	var orphans []string
	for _, name := range names {
		c := change{r.Root, name}
		present, err := disk.Present(c.prefix())
		if err != nil {
			return nil, err
		}
		if !present && holdsOnlyRecord(c.record()) {
			orphans = append(orphans, c.record())
		}
	}
	return orphans, nil
}

// holdsOnlyRecord reports whether dir is a folder with nothing but the files that a record has.
func holdsOnlyRecord(dir string) bool {
	entries, err := os.ReadDir(dir)
	return err == nil && !slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		name := entry.Name()
		isBlob := strings.Trim(name, "abcdefghijklmnopqrstuvwxyz_") == ""
		isOwn := name == recordFile || name == pointerFile || strings.HasPrefix(name, confirmationPrefix)
		return !entry.Type().IsRegular() || !isBlob && !isOwn && !disk.IsDraft(name)
	})
}

func (r *Remover) forgetOrphans(ctx context.Context) (removed []string, err error) {
	held, err := lockTree(ctx, r.Root, r.Progress.Printf)
	if err != nil {
		return nil, err
	}
	defer held.Release()
	orphans, err := r.orphanedRecords()
	if err != nil {
		return nil, err
	}
	for _, path := range orphans {
		if err := r.Discard(path, &removed); err != nil {
			return removed, err
		}
	}
	return removed, nil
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

// busy returns the names of the packages' folders, and of the other work, that a process is busy with.
func (l Layout) busy() ([]string, error) {
	return lock.Held(filepath.Join(l.Root, locksFolder), isLockName)
}

// Busy is busy for a caller that cannot fail. If the locks cannot be read, the tree itself counts as busy.
func (l Layout) Busy() []string {
	names, err := l.busy()
	if err != nil {
		return []string{treeLock}
	}
	return names
}
