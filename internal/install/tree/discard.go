package tree

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"rcache/buildcache"
	"rcache/buildcache/archive"
	"rcache/internal/disk"
	"rcache/internal/parallel"
	"rcache/internal/progress"
)

// RemoveTree is os.RemoveAll for trees that may hold read-only folders.
func RemoveTree(dir string) error {
	if err := os.RemoveAll(dir); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700) // the second try reports what is still in the way
		}
		return nil
	})
	return os.RemoveAll(dir)
}

// discard deletes a work's folder, but not the files that others have put into the prefixes there.
func discard(root, dir string, reporter *progress.Reporter) error {
	folders, err := disk.Names(dir)
	if err != nil && !errors.Is(err, fs.ErrPermission) { // a colleague's empty folder can still go
		return err
	}
	// A signal does not stop this, as what is half deleted is of no use to anybody.
	err = parallel.ForEach(context.Background(), parallelPulls, folders, func(_ context.Context, folder string) error {
		path := filepath.Join(dir, folder)
		if unix.Rmdir(path) == nil { // as after a fresh install
			return nil
		}
		if disk.Exists(filepath.Join(path, oldPrefix)) {
			if err := discardPrefix(root, path, reporter); err != nil {
				return err
			}
		}
		return RemoveTree(path)
	})
	if err != nil {
		return err
	}
	return RemoveTree(dir)
}

// discardPrefix deletes what rcache unpacked into the old prefix in dir, and moves the rest to the keptFolder.
func discardPrefix(root, dir string, reporter *progress.Reporter) error {
	folder := filepath.Base(dir)
	prefix := filepath.Join(dir, oldPrefix)
	table, err := readMembers(filepath.Join(dir, oldRecord))
	if err != nil {
		// The record that has replaced a damaged one names much the same files.
		table, err = readMembers(filepath.Join(root, recordsFolder, folder))
	}
	if err == nil {
		if err := removeMembers(table, prefix); err != nil {
			return err
		}
	}
	foreign, err := holdsForeignFiles(prefix)
	if !foreign {
		return err
	}
	grant, err := Layout{Root: root}.SharedGrant()
	if err != nil {
		return err
	}
	kept := filepath.Join(root, keptFolder, folder+ownerMark+disk.UniqueName())
	if err := grant.MakeFolder(filepath.Dir(kept)); err != nil {
		return err
	}
	if err := os.Rename(prefix, kept); err != nil {
		return err
	}
	reporter.Notef("%s held files that rcache did not install; they are now in %s", filepath.Join(root, folder), kept)
	return nil
}

// readMembers returns the table of a package's files from the record in dir.
func readMembers(dir string) (*archive.Table, error) {
	stored, err := os.ReadFile(filepath.Join(dir, membersFile))
	if err != nil {
		return nil, err
	}
	content, err := buildcache.DecodeBlob(stored)
	if err != nil {
		return nil, err
	}
	return archive.DecodeTable(content)
}

// holdsForeignFiles reports whether dir holds more than folders and what programs make again by themselves.
func holdsForeignFiles(dir string) (found bool, err error) {
	err = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case disk.IsGone(err):
			return nil
		case err != nil: // what cannot be looked into may hold anything
		case entry.IsDir(), path == dir:
			return nil
		case filepath.Base(filepath.Dir(path)) == "__pycache__":
			return nil
		case strings.HasPrefix(entry.Name(), ".nfs"): // a deleted file that is still open
			return nil
		}
		found = true
		return fs.SkipAll
	})
	return found, err
}

// removeMembers deletes the files of a table, and the folders that are then empty. It follows no link.
func removeMembers(table *archive.Table, dir string) error {
	r := memberRemover{table: table, top: dir, children: map[int][]int{}}
	for i, member := range table.Members {
		r.children[member.Parent] = append(r.children[member.Parent], i+1)
	}
	return r.removeFolder(unix.AT_FDCWD, dir, 0)
}

type memberRemover struct {
	table    *archive.Table
	top      string
	children map[int][]int // by the number of their folder
}

func (r memberRemover) removeFolder(parent int, name string, number int) error {
	dir, err := unix.Openat(parent, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if disk.IsGone(err) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP) {
		return nil // somebody has removed it, or put something of their own in its place
	}
	if err != nil {
		return r.fault(number, err)
	}
	defer func() { _ = unix.Close(dir) }()
	for _, child := range r.children[number] {
		member := r.table.Members[child-1]
		if member.Type == archive.Folder {
			err = r.removeFolder(dir, member.Name, child)
		} else {
			err = r.removeFile(dir, member.Name, child)
		}
		if err != nil {
			return err
		}
	}
	_ = unix.Unlinkat(parent, name, unix.AT_REMOVEDIR) // fails if others have put files there
	return nil
}

func (r memberRemover) removeFile(dir int, name string, number int) error {
	err := unix.Unlinkat(dir, name, 0)
	if errors.Is(err, fs.ErrPermission) && unix.Fchmod(dir, 0o700) == nil {
		err = unix.Unlinkat(dir, name, 0)
	}
	if err == nil || disk.IsGone(err) || errors.Is(err, unix.EISDIR) {
		return nil
	}
	return r.fault(number, err)
}

func (r memberRemover) fault(number int, err error) error {
	path := r.top
	if number > 0 {
		path = filepath.Join(r.top, r.table.Path(number))
	}
	return &fs.PathError{Op: "remove", Path: path, Err: err}
}
