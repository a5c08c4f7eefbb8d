package workspace

import (
	"errors"

	"rcache/internal/keyring"
	"rcache/verify"
)

// Keyring returns the keys of the home and of its site.
func (w *Workspace) Keyring() keyring.Keyring {
	return keyring.Keyring{Home: w.Home, Site: w.Config.Site}
}

// Policy returns whose signatures this user accepts. It requires signatures;
// the caller lifts that for the one cache that is set up so.
func (w *Workspace) Policy() (verify.Policy, error) {
	return w.Keyring().Policy()
}

// Signer returns the key for a push: the one at keyRef (a file or env://VARIABLE),
// or else the home's. A key is made unasked only for the home's own cache.
func (w *Workspace) Signer(keyRef string, ownCache bool) (verify.Signer, error) {
	key, err := w.signingKey(keyRef, ownCache)
	if err != nil {
		return nil, err
	}
	if err := w.Keyring().CheckNotRevoked(key.Public().ID()); err != nil {
		return nil, err
	}
	return key, nil
}

func (w *Workspace) signingKey(keyRef string, ownCache bool) (*verify.PrivateKey, error) {
	if keyRef != "" {
		return verify.LoadPrivateKey(keyRef)
	}
	key, _, err := w.Keyring().Own(ownCache)
	if !ownCache || !errors.Is(err, keyring.ErrNoKey) {
		return key, err
	}
	key, file, err := w.Keyring().CreateLocal()
	if err == nil {
		w.notef("made the key %s to sign this home's own cache", file)
	}
	return key, err
}
