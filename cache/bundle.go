package cache

import (
	"archive/zip"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// The ways in which a file fails to be a bundle.
var (
	ErrNotBundle = errors.New("it is a file, but not one that `rcache bundle create` wrote")
	ErrBadBundle = errors.New("the bundle is damaged or incomplete")
)

// A Bundle is a read-only [Store] in one zip file, which may be cut into parts.
// Members are not compressed, so any range is read in place. A [BundleWriter]
// makes one, and docs/other-formats.md specifies it.
type Bundle struct {
	name    string
	content io.ReaderAt
	members func() ([]*zip.File, error) // sorted by name
}

// OpenBundle opens the bundle at name, or in the parts name.001, name.002 and so
// on. The name of any part will do as well. It checks that all parts are there
// and of the right size, and keeps them open as long as the Bundle is in use.
func OpenBundle(name string) (*Bundle, error) {
	name, err := filepath.Abs(name)
	if err != nil {
		return nil, err
	}
	content, err := openParts(name)
	if err != nil {
		return nil, err
	}
	b := &Bundle{name: content.name, content: content}
	b.members = sync.OnceValues(func() ([]*zip.File, error) { return readMembers(content, content.total) })
	return b, nil
}

// openPath returns the bundle at a path, or else the folder.
func openPath(name string) (Store, error) {
	if !IsBundlePath(name) {
		return OpenDir(name)
	}
	bundle, err := OpenBundle(name)
	if err != nil {
		return nil, err
	}
	return bundle, nil
}

// IsBundlePath reports whether name leads to a file, or to the parts of one, and so not to a folder.
func IsBundlePath(name string) bool {
	if info, err := os.Stat(name); err == nil {
		return info.Mode().IsRegular()
	}
	whole := withoutPartNumber(name)
	return isFile(partName(whole, 0)) || isFile(partName(whole, 1))
}

func readMembers(content io.ReaderAt, size int64) ([]*zip.File, error) {
	archive, err := zip.NewReader(content, size)
	if err != nil {
		return nil, err
	}
	members := slices.DeleteFunc(archive.File, func(f *zip.File) bool { return f.Name == bundleMark })
	slices.SortFunc(members, func(a, b *zip.File) int { return strings.Compare(a.Name, b.Name) })
	for i, f := range members {
		plain := f.Method == zip.Store && f.CompressedSize64 == f.UncompressedSize64
		fits := f.CompressedSize64 <= uint64(size)
		if !plain || !fits || !validKey(f.Name) || i > 0 && members[i-1].Name == f.Name {
			return nil, fmt.Errorf("its member %q is compressed, repeated or not a plain relative path", f.Name)
		}
	}
	return members, nil
}

// Location returns the bundle's absolute path, with key below it.
func (b *Bundle) Location(key string) string { return filepath.Join(b.name, key) }

// from returns the members whose names are not less than key.
func (b *Bundle) from(ctx context.Context, op, key string) ([]*zip.File, error) {
	if err := ctx.Err(); err != nil {
		return nil, &Error{op, b.Location(key), nil, err}
	}
	members, err := b.members()
	if err != nil {
		return nil, &Error{op, b.name, ErrBadBundle, err}
	}
	byName := func(f *zip.File, key string) int { return strings.Compare(f.Name, key) }
	i, _ := slices.BinarySearchFunc(members, key, byName)
	return members[i:], nil
}

func (b *Bundle) member(ctx context.Context, op, key string) (*zip.File, error) {
	if err := checkKey(b, op, key); err != nil {
		return nil, err
	}
	members, err := b.from(ctx, op, key)
	if err != nil {
		return nil, err
	}
	if len(members) == 0 || members[0].Name != key {
		return nil, &Error{op, b.Location(key), ErrNotFound, nil}
	}
	return members[0], nil
}

// Get implements [Store]. The checksum of an object is checked if all of it is read.
func (b *Bundle) Get(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error) {
	f, err := b.member(ctx, "read", key)
	if err != nil {
		return nil, err
	}
	r := &memberReader{location: b.Location(key)}
	if offset == 0 && length < 0 {
		r.content, err = f.Open()
	} else {
		r.content, err = b.section(f, offset, length)
	}
	if err != nil {
		return nil, r.fail(err)
	}
	return io.NopCloser(r), nil
}

func (b *Bundle) section(f *zip.File, offset, length int64) (io.Reader, error) {
	start, err := f.DataOffset()
	left := max(infoOf(f).Size-offset, 0)
	if length >= 0 {
		left = min(left, length)
	}
	return io.NewSectionReader(b.content, start+offset, left), err
}

// A memberReader names the bundle in its errors.
type memberReader struct {
	content  io.Reader
	location string
}

func (r *memberReader) Read(p []byte) (int, error) {
	n, err := r.content.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = r.fail(err)
	}
	return n, err
}

func (r *memberReader) fail(err error) error {
	return &Error{"read", r.location, ErrBadBundle, fmt.Errorf("%w; copy the bundle again", err)}
}

func infoOf(f *zip.File) Info { return Info{f.Name, int64(f.UncompressedSize64), f.Modified} }

// Stat implements [Store].
func (b *Bundle) Stat(ctx context.Context, key string) (Info, error) {
	f, err := b.member(ctx, "stat", key)
	if err != nil {
		return Info{}, err
	}
	return infoOf(f), nil
}

// List implements [Store], in order of keys.
func (b *Bundle) List(ctx context.Context, prefix string) iter.Seq2[Info, error] {
	return func(yield func(Info, error) bool) {
		members, err := b.from(ctx, "list", prefix)
		if !validPrefix(prefix) {
			err = &Error{"list", keyAsGiven(b, prefix), ErrInvalidKey, nil}
		}
		if err != nil {
			yield(Info{}, err)
			return
		}
		for _, f := range members {
			if !strings.HasPrefix(f.Name, prefix) || !yield(infoOf(f), nil) {
				return
			}
		}
	}
}

var errIsBundle = errors.New("it is a bundle, which only `rcache bundle create` writes")

// Put fails with [ErrReadOnly].
func (b *Bundle) Put(context.Context, string, io.ReaderAt, int64) error {
	return &Error{"write", b.name, ErrReadOnly, errIsBundle}
}

// Delete fails with [ErrReadOnly].
func (b *Bundle) Delete(context.Context, string) error {
	return &Error{"delete", b.name, ErrReadOnly, errIsBundle}
}
