package buildcache

import (
	"errors"
	"fmt"
	"time"

	"rcache/verify"
)

const manifestKind = "rcache.entry.v1"

// A Manifest is the signed description of an entry.
type Manifest struct {
	Kind     string   `json:"kind"`
	Requires []string `json:"requires,omitempty"`
	Ref
	Revision    int    `json:"revision"`
	Withdrawn   string `json:"withdrawn,omitempty"`
	InputDigest string `json:"input_digest"`

	Built        time.Time `json:"built"`
	BuildSeconds float64   `json:"build_seconds,omitempty"`
	Platform     string    `json:"platform"`
	OS           string    `json:"os"`
	Target       string    `json:"target"`

	Size    int64               `json:"size"`
	Files   int                 `json:"files"`
	Needs   map[string][]string `json:"needs,omitempty"` // symbol versions by soname
	License string              `json:"license,omitempty"`
	Private bool                `json:"private,omitempty"`

	// InstallHook says that the recipe has code to run after each install from a cache.
	InstallHook bool `json:"install_hook,omitempty"`

	Prefixes []Prefix          `json:"prefixes"`
	Blobs    map[BlobRole]Blob `json:"blobs"`
}

// A Prefix is a path that a package's files name.
type Prefix struct {
	Role PrefixRole `json:"role"`
	Path string     `json:"path"`
	Ref

	// A compiler has a Language. If Path is a wrapper that existed only during
	// the build, Program is the compiler behind it.
	Language string `json:"language,omitempty"`
	Program  string `json:"program,omitempty"`

	// FixedLength says that the path lies in binary data, so that no longer one can replace it.
	FixedLength bool `json:"fixed_length,omitempty"`
}

// A PrefixRole says whose a Prefix is.
type PrefixRole string

// The roles of a prefix.
const (
	OwnPrefix        PrefixRole = "package"
	DependencyPrefix PrefixRole = "dependency"
	RootPrefix       PrefixRole = "root"
	ExternalPrefix   PrefixRole = "external"
	CompilerPrefix   PrefixRole = "compiler"
	VendorPrefix     PrefixRole = "vendor"
	PaddingPrefix    PrefixRole = "padding"
)

// leftover reports whether a path of this role is only looked for to be reported.
func (r PrefixRole) leftover() bool { return r == VendorPrefix || r == PaddingPrefix }

// A BlobRole says what a blob holds.
type BlobRole string

// The roles of a blob.
const (
	ArchiveBlob    BlobRole = "archive"
	MembersBlob    BlobRole = "members"
	PlanBlob       BlobRole = "plan"
	SpecBlob       BlobRole = "spec"
	InputsBlob     BlobRole = "inputs"
	RunEnvBlob     BlobRole = "run_environment"
	ProvenanceBlob BlobRole = "provenance"
)

// A Blob describes stored bytes.
type Blob struct {
	Digest verify.Digest `json:"digest"`
	Size   int64         `json:"size"`
	Data   []byte        `json:"data,omitempty"` // the bytes, if they have no object of their own
}

// An Input is one thing that reached a build.
type Input struct {
	Label string `json:"label"`
	Value string `json:"value"`
}

func (m *Manifest) check(want Ref) error {
	switch {
	case m.Kind != manifestKind:
		return damaged(fmt.Errorf("it holds a %q, not a manifest", m.Kind))
	case m.Name != want.Name || m.Hash != want.Hash || !m.Version.Equal(want.Version):
		return damaged(fmt.Errorf("it was signed for %s", m.Ref))
	case len(m.Requires) > 0:
		return fmt.Errorf("%w: it needs the feature %q; upgrade rcache", errors.ErrUnsupported, m.Requires[0])
	case m.Withdrawn != "":
		return nil
	}
	for _, role := range []BlobRole{ArchiveBlob, MembersBlob, PlanBlob, SpecBlob} {
		if _, ok := m.Blobs[role]; !ok {
			return damaged(fmt.Errorf("its manifest has no %s", role))
		}
	}
	for role, blob := range m.Blobs {
		if blob.Digest.IsZero() {
			return damaged(fmt.Errorf("its manifest has no digest for the %s", role))
		}
	}
	return nil
}

// ErrDamaged marks an entry whose stored objects are not what was pushed.
var ErrDamaged = errors.New("the entry is damaged")

func damaged(cause error) error {
	return fmt.Errorf("%w: %w; repair it by pushing it again, or with `rcache build --rebuild`", ErrDamaged, cause)
}
