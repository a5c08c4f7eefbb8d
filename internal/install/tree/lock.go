package tree

import (
	"context"
	"errors"
	"path/filepath"

	"golang.org/x/sys/unix"

	"rcache/buildcache"
	"rcache/internal/disk/lock"
)

// Lock waits for a package's prefix. waiting is called once if another process has it.
func (l Layout) Lock(ctx context.Context, ref buildcache.Ref, waiting func()) (*lock.Lock, error) {
	if err := l.setUp(l.rootOf(ref)); err != nil {
		return nil, err
	}
	return lock.Acquire(ctx, l.path(locksFolder, ref), waiting)
}

// TryLock is [Layout.Lock] for a folder's name, without the wait. It returns nil if another process has the lock.
func (l Layout) TryLock(folder string) (*lock.Lock, error) {
	held, err := lock.Try(lockPath(l.Root, folder))
	if errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) { // what the caller deletes may make room
		return lock.TryLight(lockPath(l.Root, folder))
	}
	return held, err
}

// LockTask waits until no other process is doing the named task in the tree.
func (l Layout) LockTask(ctx context.Context, task string, say func(format string, args ...any)) (*lock.Lock, error) {
	if err := l.setUp(l.Root); err != nil {
		return nil, err
	}
	waiting := func() { say("waiting for another rcache that is changing %s", l.Root) }
	return lock.Acquire(ctx, lockPath(l.Root, task), waiting)
}

func lockPath(root, name string) string { return filepath.Join(root, locksFolder, name) }
