package verify

import json "github.com/go-json-experiment/json/v1"

// A Signature is one signer's signature of a payload's exact bytes. Sig, in
// base64 as JSON has it, is what `cosign verify-blob --signature` takes.
type Signature struct {
	KeyID KeyID  `json:"keyid"`
	Sig   []byte `json:"sig,omitempty"`

	// A keyless signature has, in place of Sig, a sigstore bundle and the
	// identity that this claims to prove. KeyID is then the identity's.
	Identity Identity        `json:"identity,omitzero"`
	Bundle   json.RawMessage `json:"bundle,omitempty"`

	later map[string]json.RawMessage // the fields of later releases, which are written back
}

// Keyless reports whether the signer is Identity. Beside a key's signature, nothing vouches for that field.
func (s Signature) Keyless() bool { return s.Bundle != nil && s.KeyID == s.Identity.ID() }

// signatureFields is a Signature without its methods.
type signatureFields Signature

// UnmarshalJSON keeps the fields that it does not know.
func (s *Signature) UnmarshalJSON(text []byte) error {
	if err := json.Unmarshal(text, &s.later); err != nil {
		return err
	}
	for _, known := range []string{"keyid", "sig", "identity", "bundle"} {
		delete(s.later, known)
	}
	return json.Unmarshal(text, (*signatureFields)(s))
}

// MarshalJSON writes all the fields that were read.
func (s Signature) MarshalJSON() ([]byte, error) {
	known, err := json.Marshal(signatureFields(s))
	if err != nil || len(s.later) == 0 {
		return known, err
	}
	later, err := json.Marshal(s.later)
	if err != nil {
		return nil, err
	}
	known[len(known)-1] = ','
	return append(known, later[1:]...), nil
}
