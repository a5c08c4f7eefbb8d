package sbom

import (
	"cmp"
	"fmt"

	"rcache/buildcache/provenance"
	"rcache/spec"
)

type spdxDocument struct {
	Version      string `json:"spdxVersion"`
	DataLicense  string `json:"dataLicense"`
	ID           string `json:"SPDXID"`
	Name         string `json:"name"`
	Namespace    string `json:"documentNamespace"`
	CreationInfo struct {
		Created  string   `json:"created"`
		Creators []string `json:"creators"`
	} `json:"creationInfo"`
	Packages      []spdxPackage      `json:"packages"`
	Relationships []spdxRelationship `json:"relationships"`
}

type spdxPackage struct {
	ID               string          `json:"SPDXID"`
	Name             string          `json:"name"`
	Version          string          `json:"versionInfo,omitempty"`
	Purpose          string          `json:"primaryPackagePurpose,omitempty"`
	DownloadLocation string          `json:"downloadLocation"`
	FilesAnalyzed    bool            `json:"filesAnalyzed"`
	Checksums        []spdxChecksum  `json:"checksums,omitempty"`
	Homepage         string          `json:"homepage,omitempty"`
	SourceInfo       string          `json:"sourceInfo,omitempty"`
	LicenseDeclared  string          `json:"licenseDeclared,omitempty"`
	LicenseComments  string          `json:"licenseComments,omitempty"`
	BuiltDate        string          `json:"builtDate,omitempty"`
	Comment          string          `json:"comment,omitempty"`
	ExternalRefs     []spdxReference `json:"externalRefs,omitempty"`
}

type spdxChecksum struct {
	Algorithm string `json:"algorithm"`
	Value     string `json:"checksumValue"`
}

type spdxReference struct {
	Category string `json:"referenceCategory"`
	Type     string `json:"referenceType"`
	Locator  string `json:"referenceLocator"`
}

type spdxRelationship struct {
	From string `json:"spdxElementId"`
	Type string `json:"relationshipType"`
	To   string `json:"relatedSpdxElement"`
}

const unknown = "NOASSERTION"

func spdxID(n *spec.Node) string { return "SPDXRef-" + n.Hash }

func (b *Bill) spdx() spdxDocument {
	d := spdxDocument{
		Version: "SPDX-2.3", DataLicense: "CC0-1.0", ID: "SPDXRef-DOCUMENT", Name: b.Name, Namespace: b.serial().URN(),
	}
	d.CreationInfo.Created, d.CreationInfo.Creators = timestamp(b.Created), []string{"Tool: rcache-" + b.Version}
	relate := func(from, kind, to string) {
		d.Relationships = append(d.Relationships, spdxRelationship{from, kind, to})
	}
	for _, root := range b.Roots {
		relate(d.ID, "DESCRIBES", spdxID(root))
	}
	for _, p := range b.Packages {
		id := spdxID(p.Node)
		d.Packages = append(d.Packages, p.spdx())
		if built := p.BuildSpec(); built != nil && b.Types.Has(spec.Build) {
			relate(id, "VARIANT_OF", spdxID(built))
		}
		for _, edge := range b.edges(p) {
			switch {
			case edge.Types&(spec.Link|spec.Run) != 0:
				relate(id, "DEPENDS_ON", spdxID(edge.Node))
			case edge.Types&spec.Build != 0:
				relate(spdxID(edge.Node), "BUILD_DEPENDENCY_OF", id)
			default:
				relate(spdxID(edge.Node), "TEST_DEPENDENCY_OF", id)
			}
		}
		for i, r := range p.sources() {
			source := spdxPackage{
				ID: fmt.Sprintf("%s-%s-%d", id, r.Annotations.Role, i), Name: r.Name, Purpose: "SOURCE",
				DownloadLocation: cmp.Or(r.URI, unknown), Checksums: spdxChecksums(r.Digest),
			}
			if r.Annotations.Role == provenance.Code {
				source.Version = p.Version.String()
			}
			if d.Packages = append(d.Packages, source); r.Annotations.Role == provenance.Patch {
				relate(source.ID, "PATCH_APPLIED", id)
			} else {
				relate(id, "GENERATED_FROM", source.ID)
			}
		}
	}
	return d
}

func (p Package) spdx() spdxPackage {
	expression, words := p.license()
	s := spdxPackage{
		ID: spdxID(p.Node), Name: p.Name, Version: p.Version.String(), DownloadLocation: unknown,
		Checksums: spdxChecksums(map[string]string{"sha256": p.archive()}), Homepage: p.homepage(),
		LicenseDeclared: cmp.Or(expression, unknown), LicenseComments: words, Comment: p.String(),
		ExternalRefs: []spdxReference{{"PACKAGE-MANAGER", "purl", p.purl()}, {"OTHER", "spack-hash", p.Hash}},
	}
	if p.External != nil {
		s.Comment += " (external: supplied by the system)"
	}
	if d := p.derivation(); d.how != "" {
		s.SourceInfo = d.String()
		s.ExternalRefs = append(s.ExternalRefs, spdxReference{"OTHER", "rcache-" + string(d.how) + "-from", d.origin})
	}
	if p.Manifest != nil && !p.Manifest.MadeBy().Built.IsZero() {
		s.BuiltDate = timestamp(p.Manifest.MadeBy().Built)
	}
	return s
}

func spdxChecksums(digests map[string]string) (checksums []spdxChecksum) {
	for _, algorithm := range algorithms {
		if value := digests[algorithm.inToto]; value != "" {
			checksums = append(checksums, spdxChecksum{algorithm.spdx, value})
		}
	}
	return checksums
}
