// Package cache stores objects by key in a directory, an S3 bucket, an OCI
// registry or, for reading, on a web server. Source mirrors and binary caches
// both live in a [Store].
//
// The package moves bytes and does not judge them: check what you read with
// package verify.
package cache

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"strings"
	"time"
)

// ToEnd is the length that asks [Store.Get] for all that follows the offset.
const ToEnd = -1

// A Store holds objects by key. A key is a relative, slash-separated path with
// no empty, "." or ".." element; any other is refused with [ErrInvalidKey].
//
// All methods are safe for concurrent use, also by several processes. Their
// errors are of type [*Error], and name the object's location.
type Store interface {
	// Get streams length bytes of an object from offset. A range that reaches
	// past the end is cut there, so it may be empty. A transfer that breaks
	// gives a read error, never an early io.EOF.
	Get(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error)

	// Stat describes an object.
	Stat(ctx context.Context, key string) (Info, error)

	// Put stores the first size bytes of src, replacing any object at key.
	// Readers see the old object or the new one, never a part, and the new one
	// is durable when Put returns. Put may read src more than once and from
	// several goroutines; it fails if src is shorter than size.
	Put(ctx context.Context, key string, src io.ReaderAt, size int64) error

	// List yields every object whose key starts with prefix, at any depth and
	// in no promised order. The prefix need not end at a slash. An error ends
	// the sequence and means that it was incomplete. A directory that does not
	// exist yet is an empty store.
	List(ctx context.Context, prefix string) iter.Seq2[Info, error]

	// Delete removes an object. One that is already gone is no error.
	Delete(ctx context.Context, key string) error

	// Location is the path or URL of key, or of the store itself for "".
	// It holds no secrets, and tells the stores of one process apart.
	Location(key string) string
}

// Info describes an object.
type Info struct {
	Key     string
	Size    int64 // -1 if a web server does not say
	ModTime time.Time
}

// A Linker is a [Store] that has symbolic links.
type Linker interface {
	// Link makes key a relative link to the object at target, replacing what
	// key was in one step.
	Link(ctx context.Context, key, target string) error
}

// ReadAll returns a whole object, or [ErrTooLarge] if it has over limit bytes.
func ReadAll(ctx context.Context, s Store, key string, limit int64) ([]byte, error) {
	// On NFS, a file that another node replaces goes stale even while it is open.
	return despiteStale(func(key string) ([]byte, error) { return readAll(ctx, s, key, limit) }, key)
}

func readAll(ctx context.Context, s Store, key string, limit int64) ([]byte, error) {
	r, err := s.Get(ctx, key, 0, ToEnd)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	data, err := io.ReadAll(io.LimitReader(r, limit+1))
	if err != nil {
		return nil, err
	}
	if int64(len(data)) > limit {
		return nil, &Error{"read", s.Location(key), ErrTooLarge, fmt.Errorf("the limit is %d bytes", limit)}
	}
	return data, nil
}

// Keys returns the keys that start with prefix, in no promised order. presumed
// are some that were there a moment ago. A registry then spares a request for
// each, at the risk of listing one that was deleted since.
func Keys(ctx context.Context, s Store, prefix string, presumed []string) (keys []string, err error) {
	objects := s.List(ctx, prefix)
	if registry := ociStoreOf(s); registry != nil {
		objects = registry.list(ctx, prefix, presumed)
	}
	for info, err := range objects {
		if err != nil {
			return nil, err
		}
		keys = append(keys, info.Key)
	}
	return keys, nil
}

func validKey(key string) bool {
	return key != "." && fs.ValidPath(key) && !strings.ContainsRune(key, 0)
}

// validPrefix reports whether some valid key starts with prefix.
func validPrefix(prefix string) bool { return validKey(prefix + "x") }

func checkKey(s Store, op, key string) error {
	if !validKey(key) {
		return &Error{op, keyAsGiven(s, key), ErrInvalidKey, nil}
	}
	return nil
}

// keyAsGiven names an invalid key, which Location would tidy.
func keyAsGiven(s Store, key string) string {
	return fmt.Sprintf("%q in %s", key, s.Location(""))
}

// CannotList reports whether a listing failed because the store has none, or none for this user.
func CannotList(err error) bool {
	return errors.Is(err, ErrNoListing) || errors.Is(err, ErrDenied) && !errors.Is(err, ErrMisconfigured)
}
