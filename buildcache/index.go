package buildcache

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"rcache/cache"
)

const (
	// shardLimit is under S3's page of 1000 keys, so one request lists a shard.
	shardLimit   = 900
	deepestIndex = 3
	hashAlphabet = "abcdefghijklmnopqrstuvwxyz234567"

	namesKey = indexFolder + "packages.json"
)

type nameList struct {
	Names []string `json:"names"`
}

// A shard lists entries of one package, or at a depth above 0 says how they are shared out.
type shard struct {
	Depth   int      `json:"depth"`
	Entries []Listed `json:"entries"`
}

func packageIndexKey(name string) string {
	return indexFolder + "packages/" + escape(name) + jsonSuffix
}

func shardFolder(name string) string { return indexFolder + "shards/" + escape(name) + "/" }

func shardKey(name, hashPrefix string) string { return shardFolder(name) + hashPrefix + jsonSuffix }

// readIndex lists one package, or all, for a store that cannot list.
func (c *Cache) readIndex(ctx context.Context, name string) ([]Listed, error) {
	names := []string{name}
	if name == "" {
		list, err := readJSON[nameList](ctx, c, namesKey)
		if err != nil && !errors.Is(err, cache.ErrNotFound) {
			return nil, err
		}
		names = list.Names
	}
	return gather(ctx, names, c.readPackageIndex)
}

func (c *Cache) readPackageIndex(ctx context.Context, name string) ([]Listed, error) {
	top, err := c.readShard(ctx, name, packageIndexKey(name))
	if err != nil || top.Depth == 0 {
		return top.Entries, err
	}
	prefixes := []string{""}
	for range top.Depth {
		var longer []string
		for _, prefix := range prefixes {
			for _, next := range hashAlphabet {
				longer = append(longer, prefix+string(next))
			}
		}
		prefixes = longer
	}
	return gather(ctx, prefixes, func(ctx context.Context, prefix string) ([]Listed, error) {
		part, err := c.readShard(ctx, name, shardKey(name, prefix))
		return part.Entries, err
	})
}

func (c *Cache) readShard(ctx context.Context, name, key string) (shard, error) {
	s, err := readJSON[shard](ctx, c, key)
	if err != nil {
		return shard{}, err
	}
	if s.Depth < 0 || s.Depth > deepestIndex {
		return shard{}, fmt.Errorf("%s is damaged: its depth is %d", c.Store.Location(key), s.Depth)
	}
	for i := range s.Entries {
		s.Entries[i].Name = name
	}
	s.Entries = slices.DeleteFunc(s.Entries, func(l Listed) bool { return !l.valid() })
	return s, nil
}

// An indexFile is one object of the index.
type indexFile struct {
	key  string
	data []byte // nil if it must not exist
}

func newIndexFile[T any](key string, content T) indexFile {
	data, _ := json.Marshal(content) // names, versions and times always encode
	return indexFile{key, data}
}

func newShard(key string, depth int, listed []Listed) indexFile {
	entries := make([]Listed, len(listed))
	for i, l := range listed {
		l.Name = ""
		entries[i] = l
	}
	sortListed(entries)
	return newIndexFile(key, shard{depth, entries})
}

// renewIndex rebuilds, from listings, the index files that cover ref.
func (c *Cache) renewIndex(ctx context.Context, ref Ref) error {
	if err := c.renewShard(ctx, ref); err != nil {
		return err
	}
	return c.indexNames(ctx, ref.Name)
}

func (c *Cache) renewShard(ctx context.Context, ref Ref) error {
	top, _ := c.readShard(ctx, ref.Name, packageIndexKey(ref.Name)) // one that cannot be read is rebuilt
	whole := top.Depth == 0
	if !whole && c.extendShard(ctx, ref, ref.Hash[:top.Depth]) {
		return nil
	}
	return c.converge(ctx, func() ([]indexFile, error) {
		if !whole {
			prefix := ref.Hash[:top.Depth]
			listed, err := c.listPointers(ctx, nameFolder(ref.Name)+prefix)
			if whole = len(listed) > shardLimit; !whole {
				return []indexFile{newShard(shardKey(ref.Name, prefix), 0, listed)}, err
			}
		}
		listed, err := c.listPointers(ctx, nameFolder(ref.Name))
		return shareOut(ref.Name, listed), err
	})
}

