package tree

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"rcache/buildcache"
	"rcache/internal/disk/lock"
)

// commit makes the items appear. An uninstall holds the same lock, so it either
// sees the new dependents, or is seen here to have taken a dependency away.
func (a *attempt) commit(ctx context.Context) error {
	unlock, err := a.lockTrees(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	if err := a.lookAgain(); err != nil {
		return err
	}
	if err := a.checkNotInUse(); err != nil {
		return err
	}
	if !a.Force && a.checkTogether(ctx, a.items) != nil {
		return ErrChanged // the next plan says what has come in the way
	}
	if err := a.carryMarks(); err != nil {
		return err
	}
	for _, root := range a.roots() {
		if w := a.works[root]; w != nil {
			if err := w.commit(func() error { return a.switchIn(root) }); err != nil {
				return err
			}
		}
	}
	a.renewSignatures()
	return nil
}

// lookAgain fails with [ErrChanged] unless the plan still holds. It drops the items that others have installed.
func (a *attempt) lookAgain() error {
	for _, item := range a.items {
		now, err := a.installed(item)
		if err != nil {
			return err
		}
		if !now.isSame(item.found) {
			if !a.serves(now, item) {
				return ErrChanged
			}
			item.keep()
		}
		item.found = now
		if now != nil {
			item.former = now
		}
	}
	return nil
}

// checkNotInUse returns a *busyError if a build is running in or against a prefix that would change.
func (a *attempt) checkNotInUse() error {
	held := map[string]holds{} // by root
	for _, item := range missingOf(a.items) {
		path := a.path(locksFolder, item.Ref)
		own := a.prefixLocks[item.Hash]
		if own == nil && lock.IsClaimed(path) || own != nil && own.IsOverruled() {
			return &busyError{ref: item.Ref, lock: path}
		}
		if !item.Replaced {
			continue
		}
		root := a.rootOf(item.Ref)
		if held[root] == nil {
			found, err := readHolds(root)
			if err != nil {
				return err
			}
			held[root] = found
		}
		if err := held[root].check(item.Ref); err != nil {
			return err
		}
	}
	return nil
}

// carryMarks marks the packages that stay, and gives each new record the mark that the old one has by now.
func (a *attempt) carryMarks() error {
	grant, err := a.SharedGrant()
	if err != nil {
		return err
	}
	for _, item := range a.items {
		r := item.found
		if item.Missing() {
			r = item.staged
		}
		explicit := item.Explicit || item.former != nil && item.former.Explicit
		if r.Explicit == explicit {
			continue
		}
		r.Explicit = explicit
		if err := r.save(grant); err != nil {
			return fmt.Errorf("%s: %w", item.Ref, err)
		}
	}
	return nil
}

// switchIn goes through the items in order, so that none appears before what it needs.
func (a *attempt) switchIn(root string) error {
	for _, item := range missingOf(a.items) {
		if a.rootOf(item.Ref) != root {
			continue
		}
		if err := a.treeLocks[root].Check(); err != nil {
			return err
		}
		c := change{root, item.Folder()}
		if err := c.switchIn(); err != nil {
			return fmt.Errorf("%s: %w", item.Ref, err)
		}
		item.Fresh = true
		item.found = item.staged
		item.found.dir = c.record()
		a.warnOfHook(item)
	}
	return nil
}

// hasNewSignatures reports whether an installed item is signed otherwise today.
func hasNewSignatures(item *Item) bool {
	if item.Missing() {
		return false
	}
	old, _ := item.found.pointer() // verify reports one that cannot be read
	return !bytes.Equal(old, item.Pointer) && len(item.Signatures()) > 0 && supersedes(item.Entry, old)
}

// renewSignatures records how installed entries are signed today, so that they
// still verify once an old key is revoked. The caller holds the trees' locks.
func (a *attempt) renewSignatures() {
	grant, err := a.SharedGrant()
	if err != nil {
		return
	}
	for _, item := range a.items {
		if hasNewSignatures(item) {
			_ = grant.WriteFile(filepath.Join(item.found.dir, pointerFile), item.Pointer) // not every user may
		}
	}
}

// supersedes reports whether e's pointer can take the place of a recorded one, with the same blobs and targets.
func supersedes(e *buildcache.Entry, pointer []byte) bool {
	kept, err := buildcache.ClaimedManifest(pointer)
	return err == nil && kept.Revision <= e.Revision &&
		maps.EqualFunc(kept.Blobs, e.Blobs, func(a, b buildcache.Blob) bool { return a.Digest == b.Digest }) &&
		slices.EqualFunc(kept.Prefixes, e.Prefixes, func(a, b buildcache.Prefix) bool { return a.Path == b.Path })
}
