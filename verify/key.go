package verify

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/sigstore/sigstore/pkg/cryptoutils"
	"github.com/sigstore/sigstore/pkg/signature"

	"rcache/internal/disk/limited"
)

// A KeyID is the SHA-256 of a public key's PKIX form, in lower-case hex digits.
type KeyID string

// Short returns the start of the id, which is enough for a person.
func (id KeyID) Short() string { return string(id[:min(len(id), 16)]) }

// Printable escapes an id that a signature claims, which may be any text.
func (id KeyID) Printable() string { return strings.Trim(fmt.Sprintf("%+.64q", string(id)), `"`) }

// A Signer signs payloads. It is safe for concurrent use.
type Signer interface {
	Sign(payload []byte) (Signature, error)
	Public() *PublicKey
}

// A PublicKey checks signatures.
type PublicKey struct {
	id       KeyID
	der      []byte
	verifier signature.Verifier
}

func newPublicKey(key crypto.PublicKey) (*PublicKey, error) {
	der, err := cryptoutils.MarshalPublicKeyToDER(key)
	if err != nil {
		return nil, err
	}
	verifier, err := signature.LoadDefaultVerifier(key)
	if err != nil {
		return nil, err
	}
	return &PublicKey{KeyID(Sum(der).Hex()), der, verifier}, nil
}

// ParsePublicKeys returns every public key in PEM text or in an OpenPGP export, and fails if it has none.
func ParsePublicKeys(text []byte) ([]*PublicKey, error) {
	if isOpenPGP(text) {
		return ParseOpenPGPKeys(text)
	}
	var keys []*PublicKey
	blocks, err := pemBlocks(text)
	if err != nil {
		return nil, err
	}
	for _, block := range blocks {
		if strings.HasSuffix(block.Type, "PRIVATE KEY") {
			return nil, fmt.Errorf("%w: this is a private key; give its public half", ErrNoPublicKey)
		}
		parsed, err := cryptoutils.UnmarshalPEMToPublicKey(pem.EncodeToMemory(block))
		if err != nil {
			return nil, err
		}
		key, err := newPublicKey(parsed)
		if err != nil {
			return nil, err
		}
		keys = append(keys, key)
	}
	if len(keys) == 0 {
		return nil, fmt.Errorf("%w; expected a PEM block", ErrNoPublicKey)
	}
	return keys, nil
}

// pemBlocks fails on a damaged block, which pem.Decode would pass over.
func pemBlocks(text []byte) ([]*pem.Block, error) {
	text = bytes.ReplaceAll(text, []byte("\ufeff"), nil)
	var blocks []*pem.Block
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		blocks = append(blocks, block)
	}
	if len(blocks) != bytes.Count(text, []byte("-----BEGIN ")) {
		return nil, errors.New("a PEM block is damaged, indented or of another format")
	}
	return blocks, nil
}

// ID returns the key's fingerprint.
func (k *PublicKey) ID() KeyID { return k.id }

// PEM returns the key as cosign and OpenSSL read it, or an OpenPGP key in its armor.
func (k *PublicKey) PEM() []byte {
	if _, ok := k.verifier.(openPGPKey); ok {
		return armored("PGP PUBLIC KEY BLOCK", k.der)
	}
	return cryptoutils.PEMEncode(cryptoutils.PublicKeyPEMType, k.der)
}

// Signed reports whether sig is this key's signature of payload.
func (k *PublicKey) Signed(payload, sig []byte) bool {
	return k.verifier.VerifySignature(bytes.NewReader(sig), bytes.NewReader(payload)) == nil
}

// A PrivateKey is a [Signer] held in memory.
type PrivateKey struct {
	key    crypto.PrivateKey
	signer signature.Signer
	public *PublicKey
}

// GenerateKey makes an ECDSA P-256 key.
func GenerateKey() (*PrivateKey, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	return newPrivateKey(key)
}

