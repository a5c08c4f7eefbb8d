package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"rcache/buildcache"
)

// A Lock keeps other processes from changing one prefix.
type Lock struct {
	file *os.File
}

// Lock waits for a package's prefix. waiting is called once if another process has it.
func (l Layout) Lock(ctx context.Context, ref buildcache.Ref, waiting func()) (*Lock, error) {
	path := l.path(locksFolder, ref)
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return nil, err
	}
	const patience = 20 // tries before the wait is worth a message
	for try := 0; ; try++ {
		if lock, err := tryLock(path); lock != nil || err != nil {
			return lock, err
		}
		if try == patience {
			waiting()
		}
		select {
		case <-time.After(time.Duration(min(try+1, 200)) * time.Millisecond):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// tryLock returns no lock and no error if the lock is taken.
func tryLock(path string) (*Lock, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o666)
	if err != nil {
		return nil, err
	}
	err = unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	if err == nil && stillNamed(file) {
		return &Lock{file}, nil
	}
	_ = file.Close()
	if err == nil || errors.Is(err, unix.EWOULDBLOCK) {
		return nil, nil
	}
	return nil, fmt.Errorf("lock %s: %w; the install tree needs a file system with flock", path, err)
}

// stillNamed reports whether the last holder has not removed the file since it was opened.
func stillNamed(file *os.File) bool {
	opened, err := file.Stat()
	if err != nil {
		return false
	}
	named, err := os.Stat(file.Name())
	return err == nil && os.SameFile(opened, named)
}

// Release gives the lock up.
func (k *Lock) Release() {
	_ = os.Remove(k.file.Name()) // a lock file that stays does no harm
	_ = k.file.Close()
}

// Clear removes a package's prefix and record. The caller holds its lock.
func (l Layout) Clear(ref buildcache.Ref) error {
	// The record goes first, so that a partly removed prefix never counts as installed.
	if err := os.Remove(filepath.Join(l.path(recordsFolder, ref), recordFile)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return errors.Join(RemoveTree(l.path(recordsFolder, ref)), RemoveTree(l.Prefix(ref)))
}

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
