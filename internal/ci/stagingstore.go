package ci

import (
	"context"
	"io"

	"rcache/buildcache/front"
	"rcache/cache"
	"rcache/internal/disk"
)

// overRelease returns a staging store that seems to have the release store's blobs too.
// A package that is reused thus stages its pointer alone, and no copy of an archive.
func overRelease(staging, release cache.Store) cache.Store {
	both := layeredStore{Store: staging, below: release}
	if dir, ok := staging.(*cache.Dir); ok {
		return layeredDir{layeredStore: both, dir: dir}
	}
	return both
}

// A layeredStore looks for the blobs that it lacks in another store. It never writes there.
type layeredStore struct {
	cache.Store
	below cache.Store
}

func (s layeredStore) Get(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error) {
	return throughLayers(s, key, func(store cache.Store) (io.ReadCloser, error) {
		return store.Get(ctx, key, offset, length)
	})
}

func (s layeredStore) Stat(ctx context.Context, key string) (cache.Info, error) {
	return throughLayers(s, key, func(store cache.Store) (cache.Info, error) { return store.Stat(ctx, key) })
}

// throughLayers gives the upper store's error if neither has an object.
func throughLayers[T any](s layeredStore, key string, read func(cache.Store) (T, error)) (T, error) {
	answer, err := read(s.Store)
	if _, isBlob := front.DigestOfKey(key); err == nil || !isBlob {
		return answer, err
	}
	if answer, belowErr := read(s.below); belowErr == nil {
		return answer, nil
	}
	return answer, err
}

// A layeredDir adds what only a folder can do.
type layeredDir struct {
	layeredStore
	dir *cache.Dir
}

func (s layeredDir) Spool() (cache.Spool, error) { return s.dir.Spool() }

func (s layeredDir) For(readers cache.Readers) cache.Store { return s.dir.For(readers) }

// Restrict leaves a blob of the release store to the promotion.
func (s layeredDir) Restrict(key string, readers cache.Readers) error {
	if !disk.Exists(s.dir.Location(key)) {
		return nil
	}
	return s.dir.Restrict(key, readers)
}

func (s layeredDir) Readers(key string) cache.Readers {
	if !disk.Exists(s.dir.Location(key)) {
		return cache.ReadersOf(s.below, key)
	}
	return s.dir.Readers(key)
}