func newPrivateKey(key crypto.PrivateKey) (*PrivateKey, error) {
	signer, err := signature.LoadDefaultSigner(key)
	if err != nil {
		return nil, err
	}
	half, err := signer.PublicKey()
	if err != nil {
		return nil, err
	}
	public, err := newPublicKey(half)
	if err != nil {
		return nil, err
	}
	return &PrivateKey{key, signer, public}, nil
}

// ParsePrivateKey reads the first private key in PEM text: a plain one, or one
// that cosign encrypted with password.
func ParsePrivateKey(text []byte, password string) (*PrivateKey, error) {
	blocks, err := pemBlocks(text)
	if err != nil {
		return nil, err
	}
	for _, block := range blocks {
		if !strings.HasSuffix(block.Type, "PRIVATE KEY") {
			continue
		}
		givePassword := cryptoutils.StaticPasswordFunc([]byte(password))
		key, err := cryptoutils.UnmarshalPEMToPrivateKey(pem.EncodeToMemory(block), givePassword)
		if err != nil && strings.HasPrefix(block.Type, "ENCRYPTED ") {
			return nil, fmt.Errorf("%w; a cosign key takes its password from COSIGN_PASSWORD", err)
		}
		if err != nil {
			return nil, err
		}
		return newPrivateKey(key)
	}
	return nil, fmt.Errorf("%w; expected a PEM block, in PKCS #8 or as cosign writes it", ErrNoPrivateKey)
}

// LoadPrivateKey reads the key at ref, which is a file or env://VARIABLE. As in
// cosign, the password of an encrypted key is in COSIGN_PASSWORD.
func LoadPrivateKey(ref string) (*PrivateKey, error) {
	text, err := readKey(ref)
	if err != nil {
		return nil, err
	}
	key, err := ParsePrivateKey(text, os.Getenv("COSIGN_PASSWORD"))
	if err != nil {
		return nil, fmt.Errorf("key %s: %w", ref, err)
	}
	return key, nil
}

// LoadPublicKeys reads the keys at ref, which is a file or env://VARIABLE.
func LoadPublicKeys(ref string) ([]*PublicKey, error) {
	text, err := readKey(ref)
	if err != nil {
		return nil, err
	}
	keys, err := ParsePublicKeys(text)
	if err != nil {
		return nil, fmt.Errorf("key %s: %w", ref, err)
	}
	return keys, nil
}

func readKey(ref string) ([]byte, error) {
	if strings.Contains(ref, "-----BEGIN") { // an error that quoted ref would log the key
		return nil, errors.New("a key's text was given in place of its location; use a file or env://VARIABLE")
	}
	name, ok := strings.CutPrefix(ref, "env://")
	if !ok {
		return limited.ReadFile(ref, limited.Text)
	}
	text := os.Getenv(name)
	if text == "" {
		return nil, fmt.Errorf("key %s: the variable is unset or empty", ref)
	}
	return []byte(text), nil
}

// Public returns the key's public half.
func (k *PrivateKey) Public() *PublicKey { return k.public }

// PEM returns the key as unencrypted PKCS #8.
func (k *PrivateKey) PEM() ([]byte, error) { return cryptoutils.MarshalPrivateKeyToPEM(k.key) }

// Sign signs the exact bytes of payload.
func (k *PrivateKey) Sign(payload []byte) (Signature, error) { return k.signFile(sectionOf(payload)) }

func (k *PrivateKey) signFile(payload *io.SectionReader) (Signature, error) {
	sig, err := k.signer.SignMessage(payload)
	if err != nil {
		return Signature{}, fmt.Errorf("sign with key %s: %w", k.public.id.Short(), err)
	}
	return Signature{KeyID: k.public.id, Sig: sig}, nil
}

func sectionOf(data []byte) *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))
}

// SignFile signs a payload that may not fit in memory, if the signer is one of this package's.
func SignFile(signer Signer, payload *io.SectionReader) (Signature, error) {
	if own, isOwn := signer.(interface {
		signFile(*io.SectionReader) (Signature, error)
	}); isOwn {
		return own.signFile(payload)
	}
	whole, err := io.ReadAll(payload)
	if err != nil {
		return Signature{}, err
	}
	return signer.Sign(whole)
}
