package tree

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"rcache/buildcache"
	"rcache/internal/disk"
	"rcache/internal/disk/lock"
	"rcache/internal/progress"
)

// heldList, in a work's folder, names the packages that its process is using.
// While that lives, nobody replaces, clears or uninstalls them.
const heldList = "held"

// A busyError says that another process stands in the way until it gives up a lock.
type busyError struct {
	ref  buildcache.Ref
	lock string
}

func (e *busyError) Error() string {
	return fmt.Sprintf("%s: another rcache is using its prefix", e.ref)
}

// await waits for the other process. The caller holds no lock that one could be waiting for.
func (e *busyError) await(ctx context.Context, reporter *progress.Reporter) error {
	return lock.Await(ctx, e.lock, func() {
		reporter.Printf("%s: waiting for another rcache that is using its prefix", e.ref)
	})
}

// holds has, by a package's folder name, the lock of a live process that is using it.
type holds map[string]string

// readHolds needs the tree's lock, under which holds are taken.
func readHolds(root string) (holds, error) {
	names, err := disk.Names(filepath.Join(root, stagingFolder))
	if err != nil {
		return nil, err
	}
	found := holds{}
	for _, name := range names {
		if !isWorkName(name) {
			continue
		}
		list, err := os.ReadFile(filepath.Join(root, stagingFolder, name, heldList))
		if disk.IsGone(err) || errors.Is(err, os.ErrPermission) { // the second for a folder that is only just made
			continue
		}
		if err != nil {
			return nil, err
		}
		if !lock.IsClaimed(lockPath(root, name)) {
			continue
		}
		for _, folder := range parseHeld(list) {
			found[folder] = lockPath(root, name)
		}
	}
	return found, nil
}

// parseHeld returns the folder names in a heldList. None has a space, as [buildcache.Ref.Folder] escapes those.
func parseHeld(list []byte) []string { return strings.Fields(string(list)) }

// check returns a *busyError if a package is held.
func (h holds) check(ref buildcache.Ref) error {
	if path, held := h[ref.Folder()]; held {
		return &busyError{ref: ref, lock: path}
	}
	return nil
}

// Hold is [Installer.Install] for packages that a build is about to use. They stay as they are until release is called.
func (in *Installer) Hold(ctx context.Context, items []*Item) (release func(), err error) {
	for {
		if err := in.Install(ctx, items); err != nil {
			return nil, err
		}
		a := &attempt{Installer: in, items: items}
		err := a.hold(ctx)
		if err == nil {
			return a.end, nil
		}
		a.end()
		if err := in.outlast(ctx, err); err != nil {
			return nil, err
		}
	}
}

func (a *attempt) hold(ctx context.Context) error {
	if err := a.beginWork(ctx, a.items); err != nil {
		return err
	}
	unlock, err := a.lockTrees(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	lists := map[string][]string{} // by root
	for _, item := range a.items {
		if path := a.path(locksFolder, item.Ref); lock.IsClaimed(path) {
			return &busyError{ref: item.Ref, lock: path}
		}
		now, err := a.installed(item)
		if err != nil {
			return err
		}
		if !now.isSame(item.found) {
			return ErrChanged
		}
		root := a.rootOf(item.Ref)
		lists[root] = append(lists[root], item.Folder())
	}
	for root, folders := range lists {
		if err := a.writeList(filepath.Join(a.works[root].dir, heldList), folders); err != nil {
			return err
		}
	}
	return nil
}

// writeList writes a new file of lines that colleagues can read.
func (l Layout) writeList(path string, lines []string) error {
	grant, err := l.SharedGrant()
	if err != nil {
		return err
	}
	if err := os.WriteFile(path, formatList(lines), 0o666); err != nil {
		return err
	}
	return grant.Apply(path)
}

// formatList ends each line with a newline.
func formatList(lines []string) []byte {
	return []byte(strings.Join(slices.Concat(lines, []string{""}), "\n"))
}

// Vacate is [Layout.Clear] for a prefix that other builds may be using. It waits for them.
func (l Layout) Vacate(ctx context.Context, ref buildcache.Ref, reporter *progress.Reporter) error {
	for {
		err := l.checkNotHeld(ctx, ref, reporter)
		if err == nil {
			return l.Clear(ref) // nobody can hold it anew, as the caller has its lock
		}
		busy, isBusy := errors.AsType[*busyError](err)
		if !isBusy {
			return err
		}
		if err := busy.await(ctx, reporter); err != nil {
			return err
		}
	}
}

func (l Layout) checkNotHeld(ctx context.Context, ref buildcache.Ref, reporter *progress.Reporter) error {
	locked, err := lockTree(ctx, l.rootOf(ref), reporter.Printf)
	if err != nil {
		return err
	}
	defer locked.Release()
	held, err := readHolds(l.rootOf(ref))
	if err != nil {
		return err
	}
	return held.check(ref)
}

// Clear removes a package's prefix and record. The caller holds its lock, and no build is using it.
func (l Layout) Clear(ref buildcache.Ref) error {
	// The record goes first, so that a partly removed prefix never counts as installed.
	record := l.path(recordsFolder, ref)
	if err := os.Remove(filepath.Join(record, recordFile)); err != nil && !disk.IsGone(err) {
		return err
	}
	if err := RemoveTree(record); err != nil {
		return err
	}
	return RemoveTree(l.Prefix(ref))
}
