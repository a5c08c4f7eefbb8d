package cache

import (
	"archive/zip"
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"time"

	"rcache/internal/disk"
	"rcache/internal/disk/meter"
)

// A BundleWriter makes a [Bundle]. Nothing appears under its name before
// Commit. It is not safe for concurrent use.
type BundleWriter struct {
	name    string
	out     *partsWriter
	archive *zip.Writer
	keys    map[string]bool
}

// CreateBundle starts a bundle at name. With a partSize above 0 it is cut into
// name.001, name.002 and so on, of at most that many bytes each.
func CreateBundle(name string, partSize int64) (*BundleWriter, error) {
	return startBundle(name, partSize, false)
}

// MeasureBundle returns a writer that stores nothing, and asks for the content of no member.
// Its Commit returns the files that one from [CreateBundle] would make.
func MeasureBundle(name string, partSize int64) (*BundleWriter, error) {
	return startBundle(name, partSize, true)
}

func startBundle(name string, partSize int64, onlyCounts bool) (*BundleWriter, error) {
	if partSize != 0 && partSize < SmallestBundlePart {
		return nil, fmt.Errorf("a part of a bundle needs at least %d bytes, not %d", SmallestBundlePart, partSize)
	}
	if info, err := os.Stat(name); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is a folder or a device; a bundle is written to a file", name)
	}
	w := &BundleWriter{name: name, keys: map[string]bool{bundleMark: true}}
	w.out = &partsWriter{dir: filepath.Dir(name), layout: layout{part: partSize}, onlyCounts: onlyCounts}
	if partSize == 0 {
		w.out.part = math.MaxInt64
	}
	w.archive = zip.NewWriter(bufio.NewWriterSize(w.out, 64<<10))
	blankLayout := append([]byte(layoutField), layout{}.encode()...)
	_, err := w.archive.CreateHeader(&zip.FileHeader{Name: bundleMark, Modified: time.Now().UTC(), Extra: blankLayout})
	if err == nil {
		err = w.archive.Flush() // finds out now whether the folder can be written
	}
	if err != nil {
		w.Close()
		return nil, fmt.Errorf("write %s: %w", name, err)
	}
	return w, nil
}

// Add stores what write gives at info.Key, unless that key is there already.
// After an error, the writer can only be closed.
func (w *BundleWriter) Add(info Info, mode fs.FileMode, write func(io.Writer) error) error {
	return w.AddFor(Readers{}, info, mode, write)
}

// AddFor is Add for an object that only some may read. It closes the bundle's files to all others.
func (w *BundleWriter) AddFor(readers Readers, info Info, mode fs.FileMode, write func(io.Writer) error) error {
	if !validKey(info.Key) {
		return fmt.Errorf("%q: %w", info.Key, ErrInvalidKey)
	}
	if w.keys[info.Key] {
		return nil
	}
	w.keys[info.Key] = true
	if (w.out.total+info.Size)/w.out.part >= MostBundleParts {
		return errTooManyParts
	}
	if err := w.restrict(readers); err != nil {
		return err
	}
	header := &zip.FileHeader{Name: info.Key, Modified: info.ModTime.UTC()}
	header.SetMode(mode)
	readers.describe(header)
	member, err := w.archive.CreateHeader(header)
	if err != nil {
		return err
	}
	if w.out.onlyCounts {
		_, err := io.CopyN(member, anyBytes{}, info.Size)
		return err
	}
	var written int64
	if err := write(meter.Writer(member, func(bytes int64) { written += bytes })); err != nil {
		return err
	}
	if written != info.Size {
		return fmt.Errorf("%s has %d bytes, not %d", info.Key, written, info.Size)
	}
	return nil
}

// anyBytes is endless content that does not matter.
type anyBytes struct{}

func (anyBytes) Read(p []byte) (int, error) { return len(p), nil }

func (w *BundleWriter) restrict(readers Readers) error {
	narrower := w.out.readers.And(readers)
	if narrower == w.out.readers {
		return nil
	}
	w.out.readers = narrower
	for _, part := range w.out.files {
		part.readers = narrower
		if err := narrower.Apply(part.file); err != nil {
			return fmt.Errorf("write %s: %w", w.name, err)
		}
	}
	return nil
}

// Commit makes the bundle appear, in place of any of that name and its parts, and returns its files.
func (w *BundleWriter) Commit() ([]Info, error) {
	if err := w.archive.Close(); err != nil {
		return nil, fmt.Errorf("write %s: %w", w.name, err)
	}
	final := layout{w.out.total, min(w.out.part, w.out.total)}
	files := make([]Info, final.count())
	for i := range files {
		files[i] = Info{Key: w.name, Size: min(final.part, final.total-int64(i)*final.part), ModTime: time.Now()}
		if w.out.part != math.MaxInt64 {
			files[i].Key = partName(w.name, i)
		}
	}
	if w.out.onlyCounts {
		return files, nil
	}
	if _, err := w.out.files[0].file.WriteAt(final.encode(), int64(layoutOffset)); err != nil {
		return nil, fmt.Errorf("write %s: %w", w.name, err)
	}
	stale := w.oldFiles()
	for i, part := range w.out.files {
		if err := part.publish(files[i].Key); err != nil {
			return nil, fmt.Errorf("write %s: %w", files[i].Key, err)
		}
		delete(stale, files[i].Key)
	}
	var errs []error
	for name := range stale {
		errs = append(errs, os.Remove(name))
	}
	return files, errors.Join(errs...)
}

// oldFiles lists the files of the bundle that this one replaces, which a reader would otherwise mix with the new.
func (w *BundleWriter) oldFiles() map[string]bool {
	old := map[string]bool{}
	if isFile(w.name) {
		old[w.name] = true
	}
	numbered := &parts{}
	defer numbered.close()
	if l, err := numbered.openFirst(partName(w.name, 0)); err == nil {
		for i := range int(l.count()) {
			if isFile(partName(w.name, i)) {
				old[partName(w.name, i)] = true
			}
		}
	}
	return old
}

// Close drops what was not committed.
func (w *BundleWriter) Close() {
	for _, part := range w.out.files {
		part.Close()
	}
}

var errTooManyParts = fmt.Errorf("the bundle would have over %d parts; make them larger", MostBundleParts)

// A partsWriter cuts a stream into temporary files.
type partsWriter struct {
	layout
	dir     string
	readers Readers
	files   []*tempFile
	last    io.Writer // fills the last of them

	onlyCounts bool
}

func (w *partsWriter) Write(data []byte) (n int, err error) {
	if w.onlyCounts {
		w.total += int64(len(data))
		return len(data), nil
	}
	for n < len(data) {
		within := w.total % w.part
		if within == 0 {
			if len(w.files) == MostBundleParts {
				return n, errTooManyParts
			}
			next, err := createTemp(w.dir, w.readers)
			if err != nil {
				return n, err
			}
			w.files = append(w.files, next)
			w.last = disk.EagerWriter(next.file)
		}
		step := int(min(int64(len(data)-n), w.part-within))
		written, err := w.last.Write(data[n : n+step])
		n, w.total = n+written, w.total+int64(written)
		if err != nil {
			return n, err
		}
	}
	return n, nil
}
