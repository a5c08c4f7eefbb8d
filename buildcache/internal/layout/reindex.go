package layout

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"rcache/cache"
)

// An indexFile is one object of the index.
type indexFile struct {
	key  string
	data []byte // nil if it must not exist
}

func newIndexFile[T NameList | WithdrawnList | Shard](key string, content T) indexFile {
	data, _ := json.Marshal(content) // names, versions and times always encode
	return indexFile{key, data}
}

// IndexPushed renews the files of the index that cover an entry which has just been written.
// seen is the top of the package's index if the writer has read that before its commit, and otherwise nil.
func (p Place) IndexPushed(ctx context.Context, ref Ref, seen *Shard) error {
	// At depth 0 the index is made anew from a listing, which is right even if it has been shared out since.
	var top Shard
	if seen == nil || seen.Depth > 0 {
		top, _ = p.ReadTop(ctx, ref.Name) // one that cannot be read is rebuilt
	}
	if err := p.renewShard(ctx, ref, top); err != nil {
		return err
	}
	return p.indexNames(ctx, ref.Name)
}

// Index makes the index cover refs, with one update for each name. It writes nothing where it does already.
func (p Place) Index(ctx context.Context, refs []Ref) error {
	byName := map[string][]Ref{}
	for _, ref := range refs {
		byName[ref.Name] = append(byName[ref.Name], ref)
	}
	names := slices.Sorted(maps.Keys(byName))
	err := Every(ctx, names, func(ctx context.Context, name string) error {
		return p.indexPackage(ctx, name, byName[name])
	})
	if err != nil || len(names) == 0 {
		return err
	}
	return p.indexNames(ctx, names...)
}

func (p Place) indexPackage(ctx context.Context, name string, refs []Ref) error {
	var indexed []Listed
	top, err := p.ReadTop(ctx, name)
	if err == nil {
		indexed, err = p.EntriesBelow(ctx, name, top)
	}
	known := hashesOf(indexed)
	lacking := slices.DeleteFunc(refs, func(ref Ref) bool { return known[ref.Hash] })
	switch {
	case len(lacking) == 0:
		return nil
	case len(lacking) == 1 && (err == nil || errors.Is(err, cache.ErrNotFound)):
		return p.renewShard(ctx, lacking[0], top)
	}
	return p.RebuildPackageIndex(ctx, name)
}

// renewShard rebuilds, from a listing, the file that covers ref. It shares the package out anew if that is full.
func (p Place) renewShard(ctx context.Context, ref Ref, top Shard) error {
	prefix := ref.Hash[:top.Depth]
	inShard := top.Depth > 0
	if inShard && p.extendShard(ctx, ref, prefix) {
		return nil
	}
	return p.converge(ctx, func() ([]indexFile, error) {
		if inShard {
			listed, err := p.ListPointers(ctx, nameFolder(ref.Name)+prefix)
			if len(listed) <= ShardLimit {
				return []indexFile{newIndexFile(shardKey(ref.Name, prefix), NewShard(listed))}, err
			}
			inShard = false
		}
		listed, err := p.ListPointers(ctx, nameFolder(ref.Name))
		return shareOut(ref.Name, listed), err
	})
}

// extendShard adds ref to its shard, and reports whether the listing then agrees.
// That saves one of two listings, whose cost grows with the entries of the name.
func (p Place) extendShard(ctx context.Context, ref Ref, prefix string) bool {
	key := shardKey(ref.Name, prefix)
	old, err := p.readShard(ctx, ref.Name, key)
	if err != nil || len(old.Entries) >= ShardLimit {
		return false
	}
	entries := slices.DeleteFunc(old.Entries, func(l Listed) bool { return l.Hash == ref.Hash })
	entries = append(entries, Listed{Ref: ref, Time: time.Now().UTC()})
	if err := p.writeIndexFile(ctx, newIndexFile(key, NewShard(entries))); err != nil {
		return false
	}
	listed, err := p.ListPointers(ctx, nameFolder(ref.Name)+prefix)
	return err == nil && maps.Equal(hashesOf(listed), hashesOf(entries))
}

// RebuildPackageIndex rewrites all of a package's index, and removes the files that it no longer needs.
func (p Place) RebuildPackageIndex(ctx context.Context, name string) error {
	return p.converge(ctx, func() ([]indexFile, error) {
		unused, err := p.ListKeys(ctx, shardFolder(name))
		if err != nil {
			return nil, err
		}
		listed, err := p.ListPointers(ctx, nameFolder(name))
		if err != nil {
			return nil, err
		}
		files := shareOut(name, listed)
		if len(listed) == 0 {
			files[0].data = nil
		}
		for _, f := range files {
			delete(unused, f.key)
		}
		for key := range unused {
			if prefix := HashOfKey(key); len(prefix) <= deepestIndex && key == shardKey(name, prefix) {
				files = append(files, indexFile{key: key})
			}
		}
		return files, nil
	})
}

