package layout

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	json "github.com/go-json-experiment/json/v1"

	"rcache/cache"
	"rcache/internal/disk"
	"rcache/internal/parallel"
)

// Requests is how many small objects are read or written at once.
const Requests = 64

// A Place is a store that is used as a cache.
type Place struct {
	Store cache.Store
	// Warn, if set, is told of faults that did not stop the work.
	Warn func(error)
}

// String returns the store's path or URL.
func (p Place) String() string { return p.Store.Location("") }

// Warnf tells Warn of a fault.
func (p Place) Warnf(format string, args ...any) {
	if p.Warn != nil {
		p.Warn(fmt.Errorf(format, args...))
	}
}

// Put stores a small object.
func (p Place) Put(ctx context.Context, key string, data []byte) error {
	return p.Store.Put(ctx, key, bytes.NewReader(data), int64(len(data)))
}

// PutHints stores the hints of an entry.
func (p Place) PutHints(ctx context.Context, ref Ref, withdrawn bool) error {
	keys, content := ref.Hints(withdrawn)
	return Every(ctx, keys, func(ctx context.Context, key string) error { return p.Put(ctx, key, content) })
}

// PutJSON stores an unsigned object, such as a marker.
func PutJSON[T any](ctx context.Context, p Place, key string, value T) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return p.Put(ctx, key, data)
}

// ReadJSON reads an unsigned object, such as a hint or a marker.
func ReadJSON[T any](ctx context.Context, p Place, key string) (T, error) {
	var value T
	data, err := cache.ReadAll(ctx, p.Store, key, LargestPointer)
	if err != nil {
		return value, err
	}
	if err := json.Unmarshal(data, &value); err != nil {
		return value, fmt.Errorf("%s is damaged: %w", p.Store.Location(key), err)
	}
	return value, nil
}

// IsAbsent reports whether err says that there is no such object. A denial counts,
// as that is how S3 reports a miss to those who may not list.
func IsAbsent(err error) bool {
	isDenial := errors.Is(err, cache.ErrDenied) && !errors.Is(err, cache.ErrMisconfigured)
	return isDenial || errors.Is(err, cache.ErrNotFound)
}

// Each calls read for all items, many at once, and returns every outcome.
func Each[T, R any](items []T, read func(T) (R, error)) ([]R, []error) {
	return parallel.Attempt(Requests, items, read)
}

// Every calls do for all items, many at once, and stops at the first error.
func Every[T any](ctx context.Context, items []T, do func(context.Context, T) error) error {
	return parallel.ForEach(ctx, Requests, items, do)
}

// SpoolWriter returns the fastest way to fill a spool of this store.
func (p Place) SpoolWriter(spool cache.Spool) io.Writer {
	if _, isLocal := p.Store.(cache.Spooler); isLocal {
		return disk.EagerWriter(spool.File())
	}
	return disk.Writer(spool.File())
}
