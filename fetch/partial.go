package fetch

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"rcache/cache"
	"rcache/internal/parallel"
	"rcache/verify"
)

// partialDir is the folder of the download cache that holds unfinished files.
const partialDir = ".partial"

// A partial is a file on its way into the download cache. Its name follows from
// the source, so a later run resumes it, and a lock keeps other writers out.
type partial struct {
	file   *os.File
	want   verify.Digest // zero if the source has none
	hasher *verify.Hasher
	meter  Meter
	total  int64
	broken error // a failure of the local disk, which no other source can cure
}

// openPartial returns the partial file for key, and whether another user of it had to finish first.
func (f *Fetcher) openPartial(
	ctx context.Context, key string, want verify.Digest, readers cache.Readers,
) (p *partial, waited bool, err error) {
	if readers.Restricted() { // Only its owner can close a file, and no open one may be resumed.
		key = fmt.Sprint(key, " of user ", os.Getuid())
	}
	dir := f.downloads.Location(partialDir)
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, false, err
	}
	p = &partial{want: want, hasher: want.Hasher()}
	for {
		p.file, err = tryLock(filepath.Join(dir, verify.Sum([]byte(key)).Hex()), readers.FirstMode())
		if err != nil {
			return nil, false, err
		}
		if p.file != nil {
			break
		}
		waited = true
		if err := parallel.Sleep(ctx, 50*time.Millisecond); err != nil {
			return nil, false, err
		}
	}
	if err := readers.Apply(p.file); err != nil {
		p.abandon()
		return nil, false, fmt.Errorf("%s: %w", dir, err)
	}
	if _, err := io.Copy(p.hasher, p.file); err != nil {
		p.file.Close()
		return nil, false, err
	}
	return p, waited, nil
}

// tryLock opens and locks a file, or returns nil if it is in use. Where the file
// system has no locks, or the file is another user's, it gives a private file beside it.
func tryLock(name string, mode os.FileMode) (*os.File, error) {
	file, err := os.OpenFile(name, os.O_RDWR|os.O_CREATE, mode)
	if err == nil {
		err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil && stillNamed(file) {
			return file, nil
		}
		file.Close()
		if err == nil || errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, nil
		}
	}
	return os.OpenFile(name+"."+rand.Text(), os.O_RDWR|os.O_CREATE|os.O_EXCL, mode)
}

// stillNamed reports whether the last holder of a file's lock left it in place.
func stillNamed(file *os.File) bool {
	open, err := file.Stat()
	named, namedErr := os.Stat(file.Name())
	return err == nil && namedErr == nil && os.SameFile(open, named)
}

// usable returns the reason why filling p should not even be tried, or nil.
func (p *partial) usable(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return p.broken
}

func (p *partial) size() int64 { return p.hasher.Size() }

func (p *partial) Write(data []byte) (int, error) {
	if p.broken == nil {
		_, p.broken = p.file.WriteAt(data, p.size())
	}
	if p.broken != nil {
		return 0, p.broken
	}
	if p.meter != nil {
		p.meter.Set(p.size()+int64(len(data)), p.total)
	}
	return p.hasher.Write(data)
}

func (p *partial) reset() {
	if p.broken == nil && p.size() > 0 {
		p.broken = p.file.Truncate(0)
		p.hasher = p.want.Hasher()
	}
}

// keep gives the finished file its name.
func (p *partial) keep(name string) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o777); err != nil {
		return err
	}
	// There is no sync, as the download cache is checked whenever it is read.
	return os.Rename(p.file.Name(), name)
}

// abandon closes the file, and leaves it only if a later run can resume it.
func (p *partial) abandon() {
	if p.size() == 0 || p.want.IsZero() || p.broken != nil {
		_ = os.Remove(p.file.Name()) // A leftover is replaced later.
	}
	p.file.Close()
}
