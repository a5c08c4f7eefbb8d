package buildcache

import (
	"bytes"
	"slices"

	json "github.com/go-json-experiment/json/v1"

	"rcache/buildcache/internal/layout"
	"rcache/verify"
)

// mostDeltas is how many updates back a pointer leads.
const mostDeltas = 8

// A Delta describes a blob that makes an entry's archive from an earlier one. It is a hint: no
// signature covers it, the blob may be absent, and what it makes is checked against the manifest.
type Delta struct {
	Base Ref           `json:"base"` // an entry that had the earlier archive
	From verify.Digest `json:"from"` // of that archive

	// Digest and Size are those of the blob. They are zero if the two archives are the same.
	Digest verify.Digest `json:"digest,omitzero"`
	Size   int64         `json:"size,omitzero"`
	// Head is the size of the blob's first part, which makes the entry's smaller blobs.
	Head int64 `json:"head,omitzero"`
}

func (d Delta) isWellFormed() bool {
	hasBlob := !d.Digest.IsZero()
	return layout.Ref(d.Base).IsValid() && !d.From.IsZero() &&
		hasBlob == (d.Size > 0) && 0 <= d.Head && d.Head <= d.Size
}

// Deltas returns the deltas that the entry's pointer names. The first makes the
// entry's archive, and each of the others makes the base of the one before it.
func (e *Entry) Deltas() []Delta {
	// Most pointers name none, and need not be parsed again.
	if e.IsForeign() || e.Withdrawn != "" || !bytes.Contains(e.Pointer, []byte(`"deltas"`)) {
		return nil
	}
	pointer, _ := layout.ParsePointer(e.Pointer) // it was parsed when the entry was read
	var deltas []Delta
	if json.Unmarshal(pointer.Deltas, &deltas) != nil {
		return nil
	}
	deltas = deltas[:min(len(deltas), mostDeltas)]
	// The signed sizes bound what an unsigned hint can make a reader fetch.
	const slack = 64 << 10
	isBad := func(d Delta) bool { return !d.isWellFormed() || d.Size > 2*e.storedSize()+slack }
	if i := slices.IndexFunc(deltas, isBad); i >= 0 {
		return deltas[:i]
	}
	return deltas
}

// ownDelta returns the first of an entry's deltas, which belongs to it. It reports false if that has no blob.
func ownDelta(deltas []Delta) (Delta, bool) {
	if len(deltas) == 0 {
		return Delta{}, false
	}
	return deltas[0], deltas[0].Size > 0
}

// WithDeltas returns the same entry, with the same signatures, under a pointer that names other deltas.
// It stores nothing.
func (e *Entry) WithDeltas(deltas []Delta) (*Entry, error) {
	changed := *e.plain()
	var err error
	changed.Pointer, err = withDeltas(e.Pointer, deltas)
	return &changed, err
}

func withDeltas(stored []byte, deltas []Delta) ([]byte, error) {
	pointer, err := layout.ParsePointer(stored)
	if err != nil {
		return nil, damaged(err)
	}
	pointer.Deltas = nil
	if len(deltas) > 0 {
		pointer.Deltas, err = json.Marshal(deltas[:min(len(deltas), mostDeltas)])
		if err != nil {
			return nil, err
		}
	}
	return pointer.Encode()
}

// storedSize returns the size of all the entry's blobs.
func (m *Manifest) storedSize() (size int64) {
	for _, blob := range m.Blobs {
		size += blob.Size
	}
	return size
}
