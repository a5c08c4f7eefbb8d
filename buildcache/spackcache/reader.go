// Package spackcache reads Spack's build caches (layouts 2 and 3, and images in
// a registry) as entries of a [buildcache.Cache], and writes layout 3.
//
// Spack's signatures cover checksums, but not the name under which they are
// stored. So an entry counts only if its signed spec has the hash asked for.
package spackcache

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"

	"rcache/buildcache"
	"rcache/cache"
	"rcache/internal/parallel"
	"rcache/spec"
	"rcache/verify"
)

const (
	requests = 64 // how many small objects are read at once

	largestManifest = 4 << 20
	largestSpec     = 64 << 20
	largestIndex    = 1 << 30
)

// A layout is one of the ways in which Spack arranges a cache.
type layout interface {
	// entry returns neither an entry nor an error if it has none.
	entry(ctx context.Context, policy verify.Policy, ref buildcache.Ref) (*buildcache.ForeignEntry, error)
	list(ctx context.Context, name, hash string) ([]buildcache.Listed, error)
}

// A Reader is the [buildcache.ForeignFormat] of one cache. The zero value is ready
// to use. It asks once which layouts the cache has, and only if it is consulted.
type Reader struct {
	layouts memo[[]layout]
}

func (r *Reader) open(ctx context.Context, c *buildcache.Cache) ([]layout, error) {
	return r.layouts.get(ctx, func() ([]layout, error) {
		if registry := cache.RegistryOf(c.Store); registry != nil {
			return []layout{&images{Cache: c, registry: registry}}, nil
		}
		probes := []func(context.Context, *buildcache.Cache) (layout, error){probeV3, probeV2}
		layouts, err := gather(probes, func(probe func(context.Context, *buildcache.Cache) (layout, error)) (layout, error) {
			return probe(ctx, c)
		})
		return slices.DeleteFunc(layouts, func(l layout) bool { return l == nil }), err
	})
}

// Entry implements [buildcache.ForeignFormat].
func (r *Reader) Entry(ctx context.Context, c *buildcache.Cache, ref buildcache.Ref) (*buildcache.Entry, error) {
	layouts, err := r.open(ctx, c)
	if err != nil {
		return nil, err
	}
	for _, l := range layouts {
		if found, err := l.entry(ctx, c.Policy, ref); err != nil {
			return nil, err
		} else if found != nil {
			return found.Entry(c)
		}
	}
	return nil, &buildcache.EntryError{Ref: ref, Location: c.String(), Err: cache.ErrNotFound}
}

// List implements [buildcache.ForeignFormat].
func (r *Reader) List(ctx context.Context, c *buildcache.Cache, name, hash string) ([]buildcache.Listed, error) {
	layouts, err := r.open(ctx, c)
	if err != nil {
		return nil, err
	}
	lists, err := gather(layouts, func(l layout) ([]buildcache.Listed, error) { return l.list(ctx, name, hash) })
	return slices.DeleteFunc(slices.Concat(lists...), func(l buildcache.Listed) bool {
		return l.Hash == "" || name != "" && l.Name != name || !strings.HasPrefix(l.Hash, hash)
	}), err
}

// A memo keeps an outcome, unless the context that it was sought under had ended.
type memo[T any] struct {
	mu    sync.Mutex
	known bool
	value T
	err   error
}

func (m *memo[T]) get(ctx context.Context, find func() (T, error)) (T, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.known {
		m.value, m.err = find()
		m.known = ctx.Err() == nil
	}
	return m.value, m.err
}

// gather calls read for all items, many at once, and returns every result with the first error.
func gather[T, R any](items []T, read func(T) (R, error)) ([]R, error) {
	results, errs := parallel.Attempt(requests, items, read)
	return results, cmp.Or(errs...)
}

// absent also holds for a denial, which is how S3 reports a missing object to one who may not list.
func absent(err error) bool {
	return errors.Is(err, cache.ErrNotFound) || errors.Is(err, cache.ErrDenied)
}

func damaged(format string, args ...any) error {
	return fmt.Errorf("%w: %s; repair it with `spack buildcache push --force`", buildcache.ErrDamaged, fmt.Sprintf(format, args...))
}

// unzip returns data as it is unless it is gzipped.
func unzip(data []byte, limit int64) ([]byte, error) {
	if !bytes.HasPrefix(data, []byte("\x1f\x8b")) {
		return data, nil
	}
	r, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	if data, err = io.ReadAll(io.LimitReader(r, limit+1)); int64(len(data)) > limit {
		return nil, fmt.Errorf("it unzips to over %d bytes", limit)
	}
	return data, err
}

// boundNode reads a verified spec, and refuses any but the one that was asked for.
func boundNode(data []byte, want buildcache.Ref) (*spec.Node, error) {
	var node spec.Node
	if err := node.UnmarshalJSON(data); err != nil {
		return nil, damaged("its spec: %v", err)
	}
	if node.Hash != want.Hash || node.Name != want.Name || spec.FileName(node.Version.String()) != spec.FileName(want.Version.String()) {
		return nil, damaged("it was made for %s", node.Short())
	}
	return &node, nil
}

var endsInHash = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(.+)-([a-z2-7]{32})$`) })

// cutHash splits text that ends in a dash and a hash. For any other the hash is "".
func cutHash(text string) (before, hash string) {
	if match := endsInHash().FindStringSubmatch(text); match != nil {
		return match[1], match[2]
	}
	return text, ""
}
