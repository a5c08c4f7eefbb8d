package buildcache

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"rcache/cache"
	"rcache/internal/parallel"
	"rcache/verify"
)

// ErrReplaced says that an entry was pushed again, or withdrawn, after it was read.
var ErrReplaced = errors.New("the cache has another manifest for it than the one that was signed")

// SignedBy reports whether the entry has a good signature by key.
func (e *Entry) SignedBy(key *verify.PublicKey) bool {
	return slices.ContainsFunc(e.Signatures(), func(s verify.Signature) bool { return s.KeyID == key.ID() && key.Signed(e.Payload(), s.Sig) })
}

// Countersigned returns the entry with signer's signature beside the others. It
// stores nothing: a copy of the result takes the signature to another cache.
func (e *Entry) Countersigned(signer verify.Signer) (*Entry, error) {
	if e.SignedBy(signer.Public()) {
		return e, nil
	}
	p, err := parsePointer(e.Pointer)
	if err != nil {
		return nil, err
	}
	signature, err := signer.Sign(p.Payload)
	if err != nil {
		return nil, err
	}
	p.set(signature)
	signed := *e
	signed.Pointer, err = p.encode()
	return &signed, err
}

// Sign adds signer's signature to the entry in its cache, unless it is there.
// Only the pointer is written.
func (e *Entry) Sign(ctx context.Context, signer verify.Signer) (*Entry, error) {
	if e.SignedBy(signer.Public()) {
		return e, nil
	}
	signature, err := signer.Sign(e.Payload())
	if err != nil {
		return nil, err
	}
	return e.amend(ctx, func(p *pointer) { p.set(signature) })
}

// MergeSignatures adds to the entry in its cache the signatures that only other,
// a copy of it, has. The error is [ErrReplaced] if their manifests differ.
func (e *Entry) MergeSignatures(ctx context.Context, other *Entry) (*Entry, error) {
	theirs, err := parsePointer(other.Pointer)
	if err != nil {
		return nil, err
	}
	ours, _ := parsePointer(e.Pointer)
	if !bytes.Equal(ours.Payload, theirs.Payload) {
		return nil, fmt.Errorf("%s: %w", e.Ref, ErrReplaced)
	}
	// Whoever can write where other came from must not be able to spoil the entry here.
	theirs.Signatures = slices.DeleteFunc(theirs.Signatures, func(s verify.Signature) bool {
		_, err := e.Cache.Policy.AnySigner().Check(ours.Payload, []verify.Signature{s})
		return errors.Is(err, verify.ErrBadSignature)
	})
	if ours.merge(theirs); len(ours.Signatures) == len(e.Signatures()) {
		return e, nil
	}
	return e.amend(ctx, func(p *pointer) { p.merge(theirs) })
}

// AddSignature stores a signature of a manifest, given as [Entry.Payload] returned
// it. The signature must be good, and by one of the signers of the cache's policy;
// the entry need not have been signed before.
func (c *Cache) AddSignature(ctx context.Context, manifest []byte, signature verify.Signature) (*Entry, error) {
	p := pointer{Payload: manifest}
	p.set(signature)
	data, err := p.encode()
	if err != nil {
		return nil, err
	}
	ref, err := RefInManifest(manifest)
	if err != nil {
		return nil, err
	}
	policy := c.Policy.AnySigner()
	policy.AllowUnsigned = false
	m, err := OpenPointer(data, ref, policy)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", ref, err)
	}
	return (&Entry{Manifest: *m, Cache: c, Pointer: data}).amend(ctx, func(p *pointer) { p.set(signature) })
}

// amend changes the signatures of the stored pointer, if that still holds e's manifest.
func (e *Entry) amend(ctx context.Context, change func(*pointer)) (*Entry, error) {
	data, err := e.rewritePointer(ctx, change)
	if err != nil {
		return nil, fmt.Errorf("add a signature to %s: %w", e.Ref, err)
	}
	amended := *e
	amended.Pointer = data
	return &amended, nil
}

func (e *Entry) rewritePointer(ctx context.Context, change func(*pointer)) ([]byte, error) {
	c, payload := e.Cache, e.Payload()
	held, err := c.takeLease(ctx, e.guards()) // or a prune could remove the blobs, and the pointer come back
	if err != nil {
		return nil, err
	}
	defer held.release(ctx)
	turn, err := c.awaitTurn(ctx, e.Hash)
	if err != nil {
		return nil, err
	}
	defer turn.Release()
	ctx, cancel := context.WithTimeout(ctx, claimTime) // in case the claim cannot be renewed
	defer cancel()

	data, err := c.readPointer(ctx, e.Ref)
	if err != nil {
		return nil, err
	}
	p, err := parsePointer(data)
	if err != nil {
		return nil, err
	}
	if !bytes.Equal(p.Payload, payload) {
		return nil, ErrReplaced
	}
	change(&p)
	if data, err = p.encode(); err != nil {
		return nil, err
	}
	return data, c.put(ctx, e.pointerKey(), data)
}

const signingFolder = topFolder + "signing/"

// awaitTurn keeps two signers of one entry from overwriting each other's signature.
func (c *Cache) awaitTurn(ctx context.Context, hash string) (*Claim, error) {
	claim := c.newClaim(signingFolder + hash)
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, 2*time.Second) {
		rival, err := claim.Take(ctx)
		if cache.CannotList(err) {
			return claim, nil // who may not list has to go ahead, and who may not write fails later
		}
		if rival == nil {
			return claim, err
		}
		if err := parallel.Sleep(ctx, rand.N(pause)); err != nil {
			return nil, err
		}
	}
}
