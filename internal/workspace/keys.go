package workspace

import (
	"context"
	"errors"

	"rcache/internal/trust"
	"rcache/verify"
)

// Keyring returns the keys of the home and of its site.
func (w *Workspace) Keyring() trust.Keyring {
	return trust.Keyring{Home: w.Home, Site: w.Config.Site}
}

// Policy returns the keys that this user trusts or has revoked. A cache's own
// policy starts from it.
func (w *Workspace) Policy() (verify.Policy, error) {
	return w.Keyring().Policy()
}

// Signer returns the key for a push: the one at keyRef (see verify.LoadSigner),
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

func (w *Workspace) signingKey(keyRef string, ownCache bool) (verify.Signer, error) {
	if keyRef != "" {
		return verify.LoadSigner(context.Background(), keyRef)
	}
	key, _, err := w.Keyring().Own(ownCache)
	if !ownCache || !errors.Is(err, trust.ErrNoKey) {
		return key, err
	}
	key, file, err := w.Keyring().CreateLocal()
	if err == nil {
		w.notef("made the key %s to sign this home's own cache", file)
	}
	return key, err
}
