package buildcache

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"rcache/buildcache/archive"
	"rcache/buildcache/delta"
	"rcache/buildcache/internal/layout"
	"rcache/cache"
	"rcache/verify"
)

// This file has both ends of an entry that a bundle carries as a delta, in place of its archive. There is no
// whole archive to fall back on, so the delta is made with more care, and its base is checked before it is used.

// DescribesFiles reports whether blobs of a role hold or describe an entry's files. A delta stands for those.
func (role BlobRole) DescribesFiles() bool { return slices.Contains(sharedBlobs, role) }

// WriteDelta writes a delta that can take the place of the entry's archive, from the likeliest of some
// entries that the receiver has. If none pays, the error is [delta.ErrNoGain], and a part may be written.
func (e *Entry) WriteDelta(ctx context.Context, w io.Writer, bases []*Entry, how Transfer) (Delta, error) {
	bases = slices.DeleteFunc(slices.Clone(bases), func(base *Entry) bool {
		return base.isMoreSecretThan(&e.Manifest, e.Readers())
	})
	if len(bases) == 0 || e.IsOnlyDelta(ctx) {
		return Delta{}, delta.ErrNoGain
	}
	node, err := e.Node(ctx)
	if err != nil {
		return Delta{}, err
	}
	sortByLikelihood(bases, e.Ref)
	base := likeliestBase(ctx, node, bases[:min(len(bases), mostCandidates)])
	made, err := makeDelta(ctx, w, base, e, deltaTerms{jobs: how.Jobs, isOnlyWay: true})
	if err == nil || errors.Is(err, delta.ErrNoGain) || !isOfInputs(err) || ctx.Err() != nil {
		return made, err
	}
	// If the entry itself is at fault, whoever reads it whole meets that too.
	e.Cache.warn(fmt.Errorf("%s gets no delta from %s: %w", e.Ref, base.Ref, err))
	return Delta{}, delta.ErrNoGain
}

// IsOnlyDelta reports whether a bundle holds the entry's delta in place of the blobs that describe its files.
func (e *Entry) IsOnlyDelta(ctx context.Context) bool {
	if _, isBundle := e.Cache.Store.(*cache.Bundle); !isBundle {
		return false
	}
	holds := func(digest verify.Digest) bool {
		_, err := e.Cache.Store.Stat(ctx, layout.BlobKey(digest))
		return err == nil
	}
	archive, hasArchive := e.Blobs[ArchiveBlob]
	if !hasArchive || e.IsForeign() || holds(archive.Digest) {
		return false
	}
	own, hasDelta := ownDelta(e.Deltas())
	return hasDelta && holds(own.Digest)
}

// CheckBase returns a *BaseError if the entry is only a delta, and no base given to [Entry.Using] is there and intact.
// It reads all that the delta needs, and the entry is then made from the base that has passed.
func (e *Entry) CheckBase(ctx context.Context) error {
	if !e.IsOnlyDelta(ctx) {
		return nil
	}
	if e.receiver == nil {
		e = e.Using(&Bases{})
	}
	return e.receiver.byCarriedDelta(ctx, func(shortcut) error { return nil })
}

// byCarriedDelta calls use with the way to an entry that is only a delta.
func (r *receiver) byCarriedDelta(ctx context.Context, use func(shortcut) error) error {
	found := r.checked.get(func() (found shortcut) {
		found, r.refusal = r.findCheckedWay(ctx)
		r.noteWay(found)
		return found
	})
	if found == nil {
		return r.refusal
	}
	err := use(found)
	switch {
	case err == nil || ctx.Err() != nil:
		return err
	case isOfInputs(err):
		return r.baseError(err)
	}
	return fmt.Errorf("%s: %w", r.entry.Ref, err)
}

// isOfInputs reports whether a base or a delta is to blame for an error, and not the place that was written.
func isOfInputs(err error) bool {
	_, isOfData := errors.AsType[*archive.DataError](err)
	_, isMismatch := errors.AsType[*verify.MismatchError](err)
	return isOfData || isMismatch || errors.Is(err, ErrDamaged) || errors.Is(err, archive.ErrOtherPacker) ||
		errors.Is(err, cache.ErrNotFound)
}

