package trust

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"rcache/cache"
	"rcache/verify"
)

// A Status is what a home makes of a key.
type Status string

// The statuses, from the one that wins to the one that yields.
const (
	Revoked Status = "revoked"
	Own     Status = "own"
	Trusted Status = "trusted"
	Listed  Status = "listed" // counts only where a policy lists it
)

// An Entry is a key that the home knows.
type Entry struct {
	ID     verify.KeyID `json:"id"`
	Status Status       `json:"status"`
	File   string       `json:"file"` // that gives it this status

	key *verify.PublicKey // nil if revoked
}

// List returns every known key once. It fails on a file that it cannot read,
// since passing over that could lose a revocation.
func (k Keyring) List() ([]Entry, error) {
	entries, err := k.revocations()
	if err != nil {
		return nil, err
	}
	key, file, err := k.Own(true)
	switch {
	case err == nil:
		entries = append(entries, Entry{key.Public().ID(), Own, file, key.Public()})
	case errors.Is(err, ErrNoKey):
	case errors.Is(err, fs.ErrPermission): // another user's home lends its trust
	default:
		return nil, err
	}
	files, err := filesIn(k.Home.Trust, k.Site.Trust)
	if err != nil {
		return nil, fmt.Errorf("read trusted keys: %w", err)
	}
	for _, file := range files {
		if !holdsPublicKeys(file) {
			continue
		}
		keys, err := verify.LoadPublicKeys(file)
		if err != nil {
			return nil, err
		}
		for _, key := range keys {
			entries = append(entries, Entry{key.ID(), Trusted, file, key})
		}
	}
	seen := map[verify.KeyID]bool{}
	return slices.DeleteFunc(entries, func(e Entry) bool {
		repeated := seen[e.ID]
		seen[e.ID] = true
		return repeated
	}), nil
}

// revocations takes a file that is named for a key's id, or that holds the key.
func (k Keyring) revocations() ([]Entry, error) {
	files, err := filesIn(k.Home.Revoked, k.Site.Revoked)
	if err != nil {
		return nil, fmt.Errorf("read revocations: %w", err)
	}
	var entries []Entry
	for _, file := range files {
		ids, err := idsOf(filepath.Base(file), file)
		if err != nil {
			return nil, fmt.Errorf("a revocation must be named for a key's id, or hold the key: %w", err)
		}
		for _, id := range ids {
			entries = append(entries, Entry{ID: id, Status: Revoked, File: file})
		}
	}
	return entries, nil
}

// idsOf returns name if it is a whole key id, and otherwise the ids of the keys at ref.
func idsOf(name, ref string) ([]verify.KeyID, error) {
	if digest, err := verify.ParseDigest("sha256:" + strings.ToLower(name)); err == nil {
		return []verify.KeyID{verify.KeyID(digest.Hex())}, nil
	}
	if fingerprint, ok := verify.ParseFingerprint(name); ok {
		return []verify.KeyID{fingerprint}, nil
	}
	keys, err := verify.LoadPublicKeys(ref)
	var ids []verify.KeyID
	for _, key := range keys {
		ids = append(ids, key.ID())
	}
	return ids, err
}

// filesIn lists the home's folder, which need not exist, and the site's, which must.
func filesIn(home string, site []string) ([]string, error) {
	var files []string
	for _, dir := range append([]string{home}, site...) {
		entries, err := os.ReadDir(dir)
		if err != nil && (dir != home || !errors.Is(err, fs.ErrNotExist)) {
			return nil, err
		}
		for _, entry := range entries {
			if !entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") {
				files = append(files, filepath.Join(dir, entry.Name()))
			}
		}
	}
	return files, nil
}

// Policy returns whose signatures count. It requires signatures.
func (k Keyring) Policy() (verify.Policy, error) {
	var policy verify.Policy
	entries, err := k.List()
	for _, e := range entries {
		if e.Status == Revoked {
			policy.Revoked = append(policy.Revoked, e.ID)
		} else {
			policy.Trusted = append(policy.Trusted, e.key)
		}
	}
	return policy, err
}

// CheckNotRevoked returns an error that names the revocation of a key, if there is one.
func (k Keyring) CheckNotRevoked(id verify.KeyID) error {
	entries, err := k.revocations()
	for _, e := range entries {
		if e.ID == id {
			return fmt.Errorf("%w %s: use another key, or remove %s if revoking it was a mistake",
				verify.ErrRevokedKey, id.Short(), e.File)
		}
	}
	return err
}

// Trust adds keys to the home's trust: all of them, or none if one is revoked.
func (k Keyring) Trust(keys ...*verify.PublicKey) error {
	for _, key := range keys {
		if err := k.CheckNotRevoked(key.ID()); err != nil {
			return err
		}
	}
	for _, key := range keys {
		if err := writeFile(k.Home.Trust, string(key.ID())+".pub", key.PEM()); err != nil {
			return err
		}
	}
	return nil
}

// Revoke revokes what ref names: a whole id, the start of a known key's id, or
// the public keys in a file.
func (k Keyring) Revoke(ref string) ([]Entry, error) {
	ids, err := idsOf(ref, ref)
	if errors.Is(err, fs.ErrNotExist) {
		ids, err = k.startingWith(ref)
	}
	if err != nil {
		return nil, err
	}
	known, _ := k.ListWithPolicies() // a fault in another key must not stop a revocation
	var entries []Entry
	for _, id := range ids {
		i := slices.IndexFunc(known, func(e Entry) bool { return e.key != nil && e.key.Fingerprint() == id })
		if i >= 0 {
			id = known[i].ID // a signing key has a fingerprint as well as its id
		}
		if err := writeFile(k.Home.Revoked, string(id), nil); err != nil {
			return nil, err
		}
		entries = append(entries, Entry{ID: id, Status: Revoked, File: filepath.Join(k.Home.Revoked, string(id))})
	}
	return entries, nil
}

func (k Keyring) startingWith(start string) ([]verify.KeyID, error) {
	const shortest = 8
	entries, err := k.ListWithPolicies()
	if err != nil {
		return nil, err
	}
	entries = slices.DeleteFunc(entries, func(e Entry) bool {
		return !strings.HasPrefix(string(e.ID), strings.ToLower(start))
	})
	if len(entries) != 1 || len(start) < shortest {
		return nil, fmt.Errorf("%q is not a file, a key id, or the first %d or more digits "+
			"of one id in `rcache key list`", start, shortest)
	}
	return []verify.KeyID{entries[0].ID}, nil
}

// writeFile borrows a store's atomic, durable write.
func writeFile(dir, name string, text []byte) error {
	store, err := cache.OpenDir(dir)
	if err != nil {
		return err
	}
	return store.Put(context.Background(), name, bytes.NewReader(text), int64(len(text)))
}
