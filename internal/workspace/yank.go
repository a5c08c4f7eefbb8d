package workspace

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"rcache/buildcache"
	"rcache/buildcache/spackcache"
	"rcache/spec"
	"rcache/verify"
)

// YankOptions say why entries are withdrawn, and where and by whom.
type YankOptions struct {
	PushOptions
	Reason string
	All    bool // a spec may match several entries
}

// Yank publishes a withdrawal for the entry that each spec in args names. Nothing is written unless all specs are good.
func (w *Workspace) Yank(ctx context.Context, args []string, o YankOptions) ([]*buildcache.Entry, error) {
	const longestReason = 1000
	if strings.TrimSpace(o.Reason) == "" || len(o.Reason) > longestReason || strings.ContainsFunc(o.Reason, unicode.IsControl) {
		return nil, fmt.Errorf("--reason must be one line of text, of at most %d bytes", longestReason)
	}
	specs, err := w.parseSpecs(args)
	if err != nil {
		return nil, err
	}
	if len(specs) == 0 {
		return nil, errors.New("name the entry to withdraw: rcache yank SPEC --reason TEXT")
	}
	o.To = w.pushLocation(o.PushOptions)
	to, err := w.destination(o.PushOptions, w.cacheLocations())
	if err != nil {
		return nil, err
	}
	signer, err := to.Signer()
	if err != nil {
		return nil, err
	}
	var refs []buildcache.Ref
	for _, want := range specs {
		matches, err := yankable(ctx, to.Search, want, o.All)
		if err != nil {
			return nil, err
		}
		refs = append(refs, matches...)
	}
	var withdrawals []*buildcache.Entry
	for _, ref := range refs {
		e, err := to.Search.Entry(ctx, ref)
		if err != nil || e.Cache != to.Push || e.Withdrawn != o.Reason {
			if e, err = to.Push.Withdraw(ctx, ref, o.Reason, signer, to.Search); err != nil {
				return withdrawals, err
			}
		}
		withdrawals = append(withdrawals, e)
	}
	w.noteMissingSigners(ctx, o.To, refs[0])
	return withdrawals, spackcache.Withdraw(ctx, to.Push, refs)
}

// noteMissingSigners speaks up if the cache's readers will not believe what was just written to it.
func (w *Workspace) noteMissingSigners(ctx context.Context, location string, ref buildcache.Ref) {
	if asRead, err := w.openCache(location); err == nil {
		if _, err := asRead.Entry(ctx, ref); errors.Is(err, verify.ErrTooFewSigners) || errors.Is(err, verify.ErrUnsigned) {
			w.notef("until `rcache sign` adds the signatures that this cache needs, a withdrawal does not overrule copies in other caches")
		}
	}
}

// yankable returns the entries that satisfy want. Those that are withdrawn count only if there is no other.
func yankable(ctx context.Context, caches buildcache.Set, want *spec.Spec, several bool) ([]buildcache.Ref, error) {
	const mostShown = 20
	listed, err := caches.Search(ctx, want)
	if err != nil {
		return nil, err
	}
	withdrawn := caches.Withdrawals(ctx, listed)
	if len(withdrawn) < len(listed) || buildcache.NeedsGraph(want) {
		listed = slices.DeleteFunc(listed, func(l buildcache.Listed) bool { return withdrawn[l.Hash] != nil })
	}
	if len(listed) == 0 {
		return nil, &buildcache.MissingError{Wanted: []string{want.String()}, Caches: caches}
	}
	if len(listed) > 1 && !several {
		var choices strings.Builder
		for _, l := range listed[:min(len(listed), mostShown)] {
			fmt.Fprintf(&choices, "\n  %s", l.Ref)
		}
		return nil, fmt.Errorf("%s matches %d entries; add a version, a variant or a hash, or withdraw them all with --all:%s", want, len(listed), &choices)
	}
	return listedRefs(listed), nil
}
