package spackcache

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	json "github.com/go-json-experiment/json/v1"

	"rcache/buildcache"
	"rcache/buildcache/internal/layout"
	"rcache/buildcache/spackdb"
	"rcache/cache"
	"rcache/spec"
	"rcache/verify"
)

// Announce brings the index of Spack's layout up to date. In layout 3 it offers signer's
// public key, if there is a signer. It reads only the specs that the index lacks.
func (*Format) Announce(ctx context.Context, c *buildcache.Cache, signer verify.Signer) error {
	if err := writerOf(c).announce(ctx, signer); err != nil {
		return fmt.Errorf("update Spack's index of %s: %w", c, err)
	}
	return nil
}

func (l *v3) announce(ctx context.Context, signer verify.Signer) error {
	steps := []func() error{
		func() error { return putLayout(ctx, l.Store) },
		func() error { return offerKey(ctx, l.Store, signer) },
		func() error { return layout.Converge(func() (bool, error) { return renewIndex(ctx, l.Cache) }) },
	}
	_, err := gather(steps, func(step func() error) (struct{}, error) { return struct{}{}, step() })
	return err
}

func putLayout(ctx context.Context, store cache.Store) error {
	if _, err := store.Stat(ctx, layoutKey); !layout.IsAbsent(err) {
		return err
	}
	return put(ctx, store, layoutKey, []byte(`{"signing": "gpg"}`))
}

// putUnsigned stores a blob and the manifest that names it.
func putUnsigned(ctx context.Context, store cache.Store, key, mediaType string, content []byte) error {
	b, err := putBlob(ctx, store, content, mediaType, "none")
	if err != nil {
		return err
	}
	text, err := json.Marshal(manifest{Version: currentVersion, Data: []blob{b}})
	if err != nil {
		return err
	}
	return put(ctx, store, key, text)
}

// readHint returns no content, and no error, for what is absent or damaged and so must be written anew.
func readHint(ctx context.Context, store cache.Store, key, mediaType string) ([]byte, error) {
	content, err := readUnverified(ctx, store, key, mediaType, largestIndex)
	if errors.Is(err, cache.ErrUnreachable) {
		return nil, err
	}
	return content, ctx.Err()
}

func renewIndex(ctx context.Context, c *buildcache.Cache) (wrote bool, err error) {
	// The index is read before the listing, so that it has no entry that the listing is too old for.
	stored, err := readHint(ctx, c.Store, indexKey, indexType)
	if err != nil {
		return false, err
	}
	listed, err := (&v3{Cache: c, listable: true}).list(ctx, "", "")
	if err != nil {
		return false, err
	}
	index, err := renewedIndex(stored, listed, func(l buildcache.Listed) (*spec.Node, error) {
		return claimedNode(ctx, c, l.Ref)
	})
	if index == nil {
		return false, err
	}
	return true, putUnsigned(ctx, c.Store, indexKey, indexType, index)
}

// renewedIndex returns nil if the stored index has the listed hashes. nodeOf gives nil for one to leave out.
func renewedIndex(
	stored []byte, listed []buildcache.Listed, nodeOf func(buildcache.Listed) (*spec.Node, error),
) ([]byte, error) {
	db, err := spackdb.Parse(stored)
	changed := err != nil || db.Version != spackdb.Version
	if changed {
		db = spackdb.New()
	}
	present := map[string]bool{}
	for _, l := range listed {
		present[l.Hash] = true
	}
	for hash, record := range db.Records {
		changed = changed || record.InBuildcache != present[hash]
		record.InBuildcache = present[hash]
	}
	listed = slices.DeleteFunc(listed, func(l buildcache.Listed) bool { return db.Records[l.Hash] != nil })
	nodes, err := gather(listed, nodeOf)
	if err != nil {
		return nil, err
	}
	for _, node := range slices.DeleteFunc(nodes, func(n *spec.Node) bool { return n == nil }) {
		record, err := db.Add(node)
		if err != nil {
			return nil, err
		}
		record.InBuildcache = true
		changed = true
	}
	if !changed {
		return nil, nil
	}
	return db.MarshalIndex()
}

// claimedNode checks no signature: an index is a hint, and lists what other keys have signed too.
func claimedNode(ctx context.Context, c *buildcache.Cache, ref buildcache.Ref) (node *spec.Node, err error) {
	text, err := readUnverified(ctx, c.Store, specKey(ref), specType, largestSpec)
	if err == nil {
		node, err = boundNode(text, ref)
	}
	if err != nil {
		return nil, passOver(ctx, c, fmt.Errorf("%s is left out of Spack's index: %w", ref, err))
	}
	return node, nil
}

// A keyIndex lists fingerprints.
type keyIndex struct {
	Keys map[string]struct{} `json:"keys"`
}

func offerKey(ctx context.Context, store cache.Store, signer verify.Signer) error {
	if signer == nil {
		return nil
	}
	key := keysFolder + strings.ToUpper(string(signer.Public().Fingerprint())) + keySuffix
	public, err := readHint(ctx, store, key, keyType)
	if err != nil {
		return err
	}
	if public == nil {
		if public, err = verify.ExportOpenPGP(signer); err == nil {
			err = putUnsigned(ctx, store, key, keyType, public)
		}
		if err != nil {
			return err
		}
	}
	return layout.Converge(func() (bool, error) { return renewKeyIndex(ctx, store) })
}

func renewKeyIndex(ctx context.Context, store cache.Store) (wrote bool, err error) {
	stored, err := readHint(ctx, store, keyIndexKey, keyIndexType)
	if err != nil {
		return false, err
	}
	var old keyIndex
	_ = json.Unmarshal(stored, &old) // a damaged one is replaced
	listed, err := listKeys(ctx, store, keysFolder, keySuffix)
	if err != nil || maps.Equal(old.Keys, listed.Keys) {
		return false, err
	}
	if stored, err = json.Marshal(listed); err != nil {
		return false, err
	}
	return true, putUnsigned(ctx, store, keyIndexKey, keyIndexType, stored)
}

func listKeys(ctx context.Context, store cache.Store, folder, suffix string) (keyIndex, error) {
	index := keyIndex{Keys: map[string]struct{}{}}
	for info, err := range store.List(ctx, folder) {
		if err != nil {
			return index, err
		}
		if name, ok := strings.CutSuffix(strings.TrimPrefix(info.Key, folder), suffix); ok {
			index.Keys[name] = struct{}{}
		}
	}
	return index, nil
}
