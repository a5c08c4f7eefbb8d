package tree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"
	"golang.org/x/sys/unix"

	"rcache/buildcache"
	"rcache/internal/disk"
	"rcache/internal/disk/lock"
	"rcache/internal/parallel"
)

// An attempt carries a plan out, unless another process gets in its way.
type attempt struct {
	*Installer
	items []*Item

	prefixLocks map[string]*lock.Lock // by hash
	treeLocks   map[string]*lock.Lock // by root
	works       map[string]*work      // by root
}

func (a *attempt) run(ctx context.Context) error {
	a.confirmChecked()
	if !slices.ContainsFunc(a.items, changesTree) {
		if slices.ContainsFunc(a.items, hasNewSignatures) {
			_ = a.commit(ctx) // the install has succeeded, even if this user cannot write to the tree
		}
		return nil
	}
	if err := a.lockPrefixes(ctx); err != nil {
		return err
	}
	if err := a.beginWork(ctx, missingOf(a.items)); err != nil {
		return err
	}
	if err := a.unpackAll(ctx); err != nil {
		return err
	}
	for root := range a.works {
		if err := FlushIfShared(root); err != nil {
			return err
		}
	}
	return a.commit(ctx)
}

// end gives up the locks, and deletes what was not committed and what was replaced.
func (a *attempt) end() {
	a.unlockPrefixes()
	for _, w := range a.works {
		w.end()
	}
}

// changesTree reports whether an item's prefix or record must change.
func changesTree(item *Item) bool { return item.Missing() || item.Explicit && !item.found.Explicit }

// confirmChecked spares later commands the check that the plan has made.
func (a *attempt) confirmChecked() {
	var checked []*record
	for _, item := range a.items {
		if !item.Missing() && item.found.inDoubt() {
			checked = append(checked, item.found)
		}
	}
	confirm(checked)
}

// lockPrefixes keeps two processes from unpacking the same package. Nothing else rests
// on these locks, so they are light, and a long list gets only as many as files may be open.
func (a *attempt) lockPrefixes(ctx context.Context) error {
	for _, root := range a.rootsOf(missingOf(a.items)) {
		if err := a.setUp(root); err != nil {
			return err
		}
	}
	for {
		err := a.tryPrefixes()
		busy, isBusy := errors.AsType[*busyError](err)
		if !isBusy {
			return err
		}
		a.unlockPrefixes()
		if err := busy.await(ctx, a.Progress); err != nil {
			return err
		}
	}
}

func (a *attempt) tryPrefixes() error {
	var openFiles unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &openFiles); err != nil {
		return err
	}
	// Every process locks in one order, so of two that want the same packages one gets them all.
	missing := missingOf(a.items)
	slices.SortFunc(missing, func(a, b *Item) int { return cmp.Compare(a.Hash, b.Hash) })
	a.prefixLocks = map[string]*lock.Lock{}
	for _, item := range missing[:min(uint64(len(missing)), openFiles.Cur/8)] {
		path := a.path(locksFolder, item.Ref)
		held, err := lock.TryLight(path)
		if err != nil {
			return fmt.Errorf("%s: %w", item.Ref, err)
		}
		if held == nil {
			return &busyError{ref: item.Ref, lock: path}
		}
		a.prefixLocks[item.Hash] = held
	}
	return a.lookAgain()
}

func (a *attempt) unlockPrefixes() {
	for _, held := range a.prefixLocks {
		held.Release()
	}
	a.prefixLocks = nil
}

// rootsOf lists the trees of some items, in the order in which they are locked.
func (l Layout) rootsOf(items []*Item) []string {
	return slices.DeleteFunc(l.roots(), func(root string) bool {
		return !slices.ContainsFunc(items, func(item *Item) bool { return l.rootOf(item.Ref) == root })
	})
}

// lockTrees takes the lock of each tree that has one of the items.
func (a *attempt) lockTrees(ctx context.Context) (unlock func(), err error) {
	a.treeLocks = map[string]*lock.Lock{}
	unlock = func() {
		for _, held := range a.treeLocks {
			held.Release()
		}
	}
	for _, root := range a.rootsOf(a.items) {
		held, err := lockTree(ctx, root, a.Progress.Printf)
		if err != nil {
			unlock()
			return nil, err
		}
		a.treeLocks[root] = held
	}
	return unlock, nil
}

