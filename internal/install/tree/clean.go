package tree

import (
	"context"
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
	if r.DryRun {
		orphans, err := r.orphanedRecords()
		if err != nil {
			return nil, err
		}
		leftovers, _ := sweep(r.Root, true, r.Progress) // a real run reports those that cannot be deleted
		return append(leftovers, orphans...), nil
	}
	if err := r.setUp(r.Root); err != nil {
		return nil, r.explainDenial(err)
	}
	// The lock needs a little room, which the first sweep may have to make.
	removed, _ := sweep(r.Root, false, r.Progress) // the second reports what cannot be deleted
	forgotten, err := r.forgetOrphans(ctx)
	removed = append(removed, forgotten...)
	if err != nil {
		return removed, r.explainDenial(err)
	}
	swept, err := sweep(r.Root, false, r.Progress)
	removed = append(removed, swept...)
	if err != nil {
		return removed, err
	}
	_, err = r.IsBusy() // this removes the locks of dead processes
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
		if present {
			continue
		}
		midway, err := c.isMidway()
		if err != nil {
			return nil, err
		}
		if !midway && holdsOnlyRecord(c.record()) {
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
		if err := RemoveTree(path); err != nil {
			return removed, err
		}
		removed = append(removed, path)
	}
	return removed, nil
}

// IsBusy reports whether a process is installing, building or using a package of the tree.
func (l Layout) IsBusy() (bool, error) {
	held, err := lock.Held(filepath.Join(l.Root, locksFolder), isLockName)
	return slices.ContainsFunc(held, func(name string) bool { return name != treeLock }), err
}
