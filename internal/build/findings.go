package build

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"rcache/buildcache"
	"rcache/internal/install/tree"
	"rcache/internal/plan"
	"rcache/spec"
	"rcache/verify"
)

// findings are what a builder knows of the caches, by hash. They are safe for concurrent use.
type findings struct {
	plan     *plan.Plan
	borrowed tree.Borrowed

	mu sync.Mutex
	// entries has the packages that are cached, or that have been built since.
	entries map[string]*buildcache.Entry
	// standing has, for the others, a trusted entry that a new one must replace, and faults why it does not count.
	standing map[string]*buildcache.Entry
	faults   map[string]error
}

// A sighting is the outcome of looking one package up. It is cached if there is an entry and no fault.
type sighting struct {
	entry *buildcache.Entry
	fault error
}

func (f *findings) record(hash string, s sighting) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.entries == nil {
		f.entries = map[string]*buildcache.Entry{}
		f.standing = map[string]*buildcache.Entry{}
		f.faults = map[string]error{}
	}
	if s.entry != nil && s.fault == nil {
		f.entries[hash] = s.entry
		return
	}
	delete(f.entries, hash)
	f.standing[hash] = s.entry
	f.faults[hash] = s.fault
}

func (f *findings) entry(hash string) *buildcache.Entry {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.entries[hash]
}

func (f *findings) standingEntry(hash string) *buildcache.Entry {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.standing[hash]
}

func (f *findings) fault(hash string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.faults[hash]
}

func (f *findings) all() map[string]*buildcache.Entry {
	f.mu.Lock()
	defer f.mu.Unlock()
	return maps.Clone(f.entries)
}

// entriesOf returns the entries of those of some nodes that have one.
func (f *findings) entriesOf(nodes []*spec.Node) []*buildcache.Entry {
	var entries []*buildcache.Entry
	for _, node := range spec.Distinct(nodes) {
		if entry := f.entry(node.Hash); entry != nil {
			entries = append(entries, entry)
		}
	}
	return entries
}

// areAllPlain reports whether every package has, or will be built from, the inputs that
// its hash names, and was built with only such packages. Then all belong together.
func (f *findings) areAllPlain(nodes []*spec.Node) bool {
	return !slices.ContainsFunc(spec.PostOrder(spec.Link|spec.Run, nodes...), func(n *spec.Node) bool {
		digest, _ := f.inputsOf(n)
		entry := f.entry(n.Hash)
		return digest != "" && digest != n.PackageHash || entry != nil && len(entry.DependencyInputs) > 0
	})
}

// inputsOf returns the input digest and the archive of the build that a package has, or the digest that it will get.
func (f *findings) inputsOf(node *spec.Node) (string, verify.Digest) {
	entry := f.entry(node.Hash)
	switch {
	case entry != nil:
		return entry.InputDigest, entry.Blobs[buildcache.ArchiveBlob].Digest
	case !f.needsEntry(node):
		return "", verify.Digest{}
	case f.plan.IsOwnHash(node):
		return node.PackageHash, verify.Digest{}
	}
	return f.plan.Today(node), verify.Digest{}
}

// checkInputs refuses an entry that an install could not combine with the others, and
// one from other inputs than its hash names if today's recipes can give the right ones.
func (f *findings) checkInputs(ctx context.Context, node *spec.Node, entry *buildcache.Entry) error {
	isStray := entry.InputDigest != "" && entry.InputDigest != node.PackageHash
	if isStray && f.plan.Today(node) == node.PackageHash {
		return fmt.Errorf("%s in %s was built from other inputs than its hash names", entry.Ref, entry.Cache)
	}
	dependencies := map[string]*spec.Node{}
	for _, dep := range spec.PostOrder(spec.Link|spec.Run, node) {
		dependencies[dep.Hash] = dep
	}
	inputsOf := func(hash string) (string, verify.Digest) { return f.inputsOf(dependencies[hash]) }
	blob := func(role buildcache.BlobRole) ([]byte, error) { return entry.Blob(ctx, role) }
	return entry.CheckBuiltWith(node, inputsOf, blob)
}

func (f *findings) needsEntry(n *spec.Node) bool { return hasEntry(n) && !f.borrowed.Has(n) }

func (f *findings) lacks(n *spec.Node) bool { return f.needsEntry(n) && f.entry(n.Hash) == nil }

// withoutUnneeded drops the missing packages that only served to build one that is cached.
func (f *findings) withoutUnneeded(nodes []*spec.Node) []*spec.Node {
	needed := map[string]bool{}
	for _, root := range f.plan.Nodes() {
		needed[root.Hash] = true
	}
	for _, node := range slices.Backward(nodes) {
		// A cached build spec is not needed to run, so a library that a splice replaces is not built again for it.
		if needed[node.Hash] && f.lacks(node) && f.lacks(node.BuiltAs()) {
			needed[node.BuiltAs().Hash] = true
		}
		for _, dep := range node.Deps {
			if needed[node.Hash] && (f.lacks(node) || dep.Types.Has(spec.Link|spec.Run)) {
				needed[dep.Node.Hash] = true
			}
		}
	}
	return slices.DeleteFunc(nodes, func(n *spec.Node) bool { return f.lacks(n) && !needed[n.Hash] })
}
