// Package verify decides whether bytes are the ones that were meant: digests
// for content, signatures for origin, and a [Policy] for whose signatures count.
package verify

import (
	"crypto"
	_ "crypto/md5"  // old recipes
	_ "crypto/sha1" // old recipes
	"crypto/sha256"
	_ "crypto/sha512" // recipes
	"encoding/hex"
	"fmt"
	"hash"
	"strings"
)

// A Digest names content by its hash, and is written "sha256:hex". Digests can
// be compared with ==. The zero value stands for none and matches nothing.
type Digest struct {
	algorithm crypto.Hash
	hex       string
}

// Sum returns the SHA-256 digest of data.
func Sum(data []byte) Digest { return FromSHA256(sha256.Sum256(data)) }

// FromSHA256 returns the digest with the given SHA-256 sum.
func FromSHA256(sum [sha256.Size]byte) Digest {
	return Digest{crypto.SHA256, hex.EncodeToString(sum[:])}
}

// ParseDigest reads "sha256:hex" in lower case. It takes no other algorithm, so
// that stored metadata cannot ask for a weak one.
func ParseDigest(text string) (Digest, error) {
	d, err := ParseChecksum(strings.TrimPrefix(text, "sha256:"))
	if err != nil || d.algorithm != crypto.SHA256 || d.String() != text {
		return Digest{}, fmt.Errorf(`%.80q is not a digest: want "sha256:" and 64 hex digits`, text)
	}
	return d, nil
}

// ParseChecksum reads a recipe's checksum: bare hex digits, whose number selects
// MD5, SHA-1, SHA-224, SHA-256, SHA-384 or SHA-512.
func ParseChecksum(text string) (Digest, error) {
	if sum, err := hex.DecodeString(text); err == nil {
		known := []crypto.Hash{crypto.SHA256, crypto.MD5, crypto.SHA1, crypto.SHA224, crypto.SHA384, crypto.SHA512}
		for _, a := range known {
			if a.Size() == len(sum) {
				return Digest{a, strings.ToLower(text)}, nil
			}
		}
	}
	return Digest{}, fmt.Errorf("%.140q is not a checksum: want 32, 40, 56, 64, 96 or 128 hex digits", text)
}

// IsZero reports whether d stands for no digest.
func (d Digest) IsZero() bool { return d == Digest{} }

// Hex returns the sum in lower-case hex digits.
func (d Digest) Hex() string { return d.hex }

// Algorithm returns a name such as "sha256" or "md5".
func (d Digest) Algorithm() string {
	if d.IsZero() {
		return ""
	}
	return strings.ToLower(strings.ReplaceAll(d.algorithm.String(), "-", ""))
}

func (d Digest) String() string {
	if d.IsZero() {
		return ""
	}
	return d.Algorithm() + ":" + d.hex
}

// MarshalText writes what String returns.
func (d Digest) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText reads what [ParseDigest] does, and empty text as the zero Digest.
func (d *Digest) UnmarshalText(text []byte) (err error) {
	if len(text) == 0 {
		*d = Digest{}
		return nil
	}
	*d, err = ParseDigest(string(text))
	return err
}

// Check returns a [*MismatchError] unless data has digest d.
func (d Digest) Check(data []byte) error {
	h := d.Hasher()
	h.write(data)
	return h.Check(d)
}

// A Hasher is a writer that digests and counts what it is given.
type Hasher struct {
	algorithm crypto.Hash
	hash      hash.Hash
	size      int64
}

// NewHasher returns a SHA-256 hasher.
func NewHasher() *Hasher { return &Hasher{algorithm: crypto.SHA256, hash: sha256.New()} }

// Hasher returns a hasher with d's algorithm, or SHA-256 for the zero Digest.
func (d Digest) Hasher() *Hasher {
	if d.IsZero() {
		return NewHasher()
	}
	return &Hasher{algorithm: d.algorithm, hash: d.algorithm.New()}
}

// Write never fails.
func (h *Hasher) Write(p []byte) (int, error) {
	h.write(p)
	return len(p), nil
}

func (h *Hasher) write(p []byte) {
	h.hash.Write(p)
	h.size += int64(len(p))
}

// Digest returns the digest of what was written so far.
func (h *Hasher) Digest() Digest { return Digest{h.algorithm, hex.EncodeToString(h.hash.Sum(nil))} }

// Size returns the number of bytes written so far.
func (h *Hasher) Size() int64 { return h.size }

// Check returns a [*MismatchError] unless what was written has digest want.
func (h *Hasher) Check(want Digest) error {
	if got := h.Digest(); got != want {
		return &MismatchError{want, got, h.size}
	}
	return nil
}

// A MismatchError reports content that does not have its digest.
type MismatchError struct {
	Want, Got Digest
	Size      int64 // of what was read
}

func (e *MismatchError) Error() string {
	return fmt.Sprintf("digest mismatch: expected %s, got %s (%d bytes)", e.Want, e.Got, e.Size)
}