// beginWork makes a folder in each tree that has one of the items.
func (a *attempt) beginWork(ctx context.Context, items []*Item) error {
	a.works = map[string]*work{}
	for _, root := range a.rootsOf(items) {
		w, err := a.Layout.beginWork(ctx, root, a.Progress)
		if err != nil {
			return err
		}
		a.works[root] = w
	}
	return nil
}

// stagingOf returns the folder that gets an item's new prefix and record.
func (a *attempt) stagingOf(item *Item) string {
	return filepath.Join(a.works[a.rootOf(item.Ref)].dir, item.Folder())
}

func (a *attempt) unpackAll(ctx context.Context) error {
	// A large package keeps every core busy by itself, and needs the most memory.
	const bytesPerShare = 1 << 20
	width := int64(parallel.Width(parallelPulls))
	largeShare := max(1, width/2)
	shares := semaphore.NewWeighted(width)
	group, ctx := errgroup.WithContext(ctx)
	for _, item := range missingOf(a.items) {
		group.Go(func() error {
			weight := min(1+max(0, item.Size)/bytesPerShare, largeShare)
			if err := shares.Acquire(ctx, weight); err != nil {
				return err
			}
			defer shares.Release(weight)
			return a.unpackSound(ctx, item)
		})
	}
	err := group.Wait()
	if misfit, ok := errors.AsType[*buildcache.FitError](err); ok { // Spack's tarballs tell only now
		return a.adviseRoot(misfit)
	}
	return err
}

// unpackSound starts again from another cache's copy if the archive is damaged.
func (a *attempt) unpackSound(ctx context.Context, item *Item) error {
	return a.Caches.UseSound(ctx, item.Entry, func(e *buildcache.Entry) error {
		if e != item.Entry {
			if err := RemoveTree(a.stagingOf(item)); err != nil {
				return err
			}
			if err := item.prepare(ctx, e); err != nil {
				return err
			}
		}
		return a.unpack(ctx, item)
	})
}

func (a *attempt) unpack(ctx context.Context, item *Item) error {
	own, restricted, err := a.grantOf(item.Entry)
	if err != nil {
		return err
	}
	shared, err := a.SharedGrant()
	if err != nil {
		return err
	}
	prefix := filepath.Join(a.stagingOf(item), newPrefix)
	if err := shared.MakeFolder(filepath.Dir(prefix)); err != nil {
		return fmt.Errorf("%s: %w", item.Ref, err)
	}
	if err := own.MakeFolder(prefix); err != nil {
		return fmt.Errorf("%s: %w", item.Ref, err)
	}
	if restricted {
		if err := dropACLs(prefix); err != nil {
			return fmt.Errorf("%s: %w", item.Ref, err)
		}
	}
	task := a.Progress.Start("install "+item.String(), item.Blobs[buildcache.ArchiveBlob].Size)
	defer task.Done()
	if err := item.pull.Unpack(ctx, prefix, buildcache.Transfer{Jobs: a.Jobs, Progress: task.Add}); err != nil {
		return err
	}
	if err := own.applyToTree(prefix); err != nil {
		return fmt.Errorf("%s: %w", item.Ref, err)
	}
	if err := a.stageRecord(item, shared); err != nil {
		return fmt.Errorf("%s: %w", item.Ref, err)
	}
	return nil
}

func (a *attempt) stageRecord(item *Item, grant Grant) error {
	r := recordOfPull(item.pull, item.Explicit, item.former)
	r.root = a.rootOf(item.Ref)
	r.folder = item.Folder()
	r.dir = filepath.Join(a.stagingOf(item), newRecord)
	if a.SeenAs != "" {
		r.Installed = item.Built.UTC() // an image is the same whenever it is made
	} else if mount := mountOf(r.root); mount != "" {
		inode, err := disk.Inode(filepath.Join(a.stagingOf(item), newPrefix))
		if err != nil {
			return err
		}
		r.Unflushed = unflushed{Mount: mount, Inode: inode}
	}
	item.staged = r
	return r.create(item.pull, grant)
}
