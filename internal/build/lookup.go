package build

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"rcache/buildcache"
	"rcache/cache"
	"rcache/spec"
	"rcache/verify"
)

// findings are what a builder knows of the caches, by hash. They are safe for concurrent use.
type findings struct {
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

// errRebuild is the fault of a good entry that the user wants replaced.
var errRebuild = errors.New("--rebuild asks for it")

func (b *Builder) mustRebuild(node *spec.Node) bool {
	return b.Rebuild && b.isRoot(node) && (b.Only == nil || b.isAssigned(node))
}

// lookUp records which of some nodes are cached. They come after their dependencies, unless those were looked up before.
func (b *Builder) lookUp(ctx context.Context, nodes []*spec.Node) error {
	nodes = slices.DeleteFunc(slices.Clone(nodes), func(n *spec.Node) bool { return !hasEntry(n) })
	sightings, err := b.ask(ctx, nodes)
	if err != nil {
		return err
	}
	for _, node := range nodes {
		b.found.record(node.Hash, sightings[node.Hash])
	}
	if !b.areAllPlain(nodes) {
		for _, node := range nodes {
			if entry := b.found.entry(node.Hash); entry != nil {
				b.found.record(node.Hash, sighting{entry, b.checkInputs(ctx, node, entry)})
			}
		}
	}
	return ctx.Err()
}

// ask looks nodes up as an install would, all at once. It fails only where no build could follow.
func (b *Builder) ask(ctx context.Context, nodes []*spec.Node) (map[string]sighting, error) {
	type query struct {
		to        *Destination
		noStaging bool
	}
	refs := map[query][]buildcache.Ref{}
	for _, node := range nodes {
		to := b.destination(node)
		q := query{to, to.Staging && b.isAssigned(node)}
		refs[q] = append(refs[q], buildcache.RefOf(node))
	}
	sightings := make(map[string]sighting, len(nodes))
	for q, asked := range refs {
		caches := q.to.Others
		if q.noStaging {
			caches = without(caches, q.to.Cache)
		}
		entries, errs := caches.Installable(ctx, asked)
		for i, ref := range asked {
			s := q.to.asShared(ctx, caches, sighting{entries[i], errs[i]})
			if q.to.isFatal(s.fault) {
				return nil, s.fault
			}
			if _, isMissing := errors.AsType[*buildcache.MissingError](s.fault); isMissing {
				s.fault = nil
			}
			sightings[ref.Hash] = s
		}
	}
	for _, node := range nodes {
		if s := sightings[node.Hash]; s.entry != nil && b.mustRebuild(node) {
			sightings[node.Hash] = sighting{s.entry, errRebuild}
		}
	}
	return sightings, ctx.Err()
}

func without(caches buildcache.Set, c *buildcache.Cache) buildcache.Set {
	return slices.DeleteFunc(slices.Clone(caches), func(other *buildcache.Cache) bool { return other.String() == c.String() })
}

// asShared keeps an entry of the home's cache only if the others have that
// package too, since what only the home has is of no use to those who read them.
func (d *Destination) asShared(ctx context.Context, caches buildcache.Set, s sighting) sighting {
	if d.unshared == nil || s.fault != nil || s.entry.Cache.String() != d.unshared.String() {
		return s
	}
	entries, errs := without(caches, d.unshared).Installable(ctx, []buildcache.Ref{s.entry.Ref})
	if errs[0] != nil {
		return sighting{entries[0], errs[0]}
	}
	return s
}

// isFatal reports a fault after which a package must not count as missing: the cache to
// push to cannot be reached, or another cannot be used as it is configured.
func (d *Destination) isFatal(fault error) bool {
	ofStore, ok := errors.AsType[*cache.Error](fault)
	isOwnOutage := ok && errors.Is(fault, cache.ErrUnreachable) && strings.HasPrefix(ofStore.Location, d.Cache.String())
	return isOwnOutage || errors.Is(fault, cache.ErrMisconfigured)
}

// areAllPlain reports whether every package has, or will be built from, the inputs that
// its hash names, and was built with only such packages. Then all belong together.
func (b *Builder) areAllPlain(nodes []*spec.Node) bool {
	return !slices.ContainsFunc(spec.PostOrder(spec.Link|spec.Run, nodes...), func(n *spec.Node) bool {
		digest, _ := b.inputsOf(n)
		entry := b.found.entry(n.Hash)
		return digest != "" && digest != n.PackageHash || entry != nil && len(entry.DependencyInputs) > 0
	})
}

// inputsOf returns the input digest and the archive of the build that a package has, or the digest that it will get.
func (b *Builder) inputsOf(node *spec.Node) (string, verify.Digest) {
	entry := b.found.entry(node.Hash)
	switch {
	case entry != nil:
		return entry.InputDigest, entry.Blobs[buildcache.ArchiveBlob].Digest
	case !hasEntry(node):
		return "", verify.Digest{}
	case b.Plan.IsOwnHash(node):
		return node.PackageHash, verify.Digest{}
	}
	return b.Plan.Today(node), verify.Digest{}
}

// checkInputs refuses an entry that an install could not combine with the others, and
// one from other inputs than its hash names if today's recipes can give the right ones.
func (b *Builder) checkInputs(ctx context.Context, node *spec.Node, entry *buildcache.Entry) error {
	isStray := entry.InputDigest != "" && entry.InputDigest != node.PackageHash
	if isStray && b.Plan.Today(node) == node.PackageHash {
		return fmt.Errorf("%s in %s was built from other inputs than its hash names", entry.Ref, entry.Cache)
	}
	dependencies := map[string]*spec.Node{}
	for _, dep := range spec.PostOrder(spec.Link|spec.Run, node) {
		dependencies[dep.Hash] = dep
	}
	inputsOf := func(hash string) (string, verify.Digest) { return b.inputsOf(dependencies[hash]) }
	blob := func(role buildcache.BlobRole) ([]byte, error) { return entry.Blob(ctx, role) }
	return entry.CheckBuiltWith(node, inputsOf, blob)
}

// builtMeanwhile looks a node up again, after a wait.
func (b *Builder) builtMeanwhile(ctx context.Context, node *spec.Node) (*buildcache.Entry, error) {
	if b.mustRebuild(node) {
		return nil, nil
	}
	err := b.lookUp(ctx, []*spec.Node{node})
	return b.found.entry(node.Hash), err
}
