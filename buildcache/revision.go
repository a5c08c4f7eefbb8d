package buildcache

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"rcache/buildcache/internal/layout"
	"rcache/cache"
	"rcache/verify"
)

// standing returns what each of the publisher's caches has of ref, whoever signed it, or nil.
// It fails only if it cannot tell for the cache that is written. With foreign, it also asks foreign formats.
func (p *Publisher) standing(ctx context.Context, ref Ref, foreign bool) ([]*Entry, error) {
	entries, errs := layout.Each(p.caches(), func(c *Cache) (*Entry, error) {
		entry, err := c.Inspect(ctx, ref)
		if err == nil || !foreign {
			return entry, err
		}
		// What cannot be read in a foreign format is replaced as if it were absent.
		entry, _ = c.foreignEntry(ctx, ref, err)
		return entry, err
	})
	if errors.Is(errs[0], cache.ErrUnreachable) || errors.Is(errs[0], errors.ErrUnsupported) {
		return nil, errs[0]
	}
	return entries, ctx.Err()
}

func trusted(standing []*Entry) []*Entry {
	return slices.DeleteFunc(slices.Clone(standing), func(e *Entry) bool { return e == nil || e.Distrust != nil })
}

// revisionOf returns the revision of a new entry. It counts on from trusted entries
// only, and any other is replaced as if it were absent.
func (p *Publisher) revisionOf(ctx context.Context, d *draft, pkg Package) (int, error) {
	standing, err := p.standing(ctx, d.Ref, pkg.Supersede || p.writesForeign())
	if err != nil {
		return 0, err
	}
	standing = trusted(standing)
	// A hash that rcache computed says what its inputs are. Under one of Spack's, the first build stands.
	if first := winner(standing); first != nil && d.InputDigest != d.node.PackageHash {
		areKnown := first.InputDigest != "" && d.InputDigest != "" && pkg.sameAs == nil
		if areKnown && first.InputDigest != d.InputDigest {
			return 0, fmt.Errorf("%s has a build of it from other inputs, and %w", first.Cache, ErrOtherInputs)
		}
	}
	revision := 1
	if pkg.sameAs != nil {
		revision = max(revision, pkg.sameAs.Revision)
	}
	for _, old := range standing {
		oldRevision := max(old.Revision, 1)
		isOther := old.InputDigest != d.InputDigest || pkg.sameAs == nil && !d.hasInputsOf(&old.Manifest)
		if pkg.Supersede || old.Withdrawn != "" || isOther {
			oldRevision++
		}
		revision = max(revision, oldRevision)
	}
	return revision, nil
}

// Withdraw replaces the entry of ref, which may be damaged, untrusted or absent, by a signed statement
// that it must not be installed. The statement's revision is above that of the entry in any of the caches.
// Spack's format has no such statement, so the entry is removed there. Call Finish after the last.
func (p *Publisher) Withdraw(ctx context.Context, ref Ref, reason string) (*Entry, error) {
	if ref.validate() != nil || strings.TrimSpace(reason) == "" {
		return nil, fmt.Errorf("withdraw %s: a withdrawal needs a name, a version, a hash and a reason", ref)
	}
	if err := p.checkSettings(); err != nil {
		return nil, err
	}
	e, err := p.caches().Entry(ctx, ref)
	isRepeat := err == nil && e.Cache == p.Cache && e.Withdrawn == reason
	if !isRepeat {
		e, err = p.writeWithdrawal(ctx, ref, reason)
	}
	if err != nil {
		return nil, fmt.Errorf("withdraw %s: %w", ref, err)
	}
	return e, p.removeForeign(ctx, ref)
}

func (p *Publisher) writeWithdrawal(ctx context.Context, ref Ref, reason string) (*Entry, error) {
	place := p.Cache.place()
	lease, err := place.TakeLease(ctx, []verify.Digest{layout.Guard(ref.Hash)})
	if err != nil {
		return nil, err
	}
	defer lease.Release(ctx)
	m := Manifest{Kind: ownKind, Ref: ref, Withdrawn: reason, Built: time.Now().UTC()}
	standing, err := p.standing(ctx, ref, true)
	if err != nil {
		return nil, err
	}
	m.Revision = p.withdrawalRevision(standing)
	if old := winner(trusted(standing)); old != nil {
		// Whoever builds the hash again must be able to tell which files not to reuse.
		m.Derived = old.Derived
		m.Origin = new(old.MadeBy())
		m.BuiltAs = old.BuiltAs
	}
	if err := place.PutHints(ctx, layout.Ref(ref), true); err != nil {
		return nil, err
	}
	withdrawal, err := p.writePointer(ctx, lease, &draft{Manifest: m})
	if err != nil {
		return nil, err
	}
	if err := place.IndexWithdrawn(ctx, ref.Hash); err != nil {
		place.Warnf("%s is withdrawn, but a web server will list it until the index is repaired: %w", ref, err)
	}
	return withdrawal, nil
}

// withdrawalRevision also counts on from an untrusted entry of the cache itself, which others may trust.
func (p *Publisher) withdrawalRevision(standing []*Entry) int {
	const highestClaim = 1 << 30 // leaves room above whatever a stranger wrote
	revision := 2
	for _, old := range standing {
		if old != nil && (old.Distrust == nil || old.Cache == p.Cache && old.Revision < highestClaim) {
			revision = max(revision, old.Revision+1)
		}
	}
	return revision
}
