package buildcache

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"rcache/spec"
	"rcache/verify"
)

// An Origin is what a builder knows of a package's making, beyond its node.
type Origin struct {
	Sources  []Source
	Homepage string
	// Archives has, by hash, the archive of each package that the build could use.
	Archives map[string]verify.Digest
	// Builder and Invocation name the build system and its run, as URIs.
	Builder, Invocation string
}

// A Source is a file or a checkout that went into a build.
type Source struct {
	Role    ResourceRole
	Name    string
	URI     string            // without secrets; "" for a local file
	Digests map[string]string // by in-toto's names, such as sha256 and gitCommit
}

// A ResourceRole says how a build used something.
type ResourceRole string

// The roles of what a build used.
const (
	CodeResource     ResourceRole = "source"
	ExtraResource    ResourceRole = "resource"
	PatchResource    ResourceRole = "patch"
	RecipeResource   ResourceRole = "recipe"
	PackageResource  ResourceRole = "dependency"
	ExternalResource ResourceRole = "external"
)

// A Statement is an in-toto v1 statement with a SLSA v1 provenance predicate.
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
}

// A Resource is in-toto's resource descriptor.
type Resource struct {
	Name        string            `json:"name"`
	URI         string            `json:"uri,omitempty"`
	Digest      map[string]string `json:"digest,omitempty"`
	Annotations struct {
		Role     ResourceRole `json:"role,omitempty"`
		Homepage string       `json:"homepage,omitempty"`
	} `json:"annotations,omitzero"`
}

func statementOf(m *Manifest, node *spec.Node, origin Origin) Statement {
	archive := Resource{Name: m.Folder() + ".tar.zst", Digest: map[string]string{"sha256": m.Blobs[ArchiveBlob].Digest.Hex()}}
	archive.Annotations.Homepage = origin.Homepage
	s := Statement{Type: "https://in-toto.io/Statement/v1", PredicateType: "https://slsa.dev/provenance/v1", Subject: []Resource{archive}}

	build, run := &s.Predicate.BuildDefinition, &s.Predicate.RunDetails
	build.BuildType = "urn:rcache:build:v1"
	if origin.Sources == nil { // not even a recipe: rcache packed a tree, and cannot say how it was made
		build.BuildType = "urn:rcache:push:v1"
	}
	build.ExternalParameters = map[string]string{"spec": node.String(), "hash": m.Hash, "inputDigest": m.InputDigest}
	add := func(role ResourceRole, r Resource) {
		r.Annotations.Role = role
		build.ResolvedDependencies = append(build.ResolvedDependencies, r)
	}
	for _, source := range origin.Sources {
		// in-toto wants one or the other, and an unchecked local file has neither.
		if source.URI != "" || len(source.Digests) > 0 {
			add(source.Role, Resource{Name: source.Name, URI: source.URI, Digest: source.Digests})
		}
	}
	for _, dep := range spec.PostOrder(spec.Link|spec.Run, node.Direct(spec.AllTypes)...) {
		role, digests := PackageResource, map[string]string{"spackDagHash": dep.Hash}
		if dep.External != nil {
			role = ExternalResource
		}
		if archive, known := origin.Archives[dep.Hash]; known {
			digests["sha256"] = archive.Hex()
		}
		add(role, Resource{Name: dep.Name + "@" + dep.Version.String(), Digest: digests})
	}

	run.Builder.ID = cmp.Or(origin.Builder, "urn:rcache:builder")
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		run.Builder.Version = map[string]string{info.Main.Path: info.Main.Version}
	}
	run.Metadata.InvocationID, run.Metadata.FinishedOn = origin.Invocation, m.Built
	if m.BuildSeconds > 0 {
		run.Metadata.StartedOn = m.Built.Add(-time.Duration(m.BuildSeconds * float64(time.Second)))
	}
	return s
}

// ErrNoProvenance says that an entry does not record how it was made.
var ErrNoProvenance = errors.New("it has no provenance")

// A Provenance is an entry's statement, which the manifest's signatures cover.
type Provenance struct {
	Statement
	Text json.RawMessage // as stored
}

// Provenance reads and verifies the entry's statement.
func (e *Entry) Provenance(ctx context.Context) (*Provenance, error) {
	return e.ReadProvenance(func() ([]byte, error) { return e.storedBlob(ctx, ProvenanceBlob) })
}

// ReadProvenance is [Entry.Provenance] for a blob that is kept elsewhere, as in an install tree.
func (m *Manifest) ReadProvenance(read func() ([]byte, error)) (*Provenance, error) {
	blob, recorded := m.Blobs[ProvenanceBlob]
	if !recorded {
		return nil, fmt.Errorf("%s: %w", m.Ref, ErrNoProvenance)
	}
	stored, err := read()
	if err != nil {
		return nil, err
	}
	var p Provenance
	if err = blob.Digest.Check(stored); err == nil {
		p.Text, err = DecodeBlob(stored)
	}
	if err == nil {
		err = json.Unmarshal(p.Text, &p.Statement)
	}
	if err == nil && (len(p.Subject) != 1 || p.Subject[0].Digest["sha256"] != m.Blobs[ArchiveBlob].Digest.Hex()) {
		err = errors.New("it describes another archive")
	}
	if err != nil {
		return nil, fmt.Errorf("%s: its provenance is damaged: %w", m.Ref, err)
	}
	return &p, nil
}
