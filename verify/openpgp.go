package verify

import (
	"bytes"
	"crypto"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/clearsign"
	pgperrors "github.com/ProtonMail/go-crypto/openpgp/errors"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
	"github.com/sigstore/sigstore/pkg/signature"
)

const (
	armorStart      = "-----BEGIN PGP "
	clearsignedHead = armorStart + "SIGNED MESSAGE-----"
)

// An openPGPKey is a primary key with its subkeys. Its [PublicKey] has the fingerprint as its id.
type openPGPKey struct{ *openpgp.Entity }

// ParseFingerprint reads an OpenPGP key's 40 hex digits, as GnuPG prints them.
func ParseFingerprint(text string) (KeyID, bool) {
	const fingerprintSize = 20
	sum, err := hex.DecodeString(strings.ReplaceAll(strings.TrimPrefix(text, "0x"), " ", ""))
	return KeyID(hex.EncodeToString(sum)), err == nil && len(sum) == fingerprintSize
}

// isOpenPGP tells armor, and the first packet of a binary key, from PEM text.
func isOpenPGP(text []byte) bool {
	if bytes.Contains(text, []byte(armorStart)) {
		return true
	}
	_, err := packet.Read(bytes.NewReader(text))
	return err == nil && !bytes.Contains(text, []byte("-----BEGIN "))
}

// ParseOpenPGPKeys returns every public key in what `gpg --export` writes, armored or not.
func ParseOpenPGPKeys(text []byte) ([]*PublicKey, error) {
	entities, err := readEntities(text)
	if err != nil {
		return nil, fmt.Errorf("it is not an OpenPGP public key: %w", err)
	}
	var keys []*PublicKey
	for _, entity := range entities {
		if entity.PrivateKey != nil {
			return nil, errors.New("this is a private key; give its public half, which `gpg --export --armor` prints")
		}
		key := ownKeyIn(entity.PrimaryKey)
		if key == nil {
			var packets bytes.Buffer
			if err := entity.Serialize(&packets); err != nil {
				return nil, err
			}
			id := KeyID(hex.EncodeToString(entity.PrimaryKey.Fingerprint))
			key = &PublicKey{id: id, der: packets.Bytes(), verifier: openPGPKey{entity}}
		}
		keys = append(keys, key)
	}
	if len(keys) == 0 {
		return nil, errors.New("no OpenPGP public key found")
	}
	return keys, nil
}

func readEntities(text []byte) (all openpgp.EntityList, err error) {
	blocks := bytes.Split(text, []byte("-----BEGIN "))[1:]
	if len(blocks) == 0 {
		return openpgp.ReadKeyRing(bytes.NewReader(text))
	}
	for _, block := range blocks {
		entities, err := openpgp.ReadArmoredKeyRing(strings.NewReader("-----BEGIN " + string(block)))
		if err != nil {
			return nil, err
		}
		all = append(all, entities...)
	}
	return all, nil
}

// armored has the checksum, without which GnuPG 2.2 fails on some lengths.
func armored(kind string, packets []byte) []byte {
	var text bytes.Buffer
	w, _ := armor.Encode(&text, kind, nil) // a buffer takes all
	_, _ = w.Write(packets)
	_ = w.Close()
	return append(text.Bytes(), '\n')
}

// Fingerprint returns the key's OpenPGP fingerprint, or "" if it has no such form.
func (k *PublicKey) Fingerprint() KeyID {
	if _, ok := k.verifier.(openPGPKey); ok {
		return k.id
	}
	if public, err := k.asOpenPGP(); err == nil {
		return KeyID(hex.EncodeToString(public.Fingerprint))
	}
	return ""
}

// Owner returns the name and address that an OpenPGP key claims, or "".
func (k *PublicKey) Owner() string {
	if key, ok := k.verifier.(openPGPKey); ok && key.PrimaryIdentity() != nil {
		return key.PrimaryIdentity().Name
	}
	return ""
}

// PublicKey implements sigstore's verifier.
func (k openPGPKey) PublicKey(...signature.PublicKeyOption) (crypto.PublicKey, error) {
	return k.PrimaryKey.PublicKey, nil
}

// VerifySignature implements sigstore's verifier. sig is one signature packet.
// As with GnuPG, a signature outlives the expiry of its key.
func (k openPGPKey) VerifySignature(sig, message io.Reader, _ ...signature.VerifyOption) error {
	const clockSkew = 24 * time.Hour
	config := &packet.Config{Time: func() time.Time { return time.Now().Add(clockSkew) }}
	made, _, err := openpgp.VerifyDetachedSignature(openpgp.EntityList{k.Entity}, message, sig, config)
	if errors.Is(err, pgperrors.ErrKeyExpired) && k.wasValid(made) {
		return nil
	}
	return err
}

func (k openPGPKey) wasValid(sig *packet.Signature) bool {
	own, _ := k.PrimarySelfSignature()
	if k.PrimaryKey.KeyExpired(own, sig.CreationTime) {
		return false
	}
	return !slices.ContainsFunc(k.issuers(sig), func(key openpgp.Key) bool {
		return key.PublicKey.KeyExpired(key.SelfSignature, sig.CreationTime)
	})
}

func (k openPGPKey) issuers(sig *packet.Signature) []openpgp.Key {
	return openpgp.EntityList{k.Entity}.KeysById(*sig.IssuerKeyId)
}

