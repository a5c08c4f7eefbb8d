package buildcache

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"rcache/spec"
	"rcache/verify"
)

const (
	ownKind     = "rcache.entry.v1"
	foreignKind = "rcache.foreign.v1"
)

// The features that a manifest may require.
const (
	encodingsFeature       = "encodings"
	userEnvironmentFeature = "user-environment"
	splicedFeature         = "spliced"
)

func isKnownFeature(name string) bool {
	return name == encodingsFeature || name == userEnvironmentFeature || name == splicedFeature
}

// A Manifest is the signed description of an entry.
type Manifest struct {
	Kind     string   `json:"kind"`
	Requires []string `json:"requires,omitempty"`
	Ref
	Revision  int    `json:"revision"`
	Withdrawn string `json:"withdrawn,omitempty"`

	// InputDigest covers all that reached the build. It is empty for a package that Spack built.
	InputDigest string `json:"input_digest"`
	// DependencyInputs has, by hash, the InputDigest of the build of each dependency
	// that this one was built with, where that is not the dependency's package hash.
	DependencyInputs map[string]string `json:"dependency_inputs,omitempty"`

	// Derived says how the entry came by the files of another, and is empty for one that was compiled or pushed.
	Derived Derivation `json:"derived,omitempty"`
	// Origin is the build that made the files of a derived or a withdrawn entry. See [Manifest.MadeBy].
	Origin *Maker `json:"origin,omitempty"`
	// BuiltAs is the hash of the build spec of a spliced entry.
	BuiltAs string `json:"built_as,omitempty"`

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

	// Description is the start of the recipe's own, for module files.
	Description string `json:"description,omitempty"`

	// Content is the digest of the files with their prefixes masked, if the push was asked for it.
	Content verify.Digest `json:"content,omitzero"`
	// Unmoved goes with Content. It has the first few members that hold a hash or a
	// prefix which no install changes. Such files are right under this hash alone.
	Unmoved []string `json:"unmoved,omitempty"`

	// InstallHook says that the recipe has code to run after each install from a cache, which the build did not run.
	InstallHook bool `json:"install_hook,omitempty"`
	// LicenseFile is the file in a tree's folder of licences that the package has links to.
	LicenseFile string `json:"license_file,omitempty"`

	Prefixes []Prefix          `json:"prefixes"`
	Blobs    map[BlobRole]Blob `json:"blobs"`
}

// longestDescription, in characters, keeps pointers small.
const longestDescription = 500

// A Derivation is a way in which an entry gets the files of another.
type Derivation string

// The derivations.
const (
	Reused  Derivation = "reused"  // a build would have made the same files
	Spliced Derivation = "spliced" // the files were made for other dependencies than they now run with
)

// A Maker names one build of a hash.
type Maker struct {
	Ref
	Revision int       `json:"revision,omitempty"`
	Built    time.Time `json:"built,omitzero"`
}

// Is reports whether two name the same build. A build keeps its time in every cache and format, but not its revision.
func (m Maker) Is(other Maker) bool { return m.Hash == other.Hash && m.Built.Equal(other.Built) }

// MadeBy returns the build that made the entry's files: its own, or the first of the
// entries that it is derived from. For a withdrawal it is that of the entry which was withdrawn.
func (m *Manifest) MadeBy() Maker {
	if m.Origin != nil {
		return *m.Origin
	}
	return Maker{Ref: m.Ref, Revision: m.Revision, Built: m.Built}
}

// noteSplice marks the entry of a spliced node as such, whoever has spliced it.
func (m *Manifest) noteSplice(node *spec.Node) {
	built := node.BuildSpec()
	if built == nil {
		return
	}
	m.Derived = Spliced
	m.BuiltAs = built.Hash
	// Equal digests promise that one package can stand for another, and these files were made for other dependencies.
	m.Content = verify.Digest{}
	m.Unmoved = nil
	if m.Origin == nil {
		m.Origin = &Maker{Ref: RefOf(built)}
	}
}

// IsForeign reports whether the manifest describes an entry of a [ForeignFormat]. Such an entry has
// no pointer, and its manifest may lack what only the archive tells, such as Size and Prefixes.
func (m *Manifest) IsForeign() bool { return m.Kind == foreignKind }

// A BlobRole says what a blob holds.
type BlobRole string

// The roles of a blob. docs/format.md has those that only this package reads.
const (
	ArchiveBlob    BlobRole = "archive"
	SpecBlob       BlobRole = "spec"
	InputsBlob     BlobRole = "inputs"
	ExternalsBlob  BlobRole = "externals"
	ProvenanceBlob BlobRole = "provenance"
	RecordBlob     BlobRole = "record"
	DownloadsBlob  BlobRole = "downloads"

	membersBlob BlobRole = "members"
	planBlob    BlobRole = "plan"
	runEnvBlob  BlobRole = "run_environment"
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

// check refuses a manifest that is not a whole description of want.
func (m *Manifest) check(want Ref) error {
	unknown := slices.DeleteFunc(slices.Clone(m.Requires), isKnownFeature)
	switch {
	case m.Kind != ownKind:
		return damaged(fmt.Errorf("it holds a %q, not a manifest", m.Kind))
	case m.Name != want.Name || m.Hash != want.Hash || !m.Version.Equal(want.Version):
		return damaged(fmt.Errorf("it was signed for %s", m.Ref))
	case len(unknown) > 0:
		return fmt.Errorf("%w: it needs the feature %q; upgrade rcache", errors.ErrUnsupported, unknown[0])
	case m.Withdrawn != "":
		return nil
	}
	for _, role := range []BlobRole{ArchiveBlob, membersBlob, planBlob, SpecBlob} {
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
