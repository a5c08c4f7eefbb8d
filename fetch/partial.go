package fetch

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"rcache/cache"
	"rcache/internal/disk"
	"rcache/internal/disk/lock"
	"rcache/internal/parallel"
	"rcache/verify"
)

const (
	// partialDir is the folder of the download cache that holds unfinished files.
	partialDir = ".partial"
	// A leftover that has not grown for this long is removed as soon as it is copied.
	leftoverAge = 10 * time.Minute
)

// errTakenAway says that another process took a partial file for a leftover and removed it.
var errTakenAway = errors.New("another process keeps removing the unfinished download")

// A partial is a file on its way into the download cache.
//
// Its name is that of its source with a random ending, and only the process
// that made it writes or renames it. A later run resumes from a copy. So no
// download depends on a lock, which on a shared file system may exclude nobody.
type partial struct {
	file      *os.File
	folder    *partialFolder
	leftovers []fs.FileInfo // the other files of this source, as they were at the start
	want      verify.Digest // zero if the source has none
	hasher    *verify.Hasher
	meter     Meter
	total     int64
	broken    error // a failure of the local disk, which no other source can cure
}

// openPartial returns a new partial file for key.
func (f *Fetcher) openPartial(key string, want verify.Digest, readers cache.Readers) (*partial, error) {
	stem, err := f.partials.stem(key, readers)
	if err != nil {
		return nil, err
	}
	p := &partial{folder: &f.partials, leftovers: f.partials.leftoversOf(stem), want: want, hasher: want.Hasher()}
	p.file, err = os.OpenFile(stem+"."+rand.Text(), os.O_RDWR|os.O_CREATE|os.O_EXCL, readers.FirstMode())
	if err != nil {
		return nil, err
	}
	if err := readers.Apply(p.file); err != nil {
		p.abandon()
		return nil, fmt.Errorf("%s: %w", f.partials.dir, err)
	}
	return p, nil
}

// A partialFolder holds the partial files of all processes.
type partialFolder struct {
	dir       string
	firstLook sync.Once
	// mayHaveLeftovers stays false in the usual run, which then need not list the folder for each file.
	mayHaveLeftovers atomic.Bool
}

// stem returns the path with which the names of key's partial files start. It makes the folder.
func (d *partialFolder) stem(key string, readers cache.Readers) (string, error) {
	if readers.Restricted() { // What only some may read must not be resumed by others.
		key = fmt.Sprint(key, " of user ", os.Getuid())
	}
	d.firstLook.Do(func() {
		names, _ := disk.Names(d.dir) // Without them, a download only starts anew.
		d.mayHaveLeftovers.Store(len(names) > 0)
	})
	return filepath.Join(d.dir, verify.Sum([]byte(key)).Hex()), os.MkdirAll(d.dir, 0o777)
}

// awaitTurn spares two processes the same download, where the file system has locks that work.
// It also reports whether another had to finish first.
func (d *partialFolder) awaitTurn(
	ctx context.Context, key string, readers cache.Readers,
) (turn *lock.Lock, waited bool, err error) {
	path, err := d.stem(key, readers)
	if err != nil {
		return nil, false, err
	}
	for {
		turn, err = lock.TryLight(path)
		if turn != nil || err != nil {
			return turn, waited, err
		}
		waited = true
		d.mayHaveLeftovers.Store(true)
		if err := parallel.Sleep(ctx, 50*time.Millisecond); err != nil {
			return nil, false, err
		}
	}
}

func (d *partialFolder) leftoversOf(stem string) []fs.FileInfo {
	if !d.mayHaveLeftovers.Load() {
		return nil
	}
	names, _ := disk.Names(d.dir) // Without them, a download only starts anew.
	start := filepath.Base(stem) + "."
	var leftovers []fs.FileInfo
	for _, name := range names {
		if !strings.HasPrefix(name, start) {
			continue
		}
		info, err := os.Lstat(filepath.Join(d.dir, name))
		if err == nil && info.Mode().IsRegular() {
			leftovers = append(leftovers, info)
		}
	}
	return leftovers
}

func (p *partial) pathOf(leftover fs.FileInfo) string {
	return filepath.Join(p.folder.dir, leftover.Name())
}

// resume copies the longest leftover. The digest shows later whether its bytes were right.
func (p *partial) resume() {
	var longest fs.FileInfo
	for _, leftover := range p.leftovers {
		if longest == nil || leftover.Size() > longest.Size() {
			longest = leftover
		}
	}
	if longest == nil || p.want.IsZero() {
		return
	}
	earlier, err := os.Open(p.pathOf(longest))
	if err != nil {
		return
	}
	defer earlier.Close()
	_, _ = io.Copy(p, earlier) // Any part of it will do, and p notes its own failure.
	p.removeLeftovers(leftoverAge)
}

// removeLeftovers spares those that have changed since the start, or within
// minAge. If one has a writer all the same, that writer starts again.
func (p *partial) removeLeftovers(minAge time.Duration) {
	for _, leftover := range p.leftovers {
		now, err := os.Lstat(p.pathOf(leftover))
		if err != nil || now.Size() != leftover.Size() {
			continue
		}
		if minAge == 0 || time.Since(now.ModTime()) > minAge {
			os.Remove(p.pathOf(leftover))
		}
	}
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

// finish closes the complete file and gives it its name in the download cache.
// For "", the file stays open and loses its name.
func (p *partial) finish(name string) error {
	if err := p.moveTo(name); err != nil {
		return err
	}
	p.removeLeftovers(0)
	return nil
}

func (p *partial) moveTo(name string) error {
	if name == "" {
		return os.Remove(p.file.Name())
	}
	if err := os.MkdirAll(filepath.Dir(name), 0o777); err != nil {
		return err
	}
	// Closing sends NFS's buffers to the server, so that other nodes see the whole file.
	// BeeGFS also refuses to move an open file between its servers. There is
	// no sync, as the download cache is checked whenever it is read.
	if err := p.file.Close(); err != nil {
		return err
	}
	return os.Rename(p.file.Name(), name)
}

func (p *partial) wasTakenAway() bool {
	_, err := os.Lstat(p.file.Name())
	return disk.IsGone(err)
}

// abandon closes the file, and leaves it only if a later run can resume it.
func (p *partial) abandon() {
	p.file.Close()
	if p.size() == 0 || p.want.IsZero() || p.broken != nil {
		os.Remove(p.file.Name())
	} else {
		p.folder.mayHaveLeftovers.Store(true)
	}
	if p.broken == nil { // Otherwise the copy of a leftover may have failed.
		p.removeLeftovers(0)
	}
}
