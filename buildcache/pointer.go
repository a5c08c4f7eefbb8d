package buildcache

import (
	json "github.com/go-json-experiment/json/v1"

	"rcache/buildcache/internal/layout"
	"rcache/verify"
)

// signManifest returns a pointer, which has no signature if signer is nil.
func signManifest(m *Manifest, signer verify.Signer) ([]byte, error) {
	payload, err := json.Marshal(m)
	if err != nil {
		return nil, err
	}
	pointer := layout.Pointer{Payload: payload, Signatures: []verify.Signature{}}
	if signer != nil {
		signature, err := signer.Sign(payload)
		if err != nil {
			return nil, err
		}
		pointer.Set(signature)
	}
	return pointer.Encode()
}

// OpenPointer is the one way from a pointer in a cache to a manifest that may be acted on.
func OpenPointer(data []byte, want Ref, policy verify.Policy) (*Manifest, error) {
	pointer, err := layout.ParsePointer(data)
	if err != nil {
		return nil, damaged(err)
	}
	if _, err := policy.Check(pointer.Payload, pointer.Signatures); err != nil {
		return nil, err
	}
	manifest, err := parseManifest(pointer.Payload)
	if err != nil {
		return nil, err
	}
	return manifest, manifest.check(want)
}

// ClaimedManifest returns what a pointer says, whoever has signed it. It is for
// a pointer that passed [OpenPointer] before it was kept.
func ClaimedManifest(data []byte) (*Manifest, error) {
	pointer, err := layout.ParsePointer(data)
	if err != nil {
		return nil, damaged(err)
	}
	return parseManifest(pointer.Payload)
}

func parseManifest(payload []byte) (*Manifest, error) {
	var manifest Manifest
	if err := json.Unmarshal(payload, &manifest); err != nil {
		return nil, damaged(err)
	}
	return &manifest, nil
}

// Payload returns the exact bytes of the manifest, which signatures cover.
// Their digest names one build of the entry's hash, whoever has signed it.
func (e *Entry) Payload() []byte {
	pointer, _ := layout.ParsePointer(e.Pointer) // it was parsed when the entry was read
	return pointer.Payload
}

// Signatures returns all that the entry carries, those of unknown signers too.
func (e *Entry) Signatures() []verify.Signature {
	pointer, _ := layout.ParsePointer(e.Pointer) // it was parsed when the entry was read
	return pointer.Signatures
}