func (r *receiver) baseError(cause error) error {
	return &BaseError{Ref: r.entry.Ref, Location: r.entry.Cache.String(), Base: r.deltas[0].Base, Err: cause}
}

// findCheckedWay tries the installed packages and then the caches, first for the delta's base and then
// for the entry's own archive. Its error has what was wrong with the first that it found.
func (r *receiver) findCheckedWay(ctx context.Context) (shortcut, error) {
	if err := r.checkCarriedDelta(ctx); err != nil {
		return nil, err
	}
	own := Delta{Base: r.entry.Ref, From: r.entry.Blobs[ArchiveBlob].Digest}
	var fault error
	for _, d := range []Delta{r.deltas[0], own} {
		for _, place := range r.placesOf(d) {
			s := &search{receiver: &receiver{Bases: place.bases, entry: r.entry}, atAnyCost: true}
			s.seen = map[string]bool{r.entry.Cache.Store.Location(r.entry.pointerKey()): true}
			found := s.routeTo(ctx, r.entry, []Delta{d})
			if found == nil {
				continue
			}
			err := r.checkWay(ctx, found)
			if err == nil {
				return found, nil
			}
			if fault == nil {
				fault = fmt.Errorf("in %s, %w", place.name, err)
			}
		}
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return nil, r.baseError(fault)
}

// A place is a part of a receiver's bases.
type place struct {
	name  string
	bases *Bases
}

// placesOf splits the receiver's bases, so that one which has changed does not hide another.
func (r *receiver) placesOf(d Delta) (places []place) {
	var installed []InstalledBase
	if r.Installed != nil {
		installed = r.Installed(d.Base.Name)
	}
	for _, base := range installed {
		if base.Archive == d.From {
			only := func(string) []InstalledBase { return []InstalledBase{base} }
			places = append(places, place{base.Prefix, &Bases{Installed: only, Jobs: r.Jobs}})
		}
	}
	for _, c := range append(Set{r.Destination}, r.Caches...) {
		if c != nil {
			places = append(places, place{c.String(), &Bases{Caches: Set{c}, Jobs: r.Jobs}})
		}
	}
	inCaches := *r.Bases
	inCaches.Installed = nil
	const chain = "the packages that earlier bundles start from"
	return append(places, place{chain, r.Bases}, place{chain, &inCaches})
}

func (r *receiver) checkCarriedDelta(ctx context.Context) error {
	own := r.deltas[0]
	key := layout.BlobKey(own.Digest)
	body, err := r.entry.Cache.Store.Get(ctx, key, 0, own.Size)
	if err != nil {
		return err
	}
	defer body.Close()
	_, err = io.Copy(io.Discard, verify.NewReader(body, own.Digest, own.Size))
	if _, hasChanged := errors.AsType[*verify.MismatchError](err); hasChanged {
		err = fmt.Errorf("%w: its delta: %w; copy the bundle again", cache.ErrBadBundle, err)
	}
	if err != nil {
		return &EntryError{r.entry.Ref, r.entry.Cache.Store.Location(key), err}
	}
	return nil
}

// checkWay reads all of the base that a shortcut needs.
func (r *receiver) checkWay(ctx context.Context, s shortcut) error {
	for _, role := range []BlobRole{membersBlob, planBlob} {
		if r.entry.Blobs[role].Data != nil {
			continue
		}
		if _, err := r.madeBlob(ctx, s, role); err != nil {
			return fmt.Errorf("the record of its files does not fit: %w", err)
		}
	}
	table, err := tableOf(ctx, s)
	if err != nil {
		return err
	}
	if byDelta, isRoute := s.(*route); isRoute {
		opened, err := byDelta.open(ctx)
		if err != nil {
			return err
		}
		defer opened.Close()
		return opened.patch.CheckBase(ctx, table)
	}
	same, err := openSide(ctx, s)
	if err != nil {
		return err
	}
	defer same.Close()
	return delta.Same(same).CheckBase(ctx, table)
}
