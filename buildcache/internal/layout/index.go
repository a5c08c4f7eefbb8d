package layout

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"rcache/cache"
)

// This file has the files of the index, and reads them. reindex.go keeps them up to date.

const (
	// ShardLimit is the most entries in one file. It is under S3's page of 1000 keys, so one request lists a shard.
	ShardLimit   = 900
	deepestIndex = 3
	hashAlphabet = "abcdefghijklmnopqrstuvwxyz234567"

	// NamesKey is the file of the index that lists the packages.
	NamesKey = IndexFolder + "packages.json"
	// WithdrawnKey is the file of the index that lists the hashes that were withdrawn.
	WithdrawnKey = IndexFolder + "withdrawn.json"
)

// A NameList is the content of [NamesKey].
type NameList struct {
	Names []string `json:"names"`
}

// A WithdrawnList is the content of [WithdrawnKey].
type WithdrawnList struct {
	Hashes []string `json:"hashes"`
}

// A Shard lists entries of one package or, at a depth above 0, says how they are shared out.
type Shard struct {
	Depth   int      `json:"depth"`
	Entries []Listed `json:"entries"`
}

// NewShard returns the shard that lists some entries of one package.
func NewShard(listed []Listed) Shard {
	entries := make([]Listed, len(listed))
	for i, l := range listed {
		l.Name = ""
		entries[i] = l
	}
	slices.SortFunc(entries, func(a, b Listed) int { return a.Compare(b.Ref) })
	return Shard{Entries: entries}
}

func packageIndexKey(name string) string { return IndexFolder + "packages/" + Escape(name) + Suffix }

// ParsePackageIndexKey returns the package whose index starts at key, and false for any other key.
func ParsePackageIndexKey(key string) (string, bool) {
	name := unescape(strings.TrimSuffix(path.Base(key), Suffix))
	return name, name != "" && packageIndexKey(name) == key
}

func shardFolder(name string) string { return IndexFolder + "shards/" + Escape(name) + "/" }

func shardKey(name, hashPrefix string) string { return shardFolder(name) + hashPrefix + Suffix }

// StoredNames returns the packages that the index lists.
func (p Place) StoredNames(ctx context.Context) ([]string, error) {
	list, err := ReadJSON[NameList](ctx, p, NamesKey)
	return list.Names, err
}

// ReadIndex lists one package, or all if name is empty, for a store that cannot list.
func (p Place) ReadIndex(ctx context.Context, name string) ([]Listed, error) {
	if name != "" {
		return gather(ctx, []string{name}, p.readPackageIndex)
	}
	names, err := p.StoredNames(ctx)
	if err != nil && !errors.Is(err, cache.ErrNotFound) {
		return nil, err
	}
	return gather(ctx, names, p.readPackageIndex)
}

func (p Place) readPackageIndex(ctx context.Context, name string) ([]Listed, error) {
	top, err := p.ReadTop(ctx, name)
	if err != nil {
		return nil, err
	}
	return p.EntriesBelow(ctx, name, top)
}

// ReadTop returns the first file of a package's index. With an error, it is empty.
func (p Place) ReadTop(ctx context.Context, name string) (Shard, error) {
	return p.readShard(ctx, name, packageIndexKey(name))
}

// Shards returns how many further files hold the entries of an index that has this top.
func (s Shard) Shards() int {
	if s.Depth == 0 {
		return 0
	}
	return len(hashPrefixes(s.Depth))
}

// EntriesBelow returns the entries of a package's index, whose top has been read.
func (p Place) EntriesBelow(ctx context.Context, name string, top Shard) ([]Listed, error) {
	if top.Depth == 0 {
		return top.Entries, nil
	}
	return gather(ctx, hashPrefixes(top.Depth), func(ctx context.Context, prefix string) ([]Listed, error) {
		part, err := p.readShard(ctx, name, shardKey(name, prefix))
		return part.Entries, err
	})
}

// hashPrefixes returns every start of a hash that has a length.
func hashPrefixes(length int) []string {
	if length == 0 {
		return []string{""}
	}
	var prefixes []string
	for _, shorter := range hashPrefixes(length - 1) {
		for _, next := range hashAlphabet {
			prefixes = append(prefixes, shorter+string(next))
		}
	}
	return prefixes
}

func (p Place) readShard(ctx context.Context, name, key string) (Shard, error) {
	shard, err := ReadJSON[Shard](ctx, p, key)
	if err != nil {
		return Shard{}, err
	}
	if shard.Depth < 0 || shard.Depth > deepestIndex {
		return Shard{}, fmt.Errorf("%s is damaged: its depth is %d", p.Store.Location(key), shard.Depth)
	}
	for i := range shard.Entries {
		shard.Entries[i].Name = name
	}
	shard.Entries = slices.DeleteFunc(shard.Entries, func(l Listed) bool { return !l.IsValid() })
	return shard, nil
}

// listWithdrawn returns the hashes that were withdrawn at some time, sorted.
func (p Place) listWithdrawn(ctx context.Context) ([]string, error) {
	hints, err := p.ListKeys(ctx, withdrawnFolder)
	hashes := slices.Sorted(maps.Keys(hints))
	for i, key := range hashes {
		hashes[i] = HashOfKey(key)
	}
	return hashes, err
}

// WithdrawnHints returns the hashes that any of the places says were withdrawn at some time, sorted.
// It passes over faults, as a hint can only hide a withdrawal from a listing.
func WithdrawnHints(ctx context.Context, places []Place) []string {
	lists, _ := Each(places, func(p Place) ([]string, error) {
		hashes, err := p.listWithdrawn(ctx)
		if !cache.CannotList(err) {
			return hashes, err
		}
		list, err := ReadJSON[WithdrawnList](ctx, p, WithdrawnKey)
		return list.Hashes, err
	})
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists...))))
}
