package maintain

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	json "github.com/go-json-experiment/json/v1"

	"rcache/buildcache"
	"rcache/buildcache/claim"
	"rcache/buildcache/internal/layout"
	"rcache/cache"
	"rcache/verify"
)

// ErrReplaced says that an entry was pushed again, or withdrawn, after it was read.
var ErrReplaced = errors.New("the cache has another manifest for it than the one that was signed")

// SignedBy reports whether an entry has a good signature by key.
func SignedBy(e *buildcache.Entry, key *verify.PublicKey) bool {
	return slices.ContainsFunc(e.Signatures(), func(s verify.Signature) bool {
		return s.KeyID == key.ID() && key.Signed(e.Payload(), s.Sig)
	})
}

func pointerOf(e *buildcache.Entry) layout.Pointer {
	pointer, _ := layout.ParsePointer(e.Pointer) // it was parsed when the entry was read
	return pointer
}

// Countersign returns an entry with signer's signature beside the others. It
// stores nothing: a copy of the result takes the signature to another cache.
func Countersign(e *buildcache.Entry, signer verify.Signer) (*buildcache.Entry, error) {
	if SignedBy(e, signer.Public()) {
		return e, nil
	}
	pointer := pointerOf(e)
	signature, err := signer.Sign(pointer.Payload)
	if err != nil {
		return nil, err
	}
	pointer.Set(signature)
	signed := *e
	signed.Pointer, err = pointer.Encode()
	return &signed, err
}

// Sign adds signer's signature to an entry in its cache. If it is there already,
// the result is e itself. Only the pointer is written.
func Sign(ctx context.Context, e *buildcache.Entry, signer verify.Signer) (*buildcache.Entry, error) {
	if SignedBy(e, signer.Public()) {
		return e, nil
	}
	signature, err := signer.Sign(e.Payload())
	if err != nil {
		return nil, err
	}
	return amend(ctx, e, func(p *layout.Pointer) { p.Set(signature) })
}

// mergeSignatures adds to an entry in its cache the signatures that only a copy of it has.
func mergeSignatures(ctx context.Context, e, copied *buildcache.Entry) error {
	ours := pointerOf(e)
	// Whoever can write where the copy came from must not be able to spoil the entry here.
	theirs := slices.DeleteFunc(copied.Signatures(), func(s verify.Signature) bool {
		_, err := e.Cache.Policy.AnySigner().Check(ours.Payload, []verify.Signature{s})
		return errors.Is(err, verify.ErrBadSignature)
	})
	if !ours.Merge(theirs) {
		return nil
	}
	_, err := amend(ctx, e, func(p *layout.Pointer) { p.Merge(theirs) })
	return err
}

// RefInManifest says which entry a manifest claims to describe.
func RefInManifest(manifest []byte) (buildcache.Ref, error) {
	var claimed buildcache.Manifest
	err := json.Unmarshal(manifest, &claimed)
	if err != nil || claimed.Kind == "" || !layout.Ref(claimed.Ref).IsValid() {
		return buildcache.Ref{}, errors.New("this is not a manifest as it is exported for signing")
	}
	return claimed.Ref, nil
}

// AddSignature stores a signature of a manifest, given as [buildcache.Entry.Payload] returned
// it. The signature must be good, and by one of the signers of the cache's policy;
// the entry need not have been signed before.
func AddSignature(
	ctx context.Context, c *buildcache.Cache, manifest []byte, signature verify.Signature,
) (*buildcache.Entry, error) {
	ref, err := RefInManifest(manifest)
	if err != nil {
		return nil, err
	}
	pointer, err := layout.Pointer{Payload: manifest, Signatures: []verify.Signature{signature}}.Encode()
	if err != nil {
		return nil, err
	}
	policy := c.Policy.AnySigner()
	policy.AllowUnsigned = false
	opened, err := buildcache.OpenPointer(pointer, ref, policy)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", ref, err)
	}
	e := &buildcache.Entry{Manifest: *opened, Cache: c, Pointer: pointer}
	return amend(ctx, e, func(p *layout.Pointer) { p.Set(signature) })
}

// amend changes the signatures of the stored pointer, if that still holds e's manifest.
func amend(ctx context.Context, e *buildcache.Entry, change func(*layout.Pointer)) (*buildcache.Entry, error) {
	pointer, err := rewritePointer(ctx, e, change)
	if err != nil {
		return nil, fmt.Errorf("add a signature to %s: %w", e.Ref, err)
	}
	amended := *e
	amended.Pointer = pointer
	return &amended, nil
}

func rewritePointer(ctx context.Context, e *buildcache.Entry, change func(*layout.Pointer)) ([]byte, error) {
	place := placeOf(e.Cache)
	// Without a lease, a prune could remove the blobs and the pointer would then come back.
	lease, err := place.TakeLease(ctx, guardsOf(e))
	if err != nil {
		return nil, err
	}
	defer lease.Release(ctx)
	var written []byte
	err = claim.Amend(ctx, place.Store, e.Hash, func(ctx context.Context) error {
		written, err = changedPointer(ctx, e, change)
		if err != nil {
			return err
		}
		return place.Put(ctx, pointerKey(e.Ref), written)
	})
	return written, err
}

func changedPointer(ctx context.Context, e *buildcache.Entry, change func(*layout.Pointer)) ([]byte, error) {
	data, err := cache.ReadAll(ctx, e.Cache.Store, pointerKey(e.Ref), layout.LargestPointer)
	if err != nil {
		return nil, err
	}
	pointer, err := layout.ParsePointer(data)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", buildcache.ErrDamaged, err)
	}
	if !bytes.Equal(pointer.Payload, e.Payload()) {
		return nil, ErrReplaced
	}
	change(&pointer)
	return pointer.Encode()
}
