package verify

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"io"
	"slices"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"
	pgpecdsa "github.com/ProtonMail/go-crypto/openpgp/ecdsa"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
	"github.com/sigstore/sigstore/pkg/signature"
)

// A signing key is also an OpenPGP key: the same numbers, with this time of
// creation, so that the fingerprint follows from the public key alone. Trust and
// revocation then cover both forms, and there is no second secret to keep.
const ownKeyCreated = 1577836800 // 2020-01-01; changing it changes every fingerprint

// idNotation names the signer's id in a signature. A revoked key may be known by nothing else.
const idNotation = "keyid@rcache"

func claimsID(sig *packet.Signature, id KeyID) bool {
	return slices.ContainsFunc(sig.Notations, func(n *packet.Notation) bool {
		return n.Name == idNotation && KeyID(n.Value) == id
	})
}

func (k *PublicKey) asOpenPGP() (*packet.PublicKey, error) {
	public, err := k.verifier.PublicKey()
	if err != nil {
		return nil, err
	}
	switch public := public.(type) {
	case *rsa.PublicKey:
		return packet.NewRSAPublicKey(time.Unix(ownKeyCreated, 0), public), nil
	case *ecdsa.PublicKey:
		if public.Curve == elliptic.P256() {
			return p256Packet(public)
		}
	}
	return nil, fmt.Errorf("key %s has %w; Spack's format needs an ECDSA P-256 key or an RSA key",
		k.id.Short(), ErrNoOpenPGPForm)
}

// p256Packet spells the packet out, as the library does not export its curves.
func p256Packet(public *ecdsa.PublicKey) (*packet.PublicKey, error) {
	const publicKeyTag, version, pointBits = 0xc6, 4, 515
	curveOID := []byte{8, 0x2a, 0x86, 0x48, 0xce, 0x3d, 0x03, 0x01, 0x07}
	point, err := public.Bytes()
	if err != nil {
		return nil, err
	}
	body := slices.Concat(binary.BigEndian.AppendUint32([]byte{version}, ownKeyCreated),
		[]byte{byte(packet.PubKeyAlgoECDSA)}, curveOID, binary.BigEndian.AppendUint16(nil, pointBits), point)
	parsed, err := packet.Read(bytes.NewReader(append([]byte{publicKeyTag, byte(len(body))}, body...)))
	if err != nil {
		return nil, err
	}
	return parsed.(*packet.PublicKey), nil
}

// ownKeyIn undoes asOpenPGP, and returns nil for any other OpenPGP key.
func ownKeyIn(public *packet.PublicKey) *PublicKey {
	if public.CreationTime.Unix() != ownKeyCreated {
		return nil
	}
	numbers := public.PublicKey
	if point, ok := numbers.(*pgpecdsa.PublicKey); ok {
		numbers, _ = ecdsa.ParseUncompressedPublicKey(elliptic.P256(), point.MarshalPoint())
		if numbers == (*ecdsa.PublicKey)(nil) {
			return nil
		}
	}
	key, err := newPublicKey(numbers)
	if err != nil || key.Fingerprint() != KeyID(fmt.Sprintf("%x", public.Fingerprint)) {
		return nil
	}
	return key
}

// An ownOpenPGPKey checks OpenPGP signatures by a signing key.
type ownOpenPGPKey struct {
	signature.PublicKeyProvider
	public *packet.PublicKey
}

func (k ownOpenPGPKey) issued(sig *packet.Signature) bool { return *sig.IssuerKeyId == k.public.KeyId }

// VerifySignature takes one signature packet, and a message with CRLF line ends.
func (k ownOpenPGPKey) VerifySignature(stored, message io.Reader, _ ...signature.VerifyOption) error {
	sigs, err := readSignatures(stored)
	if err != nil || len(sigs) != 1 {
		return errors.Join(ErrBadSignature, err)
	}
	sum, err := sigs[0].PrepareVerify()
	if err != nil {
		return err
	}
	if _, err := io.Copy(sum, message); err != nil {
		return err
	}
	return k.public.VerifySignature(sum, sigs[0])
}

// A preimage is a SHA-256 that keeps its input. That lets any [Signer], which
// takes a message and not a digest, make the numbers of an OpenPGP signature.
type preimage struct {
	hash.Hash
	message []byte
	signer  Signer
	err     error
}

func (p *preimage) Write(data []byte) (int, error) {
	p.message = append(p.message, data...)
	return p.Hash.Write(data)
}

