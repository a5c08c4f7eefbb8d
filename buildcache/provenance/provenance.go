// Package provenance writes and reads the statement of how a package was built:
// an in-toto v1 statement with a SLSA v1 provenance predicate.
package provenance

import (
	"cmp"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"rcache/spec"
	"rcache/verify"
)

// An Origin is what a builder knows of a package's making, beyond its graph.
type Origin struct {
	Materials []Material
	Homepage  string
	// Builder and Invocation name the build system and its run, as URIs.
	Builder, Invocation string
}

// A Material is a file or a checkout that went into a build.
type Material struct {
	Role    Role
	Name    string
	URI     string            // without secrets; "" for a local file
	Digests map[string]string // by in-toto's names, such as sha256 and gitCommit
}

// A Role says how a build used something.
type Role string

// The roles of what a build used.
const (
	Code       Role = "source"
	Extra      Role = "resource"
	Patch      Role = "patch"
	Download   Role = "download" // what the build's own tools were given
	Recipe     Role = "recipe"
	Dependency Role = "dependency"
	External   Role = "external"
	Maker      Role = "origin" // the build that made the archive, if that is another
)

// A Statement says how one archive was made.
type Statement struct {
	Type          string     `json:"_type"`
	Subject       []Resource `json:"subject"`
	PredicateType string     `json:"predicateType"`
	Predicate     struct {
		BuildDefinition struct {
			BuildType            string            `json:"buildType"`
			ExternalParameters   map[string]string `json:"externalParameters"`
			ResolvedDependencies []Resource        `json:"resolvedDependencies,omitempty"`
		} `json:"buildDefinition"`
		RunDetails struct {
			Builder struct {
				ID      string            `json:"id"`
				Version map[string]string `json:"version,omitempty"`
			} `json:"builder"`
			Metadata struct {
				InvocationID string    `json:"invocationId,omitempty"`
				StartedOn    time.Time `json:"startedOn,omitzero"`
				FinishedOn   time.Time `json:"finishedOn"`
			} `json:"metadata"`
		} `json:"runDetails"`
	} `json:"predicate"`

	// Text is the statement as it was read.
	Text []byte `json:"-"`
}

// A Resource is in-toto's resource descriptor.
type Resource struct {
	Name        string            `json:"name"`
	URI         string            `json:"uri,omitempty"`
	Digest      map[string]string `json:"digest,omitempty"`
	Annotations struct {
		Role     Role   `json:"role,omitempty"`
		Homepage string `json:"homepage,omitempty"`
	} `json:"annotations,omitzero"`
}

// A Build is the facts that a statement records.
type Build struct {
	Origin
	Node        *spec.Node
	InputDigest string

	ArchiveName string
	Archive     verify.Digest
	// Used has, by hash, the archive of each dependency that the build had.
	Used map[string]verify.Digest

	Finished time.Time
	Took     time.Duration

	// Derived is set if nothing was compiled, as the archive is that of another build.
	Derived *Derived
}

// Derived says whose archive a package has.
type Derived struct {
	How        string // "reused" or "spliced"
	Name, Hash string // of the build that made it
}

// Statement returns the record of a build.
func (b Build) Statement() Statement {
	archive := Resource{Name: b.ArchiveName, Digest: map[string]string{"sha256": b.Archive.Hex()}}
	archive.Annotations.Homepage = b.Homepage
	s := Statement{
		Type:          "https://in-toto.io/Statement/v1",
		Subject:       []Resource{archive},
		PredicateType: "https://slsa.dev/provenance/v1",
	}

	definition := &s.Predicate.BuildDefinition
	definition.BuildType = "urn:rcache:build:v1"
	if b.Materials == nil { // not even a recipe: rcache packed a tree, and cannot say how it was made
		definition.BuildType = "urn:rcache:push:v1"
	}
	definition.ExternalParameters = map[string]string{
		"spec":        b.Node.String(),
		"hash":        b.Node.Hash,
		"inputDigest": b.InputDigest,
	}
	definition.ResolvedDependencies = append(b.materials(), b.dependencies()...)
	if b.Derived != nil {
		definition.BuildType = "urn:rcache:" + b.Derived.How + ":v1"
		maker := Resource{Name: b.Derived.Name, Digest: map[string]string{hashDigest: b.Derived.Hash}}
		maker.Annotations.Role = Maker
		definition.ResolvedDependencies = append(definition.ResolvedDependencies, maker)
	}
	if built := b.Node.BuildSpec(); built != nil {
		definition.ExternalParameters["buildSpec"] = built.Hash
	}

	run := &s.Predicate.RunDetails
	run.Builder.ID = cmp.Or(b.Builder, "urn:rcache:builder")
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		run.Builder.Version = map[string]string{info.Main.Path: info.Main.Version}
	}
	run.Metadata.InvocationID = b.Invocation
	run.Metadata.FinishedOn = b.Finished
	if b.Took > 0 {
		run.Metadata.StartedOn = b.Finished.Add(-b.Took)
	}
	return s
}

func (b Build) materials() []Resource {
	var resources []Resource
	for _, m := range b.Materials {
		// in-toto wants an address or a digest, and an unchecked local file has neither.
		if m.URI == "" && len(m.Digests) == 0 {
			continue
		}
		resource := Resource{Name: m.Name, URI: m.URI, Digest: m.Digests}
		resource.Annotations.Role = m.Role
		resources = append(resources, resource)
	}
	return resources
}

const hashDigest = "spackDagHash"

func (b Build) dependencies() []Resource {
	var resources []Resource
	for _, dep := range spec.PostOrder(spec.Link|spec.Run, b.Node.Direct(spec.AllTypes)...) {
		resource := Resource{Name: dep.Name + "@" + dep.Version.String()}
		resource.Digest = map[string]string{hashDigest: dep.Hash}
		if archive, known := b.Used[dep.Hash]; known {
			resource.Digest["sha256"] = archive.Hex()
		}
		resource.Annotations.Role = Dependency
		if dep.External != nil {
			resource.Annotations.Role = External
		}
		resources = append(resources, resource)
	}
	return resources
}

// ErrNone says that an entry does not record how it was made.
var ErrNone = errors.New("it has no provenance")

// Parse reads the statement about an archive. For no text, the error is [ErrNone].
func Parse(text []byte, archive verify.Digest) (*Statement, error) {
	if text == nil {
		return nil, ErrNone
	}
	s := &Statement{Text: text}
	if err := json.Unmarshal(text, s); err != nil {
		return nil, fmt.Errorf("its provenance is damaged: %w", err)
	}
	if len(s.Subject) != 1 || s.Subject[0].Digest["sha256"] != archive.Hex() {
		return nil, errors.New("its provenance is damaged: it describes another archive")
	}
	return s, nil
}

// Materials returns what the statement has of an [Origin]'s materials and homepage.
func (s *Statement) Materials() (materials []Material, homepage string) {
	for _, r := range s.Predicate.BuildDefinition.ResolvedDependencies {
		if role := r.Annotations.Role; role != Dependency && role != External && role != Maker {
			materials = append(materials, Material{Role: role, Name: r.Name, URI: r.URI, Digests: r.Digest})
		}
	}
	return materials, s.Subject[0].Annotations.Homepage
}

// Used reports whether the build had this archive of the dependency with a hash.
func (s *Statement) Used(hash string, archive verify.Digest) bool {
	return slices.ContainsFunc(s.Predicate.BuildDefinition.ResolvedDependencies, func(r Resource) bool {
		return r.Digest[hashDigest] == hash && !archive.IsZero() && r.Digest["sha256"] == archive.Hex()
	})
}