// extendShard adds ref to its shard, and reports whether the listing then agrees.
// That saves one of two listings, whose cost grows with the entries of the name.
func (c *Cache) extendShard(ctx context.Context, ref Ref, prefix string) bool {
	key := shardKey(ref.Name, prefix)
	old, err := c.readShard(ctx, ref.Name, key)
	if err != nil || len(old.Entries) >= shardLimit {
		return false
	}
	entries := append(slices.DeleteFunc(old.Entries, func(l Listed) bool { return l.Hash == ref.Hash }), Listed{Ref: ref, Time: time.Now().UTC()})
	if c.writeIndexFile(ctx, newShard(key, 0, entries)) != nil {
		return false
	}
	listed, err := c.listPointers(ctx, nameFolder(ref.Name)+prefix)
	return err == nil && maps.Equal(hashesOf(listed), hashesOf(entries))
}

// indexNames renews the list of names if it lacks one of these.
func (c *Cache) indexNames(ctx context.Context, names ...string) error {
	known, err := readJSON[nameList](ctx, c, namesKey)
	if err == nil && containsAll(known.Names, names) {
		return nil
	}
	return c.renewNames(ctx, known.Names...)
}

func containsAll(list, wanted []string) bool {
	return !slices.ContainsFunc(wanted, func(item string) bool { return !slices.Contains(list, item) })
}

func (c *Cache) renewNames(ctx context.Context, presumed ...string) error {
	return c.converge(ctx, func() ([]indexFile, error) {
		names, err := c.indexedNames(ctx, presumed...)
		return []indexFile{newIndexFile(namesKey, nameList{append([]string{}, names...)})}, err
	})
}

// shareOut returns a package's index at the least depth that holds it, with its top last.
func shareOut(name string, listed []Listed) []indexFile {
	if len(listed) <= shardLimit {
		return []indexFile{newShard(packageIndexKey(name), 0, listed)}
	}
	for depth := 1; ; depth++ {
		shards, largest := map[string][]Listed{}, 0
		for _, l := range listed {
			prefix := l.Hash[:depth]
			shards[prefix] = append(shards[prefix], l)
			largest = max(largest, len(shards[prefix]))
		}
		if largest > shardLimit && depth < deepestIndex {
			continue
		}
		var files []indexFile
		for prefix, entries := range shards {
			files = append(files, newShard(shardKey(name, prefix), 0, entries))
		}
		return append(files, newShard(packageIndexKey(name), depth, nil))
	}
}

// indexedNames lists the packages that have an index, sorted. presumed is as for [cache.Keys].
func (c *Cache) indexedNames(ctx context.Context, presumed ...string) ([]string, error) {
	presumedKeys := make([]string, len(presumed))
	for i, name := range presumed {
		presumedKeys[i] = packageIndexKey(name)
	}
	keys, err := cache.Keys(ctx, c.Store, indexFolder+"packages/", presumedKeys)
	var names []string
	for _, key := range keys {
		if name := unescape(strings.TrimSuffix(path.Base(key), jsonSuffix)); packageIndexKey(name) == key {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names, err
}

// converge writes what build returns until build returns nothing new. The last
// of several writers has then seen the pointers of all, with no lock.
func (c *Cache) converge(ctx context.Context, build func() ([]indexFile, error)) error {
	const rounds = 50
	written := map[string][]byte{}
	for range rounds {
		files, err := build()
		if err != nil {
			return err
		}
		files = slices.DeleteFunc(files, func(f indexFile) bool {
			data, known := written[f.key]
			return known && bytes.Equal(data, f.data)
		})
		if len(files) == 0 {
			return nil
		}
		for _, f := range files {
			if err := c.writeIndexFile(ctx, f); err != nil {
				return err
			}
			written[f.key] = f.data
		}
	}
	return fmt.Errorf("the listing changed %d times in a row", rounds)
}

func (c *Cache) writeIndexFile(ctx context.Context, f indexFile) error {
	if f.data == nil {
		return c.Store.Delete(ctx, f.key)
	}
	return c.put(ctx, f.key, f.data)
}
