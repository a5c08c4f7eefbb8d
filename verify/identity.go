package verify

import (
	"fmt"
	"regexp"
)

// An Identity is a keyless signer: an account or a workflow, as the OpenID
// Connect provider Issuer names it.
type Identity struct {
	Issuer  string `json:"issuer"`
	Subject string `json:"subject"`
}

// ID returns what stands for the identity wherever a key's id would, as in a revocation.
func (i Identity) ID() KeyID { return KeyID(Sum([]byte(i.Issuer + "\n" + i.Subject)).Hex()) }

// String quotes both names, since a signature may claim any.
func (i Identity) String() string { return fmt.Sprintf("%+.200q of %+.200q", i.Subject, i.Issuer) }

// An Authority checks sigstore bundles. Package keyless has one.
type Authority interface {
	// Verify returns nil if bundle proves that who signed payload.
	Verify(payload, bundle []byte, who Identity) error
}

// A TrustedIdentity is one keyless signer of a [Quorum].
type TrustedIdentity struct {
	Identity
	// Pattern, if set, stands for Subject. All subjects that it matches count as one signer.
	Pattern   *regexp.Regexp
	Authority Authority
}

func (t TrustedIdentity) covers(who Identity) bool {
	if t.Pattern != nil {
		return who.Issuer == t.Issuer && t.Pattern.MatchString(who.Subject)
	}
	return who == t.Identity
}
