package verify

import (
	"cmp"
	"fmt"
	"slices"
)

// A Quorum asks for the signatures of several signers out of a list.
type Quorum struct {
	Keys       []*PublicKey
	Identities []TrustedIdentity
	Threshold  int    // how many different signers; at least 1
	Source     string // who asks for it, for messages
}

// check returns the quorum's signers that signed, if they are enough.
func (q Quorum) check(payload []byte, t tally) ([]KeyID, error) {
	proven, unproven := q.provenIdentities(payload, t.keyless)
	signers := append(t.among(q.Keys), proven...)
	needed := max(q.Threshold, 1)
	source := cmp.Or(q.Source, "the policy")
	if len(signers) >= needed {
		return signers, nil
	}
	if unproven != nil {
		return nil, unproven
	}
	strangers := slices.Concat(t.unknown, t.good)
	switch {
	case len(signers) > 0 && len(t.revoked) > 0:
		return nil, fmt.Errorf("%w: %s asks for %d, and it has only %s beside the %w %s",
			ErrTooFewSigners, source, needed, listIDs(signers), ErrRevokedKey, listIDs(t.revoked))
	case len(signers) > 0:
		return nil, fmt.Errorf("%w: %s asks for %d, and it has only %s",
			ErrTooFewSigners, source, needed, listIDs(signers))
	case len(t.revoked) > 0:
		return nil, t.refusal()
	case len(t.keyless) > 0:
		return nil, fmt.Errorf("signed by %w, that of the identity %s, which %s does not list",
			ErrUnknownKey, t.keyless[0].Identity, source)
	case len(strangers) > 0:
		return nil, fmt.Errorf("signed by %w %s, which %s does not list", ErrUnknownKey, listIDs(strangers), source)
	}
	return nil, fmt.Errorf("%w, and %s asks for %d", ErrUnsigned, source, needed)
}

// provenIdentities counts each trusted identity once, and each signer for one of
// them only. A bundle that fails is not fatal, as a bad signature by a key is:
// the cause may be a trusted root that is out of date.
func (q Quorum) provenIdentities(payload []byte, keyless []Signature) (signers []KeyID, unproven error) {
	// Exact names choose first, so that a pattern does not take a signer who has a place of their own.
	for _, exact := range []bool{true, false} {
		for _, trusted := range q.Identities {
			if exact != (trusted.Pattern == nil) {
				continue
			}
			for _, s := range keyless {
				if !trusted.covers(s.Identity) || slices.Contains(signers, s.KeyID) {
					continue
				}
				err := trusted.Authority.Verify(payload, s.Bundle, s.Identity)
				if err == nil {
					signers = append(signers, s.KeyID)
					break
				}
				unproven = fmt.Errorf("%w by the identity %s: %w", ErrBadSignature, s.Identity, err)
			}
		}
	}
	return signers, unproven
}
