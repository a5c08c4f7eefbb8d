package spackcache

import (
	"context"
	"fmt"
	"maps"
	"slices"

	json "github.com/go-json-experiment/json/v1"

	"rcache/buildcache"
	"rcache/buildcache/internal/layout"
	"rcache/cache"
	"rcache/verify"
)

// A keyFolder is where one layout keeps public keys.
type keyFolder struct {
	folder, suffix string
	index          string
	read           func(key, mediaType string) ([]byte, error)
}

// OfferedKeys returns the public keys that a Spack cache holds, whether or not it
// has an index of them. The cache cannot vouch for itself, so none of them is trusted.
func OfferedKeys(ctx context.Context, c *buildcache.Cache) ([]*verify.PublicKey, error) {
	if cache.RegistryOf(c.Store) != nil {
		return nil, nil
	}
	folders := []keyFolder{
		{keysFolder, keySuffix, keyIndexKey, func(key, mediaType string) ([]byte, error) {
			return readUnverified(ctx, c.Store, key, mediaType, largestManifest)
		}},
		{v2KeysFolder, ".pub", v2KeysFolder + "index.json", func(key, _ string) ([]byte, error) {
			return cache.ReadAll(ctx, c.Store, key, largestManifest)
		}},
	}
	keys, err := gather(folders, func(s keyFolder) ([]*verify.PublicKey, error) { return s.keys(ctx, c) })
	return slices.Concat(keys...), err
}

func (s keyFolder) keys(ctx context.Context, c *buildcache.Cache) ([]*verify.PublicKey, error) {
	index, err := listKeys(ctx, c.Store, s.folder, s.suffix)
	if cache.CannotList(err) {
		var stored []byte
		if stored, err = s.read(s.index, keyIndexType); layout.IsAbsent(err) {
			return nil, nil
		} else if err == nil && json.Unmarshal(stored, &index) != nil {
			err = fmt.Errorf("%s is not an index of keys", c.Store.Location(s.index))
		}
	}
	if err != nil {
		return nil, err
	}
	keys, err := gather(slices.Sorted(maps.Keys(index.Keys)), func(name string) (keys []*verify.PublicKey, err error) {
		text, err := s.read(s.folder+name+s.suffix, keyType)
		if err == nil {
			keys, err = verify.ParseOpenPGPKeys(text)
		}
		if err != nil {
			return nil, passOver(ctx, c, fmt.Errorf("key %.80q in %s: %w", name, c, err))
		}
		return keys, nil
	})
	return slices.Concat(keys...), err
}
