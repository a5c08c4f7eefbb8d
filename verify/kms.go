package verify

import (
	"bytes"
	"context"
	"crypto"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"

	"github.com/sigstore/sigstore/pkg/signature"
	"github.com/sigstore/sigstore/pkg/signature/kms/cliplugin"
	"github.com/sigstore/sigstore/pkg/signature/options"
)

// LoadSigner returns the key at ref: a file, env://VARIABLE, or SCHEME://KEY for a
// key that a key management service holds. That is reached, as in cosign,
// through the program sigstore-kms-SCHEME on PATH.
func LoadSigner(ctx context.Context, ref string) (Signer, error) {
	if !isManaged(ref) {
		key, err := LoadPrivateKey(ref)
		if err != nil {
			return nil, err
		}
		return key, nil
	}
	key, err := openManaged(ctx, ref)
	if err != nil {
		return nil, fmt.Errorf("key %s: %w", schemeOf(ref), err)
	}
	return key, nil
}

func isManaged(ref string) bool {
	scheme, _, found := strings.Cut(ref, "://")
	return found && scheme != "env" && scheme != "file" && scheme != "" && !strings.ContainsAny(scheme, "/ \n")
}

// schemeOf leaves out the rest of ref, which for some services holds a PIN or a token.
func schemeOf(ref string) string {
	scheme, _, _ := strings.Cut(ref, "://")
	return scheme + "://..."
}

// A managedKey signs through a plug-in, and never sees the private key.
type managedKey struct {
	plugin signature.Signer
	within options.RequestContext
	public *PublicKey
}

func openManaged(ctx context.Context, ref string) (*managedKey, error) {
	plugin, err := cliplugin.LoadSignerVerifier(ctx, ref, crypto.SHA256)
	if errors.Is(err, exec.ErrNotFound) {
		return nil, fmt.Errorf("%w; install that sigstore plug-in, or give a file or env://VARIABLE", err)
	}
	if err != nil {
		return nil, err
	}
	key := &managedKey{plugin: plugin, within: options.WithContext(ctx)}
	half, err := askPlugin(func() (crypto.PublicKey, error) { return plugin.PublicKey(key.within) })
	if err != nil {
		return nil, err
	}
	key.public, err = newPublicKey(half)
	return key, err
}

// askPlugin makes an error of the library's panic at a reply with no result in it.
func askPlugin[T any](call func() (T, error)) (result T, err error) {
	defer func() {
		if recover() != nil {
			err = errors.New("the plug-in answered with neither a result nor an error")
		}
	}()
	return call()
}

func (k *managedKey) Public() *PublicKey { return k.public }

func (k *managedKey) Sign(payload []byte) (Signature, error) { return k.signFile(sectionOf(payload)) }

func (k *managedKey) signFile(payload *io.SectionReader) (Signature, error) {
	fromStart := func() io.Reader { return io.NewSectionReader(payload, 0, payload.Size()) }
	sig, err := askPlugin(func() ([]byte, error) { return k.plugin.SignMessage(fromStart(), k.within) })
	// A bad signature by a trusted key would spoil an entry for all its readers.
	if err == nil && k.public.verifier.VerifySignature(bytes.NewReader(sig), fromStart()) != nil {
		err = errors.New("the plug-in's signature does not match its public key; " +
			"was the key rotated, or is it not an ECDSA P-256, RSA PKCS #1 or Ed25519 key?")
	}
	if err != nil {
		return Signature{}, fmt.Errorf("sign with key %s: %w", k.public.id.Short(), err)
	}
	return Signature{KeyID: k.public.id, Sig: sig}, nil
}