// shareOut returns a package's index at the least depth that holds it, with its top last.
func shareOut(name string, listed []Listed) []indexFile {
	if len(listed) <= ShardLimit {
		return []indexFile{newIndexFile(packageIndexKey(name), NewShard(listed))}
	}
	for depth := 1; ; depth++ {
		shards := map[string][]Listed{}
		largest := 0
		for _, l := range listed {
			prefix := l.Hash[:depth]
			shards[prefix] = append(shards[prefix], l)
			largest = max(largest, len(shards[prefix]))
		}
		if largest > ShardLimit && depth < deepestIndex {
			continue
		}
		var files []indexFile
		for prefix, entries := range shards {
			files = append(files, newIndexFile(shardKey(name, prefix), NewShard(entries)))
		}
		return append(files, newIndexFile(packageIndexKey(name), Shard{Depth: depth, Entries: []Listed{}}))
	}
}

// indexNames renews the list of names if it lacks one of these.
func (p Place) indexNames(ctx context.Context, names ...string) error {
	known, err := p.StoredNames(ctx)
	if err == nil && containsAll(known, names) {
		return nil
	}
	return p.renewNames(ctx, known...)
}

func containsAll(list, wanted []string) bool {
	return !slices.ContainsFunc(wanted, func(item string) bool { return !slices.Contains(list, item) })
}

func (p Place) renewNames(ctx context.Context, presumed ...string) error {
	return p.converge(ctx, func() ([]indexFile, error) {
		names, err := p.indexedNames(ctx, presumed...)
		return []indexFile{newIndexFile(NamesKey, NameList{append([]string{}, names...)})}, err
	})
}

// indexedNames lists the packages that have an index, sorted. presumed is as for [cache.Keys].
func (p Place) indexedNames(ctx context.Context, presumed ...string) ([]string, error) {
	presumedKeys := make([]string, len(presumed))
	for i, name := range presumed {
		presumedKeys[i] = packageIndexKey(name)
	}
	keys, err := cache.Keys(ctx, p.Store, IndexFolder+"packages/", presumedKeys)
	var names []string
	for _, key := range keys {
		if name, ok := ParsePackageIndexKey(key); ok {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names, err
}

// IndexWithdrawn renews the list of withdrawals if it lacks one of these hashes.
func (p Place) IndexWithdrawn(ctx context.Context, hashes ...string) error {
	known, err := ReadJSON[WithdrawnList](ctx, p, WithdrawnKey)
	if err == nil && containsAll(known.Hashes, hashes) {
		return nil
	}
	return p.renewWithdrawn(ctx)
}

func (p Place) renewWithdrawn(ctx context.Context) error {
	return p.converge(ctx, func() ([]indexFile, error) {
		hashes, err := p.listWithdrawn(ctx)
		return []indexFile{newIndexFile(WithdrawnKey, WithdrawnList{hashes})}, err
	})
}

// converge writes the files that derive returns, until it returns nothing new.
func (p Place) converge(ctx context.Context, derive func() ([]indexFile, error)) error {
	written := map[string][]byte{}
	return Converge(func() (bool, error) {
		files, err := derive()
		if err != nil {
			return false, err
		}
		files = slices.DeleteFunc(files, func(f indexFile) bool {
			data, known := written[f.key]
			return known && bytes.Equal(data, f.data)
		})
		for _, f := range files {
			if err := p.writeIndexFile(ctx, f); err != nil {
				return false, err
			}
			written[f.key] = f.data
		}
		return len(files) > 0, nil
	})
}

// Converge repeats renew, which derives an index from a listing, until it finds nothing
// to write. The last of several writers has then seen the work of all, with no lock.
func Converge(renew func() (wrote bool, err error)) error {
	const rounds = 50
	for range rounds {
		wrote, err := renew()
		if err != nil || !wrote {
			return err
		}
	}
	return fmt.Errorf("the listing changed %d times in a row", rounds)
}

func (p Place) writeIndexFile(ctx context.Context, f indexFile) error {
	if f.data == nil {
		return p.Store.Delete(ctx, f.key)
	}
	return p.Put(ctx, f.key, f.data)
}
