package verify_test

import (
	"errors"
	"regexp"
	"testing"

	"rcache/verify"
)

// A notary takes a bundle that is the signer's name for proof.
type notary struct{}

func (notary) Verify(_, bundle []byte, who verify.Identity) error {
	if string(bundle) != who.Subject {
		return errors.New("the certificate is another's")
	}
	return nil
}

func TestQuorumCountsEachSignerOnce(t *testing.T) {
	payload := []byte("manifest")
	alice, bob, gone, stranger := newKey(t), newKey(t), newKey(t), newKey(t)
	a, b := sign(t, alice, payload), sign(t, bob, payload)
	revoked, other := sign(t, gone, payload), sign(t, stranger, payload)
	keyless := func(issuer, subject, proof string) verify.Signature {
		who := verify.Identity{Issuer: issuer, Subject: subject}
		return verify.Signature{KeyID: who.ID(), Identity: who, Bundle: []byte(proof)}
	}
	lead, fired := keyless("ci", "lead", "lead"), keyless("ci", "fired", "fired")
	job, otherJob := keyless("ci", "job", "job"), keyless("ci", "job2", "job2")
	renamed := fired
	renamed.KeyID = job.KeyID
	policy := verify.Policy{
		Trusted:       []*verify.PublicKey{stranger.Public()},
		Revoked:       []verify.KeyID{revoked.KeyID, fired.KeyID},
		AllowUnsigned: true,
		Quorums: []verify.Quorum{{
			Threshold: 2, Keys: []*verify.PublicKey{alice.Public(), alice.Public(), bob.Public(), gone.Public()},
			Identities: []verify.TrustedIdentity{
				{Identity: verify.Identity{Issuer: "ci"}, Pattern: regexp.MustCompile(".*"), Authority: notary{}},
				{Identity: lead.Identity, Authority: notary{}},
			},
		}},
	}
	type signatures = []verify.Signature
	for name, c := range map[string]struct {
		signatures signatures
		want       error
	}{
		"two keys":                    {signatures{a, b}, nil},
		"a key and an identity":       {signatures{a, job}, nil},
		"a name and a pattern":        {signatures{lead, job}, nil},
		"enough beside a bad bundle":  {signatures{a, b, keyless("ci", "job", "forged")}, nil},
		"one key twice":               {signatures{a, sign(t, alice, payload)}, verify.ErrTooFewSigners},
		"one identity in two places":  {signatures{lead, lead}, verify.ErrTooFewSigners},
		"two matches of a pattern":    {signatures{job, otherJob}, verify.ErrTooFewSigners},
		"a key trusted elsewhere":     {signatures{a, other}, verify.ErrTooFewSigners},
		"a revoked key":               {signatures{a, revoked}, verify.ErrRevokedKey},
		"a revoked identity":          {signatures{a, fired}, verify.ErrRevokedKey},
		"the same under another's id": {signatures{a, renamed}, verify.ErrTooFewSigners},
		"another issuer":              {signatures{keyless("elsewhere", "lead", "lead")}, verify.ErrUnknownKey},
		"a borrowed name":             {signatures{a, keyless("ci", "lead", "job")}, verify.ErrBadSignature},
		"none":                        {nil, verify.ErrUnsigned},
	} {
		if _, err := policy.Check(payload, c.signatures); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
	_, err := policy.Accepting(gone.Public()).Check(payload, signatures{revoked})
	if !errors.Is(err, verify.ErrRevokedKey) {
		t.Errorf("a revoked key was accepted by name: %v", err)
	}
	policy.Revoked = []verify.KeyID{alice.Public().Fingerprint()}
	if _, err := policy.Check(payload, signatures{a, b}); !errors.Is(err, verify.ErrRevokedKey) {
		t.Errorf("a key that was revoked by its fingerprint: %v", err)
	}
}
