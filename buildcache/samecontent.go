package buildcache

import (
	"context"
	"io"
	"maps"
	"slices"

	"rcache/spec"
	"rcache/verify"
)

// This file spares a cache the archive of a package that was compiled again to the same files. After a patch to a
// library, that is so for most of its dependents: their archives differ from the earlier ones in their prefixes alone.

// pushOverSameContent publishes a draft with the archive of an earlier entry that has its content.
// It returns nil if there is none, or if anything goes wrong: the draft's own archive will always do.
func (p *Publisher) pushOverSameContent(ctx context.Context, d *draft, pkg Package) *Entry {
	// Whoever supersedes an entry wants new bytes.
	if d.Content.IsZero() || len(d.Unmoved) > 0 || pkg.Supersede {
		return nil
	}
	i := slices.IndexFunc(d.earlier, func(e *Entry) bool {
		servesAnyHash := len(e.Unmoved) == 0 && e.Derived != Spliced
		return e.Content == d.Content && servesAnyHash && e.Private == d.Private && e.isSignedBy(p.Signer)
	})
	if i < 0 {
		return nil
	}
	from := d.earlier[i]
	over, err := d.withArchiveOf(ctx, from, pkg)
	if err != nil {
		return nil
	}
	entry, _ := p.commit(ctx, over, pkg, Transfer{}, func(ctx context.Context) error {
		// A sound build must not be given up for a damaged one.
		for _, role := range sharedBlobs {
			if err := from.WriteBlob(ctx, io.Discard, role); err != nil {
				return err
			}
		}
		return p.share(ctx, from, over)
	})
	return entry
}

// isSignedBy reports whether an entry bears a publisher's own signature. The content
// digest of any other is another's word, which the new entry's provenance would not show.
func (e *Entry) isSignedBy(signer verify.Signer) bool {
	return signer != nil && e.passes(verify.Policy{Trusted: []*verify.PublicKey{signer.Public()}}) == nil
}

// withArchiveOf returns the same draft with the archive of an entry that has its content.
func (d *draft) withArchiveOf(ctx context.Context, from *Entry, pkg Package) (*draft, error) {
	over := *d
	over.Blobs = maps.Clone(d.Blobs)
	over.stored = maps.Clone(d.stored)
	over.earlier = nil
	over.deltas = from.Deltas()
	for _, role := range sharedBlobs {
		delete(over.stored, d.Blobs[role].Digest)
		over.Blobs[role] = from.Blobs[role]
	}
	over.planned = relocationPlan{}
	if err := readBlob(ctx, from, planBlob, &over.planned); err != nil {
		return nil, err
	}
	old, err := from.Node(ctx)
	if err != nil {
		return nil, err
	}
	over.Prefixes, err = from.prefixesFor(pkg, over.planned.named(), namesakes(old, d.node))
	if err != nil {
		return nil, err
	}
	delete(over.stored, d.Blobs[ProvenanceBlob].Digest)
	return &over, addJSON(&over, ProvenanceBlob, over.statement(pkg))
}

// namesakes returns, by the hash of a node of one graph, the node of another that a content digest takes for it.
func namesakes(old, other *spec.Node) map[string]*spec.Node {
	otherNames := distinctNames(other)
	byName := map[string]*spec.Node{}
	for _, node := range spec.PostOrder(spec.AllTypes, other) {
		byName[otherNames[node.Hash]] = node
	}
	nodes := map[string]*spec.Node{}
	for hash, name := range distinctNames(old) {
		nodes[hash] = byName[name]
	}
	return nodes
}
