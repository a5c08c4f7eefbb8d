package buildcache

import (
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

// A Lister is as [Cache.List] for the entries of one package, or of all for "".
type Lister func(name string) ([]Listed, error)

// IndexFile returns what the index should hold at key according to list. It
// returns nil for a key that is no part of the index, or that a reader of the
// files made here never asks for.
func IndexFile(key string, list Lister) ([]byte, error) {
	if key == namesKey {
		listed, err := list("")
		names := []string{}
		for _, l := range listed {
			names = append(names, l.Name)
		}
		return newIndexFile(key, nameList{slices.Compact(names)}).data, err
	}
	if name := unescape(strings.TrimSuffix(path.Base(key), jsonSuffix)); name != "" && packageIndexKey(name) == key {
		listed, err := list(name)
		return newShard(key, 0, listed).data, err
	}
	return nil, nil
}

// HashHint is as [IndexFile] for the hints that lead from a hash to its entry.
func HashHint(key string, list Lister) ([]byte, error) {
	hash := strings.TrimSuffix(path.Base(key), jsonSuffix)
	if len(hash) != hashLength || hashKeyPrefix(hash)+jsonSuffix != key {
		return nil, nil
	}
	listed, err := list("")
	if i := slices.IndexFunc(listed, func(l Listed) bool { return l.Hash == hash }); i >= 0 {
		return newIndexFile(key, listed[i].Ref).data, err
	}
	return nil, err
}
