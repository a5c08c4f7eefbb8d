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
// The lock here only spares two processes the same work.
type partial struct {
	file      *os.File
	turn      *lock.Lock
	leftovers []fs.FileInfo // the other files of this source, as they were at the start
	want      verify.Digest // zero if the source has none
	hasher    *verify.Hasher
	meter     Meter
	total     int64
	broken    error // a failure of the local disk, which no other source can cure
}

// openPartial returns a partial file for key, and whether another user of the key had to finish first.
func (f *Fetcher) openPartial(
	ctx context.Context, key string, want verify.Digest, readers cache.Readers,
) (p *partial, waited bool, err error) {
	if readers.Restricted() { // What only some may read must not be resumed by others.
		key = fmt.Sprint(key, " of user ", os.Getuid())
	}
	dir := f.downloads.Location(partialDir)
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, false, err
	}
	stem := filepath.Join(dir, verify.Sum([]byte(key)).Hex())
	turn, waited, err := awaitTurn(ctx, stem)
	if err != nil {
		return nil, false, err
	}
	p = &partial{turn: turn, leftovers: findLeftovers(stem), want: want, hasher: want.Hasher()}
	p.file, err = os.OpenFile(stem+"."+rand.Text(), os.O_RDWR|os.O_CREATE|os.O_EXCL, readers.FirstMode())
	if err != nil {
		turn.Release()
		return nil, false, err
	}
	if err := readers.Apply(p.file); err != nil {
		p.abandon()
		return nil, false, fmt.Errorf("%s: %w", dir, err)
	}
	return p, waited, nil
}

func awaitTurn(ctx context.Context, path string) (turn *lock.Lock, waited bool, err error) {
	for {
		turn, err = lock.TryLight(path)
		if turn != nil || err != nil {
			return turn, waited, err
		}
		waited = true
		if err := parallel.Sleep(ctx, 50*time.Millisecond); err != nil {
			return nil, false, err
		}
	}
}

func findLeftovers(stem string) []fs.FileInfo {
	dir, start := filepath.Split(stem + ".")
	names, _ := disk.Names(dir) // Without them, the download only starts anew.
	var leftovers []fs.FileInfo
	for _, name := range names {
		if !strings.HasPrefix(name, start) {
			continue
		}
		info, err := os.Lstat(dir + name)
		if err == nil && info.Mode().IsRegular() {
			leftovers = append(leftovers, info)
		}
	}
	return leftovers
}

func (p *partial) pathOf(leftover fs.FileInfo) string {
	return filepath.Join(filepath.Dir(p.file.Name()), leftover.Name())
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
	p.turn.Release()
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
	}
	if p.broken == nil { // Otherwise the copy of a leftover may have failed.
		p.removeLeftovers(0)
	}
	p.turn.Release()
}