// Public is needed to be a crypto.Signer, and is never called.
func (p *preimage) Public() crypto.PublicKey { return nil }

// Sign signs all that was written.
func (p *preimage) Sign(io.Reader, []byte, crypto.SignerOpts) ([]byte, error) {
	var made Signature
	made, p.err = p.signer.Sign(p.message)
	return made.Sig, p.err
}

func signOpenPGP(signer Signer, public *packet.PublicKey, sig *packet.Signature, message []byte) ([]byte, error) {
	sig.PubKeyAlgo, sig.Hash, sig.IssuerKeyId = public.PubKeyAlgo, crypto.SHA256, &public.KeyId
	sum := &preimage{Hash: sha256.New(), signer: signer}
	_, _ = sum.Write(message)
	config := &packet.Config{NonDeterministicSignaturesViaNotation: new(false)}
	err := sig.Sign(sum, &packet.PrivateKey{PublicKey: *public, PrivateKey: sum}, config)
	if sum.err != nil {
		return nil, sum.err
	}
	var stored bytes.Buffer
	if err == nil {
		err = sig.Serialize(&stored)
	}
	return stored.Bytes(), err
}

func openPGPKeyOf(signer Signer) (*packet.PublicKey, error) {
	if signer.Public() == nil {
		return nil, fmt.Errorf("a keyless identity cannot make the OpenPGP signatures that Spack checks, as it has %w",
			ErrNoOpenPGPForm)
	}
	return signer.Public().asOpenPGP()
}

// CheckOpenPGP says why signer cannot make OpenPGP signatures, if it cannot.
func CheckOpenPGP(signer Signer) error {
	_, err := openPGPKeyOf(signer)
	return err
}

// ExportOpenPGP returns the signer's public key as `gpg --import` takes it.
func ExportOpenPGP(signer Signer) ([]byte, error) {
	public, err := openPGPKeyOf(signer)
	if err != nil {
		return nil, err
	}
	const userIDMark = 0xb4
	user := &packet.UserId{Id: "rcache key " + string(signer.Public().ID())}
	var certified, packets bytes.Buffer
	if err := public.SerializeForHash(&certified); err != nil {
		return nil, err
	}
	if err := public.Serialize(&packets); err != nil {
		return nil, err
	}
	if err := user.Serialize(&packets); err != nil {
		return nil, err
	}
	certified.Write(append(binary.BigEndian.AppendUint32([]byte{userIDMark}, uint32(len(user.Id))), user.Id...))
	sig := &packet.Signature{
		SigType: packet.SigTypePositiveCert, CreationTime: public.CreationTime,
		FlagsValid: true, FlagCertify: true, FlagSign: true,
	}
	stored, err := signOpenPGP(signer, public, sig, certified.Bytes())
	if err != nil {
		return nil, err
	}
	return armored(openpgp.PublicKeyType, append(packets.Bytes(), stored...)), nil
}

// Clearsign returns text as an OpenPGP cleartext message. No line of text may
// start with a dash or end in a blank, which holds for indented JSON.
func Clearsign(signer Signer, text []byte) ([]byte, error) {
	const longestLine = 19000 // GnuPG cuts longer ones
	public, err := openPGPKeyOf(signer)
	if err != nil {
		return nil, err
	}
	lines := bytes.Split(text, []byte("\n"))
	for i, line := range lines {
		endsInBlank := len(bytes.TrimRight(line, " \t\r")) < len(line)
		if len(line) > longestLine || bytes.HasPrefix(line, []byte("-")) || endsInBlank {
			return nil, fmt.Errorf("line %d cannot be clearsigned as it is: "+
				"it has over %d bytes, starts with a dash or ends in a blank", i+1, longestLine)
		}
	}
	id := &packet.Notation{Name: idNotation, Value: []byte(signer.Public().ID()), IsHumanReadable: true}
	sig := &packet.Signature{SigType: packet.SigTypeText, CreationTime: time.Now(), Notations: []*packet.Notation{id}}
	stored, err := signOpenPGP(signer, public, sig, bytes.Join(lines, []byte("\r\n")))
	if err != nil {
		return nil, err
	}
	signature := armored(openpgp.SignatureType, stored)
	return fmt.Appendf(nil, "%s\nHash: SHA256\n\n%s\n%s", clearsignedHead, text, signature), nil
}
