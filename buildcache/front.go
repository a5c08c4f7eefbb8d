package buildcache

import (
	"context"
	"path"
	"slices"
	"strings"

	"rcache/verify"
)

// This file is for servers that stand in front of a cache.

// OwnsKey reports whether key is in the folder of a cache's objects.
func OwnsKey(key string) bool { return strings.HasPrefix(key, topFolder) }

// RefOfKey returns the entry whose pointer is at key.
func RefOfKey(key string) (Ref, bool) { return parsePointerKey(key) }

// DigestOfKey returns the digest of the blob at key.
func DigestOfKey(key string) (verify.Digest, bool) {
	d, err := verify.ParseDigest("sha256:" + path.Base(key))
	return d, err == nil && blobKey(d) == key
}

// ArchiveKey returns where the entry's archive is stored, or "" for a withdrawal.
func (m *Manifest) ArchiveKey() string {
	if m.Withdrawn != "" {
		return ""
	}
	return blobKey(m.Blobs[ArchiveBlob].Digest)
}

// A Front makes, from what some caches hold now, the files that a reader needs
// where it cannot list. Its methods return nil for a key that is not theirs.
type Front struct {
	Caches Set
	// List is as [Set.List] for one package, or for all if name is empty. The latter may lag.
	List func(ctx context.Context, name string) ([]Listed, error)
}

// Index returns a file of the index. It makes no shards, and none of its files leads to one.
func (f Front) Index(ctx context.Context, key string) ([]byte, error) {
	switch name := unescape(strings.TrimSuffix(path.Base(key), jsonSuffix)); {
	case key == namesKey:
		names, err := f.names(ctx)
		return newIndexFile(key, nameList{names}).data, err
	case key == withdrawnIndexKey:
		return newIndexFile(key, withdrawnList{append([]string{}, f.Caches.withdrawnHints(ctx)...)}).data, nil
	case name != "" && key == packageIndexKey(name):
		listed, err := f.List(ctx, name)
		return newShard(key, 0, listed).data, err
	}
	return nil, nil
}

// names adds those of the stored index, which has what was pushed since the listing.
func (f Front) names(ctx context.Context) ([]string, error) {
	listed, err := f.List(ctx, "")
	names := []string{}
	for _, l := range listed {
		names = append(names, l.Name)
	}
	names = slices.Compact(names)
	for _, c := range f.Caches {
		stored, _ := readJSON[nameList](ctx, c, namesKey) // the listing does without it
		names = append(names, stored.Names...)
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

// Hint returns what leads from a hash to its entry.
func (f Front) Hint(ctx context.Context, key string) ([]byte, error) {
	hash := strings.TrimSuffix(path.Base(key), jsonSuffix)
	if len(hash) != hashLength || (Ref{Hash: hash}).hashKey() != key {
		return nil, nil
	}
	listed, err := f.List(ctx, "")
	if i := slices.IndexFunc(listed, func(l Listed) bool { return l.Hash == hash }); i >= 0 {
		return newIndexFile(key, listed[i].Ref).data, err
	}
	return nil, err
}
