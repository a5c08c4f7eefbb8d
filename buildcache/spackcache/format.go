// Package spackcache reads Spack's build caches (layouts 2 and 3, and images in
// a registry) as entries of a [buildcache.Cache], and writes layout 3 and images.
//
// Spack's signatures cover checksums, but not the name under which they are
// stored. So an entry counts only if its signed spec has the hash asked for.
package spackcache

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"

	"rcache/buildcache"
	"rcache/buildcache/internal/layout"
	"rcache/cache"
	"rcache/spec"
	"rcache/verify"
)

const (
	largestManifest = 4 << 20
	largestSpec     = 64 << 20
	largestIndex    = 1 << 30
)

// A reader reads one of the layouts in which Spack arranges a cache.
type reader interface {
	// entry returns neither an entry nor an error if it has none.
	entry(ctx context.Context, policy verify.Policy, ref buildcache.Ref) (*buildcache.ForeignEntry, error)
	list(ctx context.Context, name, hash string) ([]buildcache.Listed, error)
}

// A probe returns the reader of one layout, or nil if the cache does not have that.
type probe func(context.Context, *buildcache.Cache) (reader, error)

// A Format is the [buildcache.ForeignFormat] of one cache. The zero value is ready
// to use. It asks once which layouts the cache has, and only if it is consulted.
type Format struct {
	readers memo[[]reader]
}

func (f *Format) open(ctx context.Context, c *buildcache.Cache) ([]reader, error) {
	return f.readers.get(ctx, func() ([]reader, error) {
		if registry := cache.RegistryOf(c.Store); registry != nil {
			return []reader{&images{Cache: c, registry: registry}}, nil
		}
		readers, err := gather([]probe{probeV3, probeV2}, func(p probe) (reader, error) { return p(ctx, c) })
		return slices.DeleteFunc(readers, func(r reader) bool { return r == nil }), err
	})
}

// noteWritten has the layouts looked for again unless layout 3 was among them, which needs no listing.
func (f *Format) noteWritten() {
	f.readers.mu.Lock()
	defer f.readers.mu.Unlock()
	isV3 := func(r reader) bool {
		_, ok := r.(*v3)
		return ok
	}
	f.readers.known = f.readers.known && slices.ContainsFunc(f.readers.value, isV3)
}

// Entry implements [buildcache.ForeignFormat].
func (f *Format) Entry(
	ctx context.Context, c *buildcache.Cache, ref buildcache.Ref, policy verify.Policy,
) (*buildcache.ForeignEntry, error) {
	readers, err := f.open(ctx, c)
	if err != nil {
		return nil, err
	}
	for _, r := range readers {
		found, err := r.entry(ctx, policy, ref)
		if found != nil || err != nil {
			return found, err
		}
	}
	return nil, &buildcache.EntryError{Ref: ref, Location: c.String(), Err: cache.ErrNotFound}
}

// List implements [buildcache.ForeignFormat].
func (f *Format) List(ctx context.Context, c *buildcache.Cache, name, hash string) ([]buildcache.Listed, error) {
	readers, err := f.open(ctx, c)
	if err != nil {
		return nil, err
	}
	lists, err := gather(readers, func(r reader) ([]buildcache.Listed, error) { return r.list(ctx, name, hash) })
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
	results, errs := layout.Each(items, read)
	for _, err := range errs {
		if err != nil {
			return results, err
		}
	}
	return results, nil
}

func damaged(format string, args ...any) error {
	cause := fmt.Sprintf(format, args...)
	return fmt.Errorf("%w: %s; repair it with `spack buildcache push --force`", buildcache.ErrDamaged, cause)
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
	data, err = io.ReadAll(io.LimitReader(r, limit+1))
	if int64(len(data)) > limit {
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
	sameVersion := spec.FileName(node.Version.String()) == spec.FileName(want.Version.String())
	if node.Hash != want.Hash || node.Name != want.Name || !sameVersion {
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
