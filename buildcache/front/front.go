// Package front has what a web server needs to stand in front of binary caches:
// it tells what a key names, and makes the files that clients read in place of a listing.
package front

import (
	"context"
	"slices"
	"strings"

	json "github.com/go-json-experiment/json/v1"

	"rcache/buildcache"
	"rcache/buildcache/internal/layout"
	"rcache/verify"
)

// OwnsKey reports whether key is in the folder of a cache's objects.
func OwnsKey(key string) bool { return strings.HasPrefix(key, layout.Folder) }

// RefOfKey returns the entry whose pointer is at key.
func RefOfKey(key string) (buildcache.Ref, bool) {
	ref, ok := layout.ParsePointerKey(key)
	return buildcache.Ref(ref), ok
}

// DigestOfKey returns the digest of the blob at key.
func DigestOfKey(key string) (verify.Digest, bool) { return layout.ParseBlobKey(key) }

// BlobKey returns where the blob with a digest is stored.
func BlobKey(digest verify.Digest) string { return layout.BlobKey(digest) }

// ArchiveKey returns where an entry's archive is stored, or "" for a withdrawal.
func ArchiveKey(e *buildcache.Entry) string {
	if e.Withdrawn != "" {
		return ""
	}
	return layout.BlobKey(e.Blobs[buildcache.ArchiveBlob].Digest)
}

// An Index makes its files from what some caches hold now. Its methods return nil for a key that is not theirs.
type Index struct {
	Caches buildcache.Set
	// List returns the entries of one package, or of all if name is empty. The latter may lag.
	List func(ctx context.Context, name string) ([]buildcache.Listed, error)
}

// File returns a file of the index. It makes no shards, and none of its files leads to one.
func (x Index) File(ctx context.Context, key string) ([]byte, error) {
	switch key {
	case layout.NamesKey:
		return x.names(ctx)
	case layout.WithdrawnKey:
		hashes := layout.WithdrawnHints(ctx, x.places())
		return json.Marshal(layout.WithdrawnList{Hashes: append([]string{}, hashes...)})
	}
	if name, ok := layout.ParsePackageIndexKey(key); ok {
		return x.entriesOf(ctx, name)
	}
	return nil, nil
}

func (x Index) places() []layout.Place {
	places := make([]layout.Place, len(x.Caches))
	for i, c := range x.Caches {
		places[i].Store = c.Store
	}
	return places
}

func (x Index) entriesOf(ctx context.Context, name string) ([]byte, error) {
	listed, err := x.List(ctx, name)
	if err != nil {
		return nil, err
	}
	entries := make([]layout.Listed, len(listed))
	for i, l := range listed {
		entries[i] = layout.Listed{Ref: layout.Ref(l.Ref), Time: l.Time}
	}
	return json.Marshal(layout.NewShard(entries))
}

// names adds those of the stored index, which has what was pushed since the listing.
func (x Index) names(ctx context.Context) ([]byte, error) {
	listed, err := x.List(ctx, "")
	if err != nil {
		return nil, err
	}
	names := []string{}
	for _, l := range listed {
		names = append(names, l.Name)
	}
	names = slices.Compact(names)
	for _, place := range x.places() {
		stored, _ := place.StoredNames(ctx) // the listing does without it
		names = append(names, stored...)
	}
	slices.Sort(names)
	return json.Marshal(layout.NameList{Names: slices.Compact(names)})
}

// Hint returns the object that leads from a hash to its entry.
func (x Index) Hint(ctx context.Context, key string) ([]byte, error) {
	hash := layout.HashOfKey(key)
	if len(hash) != layout.HashLength || layout.HashKey(hash) != key {
		return nil, nil
	}
	listed, err := x.List(ctx, "")
	i := slices.IndexFunc(listed, func(l buildcache.Listed) bool { return l.Hash == hash })
	if i < 0 || err != nil {
		return nil, err
	}
	return json.Marshal(listed[i].Ref)
}
