package tree

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"rcache/internal/disk"
	"rcache/internal/disk/lock"
	"rcache/internal/progress"
)

// A work is one command's folder in a tree's stagingFolder, with a folder for each package that it
// unpacks or deletes. A lock of the same name tells others that the command is alive.
type work struct {
	root, dir string
	lock      *lock.Lock
	progress  *progress.Reporter
}

// workPrefix starts the name of a work. No package's folder ends as such a name does.
const workPrefix = "work-"

// ownerMark ends the part of a name in the stagingFolder that names its lock.
const ownerMark = "+"

func newWorkName() string { return workPrefix + disk.UniqueName() }

func (l Layout) beginWork(ctx context.Context, root string, reporter *progress.Reporter) (*work, error) {
	grant, err := l.SharedGrant()
	if err != nil {
		return nil, err
	}
	name := newWorkName()
	held, err := lock.Acquire(ctx, lockPath(root, name), func() {})
	if err != nil {
		return nil, err
	}
	w := &work{root: root, dir: filepath.Join(root, stagingFolder, name), lock: held, progress: reporter}
	if err := grant.MakeFolder(w.dir); err != nil {
		w.end()
		return nil, err
	}
	return w, nil
}

// end deletes what is left in the folder.
func (w *work) end() {
	defer w.lock.Release()
	if err := discard(w.root, w.dir, w.progress); err != nil {
		w.progress.Warnf("%v; the files' owner can free the space with `rcache clean`", err)
	}
}

// commit makes the work the tree's current change, for which the caller holds the lock, and calls
// apply. Whether that fails or not, each package is then whole or absent.
func (w *work) commit(apply func() error) error {
	if err := w.lock.Check(); err != nil {
		return err
	}
	current := filepath.Join(w.root, changeFolder)
	if err := os.Rename(w.dir, current); err != nil {
		return err
	}
	err := apply()
	switch {
	case err == nil:
		_ = os.Rename(current, w.dir) // all is done, and the lock's next holder moves a folder that stays
	case !errors.Is(err, lock.ErrTakenOver):
		_ = settleChanges(w.root, w.dir) // the lock's next holder tries again
	}
	return err
}

// Recover finishes or undoes what killed commands began, and deletes what they left, as far as this
// user may. It reports whether there was any.
func (l Layout) Recover(ctx context.Context, reporter *progress.Reporter) (found bool, err error) {
	for _, root := range l.roots() {
		unfinished := disk.Exists(filepath.Join(root, changeFolder))
		leftovers, _ := disk.Names(filepath.Join(root, stagingFolder))
		if !unfinished && len(leftovers) == 0 || unix.Access(filepath.Join(root, locksFolder), unix.W_OK) != nil {
			continue
		}
		if unfinished {
			held, err := lockTree(ctx, root, reporter.Printf)
			if err != nil {
				return found, l.explainDenial(err)
			}
			held.Release()
		}
		swept, _ := sweep(root, false, reporter) // what is another user's may have to wait for `clean`
		if len(swept) > 0 {
			found = true
			_, _ = lock.Held(filepath.Join(root, locksFolder), isLockName) // this removes the dead ones
		}
	}
	return found, nil
}

// ownerOf returns the lock that guards a name in the stagingFolder, or "" for a name that rcache does not give.
func ownerOf(name string) string {
	owner, _, marked := strings.Cut(name, ownerMark)
	switch {
	case isWorkName(owner), marked && owner == treeLock:
		return owner
	case marked && IsPackageFolder(owner): // an earlier release unpacks there
		return owner
	case marked && owner == "": // an earlier release uninstalls to there
		return treeLock
	}
	return ""
}

// sweep deletes the work of dead processes, and returns the paths.
func sweep(root string, dryRun bool, reporter *progress.Reporter) (swept []string, err error) {
	names, err := disk.Names(filepath.Join(root, stagingFolder))
	if err != nil {
		return nil, err
	}
	var faults []error
	for _, name := range names {
		dead, err := sweepOne(root, name, dryRun, reporter)
		if err != nil {
			faults = append(faults, err)
		} else if dead {
			swept = append(swept, filepath.Join(root, stagingFolder, name))
		}
	}
	return swept, errors.Join(faults...)
}

func sweepOne(root, name string, dryRun bool, reporter *progress.Reporter) (dead bool, err error) {
	owner := ownerOf(name)
	if owner == "" {
		return false, nil
	}
	// A light lock needs no room, which matters where the leftovers have filled the disk.
	held, err := lock.TryLight(lockPath(root, owner))
	if held == nil {
		return false, err
	}
	defer held.Release()
	path := filepath.Join(root, stagingFolder, name)
	if dryRun {
		return disk.Present(path)
	}
	// The rename comes first, so that an owner who is alive after all cannot commit what is half deleted.
	trash := filepath.Join(root, stagingFolder, owner+ownerMark+disk.UniqueName())
	err = os.Rename(path, trash)
	if err == nil {
		err = discard(root, trash, reporter)
	}
	if disk.IsGone(err) {
		return false, nil // its owner has ended, or another process sweeps it
	}
	if err != nil {
		return false, fmt.Errorf("cannot delete what a killed command left: %w", err)
	}
	return true, nil
}
