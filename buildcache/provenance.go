package buildcache

import (
	"time"

	"rcache/spec"
)

// A statement is an in-toto v1 statement with a SLSA v1 provenance predicate.
type statement struct {
	Type          string     `json:"_type"`
	Subject       []resource `json:"subject"`
	PredicateType string     `json:"predicateType"`
	Predicate     struct {
		BuildDefinition struct {
			BuildType            string            `json:"buildType"`
			ExternalParameters   map[string]string `json:"externalParameters"`
			ResolvedDependencies []resource        `json:"resolvedDependencies,omitempty"`
		} `json:"buildDefinition"`
		RunDetails struct {
			Builder struct {
				ID string `json:"id"`
			} `json:"builder"`
			Metadata struct {
				FinishedOn time.Time `json:"finishedOn"`
			} `json:"metadata"`
		} `json:"runDetails"`
	} `json:"predicate"`
}

type resource struct {
	Name   string            `json:"name"`
	Digest map[string]string `json:"digest"`
}

func provenanceOf(m *Manifest, node *spec.Node) statement {
	s := statement{
		Type:          "https://in-toto.io/Statement/v1",
		PredicateType: "https://slsa.dev/provenance/v1",
		Subject:       []resource{{m.Folder() + ".tar.zst", map[string]string{"sha256": m.Blobs[ArchiveBlob].Digest.Hex()}}},
	}
	build, run := &s.Predicate.BuildDefinition, &s.Predicate.RunDetails
	build.BuildType = "urn:rcache:build:v1"
	build.ExternalParameters = map[string]string{"spec": node.String(), "hash": m.Hash, "inputDigest": m.InputDigest}
	for _, dep := range node.Direct(spec.AllTypes) {
		build.ResolvedDependencies = append(build.ResolvedDependencies,
			resource{dep.Name + "@" + dep.Version.String(), map[string]string{"spackDagHash": dep.Hash}})
	}
	run.Builder.ID = "urn:rcache:builder"
	run.Metadata.FinishedOn = m.Built
	return s
}
