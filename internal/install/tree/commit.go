package tree

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"rcache/buildcache"
)

// The folders in a staging folder.
const (
	stagedPrefix = "prefix"
	stagedRecord = "record"
)

// stagedMark parts a package's folder name, which never holds it, from what makes
// a staging folder one process's own.
const stagedMark = "+"

func (l Layout) newStaging(ref buildcache.Ref) string {
	return l.path(stagingFolder, ref) + stagedMark + uniqueName()
}

// stagedNames lists a tree's unfinished work.
func stagedNames(root string) (names []string) {
	entries, _ := os.ReadDir(filepath.Join(root, stagingFolder))
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

// removeStaged removes what killed processes left of a package. The caller holds its lock.
func removeStaged(root, folder string, names []string) {
	for _, name := range names {
		if owner, _, _ := strings.Cut(name, stagedMark); owner == folder {
			_ = RemoveTree(filepath.Join(root, stagingFolder, name)) // another user's may have to wait for `clean`
		}
	}
}

func (item *Item) unstage() {
	if item.staging != "" {
		_ = RemoveTree(item.staging) // the next install tries again
		item.staging = ""
	}
}

func (in *Installer) unpack(ctx context.Context, item *Item) error {
	own, ownErr := in.Grant(item.Name)
	shared, err := in.SharedGrant()
	if err := cmp.Or(ownErr, err); err != nil {
		return err
	}
	item.staging = in.newStaging(item.Ref)
	prefix := filepath.Join(item.staging, stagedPrefix)
	if err := cmp.Or(shared.MakeFolder(item.staging), own.MakeFolder(prefix)); err != nil {
		return fmt.Errorf("%s: %w", item.Ref, err)
	}
	task := in.Progress.Start("install "+item.String(), item.Blobs[buildcache.ArchiveBlob].Size)
	defer task.Done()
	if err := item.pull.Unpack(ctx, prefix, buildcache.Transfer{Jobs: in.Jobs, Progress: task.Add}); err != nil {
		return err
	}
	if err := cmp.Or(own.applyToTree(prefix), writeRecord(filepath.Join(item.staging, stagedRecord), item.pull, item.Explicit, shared)); err != nil {
		return fmt.Errorf("%s: %w", item.Ref, err)
	}
	return nil
}

// errUninstalled makes an install start again.
var errUninstalled = errors.New("a package was uninstalled meanwhile")

// commitAll makes the items appear. An uninstall holds the same lock, so it either
// sees the new dependents, or is seen here to have taken a dependency away.
func (in *Installer) commitAll(ctx context.Context, items []*Item, locks []*Lock) error {
	tree, err := in.lockTree(ctx, in.Progress.Printf)
	if err != nil {
		return err
	}
	defer tree.Release()
	olds := make([]*record, len(items))
	for i, item := range items {
		if olds[i], err = in.installed(item); err != nil {
			return err
		}
		if olds[i] == nil && !item.Missing() {
			return errUninstalled
		}
	}
	for _, lock := range append(locks, tree) {
		if err := lock.Check(); err != nil {
			return err
		}
	}
	for i, item := range items {
		if err := in.commit(item, olds[i]); err != nil {
			return fmt.Errorf("%s: %w", item.Ref, err)
		}
		if item.Fresh {
			in.warnOfHook(item)
		}
	}
	return nil
}

func (in *Installer) warnOfHook(item *Item) {
	if item.InstallHook {
		in.Progress.Warnf("%s: its recipe's after-install hook was not run, as an install reads no recipe", item.Ref)
	}
}

// commit makes the prefix appear last, so that it is never there without its record.
func (in *Installer) commit(item *Item, old *record) error {
	if item.Missing() {
		if err := in.moveAway(item.Ref, item.staging); err != nil {
			return err
		}
		if err := os.Rename(filepath.Join(item.staging, stagedRecord), in.path(recordsFolder, item.Ref)); err != nil {
			return err
		}
		if err := os.Rename(filepath.Join(item.staging, stagedPrefix), in.Prefix(item.Ref)); err != nil {
			return err
		}
		item.Fresh = true
	}
	if old == nil || !old.Explicit && !item.Explicit {
		return nil
	}
	return in.setExplicit(item.Ref, true)
}

// moveAway takes a package's prefix and record, if there are any, into a staging folder.
func (l Layout) moveAway(ref buildcache.Ref, staging string) error {
	for _, old := range []struct{ path, name string }{{l.Prefix(ref), "old-prefix"}, {l.path(recordsFolder, ref), "old-record"}} {
		if err := os.Rename(old.path, filepath.Join(staging, old.name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// setExplicit changes a record. The caller holds the tree's lock.
func (l Layout) setExplicit(ref buildcache.Ref, explicit bool) error {
	r, err := readRecord(l.rootOf(ref), ref.Folder())
	if r == nil || r.Explicit == explicit {
		return err
	}
	g, err := l.SharedGrant()
	if err != nil {
		return err
	}
	r.Explicit = explicit
	return r.write(l.path(recordsFolder, ref), g)
}

// renewSignatures records how installed entries are signed today, so that they
// still verify once an old key is revoked.
func (in *Installer) renewSignatures(items []*Item) {
	for _, item := range items {
		if item.Missing() {
			continue
		}
		old, _ := os.ReadFile(in.pointerPath(item.Ref))
		if bytes.Equal(old, item.Pointer) || len(item.Signatures()) == 0 || !supersedes(item.Entry, old) {
			continue
		}
		if g, err := in.SharedGrant(); err == nil {
			_ = g.WriteFile(in.pointerPath(item.Ref), item.Pointer) // not every user may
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
