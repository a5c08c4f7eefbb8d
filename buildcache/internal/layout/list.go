package layout

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"rcache/cache"
)

// A Listed is an entry that a cache says it has.
type Listed struct {
	Ref
	Time time.Time `json:"time"` // when its pointer was written
}

// List returns the entries of one package, or of all if name is empty, whose hashes
// start with hash. If a part of the index is damaged, the rest comes with the error.
func (p Place) List(ctx context.Context, name, hash string) ([]Listed, error) {
	var listed []Listed
	var err error
	_, isFolder := p.Store.(*cache.Dir)
	switch {
	case name != "" && hash == "" && !isFolder:
		listed, err = p.listRemotePackage(ctx, name)
	case name != "":
		listed, err = p.ListPointers(ctx, nameFolder(name)+hash)
	case hash != "":
		listed, err = p.listByHash(ctx, hash)
	default:
		listed, err = p.ListPointers(ctx, EntriesFolder)
	}
	if cache.CannotList(err) {
		listed, err = p.ReadIndex(ctx, name)
		listed = slices.DeleteFunc(listed, func(l Listed) bool { return !strings.HasPrefix(l.Hash, hash) })
	}
	return listed, err
}

// Compare orders entries by name, version and hash.
func (r Ref) Compare(other Ref) int {
	if r.Name != other.Name {
		return strings.Compare(r.Name, other.Name)
	}
	if order := r.Version.Compare(other.Version); order != 0 {
		return order
	}
	return strings.Compare(r.Hash, other.Hash)
}

// Names returns the packages that have entries, with repeats. It takes one request
// where there is an index, which may lack a name that is being pushed.
func (p Place) Names(ctx context.Context) ([]string, error) {
	names, err := p.StoredNames(ctx)
	if err == nil || errors.Is(err, cache.ErrUnreachable) {
		return names, err
	}
	listed, err := p.List(ctx, "", "")
	for _, l := range listed {
		names = append(names, l.Name)
	}
	return names, err
}

// listRemotePackage turns to the index if a name fills a page of the listing, as pages come
// one after the other and shards all at once. The index counts only if it has all of that page.
func (p Place) listRemotePackage(ctx context.Context, name string) ([]Listed, error) {
	first, err := p.listFirst(ctx, nameFolder(name), ShardLimit+1)
	if err != nil || len(first) <= ShardLimit {
		return first, err
	}
	indexed, err := p.readPackageIndex(ctx, name)
	known := hashesOf(indexed)
	if err == nil && !slices.ContainsFunc(first, func(l Listed) bool { return !known[l.Hash] }) {
		return indexed, nil
	}
	return p.ListPointers(ctx, nameFolder(name))
}

// ListPointers returns the entries whose pointers' keys start with prefix. It never turns to the index.
func (p Place) ListPointers(ctx context.Context, prefix string) ([]Listed, error) {
	return p.listFirst(ctx, prefix, math.MaxInt)
}

func (p Place) listFirst(ctx context.Context, prefix string, most int) ([]Listed, error) {
	var listed []Listed
	for info, err := range p.Store.List(ctx, prefix) {
		if err != nil {
			return nil, err
		}
		if ref, ok := ParsePointerKey(info.Key); ok {
			listed = append(listed, Listed{Ref: ref, Time: info.ModTime.UTC()})
		}
		if len(listed) == most {
			break
		}
	}
	return listed, nil
}

// ListKeys returns the objects under prefix by key, or none if the listing was incomplete.
func (p Place) ListKeys(ctx context.Context, prefix string) (map[string]cache.Info, error) {
	objects := map[string]cache.Info{}
	for info, err := range p.Store.List(ctx, prefix) {
		if err != nil {
			return nil, err
		}
		objects[info.Key] = info
	}
	return objects, nil
}

// listByHash goes by the hints, and drops those whose push never ended.
func (p Place) listByHash(ctx context.Context, prefix string) ([]Listed, error) {
	hashes := []string{prefix}
	if len(prefix) < HashLength {
		hints, err := p.ListKeys(ctx, hashKeyPrefix(prefix))
		if err != nil {
			return nil, err
		}
		hashes = nil
		for key := range hints {
			hashes = append(hashes, HashOfKey(key))
		}
	}
	return gather(ctx, hashes, p.followHint)
}

func (p Place) followHint(ctx context.Context, hash string) ([]Listed, error) {
	key := HashKey(hash)
	ref, err := ReadJSON[Ref](ctx, p, key)
	if err != nil {
		return nil, err
	}
	if !ref.IsValid() || ref.Hash != hash {
		return nil, fmt.Errorf("%s is damaged; name the package as well as its hash", p.Store.Location(key))
	}
	info, err := p.Store.Stat(ctx, ref.PointerKey())
	return []Listed{{ref, info.ModTime.UTC()}}, err
}

// A partReader returns one part of a listing.
type partReader func(ctx context.Context, part string) ([]Listed, error)

// gather reads many parts of a listing at once. A part that is absent is empty.
func gather(ctx context.Context, parts []string, read partReader) ([]Listed, error) {
	results, errs := Each(parts, func(part string) ([]Listed, error) { return read(ctx, part) })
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

func hashesOf(listed []Listed) map[string]bool {
	hashes := make(map[string]bool, len(listed))
	for _, l := range listed {
		hashes[l.Hash] = true
	}
	return hashes
}
