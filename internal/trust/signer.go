package trust

import (
	"context"
	"errors"

	"rcache/internal/progress"
	"rcache/verify"
)

// Signer returns the key to sign with: the one at keyRef (see verify.LoadSigner), or else the
// home's. The key that was made unasked counts only if local is true. A revoked key is refused.
func (k Keyring) Signer(keyRef string, local bool) (verify.Signer, error) {
	var signer verify.Signer
	var err error
	if keyRef != "" {
		signer, err = verify.LoadSigner(context.Background(), keyRef)
	} else {
		signer, _, err = k.Own(local)
	}
	if err != nil {
		return nil, err
	}
	if err := k.CheckNotRevoked(signer.Public().ID()); err != nil {
		return nil, err
	}
	return signer, nil
}

// SignerForHome returns the home's key for its own cache, which is the one case in which a key is made unasked.
func (k Keyring) SignerForHome(reporter *progress.Reporter) (verify.Signer, error) {
	signer, err := k.Signer("", true)
	if !errors.Is(err, ErrNoKey) {
		return signer, err
	}
	key, file, err := k.CreateLocal()
	if err != nil {
		return nil, err
	}
	reporter.Notef("made the key %s to sign this home's own cache", file)
	return key, nil
}