// A Clearsigned is the content of an OpenPGP cleartext message.
type Clearsigned struct {
	Text    []byte
	Made    time.Time // of the latest signature by a known key; zero if there is none
	Signers []KeyID   // as [Policy.Check] returns them
}

// UnverifiedText returns what a message claims, whether it is clearsigned or not.
func UnverifiedText(message []byte) []byte {
	if block, _ := clearsign.Decode(message); block != nil {
		return block.Plaintext
	}
	return message
}

// OpenClearsigned is [Policy.Check] for an OpenPGP cleartext message. It returns
// only the text that the signatures cover. Any other message counts as unsigned.
func (p Policy) OpenClearsigned(message []byte) (*Clearsigned, error) {
	if !bytes.Contains(message, []byte(clearsignedHead)) {
		if _, err := p.Check(message, nil); errors.Is(err, ErrUnsigned) {
			return nil, fmt.Errorf("%w: push it again with a key, "+
				"or set `signed: false` for this one cache in rcache.yaml or mirrors.yaml", ErrUnsigned)
		} else if err != nil {
			return nil, err
		}
		return &Clearsigned{Text: message}, nil
	}
	block, rest := clearsign.Decode(message)
	if block == nil || !bytes.HasPrefix(message, []byte(clearsignedHead)) || len(bytes.TrimSpace(rest)) > 0 {
		return nil, fmt.Errorf("%w: the message is cut short, or has text outside its signed part", ErrBadSignature)
	}
	sigs, err := readSignatures(block.ArmoredSignature.Body)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrBadSignature, err)
	}
	opened := &Clearsigned{Text: block.Plaintext}
	p = p.withOpenPGP(sigs)
	var signatures []Signature
	for _, sig := range sigs {
		var stored bytes.Buffer
		if err := sig.Serialize(&stored); err != nil {
			return nil, fmt.Errorf("%w: %w", ErrBadSignature, err)
		}
		id, known := p.signerOf(sig)
		if known && sig.CreationTime.After(opened.Made) {
			opened.Made = sig.CreationTime.UTC()
		}
		signatures = append(signatures, Signature{KeyID: id, Sig: stored.Bytes()})
	}
	if opened.Signers, err = p.Check(block.Bytes, signatures); err != nil {
		return nil, err
	}
	return opened, nil
}

func readSignatures(r io.Reader) (sigs []*packet.Signature, err error) {
	const mostSignatures = 16
	for packets := packet.NewReader(r); len(sigs) <= mostSignatures; {
		next, err := packets.Next()
		sig, isSignature := next.(*packet.Signature)
		switch {
		case errors.Is(err, io.EOF):
			return sigs, nil
		case err != nil:
			return nil, err
		case !isSignature || sig.IssuerKeyId == nil || sig.SigType != packet.SigTypeText:
			return nil, errors.New("it is not a signature of a text by a named key")
		case sig.Hash == crypto.SHA1 || sig.Hash == crypto.MD5 || sig.Hash == crypto.RIPEMD160:
			return nil, fmt.Errorf("it uses %v, which can be forged", sig.Hash)
		}
		sigs = append(sigs, sig)
	}
	return nil, fmt.Errorf("there are over %d", mostSignatures)
}

// signerOf returns the id under which the policy knows a signature's maker, or else its fingerprint.
func (p Policy) signerOf(sig *packet.Signature) (id KeyID, known bool) {
	issuer := fmt.Sprintf("%016x", *sig.IssuerKeyId)
	for _, id := range p.Revoked {
		if strings.HasSuffix(string(id), issuer) || claimsID(sig, id) {
			return id, false
		}
	}
	for _, key := range p.Keys() {
		if pgp, ok := key.verifier.(issuing); ok && pgp.issued(sig) {
			return key.id, true
		}
	}
	if len(sig.IssuerFingerprint) > 0 {
		return KeyID(hex.EncodeToString(sig.IssuerFingerprint)), false
	}
	return KeyID(issuer), false
}

// An issuing verifier can tell whether a signature claims to be its own.
type issuing interface{ issued(*packet.Signature) bool }

func (k openPGPKey) issued(sig *packet.Signature) bool { return len(k.issuers(sig)) > 0 }

// withOpenPGP returns the policy with rcache's own keys in their OpenPGP form.
// The keys behind sigs whose owners have revoked them count as revoked.
func (p Policy) withOpenPGP(sigs []*packet.Signature) Policy {
	convert := func(keys []*PublicKey) []*PublicKey {
		keys = slices.Clone(keys)
		for i, key := range keys {
			if pgp, ok := key.verifier.(openPGPKey); ok {
				if slices.ContainsFunc(sigs, pgp.disowns) {
					p.Revoked = append(slices.Clip(p.Revoked), key.id)
				}
			} else if public, err := key.asOpenPGP(); err == nil {
				keys[i] = &PublicKey{id: key.id, verifier: ownOpenPGPKey{key.verifier, public}}
			}
		}
		return keys
	}
	trusted, sufficient, quorums := convert(p.Trusted), convert(p.sufficient), slices.Clone(p.Quorums)
	for i := range quorums {
		quorums[i].Keys = convert(quorums[i].Keys)
	}
	p.Trusted, p.sufficient, p.Quorums = trusted, sufficient, quorums
	return p
}

func (k openPGPKey) disowns(sig *packet.Signature) bool {
	now := time.Now()
	return slices.ContainsFunc(k.issuers(sig), func(key openpgp.Key) bool { return k.Revoked(now) || key.Revoked(now) })
}
