package tree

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
	"rcache/internal/disk"
	"rcache/internal/parallel"
)

// A Lock keeps other processes from changing one thing. It is a flock, a claim, or both.
type Lock struct {
	file  *os.File
	claim *claim
}

// noFlockFile, among a folder's locks, says that flock does not reach every
// process there. Whoever finds it takes a claim too.
const noFlockFile = "no-flock"

// Lock waits for a package's prefix. waiting is called once if another process has it.
func (l Layout) Lock(ctx context.Context, ref buildcache.Ref, waiting func()) (*Lock, error) {
	if err := l.setUp(l.rootOf(ref)); err != nil {
		return nil, err
	}
	return LockFile(ctx, l.path(locksFolder, ref), waiting)
}

// lockTree waits for the right to change which packages are installed. It is
// held only while names change, and its holder waits for no other lock.
func (l Layout) lockTree(ctx context.Context, say func(format string, args ...any)) (*Lock, error) {
	return l.LockTask(ctx, "tree", say)
}

// LockTask waits until no other process is doing the named task in the tree.
func (l Layout) LockTask(ctx context.Context, task string, say func(format string, args ...any)) (*Lock, error) {
	if err := l.setUp(l.Root); err != nil {
		return nil, err
	}
	return LockFile(ctx, filepath.Join(l.Root, locksFolder, task), func() { say("waiting for another rcache that is changing %s", l.Root) })
}

// LockFile waits for the lock at path, whose folder exists.
func LockFile(ctx context.Context, path string, waiting func()) (*Lock, error) {
	const patience = 40 // tries before the wait is worth a message
	var seen sighting
	for try := 0; ; try++ {
		if lock, err := tryLock(path, &seen); lock != nil || err != nil {
			return lock, err
		}
		if try == patience {
			waiting()
		}
		if err := parallel.Sleep(ctx, time.Duration(min(try+1, 200))*time.Millisecond); err != nil {
			return nil, err
		}
	}
}

// tryLock returns no lock and no error if the lock is taken.
func tryLock(path string, seen *sighting) (*Lock, error) {
	file, err := openLockFile(path)
	if file == nil {
		return nil, err
	}
	lock := &Lock{file: file}
	marker := filepath.Join(filepath.Dir(path), noFlockFile)
	switch err := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB); {
	case err == nil && stillNamed(file):
		if !disk.Exists(marker) {
			return lock, nil
		}
	case err == nil, errors.Is(err, unix.EWOULDBLOCK), errors.Is(err, unix.EINTR):
		return nil, file.Close()
	case errors.Is(err, unix.ENOLCK), errors.Is(err, errors.ErrUnsupported):
		if err := os.WriteFile(marker, nil, 0o666); err != nil && !disk.Exists(marker) {
			return nil, errors.Join(err, file.Close())
		}
	default:
		return nil, errors.Join(fmt.Errorf("lock %s: %w", path, err), file.Close())
	}
	if lock.claim, err = tryClaim(path+claimSuffix, seen); lock.claim == nil {
		return nil, errors.Join(err, file.Close())
	}
	return lock, nil
}

// openLockFile returns no file and no error if it is worth trying again.
func openLockFile(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o666)
	if err == nil {
		_ = file.Chmod(0o666) // NFS locks only what is open for writing; this fails on another's file
		return file, nil
	}
	if !errors.Is(err, fs.ErrPermission) || unix.Access(filepath.Dir(path), unix.W_OK|unix.X_OK) != nil {
		return nil, err
	}
	file, _ = os.Open(path) // another user has only just made it, or was killed just then
	return file, nil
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

// Check fails if the lock was taken over while this process stood still.
func (k *Lock) Check() error {
	if k.claim != nil && !disk.Exists(k.claim.holder) {
		return fmt.Errorf("another rcache took %s over while this one was stopped; run the command again", k.file.Name())
	}
	return nil
}

// Release gives the lock up.
func (k *Lock) Release() {
	_ = os.Remove(k.file.Name()) // a lock file that stays does no harm
	_ = k.file.Close()
	if k.claim != nil {
		k.claim.release()
	}
}
