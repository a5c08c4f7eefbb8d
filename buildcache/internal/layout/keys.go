// Package layout knows where a cache keeps each of its objects, and the order in
// which they are written: keys, pointers, leases and the index. It verifies
// nothing and knows no manifest. docs/format.md specifies what is stored.
package layout

import (
	"fmt"
	"net/url"
	"path"
	"strings"

	json "github.com/go-json-experiment/json/v1"

	"rcache/spec"
	"rcache/verify"
)

// The folders of a cache's objects.
const (
	Folder         = "rcache/v1/"
	EntriesFolder  = Folder + "entries/"
	BlobsFolder    = Folder + "blobs/sha256/"
	IndexFolder    = Folder + "index/"
	LeasesFolder   = Folder + "leases/"
	DeletingFolder = Folder + "deleting/"
	SigningFolder  = Folder + "signing/"
	BuildingFolder = Folder + "building/"

	hashesFolder    = Folder + "hashes/"
	withdrawnFolder = Folder + "withdrawn/"
)

const (
	// Suffix ends the key of every object but a blob.
	Suffix = ".json"
	// HashLength is the number of characters in a whole hash.
	HashLength = 32
)

// A Ref names an entry. It converts to and from the library's type of the same name.
type Ref struct {
	Name    string       `json:"name,omitempty"`
	Version spec.Version `json:"version,omitzero"`
	Hash    string       `json:"hash,omitempty"`
}

// IsValid reports whether the ref has a name, a version and a whole hash.
func (r Ref) IsValid() bool {
	return r.Name != "" && !r.Version.IsZero() && len(r.Hash) == HashLength && IsHashPrefix(r.Hash)
}

// IsHashPrefix reports whether a hash can start with text.
func IsHashPrefix(text string) bool {
	return !strings.ContainsFunc(text, func(c rune) bool { return (c < 'a' || c > 'z') && (c < '2' || c > '7') })
}

func nameFolder(name string) string { return EntriesFolder + Escape(name) + "/" }

// PointerKey returns the key of the entry's pointer.
func (r Ref) PointerKey() string {
	return nameFolder(r.Name) + r.Hash + "-" + Escape(r.Version.String()) + Suffix
}

// ParsePointerKey returns the entry of a key. It reports false for anything else that was left among the pointers.
func ParsePointerKey(key string) (Ref, bool) {
	name, file, _ := strings.Cut(strings.TrimPrefix(key, EntriesFolder), "/")
	hash, rest, _ := strings.Cut(file, "-")
	version, err := spec.ParseVersion(unescape(strings.TrimSuffix(rest, Suffix)))
	ref := Ref{unescape(name), version, hash}
	return ref, err == nil && ref.IsValid() && ref.PointerKey() == key
}

// hashKeyPrefix returns what the keys of hints start with, for a whole hash or its start.
func hashKeyPrefix(hash string) string {
	if len(hash) < 2 {
		return hashesFolder + hash
	}
	return hashesFolder + hash[:2] + "/" + hash
}

// HashKey returns the key of the hint that leads from a hash to its pointer.
func HashKey(hash string) string { return hashKeyPrefix(hash) + Suffix }

// HashOfKey returns the hash that the key of a hint ends in.
func HashOfKey(key string) string { return strings.TrimSuffix(path.Base(key), Suffix) }

// Hints returns the keys of an entry's hints, and the content that they all have.
func (r Ref) Hints(withdrawn bool) (keys []string, content []byte) {
	content, _ = json.Marshal(r) // a name, a version and a hash always encode
	keys = []string{HashKey(r.Hash)}
	if withdrawn {
		keys = append(keys, withdrawnFolder+r.Hash+Suffix)
	}
	return keys, content
}

// BlobKey returns the key of the blob with a digest. The digest may be zero, as a withdrawal's archive has none.
func BlobKey(d verify.Digest) string { return fmt.Sprintf("%s%.2s/%s", BlobsFolder, d.Hex(), d.Hex()) }

// ParseBlobKey returns the digest of the blob at key, and false for any other key.
func ParseBlobKey(key string) (verify.Digest, bool) {
	digest, err := verify.ParseDigest("sha256:" + path.Base(key))
	return digest, err == nil && BlobKey(digest) == key
}

// Escape makes text safe as a file name, and in a URL as it stands.
func Escape(text string) string {
	var out strings.Builder
	for i, c := range []byte(text) {
		isLetter := 'a' <= c|0x20 && c|0x20 <= 'z'
		isDigit := '0' <= c && c <= '9'
		if isLetter || isDigit || c == '_' || c == '-' || c == '.' && i > 0 {
			out.WriteByte(c)
		} else {
			fmt.Fprintf(&out, "~%02X", c)
		}
	}
	return out.String()
}

// unescape returns "" for what Escape cannot have written.
func unescape(text string) string {
	plain, _ := url.PathUnescape(strings.ReplaceAll(text, "~", "%"))
	return plain
}
