// Package keyless verifies sigstore bundles offline. It is apart from package
// verify because of the size of its dependencies.
package keyless

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/sigstore/sigstore-go/pkg/bundle"
	"github.com/sigstore/sigstore-go/pkg/root"
	sigstore "github.com/sigstore/sigstore-go/pkg/verify"

	"rcache/internal/disk/limited"
	"rcache/verify"
)

// An Authority is a sigstore instance, as its trusted root describes it.
type Authority struct {
	verifier *sigstore.Verifier
}

var _ verify.Authority = (*Authority)(nil)

// Load reads a trusted_root.json. A bundle must then hold a certificate by one of
// its authorities, a signed time at which that was valid, and proof of entry in a
// transparency log and a certificate log, if the root names any.
func Load(file string) (*Authority, error) {
	text, err := limited.ReadFile(file, limited.Text)
	if err != nil {
		return nil, err
	}
	trusted, err := root.NewTrustedRootFromJSON(bytes.TrimPrefix(text, []byte("\ufeff")))
	if err != nil {
		return nil, fmt.Errorf("%s is not a sigstore trusted root: %w", file, err)
	}
	options := []sigstore.VerifierOption{sigstore.WithObserverTimestamps(1)}
	if len(trusted.RekorLogs()) > 0 {
		options = append(options, sigstore.WithTransparencyLog(1))
	}
	if len(trusted.CTLogs()) > 0 {
		options = append(options, sigstore.WithSignedCertificateTimestamps(1))
	}
	verifier, err := sigstore.NewVerifier(trusted, options...)
	if err != nil {
		return nil, err
	}
	return &Authority{verifier}, nil
}

// Verify implements [verify.Authority]. It makes no connection.
func (a *Authority) Verify(payload, text []byte, who verify.Identity) error {
	var b bundle.Bundle
	if err := b.UnmarshalJSON(text); err != nil {
		return err
	}
	// An attestation names the payload too, but may say anything about it, such as that it failed a scan.
	if b.GetMessageSignature() == nil {
		return errors.New("the bundle is an attestation, and not from `cosign sign-blob`")
	}
	identity, err := sigstore.NewShortCertificateIdentity(who.Issuer, "", who.Subject, "")
	if err != nil {
		return err
	}
	artifact := sigstore.WithArtifact(bytes.NewReader(payload))
	_, err = a.verifier.Verify(&b, sigstore.NewPolicy(artifact, sigstore.WithCertificateIdentity(identity)))
	return err
}
