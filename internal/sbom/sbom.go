// Package sbom writes bills of materials from what entries record, with no recipe.
package sbom

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/github/go-spdx/v2/spdxexp"
	json "github.com/go-json-experiment/json/v1"
	"github.com/google/uuid"
	"github.com/package-url/packageurl-go"

	"rcache/buildcache"
	"rcache/buildcache/provenance"
	"rcache/spec"
)

// A Bill is packages and their dependencies.
type Bill struct {
	Name     string
	Roots    []*spec.Node
	Packages []Package     // each hash once
	Types    spec.DepTypes // the edges that Packages is closed under
	Created  time.Time
	Version  string // rcache's
}

// A Package is a node, and what its entry says if it has one.
type Package struct {
	*spec.Node
	Manifest   *buildcache.Manifest
	Provenance *provenance.Statement
}

// A Format is a way to write a bill.
type Format string

// The formats, both in JSON.
const (
	SPDX      Format = "spdx"      // version 2.3
	CycloneDX Format = "cyclonedx" // version 1.6
)

// Check refuses an unknown format.
func (f Format) Check() error {
	if f != SPDX && f != CycloneDX {
		return fmt.Errorf("unknown format %q: expected %s or %s", f, SPDX, CycloneDX)
	}
	return nil
}

// Encode returns the bill as a document.
func (b *Bill) Encode(format Format) ([]byte, error) {
	if format == CycloneDX {
		return json.Marshal(b.cycloneDX())
	}
	return json.Marshal(b.spdx())
}

// serial follows from the content, so that equal bills are equal documents.
func (b *Bill) serial() uuid.UUID {
	text := fmt.Appendln(nil, b.Name, timestamp(b.Created), b.Version, b.Types)
	for _, p := range b.Packages {
		text = fmt.Appendln(text, p.Hash, p.archive())
	}
	return uuid.NewSHA1(uuid.NameSpaceURL, text)
}

func timestamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

func (b *Bill) edges(p Package) (edges []spec.Dep) {
	for _, d := range p.Deps {
		if d.Types&b.Types != 0 {
			edges = append(edges, d)
		}
	}
	return edges
}

func (p Package) purl() string {
	return packageurl.NewPackageURL(packageurl.TypeGeneric, "", p.Name, p.Version.String(), nil, "").ToString()
}

// archive returns the SHA-256 of the package's archive, or "".
func (p Package) archive() string {
	if p.Manifest == nil {
		return ""
	}
	return p.Manifest.Blobs[buildcache.ArchiveBlob].Digest.Hex()
}

// A derivation says how a package came by the files of another. It is zero for one that has its own.
type derivation struct {
	how     buildcache.Derivation
	origin  string // the hash of the build that made the files
	builtAs string // the hash of the build spec, after a splice
}

func (p Package) derivation() derivation {
	var d derivation
	if built := p.BuildSpec(); built != nil {
		d = derivation{how: buildcache.Spliced, origin: built.Hash, builtAs: built.Hash}
	}
	if p.Manifest != nil && p.Manifest.Derived != "" {
		d.how = p.Manifest.Derived
		d.origin = p.Manifest.MadeBy().Hash
	}
	return d
}

func (d derivation) String() string {
	why := "its own build would have repeated"
	if d.how == buildcache.Spliced {
		why = "was compiled with other dependencies"
	}
	return fmt.Sprintf("%s: it has the files of the build %s, which %s", d.how, d.origin, why)
}

// license returns the recipe's licence as a valid SPDX expression, or else as plain words.
func (p Package) license() (expression, words string) {
	if p.Manifest == nil || strings.TrimSpace(p.Manifest.License) == "" {
		return "", ""
	}
	// A reference would need the licence's text, which a recipe does not have.
	options := spdxexp.ValidateLicensesOptions{FailAllLicenseRefs: true, FailAllDocumentRefs: true}
	valid, _ := spdxexp.ValidateAndNormalizeLicensesWithOptions([]string{p.Manifest.License}, options)
	if len(valid) == 0 || strings.Contains(p.Manifest.License, "LicenseRef-") {
		return "", p.Manifest.License
	}
	return valid[0], ""
}

func (p Package) homepage() string {
	if p.Provenance == nil {
		return ""
	}
	return p.Provenance.Subject[0].Annotations.Homepage
}

// sources returns the code, the resources, the patches and what the build's tools downloaded.
func (p Package) sources() (sources []provenance.Resource) {
	if p.Provenance == nil {
		return nil
	}
	for _, r := range p.Provenance.Predicate.BuildDefinition.ResolvedDependencies {
		roles := []provenance.Role{provenance.Code, provenance.Extra, provenance.Patch, provenance.Download}
		if slices.Contains(roles, r.Annotations.Role) {
			sources = append(sources, r)
		}
	}
	return sources
}

// algorithms has the names of digests in in-toto, SPDX and CycloneDX, which lacks one.
var algorithms = []struct{ inToto, spdx, cycloneDX string }{
	{"sha256", "SHA256", "SHA-256"}, {"sha512", "SHA512", "SHA-512"}, {"sha384", "SHA384", "SHA-384"},
	{"sha224", "SHA224", ""}, {"sha1", "SHA1", "SHA-1"}, {"md5", "MD5", "MD5"},
}
