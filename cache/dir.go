package cache

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"rcache/internal/disk"
)

// Dir is a [Store] in a directory, and also a [Spooler], a [Linker] and a [Restricter].
// What it creates follows the umask, so that a group can share it.
type Dir struct {
	root    string
	readers Readers
}

// OpenDir returns the store in root, which the first write creates.
func OpenDir(root string) (*Dir, error) {
	abs, err := filepath.Abs(root)
	if err != nil {
		return nil, err
	}
	return &Dir{root: abs}, nil
}

// Location returns the absolute path of key.
func (d *Dir) Location(key string) string { return filepath.Join(d.root, key) }

// Get implements [Store].
func (d *Dir) Get(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error) {
	// Stat comes first because opening a named pipe would block.
	if _, err := d.stat(ctx, "read", key); err != nil {
		return nil, err
	}
	f, err := despiteStale(os.Open, d.Location(key))
	if err != nil {
		return nil, d.fail("read", key, err)
	}
	if _, err := f.Seek(offset, io.SeekStart); err != nil {
		f.Close()
		return nil, d.fail("read", key, err)
	}
	return limit(f, length), nil
}

// limit cuts r after length bytes, unless length is ToEnd.
func limit(r io.ReadCloser, length int64) io.ReadCloser {
	if length < 0 {
		return r
	}
	return readCloser{io.LimitReader(r, length), r}
}

type readCloser struct {
	io.Reader
	io.Closer
}

// Stat implements [Store].
func (d *Dir) Stat(ctx context.Context, key string) (Info, error) {
	return d.stat(ctx, "stat", key)
}

func (d *Dir) stat(ctx context.Context, op, key string) (Info, error) {
	if err := d.check(ctx, op, key); err != nil {
		return Info{}, err
	}
	info, err := despiteStale(os.Stat, d.Location(key))
	if err == nil && !info.Mode().IsRegular() {
		err = fs.ErrNotExist
	}
	if err != nil {
		return Info{}, d.fail(op, key, err)
	}
	return Info{key, info.Size(), info.ModTime()}, nil
}

// Put implements [Store].
func (d *Dir) Put(ctx context.Context, key string, src io.ReaderAt, size int64) error {
	if err := d.check(ctx, "write", key); err != nil {
		return err
	}
	tmp, err := createTemp(filepath.Dir(d.Location(key)), d.readers)
	if err != nil {
		return d.fail("write", key, err)
	}
	defer tmp.Close()
	buffer := make([]byte, min(size+1, 1<<20))
	if _, err := io.CopyBuffer(disk.Writer(tmp.file), newSource(ctx, src, 0, size), buffer); err != nil {
		return d.fail("write", key, err)
	}
	return d.fail("write", key, tmp.publish(d.Location(key)))
}

// Spool implements [Spooler].
func (d *Dir) Spool() (Spool, error) {
	tmp, err := createTemp(d.root, d.readers)
	if err != nil {
		return nil, d.fail("write", "", err)
	}
	return dirSpool{d, tmp}, nil
}

type dirSpool struct {
	dir *Dir
	*tempFile
}

func (s dirSpool) File() *os.File { return s.file }

func (s dirSpool) Commit(ctx context.Context, key string) error {
	if err := s.dir.check(ctx, "write", key); err != nil {
		return err
	}
	return s.dir.fail("write", key, s.publish(s.dir.Location(key)))
}

// Link implements [Linker].
func (d *Dir) Link(ctx context.Context, key, target string) error {
	for _, k := range []string{key, target} {
		if err := d.check(ctx, "link", k); err != nil {
			return err
		}
	}
	name := d.Location(key)
	relative, err := filepath.Rel(filepath.Dir(name), d.Location(target))
	if err != nil {
		return d.fail("link", key, err)
	}
	if current, _ := os.Readlink(name); current == relative || key == target {
		return nil
	}
	return d.fail("link", key, replace(name, func(tmp string) error { return os.Symlink(relative, tmp) }))
}

// Delete implements [Store]. Folders stay, as a writer may be about to use them.
func (d *Dir) Delete(ctx context.Context, key string) error {
	if err := d.check(ctx, "delete", key); err != nil {
		return err
	}
	unlink := func(name string) (struct{}, error) { return struct{}{}, syscall.Unlink(name) }
	_, err := despiteStale(unlink, d.Location(key))
	if !isMissing(err) && !errors.Is(err, syscall.EISDIR) {
		return d.fail("delete", key, err)
	}
	return nil
}

func (d *Dir) check(ctx context.Context, op, key string) error {
	if err := checkKey(d, op, key); err != nil {
		return err
	}
	return d.fail(op, key, ctx.Err())
}

// fail sorts a file system's error into a kind. It returns nil for nil.
func (d *Dir) fail(op, key string, err error) error {
	if err == nil {
		return nil
	}
	e := &Error{Op: op, Location: d.Location(key), Err: err}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok && pathErr.Op != "mkdir" {
		e.Err = pathErr.Err // its path is the object's own, or a temporary one
	}
	switch {
	case isMissing(err) && (op == "read" || op == "stat" || op == "list"):
		e.Kind = ErrNotFound
		e.Err = nil
	case errors.Is(err, fs.ErrPermission):
		e.Kind = ErrDenied
	case errors.Is(err, syscall.EROFS):
		e.Kind = ErrReadOnly
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		e.Kind = ErrFull
	}
	return e
}

// staleTries is how often a call is made that NFS answers with ESTALE.
const staleTries = 4

// despiteStale calls use again if another node has replaced a file or folder on
// the way to name. The failed call makes NFS look the path up anew.
func despiteStale[T any](use func(name string) (T, error), name string) (T, error) {
	result, err := use(name)
	for tries := 1; tries < staleTries && errors.Is(err, syscall.ESTALE); tries++ {
		result, err = use(name)
	}
	return result, err
}

func isMissing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}
