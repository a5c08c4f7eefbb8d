package sbom

import (
	"slices"

	"rcache/buildcache/provenance"
	"rcache/spec"
)

type cdxDocument struct {
	Format   string `json:"bomFormat"`
	Spec     string `json:"specVersion"`
	Serial   string `json:"serialNumber"`
	Version  int    `json:"version"`
	Metadata struct {
		Timestamp string `json:"timestamp"`
		Tools     struct {
			Components []cdxComponent `json:"components"`
		} `json:"tools"`
		Component cdxComponent `json:"component"`
	} `json:"metadata"`
	Components   []cdxComponent  `json:"components"`
	Dependencies []cdxDependency `json:"dependencies"`
}

type cdxComponent struct {
	Type       string         `json:"type"`
	Ref        string         `json:"bom-ref,omitempty"`
	Name       string         `json:"name"`
	Version    string         `json:"version,omitempty"`
	Scope      string         `json:"scope,omitempty"`
	Hashes     []cdxHash      `json:"hashes,omitempty"`
	Licenses   []cdxLicense   `json:"licenses,omitempty"`
	PURL       string         `json:"purl,omitempty"`
	Pedigree   cdxPedigree    `json:"pedigree,omitzero"`
	References []cdxReference `json:"externalReferences,omitempty"`
	Properties []cdxProperty  `json:"properties,omitempty"`
}

type cdxPedigree struct {
	Notes string `json:"notes"`
}

type cdxHash struct {
	Algorithm string `json:"alg"`
	Content   string `json:"content"`
}

type cdxLicense struct {
	Expression string `json:"expression,omitempty"`
	License    struct {
		Name string `json:"name"`
	} `json:"license,omitzero"`
}

type cdxReference struct {
	Type    string    `json:"type"`
	URL     string    `json:"url"`
	Comment string    `json:"comment,omitempty"`
	Hashes  []cdxHash `json:"hashes,omitempty"`
}

type cdxProperty struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

type cdxDependency struct {
	Ref       string   `json:"ref"`
	DependsOn []string `json:"dependsOn"`
}

func (b *Bill) cycloneDX() cdxDocument {
	d := cdxDocument{Format: "CycloneDX", Spec: "1.6", Serial: b.serial().URN(), Version: 1}
	d.Metadata.Timestamp = timestamp(b.Created)
	d.Metadata.Tools.Components = []cdxComponent{{Type: "application", Name: "rcache", Version: b.Version}}
	d.Metadata.Component = cdxComponent{Type: "application", Ref: "roots", Name: b.Name}
	depend := func(ref string, nodes []*spec.Node) {
		hashes := []string{}
		for _, n := range nodes {
			hashes = append(hashes, n.Hash)
		}
		slices.Sort(hashes)
		d.Dependencies = append(d.Dependencies, cdxDependency{ref, slices.Compact(hashes)})
	}
	depend(d.Metadata.Component.Ref, b.Roots)
	atRunTime := map[string]bool{}
	for _, n := range spec.PostOrder(spec.Link|spec.Run, b.Roots...) {
		atRunTime[n.Hash] = true
	}
	for _, p := range b.Packages {
		component := p.cycloneDX()
		if !atRunTime[p.Hash] {
			component.Scope = "excluded"
		}
		d.Components = append(d.Components, component)
		depend(p.Hash, p.Direct(b.Types))
	}
	return d
}

func (p Package) cycloneDX() cdxComponent {
	c := cdxComponent{
		Type: "library", Ref: p.Hash, Name: p.Name, Version: p.Version.String(), Scope: "required", PURL: p.purl(),
		Hashes:     cdxHashes(map[string]string{"sha256": p.archive()}),
		Properties: []cdxProperty{{"rcache:spec", p.String()}},
	}
	var license cdxLicense
	if license.Expression, license.License.Name = p.license(); license != (cdxLicense{}) {
		c.Licenses = []cdxLicense{license}
	}
	if p.External != nil {
		c.Properties = append(c.Properties, cdxProperty{"rcache:external", "true"})
	}
	derived := p.derivation()
	if derived.how != "" {
		c.Pedigree.Notes = derived.String()
		c.Properties = append(c.Properties,
			cdxProperty{"rcache:derived", string(derived.how)}, cdxProperty{"rcache:origin", derived.origin})
	}
	if derived.builtAs != "" {
		c.Properties = append(c.Properties, cdxProperty{"rcache:built-as", derived.builtAs})
	}
	if homepage := p.homepage(); homepage != "" {
		c.References = append(c.References, cdxReference{Type: "website", URL: homepage})
	}
	for _, r := range p.sources() {
		comment := string(r.Annotations.Role) + " " + r.Name
		reference := cdxReference{"source-distribution", r.URI, comment, cdxHashes(r.Digest)}
		if r.Annotations.Role == provenance.Patch {
			reference.Type = "other"
		} else if r.Digest["gitCommit"] != "" {
			reference.Type = "vcs"
		}
		for algorithm, digest := range r.Digest { // there is one
			if reference.URL == "" { // a local file has no other address
				reference.URL = "urn:hash:" + algorithm + ":" + digest
			}
		}
		c.References = append(c.References, reference)
	}
	return c
}

func cdxHashes(digests map[string]string) (hashes []cdxHash) {
	for _, algorithm := range algorithms {
		if value := digests[algorithm.inToto]; value != "" && algorithm.cycloneDX != "" {
			hashes = append(hashes, cdxHash{algorithm.cycloneDX, value})
		}
	}
	return hashes
}
