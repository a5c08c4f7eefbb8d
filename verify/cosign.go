package verify

import (
	"bytes"
	"crypto/x509"
	"encoding/asn1"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"

	json "github.com/go-json-experiment/json/v1"
	"github.com/sigstore/sigstore/pkg/cryptoutils"
)

// cosignOutput has the parts of a sigstore bundle that say who signed.
type cosignOutput struct {
	MessageSignature     struct{ Signature []byte }
	VerificationMaterial struct {
		Certificate          rawCertificate
		X509CertificateChain struct{ Certificates []rawCertificate }
	}
	Base64Signature []byte // in the bundles of cosign 2
}

type rawCertificate struct{ RawBytes []byte }

// ParseSignature reads what `cosign sign-blob` made of payload: a signature in base64,
// or a bundle. One made with a key does not name it, so it must be by one of keys.
// A keyless one is not verified here; that is for [Policy.Check].
func ParseSignature(text, payload []byte, keys []*PublicKey) (Signature, error) {
	text = bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\ufeff")))
	sig, err := base64.StdEncoding.AppendDecode(nil, text)
	if err != nil {
		var out cosignOutput
		_ = json.Unmarshal(text, &out) // what is no bundle has no signature in it
		material := out.VerificationMaterial
		for _, leaf := range append(material.X509CertificateChain.Certificates, material.Certificate) {
			if leaf.RawBytes != nil {
				who, err := certifiedIdentity(leaf.RawBytes)
				return Signature{KeyID: who.ID(), Identity: who, Bundle: text}, err
			}
		}
		sig = slices.Concat(out.MessageSignature.Signature, out.Base64Signature)
	}
	if len(sig) == 0 {
		return Signature{}, errors.New("this is neither a signature in base64 nor a bundle of `cosign sign-blob`")
	}
	for _, key := range keys {
		if key.Signed(payload, sig) {
			return Signature{KeyID: key.id, Sig: sig}, nil
		}
	}
	return Signature{}, fmt.Errorf(
		"signed by %w, or for other bytes than these; trust the signer's public key first", ErrUnknownKey)
}

// The extensions in which Fulcio names the issuer: as bare text at first, and later in DER.
var (
	issuerTextOID = asn1.ObjectIdentifier{1, 3, 6, 1, 4, 1, 57264, 1, 1}
	issuerOID     = asn1.ObjectIdentifier{1, 3, 6, 1, 4, 1, 57264, 1, 8}
)

func certifiedIdentity(der []byte) (who Identity, err error) {
	certificate, err := x509.ParseCertificate(der)
	if err != nil {
		return who, fmt.Errorf("the bundle's certificate: %w", err)
	}
	for _, extension := range certificate.Extensions {
		if extension.Id.Equal(issuerOID) {
			_, err = asn1.Unmarshal(extension.Value, &who.Issuer)
		} else if extension.Id.Equal(issuerTextOID) && who.Issuer == "" {
			who.Issuer = string(extension.Value)
		}
	}
	names := cryptoutils.GetSubjectAlternateNames(certificate)
	if err != nil || who.Issuer == "" || len(names) == 0 {
		return who, errors.New("the bundle's certificate names no subject and issuer")
	}
	who.Subject = names[0]
	return who, nil
}
