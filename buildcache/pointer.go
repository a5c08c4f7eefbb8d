package buildcache

import (
	"errors"
	"fmt"
	"slices"

	json "github.com/go-json-experiment/json/v1"

	"rcache/verify"
)

const (
	largestPointer = 16 << 20
	mostSignatures = 256
)

// A pointer commits an entry.
type pointer struct {
	Payload    []byte             `json:"payload"`
	Signatures []verify.Signature `json:"signatures"`
}

func parsePointer(data []byte) (pointer, error) {
	var p pointer
	err := json.Unmarshal(data, &p)
	switch {
	case err != nil:
		return pointer{}, damaged(err)
	case len(p.Payload) == 0:
		return pointer{}, damaged(errors.New("it has no manifest"))
	case len(p.Signatures) > mostSignatures:
		return pointer{}, damaged(fmt.Errorf("it has over %d signatures", mostSignatures))
	}
	return p, nil
}

func (p pointer) encode() ([]byte, error) {
	data, err := json.Marshal(p)
	if len(data) > largestPointer || len(p.Signatures) > mostSignatures {
		return nil, fmt.Errorf("a pointer holds at most %d bytes and %d signatures", largestPointer, mostSignatures)
	}
	return data, err
}

// set adds s in place of any other signature by its signer.
func (p *pointer) set(s verify.Signature) {
	p.Signatures = slices.DeleteFunc(p.Signatures, func(old verify.Signature) bool { return old.KeyID == s.KeyID })
	p.Signatures = append(p.Signatures, s)
}

// merge adds the signatures of other signers than p has.
func (p *pointer) merge(other pointer) {
	for _, s := range other.Signatures {
		if !slices.ContainsFunc(p.Signatures, func(old verify.Signature) bool { return old.KeyID == s.KeyID }) {
			p.Signatures = append(p.Signatures, s)
		}
	}
}

// signManifest returns a pointer, which has no signature if signer is nil.
func signManifest(m *Manifest, signer verify.Signer) ([]byte, error) {
	payload, err := json.Marshal(m)
	if err != nil {
		return nil, err
	}
	p := pointer{Payload: payload, Signatures: []verify.Signature{}}
	if signer != nil {
		signature, err := signer.Sign(payload)
		if err != nil {
			return nil, err
		}
		p.set(signature)
	}
	return p.encode()
}

// OpenPointer is the one way from a stored pointer, in a cache or in the record
// of an installed package, to a manifest that may be acted on.
func OpenPointer(data []byte, want Ref, policy verify.Policy) (*Manifest, error) {
	p, err := parsePointer(data)
	if err != nil {
		return nil, err
	}
	if _, err := policy.Check(p.Payload, p.Signatures); err != nil {
		return nil, err
	}
	var m Manifest
	if err := json.Unmarshal(p.Payload, &m); err != nil {
		return nil, damaged(err)
	}
	return &m, m.check(want)
}

// Payload returns the exact bytes of the manifest, which signatures cover.
func (e *Entry) Payload() []byte {
	p, _ := parsePointer(e.Pointer) // it has passed OpenPointer
	return p.Payload
}

// ManifestDigest names one build of the entry's hash, whoever has signed it.
func (e *Entry) ManifestDigest() verify.Digest { return verify.Sum(e.Payload()) }

// Signatures returns all that the entry carries, those of unknown signers too.
func (e *Entry) Signatures() []verify.Signature {
	p, _ := parsePointer(e.Pointer)
	return p.Signatures
}

// Signers returns those whose signatures count under the cache's policy.
func (e *Entry) Signers() []verify.KeyID {
	signers, _ := e.Cache.Policy.Check(e.Payload(), e.Signatures())
	return signers
}

// RefInManifest says which entry a manifest claims to describe.
func RefInManifest(manifest []byte) (Ref, error) {
	var claimed struct {
		Kind string `json:"kind"`
		Ref
	}
	if json.Unmarshal(manifest, &claimed) != nil || claimed.Kind != manifestKind || !claimed.valid() {
		return Ref{}, errors.New("this is not a manifest as `rcache signature export` writes it")
	}
	return claimed.Ref, nil
}
