package tree

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"rcache/internal/disk"
	"rcache/internal/disk/lock"
)

// A package is a prefix and a record, which no one rename can change together. So the holder of the tree's
// lock first moves its work to changeFolder, where readers look too. The move of the prefix is then the one
// step that counts, and whoever next takes the lock can bring the record into line with it.

// The names in the folder of one package's change.
const (
	newPrefix = "prefix"
	newRecord = "record"
	newInode  = "inode" // a link whose text is the inode of the new prefix, to tell whether it was exchanged
	oldPrefix = "old-prefix"
	oldRecord = "old-record"
)

// removalList, beside those folders, names the packages to remove, in order.
const removalList = "remove"

// treeLock gives the right to change which packages are installed. It is held
// only while names change, and its holder waits for no lock of a prefix.
const treeLock = "tree"

// A change brings one package into a tree, replaces it, or takes it out.
type change struct{ root, folder string }

func (c change) path(name string) string { return filepath.Join(c.root, changeFolder, c.folder, name) }
func (c change) prefix() string          { return filepath.Join(c.root, c.folder) }
func (c change) record() string          { return filepath.Join(c.root, recordsFolder, c.folder) }

// switchIn puts the new package in place of whatever is there.
func (c change) switchIn() error {
	if err := c.switchPrefix(); err != nil {
		return err
	}
	return c.switchRecord()
}

func (c change) switchPrefix() error {
	occupied, err := disk.Present(c.prefix())
	if err != nil {
		return err
	}
	if occupied {
		err = c.exchangePrefix()
		if !errors.Is(err, errors.ErrUnsupported) {
			return err
		}
		if err := os.Rename(c.prefix(), c.path(oldPrefix)); err != nil {
			return err
		}
	}
	return os.Rename(c.path(newPrefix), c.prefix())
}

func (c change) exchangePrefix() error {
	inode, err := disk.Inode(c.path(newPrefix))
	if err != nil {
		return err
	}
	// The text of a link reaches the disk in order with renames, which the content of a file does not.
	if err := os.Symlink(strconv.FormatUint(inode, 10), c.path(newInode)); err != nil {
		return err
	}
	if err := disk.Exchange(c.path(newPrefix), c.prefix()); err != nil {
		return err
	}
	return os.Rename(c.path(newPrefix), c.path(oldPrefix))
}

func (c change) switchRecord() error {
	if err := moveIfPresent(c.record(), c.path(oldRecord)); err != nil {
		return err
	}
	return os.Rename(c.path(newRecord), c.record())
}

// switchOut takes the package out. It can be repeated.
func (c change) switchOut() error {
	if err := moveIfPresent(c.prefix(), c.path(oldPrefix)); err != nil {
		return err
	}
	return moveIfPresent(c.record(), c.path(oldRecord))
}

// switchBack undoes switchOut, however far that came.
func (c change) switchBack() error {
	if err := moveIfPresent(c.path(oldRecord), c.record()); err != nil {
		return err
	}
	return moveIfPresent(c.path(oldPrefix), c.prefix())
}

func moveIfPresent(from, to string) error {
	present, err := disk.Present(from)
	if !present {
		return err
	}
	return os.Rename(from, to)
}

// awaitsRecord reports whether the new prefix is in place and its record is not.
func (c change) awaitsRecord() (bool, error) {
	pending, err := disk.Present(c.path(newRecord))
	if !pending {
		return false, err
	}
	staged, err := disk.Present(c.path(newPrefix))
	if !staged {
		return err == nil, err
	}
	want, err := os.Readlink(c.path(newInode))
	var inode uint64
	if err == nil {
		inode, err = disk.Inode(c.prefix())
	}
	if disk.IsGone(err) {
		return false, nil
	}
	return strconv.FormatUint(inode, 10) == want, err
}

// isMidway reports whether the old prefix has left and the new one has not come, as happens without an exchange.
func (c change) isMidway() (bool, error) {
	left, err := disk.Present(c.path(oldPrefix))
	if !left {
		return false, err
	}
	return disk.Present(c.path(newPrefix))
}

// settle finishes the change if the prefix has moved, and otherwise undoes it.
func (c change) settle() error {
	midway, err := c.isMidway()
	if err != nil {
		return err
	}
	if midway && !disk.Exists(c.prefix()) {
		return os.Rename(c.path(oldPrefix), c.prefix())
	}
	if disk.Exists(c.path(oldRecord)) && disk.Exists(c.record()) {
		return nil // it is finished, if only by an earlier release, which knows nothing of this folder
	}
	awaits, err := c.awaitsRecord()
	if err != nil {
		return err
	}
	if awaits {
		if err := moveIfPresent(c.path(newPrefix), c.path(oldPrefix)); err != nil {
			return err
		}
		return c.switchRecord()
	}
	if c.hasRemovedPrefix() {
		return c.switchOut()
	}
	return nil
}

// hasRemovedPrefix reports whether an uninstall has taken the prefix away.
func (c change) hasRemovedPrefix() bool {
	if !disk.Exists(c.path(oldPrefix)) || disk.Exists(c.path(newPrefix)) {
		return false
	}
	present, err := disk.Present(c.prefix())
	return err == nil && !present
}

// settleChanges leaves every package of the changeFolder whole or absent, and
// moves that folder to trash. The caller holds the tree's lock.
func settleChanges(root, trash string) error {
	names, err := disk.Names(filepath.Join(root, changeFolder))
	if err != nil {
		return err
	}
	for _, name := range names {
		if !IsPackageFolder(name) {
			continue
		}
		if err := (change{root, name}).settle(); err != nil {
			return fmt.Errorf("cannot finish the change to %s: %w", filepath.Join(root, name), err)
		}
	}
	return os.Rename(filepath.Join(root, changeFolder), trash)
}

// resumeRemoval goes on with an uninstall that was killed. Running that again
// could not, as it would name packages that are gone.
func resumeRemoval(root string) {
	list, _ := os.ReadFile(filepath.Join(root, changeFolder, removalList))
	for line := range strings.Lines(string(list)) {
		folder, whole := strings.CutSuffix(line, "\n")
		if !whole || !IsPackageFolder(folder) || (change{root, folder}).switchOut() != nil {
			return // what stays is whole, and has all that it needs
		}
	}
}

// lockTree waits for the tree's lock, and settles what its last holder left unfinished.
func lockTree(ctx context.Context, root string, say func(format string, args ...any)) (*lock.Lock, error) {
	waiting := func() { say("waiting for another rcache that is changing %s", root) }
	held, err := lock.Acquire(ctx, lockPath(root, treeLock), waiting)
	if err != nil {
		return nil, err
	}
	// An NFS client believes what it has cached of a folder until that is opened again.
	for _, folder := range []string{".", ownFolder, recordsFolder} {
		if dir, err := os.Open(filepath.Join(root, folder)); err == nil {
			_ = dir.Close()
		}
	}
	unfinished, err := disk.Present(filepath.Join(root, changeFolder))
	if unfinished {
		resumeRemoval(root)
		err = settleChanges(root, filepath.Join(root, stagingFolder, newWorkName()))
	}
	if err != nil {
		held.Release()
		return nil, err
	}
	return held, nil
}
