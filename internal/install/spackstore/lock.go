package spackstore

import (
	"context"
	"encoding/base32"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"rcache/internal/install/tree"
	"rcache/internal/parallel"
	"rcache/spec"
)

// A lockFile takes fcntl locks, as Spack does; flock would not exclude it.
// Closing the file releases them all.
type lockFile struct{ *os.File }

func (s *Store) openLock(name string, grant tree.Grant) (lockFile, error) {
	if err := grant.MakeFolder(s.path(databaseFolder)); err != nil {
		return lockFile{}, err
	}
	file, err := os.OpenFile(s.path(name), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, fs.ErrExist) {
		file, err = os.OpenFile(s.path(name), os.O_RDWR, 0)
	} else if err == nil {
		err = grant.Apply(file.Name())
	}
	return lockFile{file}, err
}

// try locks a range, in which length 0 means all that follows. kind is F_RDLCK, F_WRLCK or F_UNLCK.
func (l lockFile) try(kind int16, start, length int64) (bool, error) {
	err := unix.FcntlFlock(l.Fd(), unix.F_SETLK, &unix.Flock_t{Type: kind, Start: start, Len: length})
	if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EACCES) {
		return false, nil
	}
	if err != nil {
		return false, fmt.Errorf("lock %s: %w; Spack's tree needs a file system with fcntl locks", l.Name(), err)
	}
	return true, nil
}

// tryPrefixes locks the packages, all or none, so that it never waits for a
// process that waits for it. It names one that is busy.
func (l lockFile) tryPrefixes(nodes []*spec.Node, kind func(*spec.Node) int16) (busy string, err error) {
	for _, n := range nodes {
		// A package's byte is at the offset that the first 63 bits of its hash give.
		bits, err := base32.StdEncoding.DecodeString(strings.ToUpper(n.Hash))
		if err != nil || len(bits) < 8 {
			return "", fmt.Errorf("%q is not a DAG hash", n.Hash)
		}
		offset := int64(binary.BigEndian.Uint64(bits) >> 1)
		locked, err := l.try(kind(n), offset, 1)
		if !locked {
			_, unlockErr := l.try(unix.F_UNLCK, 0, 0)
			if err != nil {
				return "", err
			}
			return n.Short(), unlockErr
		}
	}
	return "", nil
}

// wait repeats try until it finds nothing busy, and says once what it waits for.
func (s *Store) wait(ctx context.Context, try func() (busy string, err error)) error {
	const patience = 10 // tries before the wait is worth a message
	for tries := 1; ; tries++ {
		busy, err := try()
		if busy == "" || err != nil {
			return err
		}
		if tries == patience {
			s.progress.Printf("waiting for another process that has locked %s", busy)
		}
		if err := parallel.Sleep(ctx, time.Duration(min(tries*tries, 1000))*time.Millisecond); err != nil {
			return err
		}
	}
}
