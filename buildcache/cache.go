// Package buildcache keeps built packages in a [cache.Store] as signed,
// relocatable entries, and unpacks them under any prefix.
//
// An entry is a set of blobs named by digest and one signed pointer, written
// last. Nothing is unpacked before the pointer passes the cache's
// [verify.Policy] and each blob matches the pointer. docs/format.md specifies
// what is stored.
package buildcache

import (
	"bytes"
	"context"
	"fmt"
	"sync/atomic"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"rcache/cache"
	"rcache/internal/parallel"
	"rcache/verify"
)

// requests is how many small objects are read at once.
const requests = 64

// A Cache is one binary cache with the policy that judges its entries. It is
// safe for concurrent use.
type Cache struct {
	Store  cache.Store
	Policy verify.Policy

	// Foreign, if set, reads another format in the same place. Only Find, ListAll
	// and AllNames, and so a [Set], see its entries.
	Foreign ForeignFormat

	// Warn, if set, is told of faults that the cache can work around.
	Warn func(error)

	unreachableAt atomic.Pointer[time.Time]
}

// String returns the cache's path or URL.
func (c *Cache) String() string { return c.Store.Location("") }

func (c *Cache) warn(err error) {
	if c.Warn != nil {
		c.Warn(err)
	}
}

func (c *Cache) put(ctx context.Context, key string, data []byte) error {
	return c.Store.Put(ctx, key, bytes.NewReader(data), int64(len(data)))
}

func putJSON[T any](ctx context.Context, c *Cache, key string, value T) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return c.put(ctx, key, data)
}

// readJSON reads an unsigned object: a hint or a marker.
func readJSON[T any](ctx context.Context, c *Cache, key string) (value T, err error) {
	data, err := cache.ReadAll(ctx, c.Store, key, largestPointer)
	if err != nil {
		return value, err
	}
	if err := json.Unmarshal(data, &value); err != nil {
		return value, fmt.Errorf("%s is damaged: %w", c.Store.Location(key), err)
	}
	return value, nil
}

// each calls read for all items, many at once, and returns every outcome.
func each[T, R any](items []T, read func(T) (R, error)) ([]R, []error) {
	return parallel.Attempt(requests, items, read)
}
