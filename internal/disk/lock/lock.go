// Package lock keeps processes from changing the same thing at once, also on file
// systems where flock fails, or succeeds and excludes nobody. docs/format.md specifies the files.
package lock

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"rcache/internal/disk"
	"rcache/internal/parallel"
)

// A Lock is a flock and a claim on one name. The claim is what excludes others on every file system.
// The flock excludes releases that take no claim, and protects a holder that was only stopped.
type Lock struct {
	file  *os.File
	claim *claim // nil in a light lock
}

// noFlockFile, among a folder's locks, says that flock fails there for some process.
// Earlier releases take a claim only if they find it.
const noFlockFile = "no-flock"

// ErrTakenOver says that a holder stood still for so long that another process took it for dead.
var ErrTakenOver = errors.New("another rcache took the lock over while this one was stopped; run the command again")

// Acquire waits for the lock at path, whose folder exists. It calls waiting once if that takes a while.
func Acquire(ctx context.Context, path string, waiting func()) (*Lock, error) {
	return wait(ctx, path, false, waiting)
}

// Await waits until the lock at path is free, and does not keep it.
func Await(ctx context.Context, path string, waiting func()) error {
	lock, err := wait(ctx, path, true, waiting)
	if err != nil {
		return err
	}
	lock.Release()
	return nil
}

func wait(ctx context.Context, path string, light bool, waiting func()) (*Lock, error) {
	const patience = 40 // tries before the wait is worth a message
	var seen sighting
	for tries := 0; ; tries++ {
		lock, err := try(path, &seen, light)
		if lock != nil || err != nil {
			return lock, err
		}
		if tries == patience {
			waiting()
		}
		pause := time.Duration(min(tries+1, 200)) * time.Millisecond
		if err := parallel.Sleep(ctx, pause); err != nil {
			return nil, err
		}
	}
}

// Try is [Acquire] without the wait. It returns no lock and no error if the lock is taken.
func Try(path string) (*Lock, error) { return try(path, &sighting{}, false) }

// TryLight is [Try] for a lock that only saves two processes from doing the same work. It yields to
// a claim but makes none, so it is cheap, and where flock excludes nobody several may hold it.
func TryLight(path string) (*Lock, error) { return try(path, &sighting{}, true) }

// IsClaimed reports whether a live process holds the lock at path, and not just lightly.
func IsClaimed(path string) bool {
	holders, _ := os.ReadDir(path + claimSuffix) // mostly there is no such folder
	return slices.ContainsFunc(holders, func(holder fs.DirEntry) bool {
		return !new(sighting).isDead(filepath.Join(path+claimSuffix, holder.Name()))
	})
}

func try(path string, seen *sighting, light bool) (*Lock, error) {
	lock, err := tryFlock(path)
	if lock == nil {
		return nil, err
	}
	if light && !disk.Exists(path+claimSuffix) && !disk.Exists(markerBeside(path)) {
		return lock, nil
	}
	lock.claim, err = tryClaim(path+claimSuffix, flockTag(lock.file), seen)
	if lock.claim == nil {
		_ = lock.file.Close() // nothing was written to it
		return nil, err
	}
	return lock, nil
}

func markerBeside(path string) string { return filepath.Join(filepath.Dir(path), noFlockFile) }

// tryFlock returns no lock and no error if it is worth trying again.
func tryFlock(path string) (*Lock, error) {
	file, err := openFile(path)
	if file == nil {
		return nil, err
	}
	err = unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	switch {
	case err == nil && stillNamed(file):
		return &Lock{file: file}, nil
	case errors.Is(err, unix.EBADF): // NFS refuses a file that is open only for reading, so the claim must do
		return &Lock{file: file}, nil
	case err == nil, errors.Is(err, unix.EWOULDBLOCK), errors.Is(err, unix.EINTR), disk.IsGone(err):
		err = nil
	case errors.Is(err, unix.ENOLCK), errors.Is(err, errors.ErrUnsupported):
		err = os.WriteFile(markerBeside(path), nil, 0o666)
		if err == nil || disk.Exists(markerBeside(path)) {
			return &Lock{file: file}, nil
		}
	default:
		err = fmt.Errorf("lock %s: %w", path, err)
	}
	_ = file.Close() // nothing was written to it
	return nil, err
}

// openFile returns no file and no error if it is worth trying again.
func openFile(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o666)
	if err == nil {
		_ = file.Chmod(0o666) // NFS locks only what is open for writing; this fails on another's file
		return file, nil
	}
	mayCreate := unix.Access(filepath.Dir(path), unix.W_OK|unix.X_OK) == nil
	if mayCreate && errors.Is(err, unix.ESTALE) {
		return nil, nil // the last holder has removed the file on another node
	}
	if !mayCreate || !errors.Is(err, fs.ErrPermission) {
		return nil, err
	}
	// Another user has only just made the file, or was killed before opening it to all.
	file, err = os.Open(path)
	if errors.Is(err, fs.ErrPermission) && !IsClaimed(path) {
		err = os.Remove(path)
	}
	if err != nil && !disk.IsGone(err) && !IsClaimed(path) {
		return nil, err
	}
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

// Check fails with [ErrTakenOver] if the lock is no longer this process's.
func (l *Lock) Check() error {
	if l.claim == nil {
		return nil
	}
	_, err := os.Lstat(l.claim.holder)
	if disk.IsGone(err) {
		return fmt.Errorf("%s: %w", l.file.Name(), ErrTakenOver)
	}
	return err
}

// IsOverruled reports whether this is a light lock, and another process has claimed the name since.
func (l *Lock) IsOverruled() bool { return l.claim == nil && IsClaimed(l.file.Name()) }

// Release gives the lock up.
func (l *Lock) Release() {
	_ = unix.Unlink(l.file.Name()) // a lock file that stays does no harm
	_ = l.file.Close()
	if l.claim != nil {
		l.claim.release()
	}
}

// Held returns the names of the locks in dir that are taken, among those that isLock accepts.
// It removes what dead holders have left of the others.
func Held(dir string, isLock func(name string) bool) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !disk.IsGone(err) {
		return nil, err
	}
	var held []string
	for _, entry := range entries {
		if holder, isDraft := strings.CutPrefix(entry.Name(), draftPrefix); isDraft {
			removeDeadDraft(filepath.Join(dir, entry.Name()), holder)
			continue
		}
		name := strings.TrimSuffix(entry.Name(), claimSuffix)
		if name == noFlockFile || !isLock(name) || slices.Contains(held, name) {
			continue
		}
		lock, err := TryLight(filepath.Join(dir, name))
		if err != nil {
			return nil, err
		}
		if lock == nil {
			held = append(held, name)
		} else {
			lock.Release()
		}
	}
	return held, nil
}
