package buildcache

import (
	"fmt"
	"net/url"
	"strings"

	"rcache/spec"
	"rcache/verify"
)

const (
	topFolder     = "rcache/v1/"
	entriesFolder = topFolder + "entries/"
	hashesFolder  = topFolder + "hashes/"
	blobsFolder   = topFolder + "blobs/sha256/"
	indexFolder   = topFolder + "index/"
	jsonSuffix    = ".json"

	hashLength = 32
)

// Folder is the start of the key of every object that a cache has in this format.
const Folder = topFolder

// A Ref names an entry.
type Ref struct {
	Name    string       `json:"name,omitempty"`
	Version spec.Version `json:"version,omitzero"`
	Hash    string       `json:"hash,omitempty"`
}

// RefOf returns the name of a node's entry.
func RefOf(n *spec.Node) Ref { return Ref{n.Name, n.Version, n.Hash} }

// String returns name@version/hash with the start of the hash, for messages.
func (r Ref) String() string { return fmt.Sprintf("%s@%s/%.7s", r.Name, r.Version, r.Hash) }

// Folder returns the name of the package's prefix in an install tree.
func (r Ref) Folder() string {
	return fmt.Sprintf("%s-%s-%.8s", escape(r.Name), escape(r.Version.String()), escape(r.Hash))
}

func (r Ref) valid() bool {
	return r.Name != "" && !r.Version.IsZero() && len(r.Hash) == hashLength && isHashPrefix(r.Hash)
}

func isHashPrefix(text string) bool {
	return !strings.ContainsFunc(text, func(c rune) bool { return (c < 'a' || c > 'z') && (c < '2' || c > '7') })
}

func nameFolder(name string) string { return entriesFolder + escape(name) + "/" }

func (r Ref) pointerKey() string {
	return nameFolder(r.Name) + r.Hash + "-" + escape(r.Version.String()) + jsonSuffix
}

// parsePointerKey reports false for anything else that was left among the pointers.
func parsePointerKey(key string) (Ref, bool) {
	name, file, _ := strings.Cut(strings.TrimPrefix(key, entriesFolder), "/")
	hash, rest, _ := strings.Cut(file, "-")
	version, err := spec.ParseVersion(unescape(strings.TrimSuffix(rest, jsonSuffix)))
	ref := Ref{unescape(name), version, hash}
	return ref, err == nil && ref.valid() && ref.pointerKey() == key
}

// hashKeyPrefix takes a whole hash or its start.
func hashKeyPrefix(hash string) string {
	if len(hash) < 2 {
		return hashesFolder + hash
	}
	return hashesFolder + hash[:2] + "/" + hash
}

func (r Ref) hashKey() string { return hashKeyPrefix(r.Hash) + jsonSuffix }

func blobKey(d verify.Digest) string {
	return fmt.Sprintf("%s%.2s/%s", blobsFolder, d.Hex(), d.Hex()) // a withdrawal has no digests
}

// escape makes text safe as a file name, and in a URL as it stands.
func escape(text string) string {
	var out strings.Builder
	for i, c := range []byte(text) {
		if 'a' <= c|0x20 && c|0x20 <= 'z' || '0' <= c && c <= '9' || c == '_' || c == '-' || c == '.' && i > 0 {
			out.WriteByte(c)
		} else {
			fmt.Fprintf(&out, "~%02X", c)
		}
	}
	return out.String()
}

// unescape returns "" for what escape cannot have written.
func unescape(text string) string {
	plain, _ := url.PathUnescape(strings.ReplaceAll(text, "~", "%"))
	return plain
}
