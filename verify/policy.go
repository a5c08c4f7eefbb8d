package verify

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// The reasons for which [Policy.Check] refuses a payload.
var (
	ErrUnsigned     = errors.New("no signature")
	ErrUnknownKey   = errors.New("unknown key")
	ErrRevokedKey   = errors.New("revoked key")
	ErrBadSignature = errors.New("bad signature")
)

// A Policy says whose signatures count in one cache. The zero value accepts
// nothing.
type Policy struct {
	Trusted []*PublicKey
	Revoked []KeyID // wins over Trusted

	// AllowUnsigned accepts a payload that no trusted key has signed. It does
	// not excuse a bad signature or a revoked key.
	AllowUnsigned bool
}

// Check accepts payload if a trusted key that is not revoked signed it, and no
// signature that names such a key is bad. It returns the keys that signed,
// which are none only under AllowUnsigned.
func (p Policy) Check(payload []byte, signatures []Signature) ([]KeyID, error) {
	var good, revoked, unknown []KeyID
	for _, s := range signatures {
		i := slices.IndexFunc(p.Trusted, func(k *PublicKey) bool { return k.id == s.KeyID })
		switch {
		case slices.Contains(p.Revoked, s.KeyID):
			revoked = append(revoked, s.KeyID)
		case i < 0:
			unknown = append(unknown, s.KeyID)
		case !p.Trusted[i].signed(payload, s.Sig):
			return nil, fmt.Errorf("%w by key %s: the data changed after it was signed; push it again from a trusted build",
				ErrBadSignature, s.KeyID.Short())
		case !slices.Contains(good, s.KeyID):
			good = append(good, s.KeyID)
		}
	}
	switch {
	case len(good) > 0:
		return good, nil
	case len(revoked) > 0:
		return nil, fmt.Errorf("signed by %w %s: push it again with a key that is still trusted", ErrRevokedKey, listIDs(revoked))
	case p.AllowUnsigned:
		return nil, nil
	case len(unknown) > 0:
		return nil, fmt.Errorf("signed by %w %s: if you trust its owner, get the public key from them and run `rcache key trust FILE`",
			ErrUnknownKey, listIDs(unknown))
	}
	return nil, fmt.Errorf("%w: push it again with a key, or allow unsigned entries for this one cache", ErrUnsigned)
}

// listIDs escapes the ids, which nobody has vouched for.
func listIDs(ids []KeyID) string {
	var names []string
	for _, id := range ids[:min(len(ids), 4)] {
		names = append(names, strings.Trim(fmt.Sprintf("%+q", id.Short()), `"`))
	}
	return strings.Join(names, ", ")
}
