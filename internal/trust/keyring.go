// Package trust keeps a home's signing key and the keys that it and its site trust
// or have revoked, and decides whose signatures count in each cache.
package trust

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"rcache/internal/config"
	"rcache/verify"
)

const (
	signingKey = "signing.key" // asked for, and good for any cache
	localKey   = "local.key"   // made unasked, and good only for the home's own cache
)

// ErrNoKey says that the home has no key for what was asked.
var ErrNoKey = errors.New("no signing key: run `rcache key create`, or give --key FILE or --key env://VARIABLE")

// A Keyring reads its folders anew for each call, so a revocation holds at once.
type Keyring struct {
	Home config.Home
	Site config.Site
}

// Own returns the home's key and its file, or [ErrNoKey]. The key that was made
// unasked counts only if local is true.
func (k Keyring) Own(local bool) (*verify.PrivateKey, string, error) {
	names := []string{signingKey}
	if local {
		names = append(names, localKey)
	}
	for _, name := range names {
		file := filepath.Join(k.Home.Keys, name)
		if key, err := verify.LoadPrivateKey(file); !errors.Is(err, fs.ErrNotExist) {
			return key, file, err
		}
	}
	return nil, "", ErrNoKey
}

// CreateLocal makes the key for the home's own cache. Of several processes that
// do so at once, all get the same key.
func (k Keyring) CreateLocal() (*verify.PrivateKey, string, error) {
	file := filepath.Join(k.Home.Keys, localKey)
	key, err := k.CreateAt(file)
	if errors.Is(err, fs.ErrExist) {
		return k.Own(true)
	}
	return key, file, err
}

// Create gives the home a signing key, and fails if it has one. A key that was
// made unasked is promoted, so that what it signed verifies under the same
// exported key as what comes later.
func (k Keyring) Create() (*verify.PrivateKey, string, error) {
	file := filepath.Join(k.Home.Keys, signingKey)
	key, current, err := k.Own(true)
	if err != nil && !errors.Is(err, ErrNoKey) {
		return nil, "", err
	}
	if err == nil && current != file && k.CheckNotRevoked(key.Public().ID()) == nil {
		return key, file, os.Rename(current, file)
	}
	key, err = k.CreateAt(file)
	return key, file, err
}

// CreateAt writes a new key to a new file that only its owner reads, and trusts it.
func (k Keyring) CreateAt(file string) (*verify.PrivateKey, error) {
	key, err := verify.GenerateKey()
	if err != nil {
		return nil, err
	}
	text, err := key.PEM()
	if err != nil {
		return nil, err
	}
	err = writeSecret(file, text)
	if errors.Is(err, fs.ErrExist) {
		const advice = "a key is never overwritten; move it away to make another"
		return nil, fmt.Errorf("%s: %w, and %s", file, fs.ErrExist, advice)
	}
	if err != nil {
		return nil, fmt.Errorf("write %s: %w", file, err)
	}
	// The copy keeps old entries trusted after the private key is moved away.
	return key, k.Trust(key.Public())
}

// writeSecret links a finished file into place: unlike a rename, that cannot replace one.
func writeSecret(file string, text []byte) error {
	dir := filepath.Dir(file)
	if err := os.MkdirAll(filepath.Dir(dir), 0o777); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	tmp, err := os.CreateTemp(dir, ".key-")
	if err != nil {
		return err
	}
	defer os.Remove(tmp.Name())
	_, err = tmp.Write(text)
	if err == nil {
		err = tmp.Sync()
	}
	if err := errors.Join(err, tmp.Close()); err != nil {
		return err
	}
	return os.Link(tmp.Name(), file)
}
