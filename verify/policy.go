package verify

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// The reasons for which [Policy.Check] refuses a payload.
var (
	ErrUnsigned      = errors.New("no signature")
	ErrUnknownKey    = errors.New("unknown key")
	ErrRevokedKey    = errors.New("revoked key")
	ErrBadSignature  = errors.New("bad signature")
	ErrTooFewSigners = errors.New("too few signers")
)

// These errors say that a key is not of the kind that is needed.
var (
	ErrNoPublicKey   = errors.New("no public key found")
	ErrNoPrivateKey  = errors.New("no private key found")
	ErrNoOpenPGPForm = errors.New("no OpenPGP form")
)

// A Policy says whose signatures count in one cache. The zero value accepts
// nothing.
type Policy struct {
	// Trusted has keys of which one must have signed, unless there are Quorums.
	Trusted []*PublicKey

	// Quorums take the place of Trusted. Each of them must be met.
	Quorums []Quorum

	// Revoked wins over all that is trusted.
	Revoked []KeyID

	// AllowUnsigned accepts a payload that no trusted key has signed. It does
	// not excuse a bad signature or a revoked key, and does not lift Quorums.
	AllowUnsigned bool

	sufficient []*PublicKey
}

// Accepting returns the policy under which a signature by one of keys is enough,
// whatever else p asks for, unless that key is revoked.
func (p Policy) Accepting(keys ...*PublicKey) Policy {
	p.sufficient = slices.Concat(p.sufficient, keys)
	return p
}

// AnySigner returns the policy that one of p's signers satisfies. Those who
// gather the signatures of a quorum need it.
func (p Policy) AnySigner() Policy {
	if len(p.Quorums) == 0 {
		return p
	}
	var all Quorum
	var sources []string
	for _, q := range p.Quorums {
		all.Keys, all.Identities = append(all.Keys, q.Keys...), append(all.Identities, q.Identities...)
		sources = append(sources, q.Source)
	}
	all.Source = strings.Join(sources, " or ")
	p.Quorums = []Quorum{all}
	return p
}

// Keys returns the keys whose signatures can count.
func (p Policy) Keys() []*PublicKey {
	if len(p.Quorums) == 0 {
		return slices.Concat(p.Trusted, p.sufficient)
	}
	return slices.Concat(p.AnySigner().Quorums[0].Keys, p.sufficient)
}

// Check accepts payload if enough signers that are trusted and not revoked signed
// it, and no signature that names such a key is bad. It returns the signers that
// count, which are none only under AllowUnsigned.
func (p Policy) Check(payload []byte, signatures []Signature) ([]KeyID, error) {
	t, err := p.tally(payload, signatures)
	if err != nil {
		return nil, err
	}
	if len(p.Quorums) == 0 {
		if len(t.good) > 0 || p.AllowUnsigned && len(t.revoked) == 0 {
			return t.good, nil
		}
		return nil, t.refusal()
	}
	if len(t.among(p.sufficient)) > 0 {
		return t.good, nil
	}
	signers := t.good
	for _, q := range p.Quorums {
		met, err := q.check(payload, t)
		if err != nil {
			return nil, err
		}
		signers = addNew(signers, met...)
	}
	return signers, nil
}

// A tally sorts a payload's signatures.
type tally struct {
	good, revoked, unknown []KeyID
	keyless                []Signature // not revoked, and not yet verified
}

func (p Policy) tally(payload []byte, signatures []Signature) (t tally, err error) {
	keys := p.Keys()
	for _, s := range signatures {
		i := slices.IndexFunc(keys, func(k *PublicKey) bool { return k.id == s.KeyID })
		switch {
		case slices.Contains(p.Revoked, s.KeyID), i >= 0 && p.revokesFingerprint(keys[i]):
			t.revoked = append(t.revoked, s.KeyID)
		case s.Keyless():
			t.keyless = append(t.keyless, s)
		case i < 0:
			t.unknown = append(t.unknown, s.KeyID)
		case !keys[i].Signed(payload, s.Sig):
			return t, fmt.Errorf("%w by key %s: the data changed after it was signed; "+
				"push it again from a trusted build",
				ErrBadSignature, s.KeyID.Short())
		default:
			t.good = addNew(t.good, s.KeyID)
		}
	}
	return t, nil
}

// revokesFingerprint reports whether a key is revoked under the name that it has in OpenPGP.
func (p Policy) revokesFingerprint(key *PublicKey) bool {
	return slices.ContainsFunc(p.Revoked, func(id KeyID) bool {
		return len(id) < len(key.id) && id == key.Fingerprint()
	})
}

// among returns those of keys that signed.
func (t tally) among(keys []*PublicKey) (signers []KeyID) {
	for _, key := range keys {
		if slices.Contains(t.good, key.id) {
			signers = addNew(signers, key.id)
		}
	}
	return signers
}

// refusal explains why no signature counts under a policy that has no quorum.
func (t tally) refusal() error {
	switch {
	case len(t.revoked) > 0:
		return fmt.Errorf("signed by %w %s: push it again with a key that is still trusted",
			ErrRevokedKey, listIDs(t.revoked))
	case len(t.unknown) > 0:
		return fmt.Errorf("signed by %w %s: if you trust its owner, get the public key from them and trust it",
			ErrUnknownKey, listIDs(t.unknown))
	case len(t.keyless) > 0:
		return fmt.Errorf("signed by %w, that of the identity %s: "+
			"if you trust it, list it under the cache's identities in rcache.yaml",
			ErrUnknownKey, t.keyless[0].Identity)
	}
	return fmt.Errorf("%w: sign it, push it again with a key, or allow unsigned entries for this one cache",
		ErrUnsigned)
}

func addNew(list []KeyID, ids ...KeyID) []KeyID {
	for _, id := range ids {
		if !slices.Contains(list, id) {
			list = append(slices.Clip(list), id)
		}
	}
	return list
}

func listIDs(ids []KeyID) string {
	var names []string
	for _, id := range ids[:min(len(ids), 4)] {
		names = append(names, KeyID(id.Short()).Printable())
	}
	return strings.Join(names, ", ")
}
