package buildcache

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"path"
	"slices"
	"strings"
	"time"

	"rcache/cache"
	"rcache/internal/parallel"
)

// A Listed is an entry that a cache says it has. Nothing about it is verified.
type Listed struct {
	Ref
	Time time.Time `json:"time"` // when its pointer was written
}

// List returns the entries of one package, or of all if name is empty, whose
// hashes start with hash. They are sorted by name, version and hash. If a part
// of the index is damaged, the rest comes with the error.
func (c *Cache) List(ctx context.Context, name, hash string) ([]Listed, error) {
	if !isHashPrefix(hash) {
		return nil, fmt.Errorf("/%s is not a hash: a hash has the letters a-z and the digits 2-7", hash)
	}
	var listed []Listed
	var err error
	switch _, isFolder := c.Store.(*cache.Dir); {
	case name != "" && hash == "" && !isFolder:
		listed, err = c.listRemotePackage(ctx, name)
	case name != "":
		listed, err = c.listPointers(ctx, nameFolder(name)+hash)
	case hash != "":
		listed, err = c.listByHash(ctx, hash)
	default:
		listed, err = c.listPointers(ctx, entriesFolder)
	}
	if cache.CannotList(err) {
		listed, err = c.readIndex(ctx, name)
		listed = slices.DeleteFunc(listed, func(l Listed) bool { return !strings.HasPrefix(l.Hash, hash) })
	}
	sortListed(listed)
	return listed, err
}

func sortListed(listed []Listed) {
	slices.SortFunc(listed, func(a, b Listed) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), a.Version.Compare(b.Version), cmp.Compare(a.Hash, b.Hash))
	})
}

// listRemotePackage turns to the index if a name fills a page of the listing, as
// pages come one after the other and shards all at once. The index must have all of that page.
func (c *Cache) listRemotePackage(ctx context.Context, name string) ([]Listed, error) {
	first, err := c.listFirst(ctx, nameFolder(name), shardLimit+1)
	if err != nil || len(first) <= shardLimit {
		return first, err
	}
	indexed, err := c.readPackageIndex(ctx, name)
	if known := hashesOf(indexed); err == nil && !slices.ContainsFunc(first, func(l Listed) bool { return !known[l.Hash] }) {
		return indexed, nil
	}
	return c.listPointers(ctx, nameFolder(name))
}

func (c *Cache) listPointers(ctx context.Context, prefix string) ([]Listed, error) {
	return c.listFirst(ctx, prefix, math.MaxInt)
}

func (c *Cache) listFirst(ctx context.Context, prefix string, most int) ([]Listed, error) {
	var listed []Listed
	for info, err := range c.Store.List(ctx, prefix) {
		if err != nil {
			return nil, err
		}
		if ref, ok := parsePointerKey(info.Key); ok {
			if listed = append(listed, Listed{Ref: ref, Time: info.ModTime.UTC()}); len(listed) == most {
				break
			}
		}
	}
	return listed, nil
}

// listKeys returns the objects under prefix by key, or none if the listing was incomplete.
func (c *Cache) listKeys(ctx context.Context, prefix string) (map[string]cache.Info, error) {
	objects := map[string]cache.Info{}
	for info, err := range c.Store.List(ctx, prefix) {
		if err != nil {
			return nil, err
		}
		objects[info.Key] = info
	}
	return objects, nil
}

// listByHash goes by the hints, and drops those whose push never ended.
func (c *Cache) listByHash(ctx context.Context, prefix string) ([]Listed, error) {
	hashes := []string{prefix}
	if len(prefix) < hashLength {
		hashes = nil
		for info, err := range c.Store.List(ctx, hashKeyPrefix(prefix)) {
			if err != nil {
				return nil, err
			}
			hashes = append(hashes, strings.TrimSuffix(path.Base(info.Key), jsonSuffix))
		}
	}
	return gather(ctx, hashes, func(ctx context.Context, hash string) ([]Listed, error) {
		key := hashKeyPrefix(hash) + jsonSuffix
		ref, err := readJSON[Ref](ctx, c, key)
		if err != nil {
			return nil, err
		}
		if !ref.valid() || ref.Hash != hash {
			return nil, fmt.Errorf("%s is damaged; name the package as well as its hash", c.Store.Location(key))
		}
		info, err := c.Store.Stat(ctx, ref.pointerKey())
		return []Listed{{ref, info.ModTime.UTC()}}, err
	})
}

// gather reads many parts of a listing at once. A part that is absent is empty.
func gather(ctx context.Context, parts []string, read func(context.Context, string) ([]Listed, error)) ([]Listed, error) {
	results, errs := each(parts, func(part string) ([]Listed, error) { return read(ctx, part) })
	var listed []Listed
	var fault error
	for i, err := range errs {
		switch {
		case err == nil:
			listed = append(listed, results[i]...)
		case fault == nil && !errors.Is(err, cache.ErrNotFound):
			fault = err
		}
	}
	return listed, fault
}

// every calls do for all items, many at once, and stops at the first error.
func every[T any](ctx context.Context, items []T, do func(context.Context, T) error) error {
	return parallel.ForEach(ctx, requests, items, do)
}
