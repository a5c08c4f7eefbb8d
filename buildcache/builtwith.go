package buildcache

import (
	"fmt"
	"slices"
	"sync"

	json "github.com/go-json-experiment/json/v1"

	"rcache/buildcache/provenance"
	"rcache/spec"
	"rcache/verify"
)

// Builds of one hash from the same inputs are interchangeable, so a revision can replace a bad build
// under its dependents. Builds from other inputs are not. A package hash that rcache computed is the
// digest of its inputs, so an entry records only the dependencies for which the two differ.

// dependencyInputs returns the [Manifest.DependencyInputs] of a package.
func dependencyInputs(node *spec.Node, builtWith []*Entry) map[string]string {
	digests := make(map[string]string, len(builtWith))
	for _, e := range builtWith {
		digests[e.Hash] = e.InputDigest
	}
	record := map[string]string{}
	for _, dep := range runDependencies(node) {
		if digest, known := digests[dep.Hash]; known && digest != dep.PackageHash {
			record[dep.Hash] = digest
		}
	}
	return record
}

func runDependencies(node *spec.Node) []*spec.Node {
	return spec.PostOrder(spec.Link|spec.Run, node.Direct(spec.Link|spec.Run)...)
}

// CheckBuiltWith fails with [ErrOtherInputs] if the package was built against another build of
// something that it runs with, and that build had other inputs than the one that is at hand.
//
// node is the package's graph. inputsOf returns the input digest and the archive of the build at hand
// of a hash, or "" if there is none. blob is [Entry.Blob] or [Receipt.Blob], and is seldom called.
func (m *Manifest) CheckBuiltWith(
	node *spec.Node,
	inputsOf func(hash string) (digest string, archive verify.Digest),
	blob func(BlobRole) ([]byte, error),
) error {
	if m.InputDigest == "" {
		return nil // Spack records no inputs
	}
	usedInputs := sync.OnceValues(func() (map[string]string, error) { return m.usedInputs(node, blob) })
	isComplete := m.InputDigest == node.PackageHash || len(m.DependencyInputs) > 0
	for _, dep := range runDependencies(node) {
		atHand, archive := inputsOf(dep.Hash)
		if atHand == "" {
			continue
		}
		used, recorded := m.DependencyInputs[dep.Hash]
		if !recorded {
			used = dep.PackageHash
		}
		if !isComplete {
			labelled, err := usedInputs()
			if err != nil {
				return err
			}
			used = labelled[dep.Hash]
		}
		if used == "" || used == atHand || m.usedArchive(dep.Hash, archive, blob) {
			continue
		}
		return fmt.Errorf("%s was built against a %s from other inputs than the one at hand; %w",
			m.Ref, RefOf(dep), ErrOtherInputs)
	}
	return nil
}

// usedInputs returns, by hash, the input digests of the direct dependencies, as far as the package's own inputs tell.
// An entry without DependencyInputs lists there each dependency whose inputs were not those of its hash.
func (m *Manifest) usedInputs(node *spec.Node, blob func(BlobRole) ([]byte, error)) (map[string]string, error) {
	text, err := blob(InputsBlob)
	if text == nil {
		return nil, err
	}
	var inputs []Input
	if err := json.Unmarshal(text, &inputs); err != nil {
		return nil, fmt.Errorf("%s: %w", m.Ref, damaged(err))
	}
	used := map[string]string{}
	for _, dep := range node.Direct(spec.Link | spec.Run) {
		used[dep.Hash] = dep.PackageHash
		label := "dependency " + dep.Short()
		if i := slices.IndexFunc(inputs, func(in Input) bool { return in.Label == label }); i >= 0 {
			used[dep.Hash] = inputs[i].Value
		}
	}
	return used, nil
}

// usedArchive reports whether the provenance shows that the build had this very archive of a dependency.
func (m *Manifest) usedArchive(hash string, archive verify.Digest, blob func(BlobRole) ([]byte, error)) bool {
	text, _ := blob(ProvenanceBlob) // one that cannot be read shows nothing
	statement, err := provenance.Parse(text, m.Blobs[ArchiveBlob].Digest)
	return err == nil && statement.Used(hash, archive)
}
