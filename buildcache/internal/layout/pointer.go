package layout

import (
	"errors"
	"fmt"
	"slices"

	json "github.com/go-json-experiment/json/v1"

	"rcache/verify"
)

const (
	// LargestPointer is the most bytes that a pointer may have.
	LargestPointer = 16 << 20
	mostSignatures = 256
)

// A Pointer commits an entry. Its payload is the manifest.
type Pointer struct {
	Payload    []byte             `json:"payload"`
	Signatures []verify.Signature `json:"signatures"`

	// Deltas is an unsigned hint. It is parsed apart, so that a wrong one does no harm to the entry.
	Deltas json.RawMessage `json:"deltas,omitempty"`
}

// ParsePointer reads a stored pointer. It checks no signature.
func ParsePointer(data []byte) (Pointer, error) {
	var p Pointer
	err := json.Unmarshal(data, &p)
	switch {
	case err != nil:
		return Pointer{}, err
	case len(p.Payload) == 0:
		return Pointer{}, errors.New("it has no manifest")
	case len(p.Signatures) > mostSignatures:
		return Pointer{}, fmt.Errorf("it has over %d signatures", mostSignatures)
	}
	return p, nil
}

// Encode returns the pointer as it is stored.
func (p Pointer) Encode() ([]byte, error) {
	data, err := json.Marshal(p)
	if len(data) > LargestPointer || len(p.Signatures) > mostSignatures {
		return nil, fmt.Errorf("a pointer holds at most %d bytes and %d signatures", LargestPointer, mostSignatures)
	}
	return data, err
}

// Set adds a signature, in place of any other by its signer.
func (p *Pointer) Set(s verify.Signature) {
	p.Signatures = slices.DeleteFunc(p.Signatures, func(old verify.Signature) bool { return old.KeyID == s.KeyID })
	p.Signatures = append(p.Signatures, s)
}

// Merge adds the signatures of the signers that the pointer lacks, and reports whether there were any.
func (p *Pointer) Merge(signatures []verify.Signature) bool {
	before := len(p.Signatures)
	for _, s := range signatures {
		if !slices.ContainsFunc(p.Signatures, func(old verify.Signature) bool { return old.KeyID == s.KeyID }) {
			p.Signatures = append(p.Signatures, s)
		}
	}
	return len(p.Signatures) > before
}
