package upkeep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"rcache/buildcache"
	"rcache/buildcache/maintain"
	"rcache/internal/workspace"
	"rcache/spec"
	"rcache/verify"
)

// YankOptions say why entries are withdrawn, and where and by whom.
type YankOptions struct {
	workspace.PushOptions
	Reason string
	All    bool // a spec may match several entries
	Only   bool // the entries that were derived from the same build stay
}

// Yank publishes a withdrawal for the entry that each spec in args names, and for
// the others that have the files of its build. Nothing is written unless all specs are good.
func Yank(ctx context.Context, w *workspace.Workspace, args []string, o YankOptions) ([]*buildcache.Entry, error) {
	const longestReason = 1000
	isOneLine := strings.TrimSpace(o.Reason) != "" && !strings.ContainsFunc(o.Reason, unicode.IsControl)
	if !isOneLine || len(o.Reason) > longestReason {
		return nil, fmt.Errorf("--reason must be one line of text, of at most %d bytes", longestReason)
	}
	specs, err := w.Config.ParseSpecs(args)
	if err != nil {
		return nil, err
	}
	if len(specs) == 0 {
		return nil, errors.New("name the entry to withdraw: rcache yank SPEC --reason TEXT")
	}
	to, err := w.Publisher(o.PushOptions, w.CacheLocations())
	if err != nil {
		return nil, err
	}
	var refs []buildcache.Ref
	for _, want := range specs {
		matches, err := yankable(ctx, to.Others, want, o.All)
		if err != nil {
			return nil, err
		}
		refs = append(refs, matches...)
	}
	recalls, err := withSharers(ctx, to.Others, refs, o, w.Progress())
	if err != nil {
		return nil, err
	}
	withdrawals, withdrawErr := withdrawAll(ctx, to, recalls)
	if withdrawErr == nil {
		noteMissingSigners(ctx, w, cmp.Or(o.To, w.CacheLocations()[0]), refs[0])
	}
	_, finishErr := to.Finish(ctx, nil, buildcache.Transfer{})
	return withdrawals, errors.Join(withdrawErr, finishErr)
}

func withdrawAll(ctx context.Context, to *buildcache.Publisher, recalls []recall) ([]*buildcache.Entry, error) {
	var withdrawals []*buildcache.Entry
	for _, r := range recalls {
		withdrawal, err := to.Withdraw(ctx, r.Ref, r.reason)
		if err != nil {
			return withdrawals, err
		}
		withdrawals = append(withdrawals, withdrawal)
	}
	return withdrawals, nil
}

// noteMissingSigners speaks up if the cache's readers will not believe what was just written to it.
func noteMissingSigners(ctx context.Context, w *workspace.Workspace, location string, ref buildcache.Ref) {
	asRead, err := w.OpenCache(location)
	if err == nil {
		_, err = asRead.Entry(ctx, ref)
	}
	if errors.Is(err, verify.ErrTooFewSigners) || errors.Is(err, verify.ErrUnsigned) {
		w.Progress().Notef("until `rcache sign` adds the signatures that this cache needs, " +
			"a withdrawal does not overrule copies in other caches")
	}
}

// yankable returns the entries that satisfy want. Those that are withdrawn count only if there is no other.
func yankable(ctx context.Context, caches buildcache.Set, want *spec.Spec, several bool) ([]buildcache.Ref, error) {
	const mostShown = 20
	listed, err := caches.List(ctx, want)
	if err != nil {
		return nil, err
	}
	// A withdrawal has no graph, so it cannot show that it matches more than a name and a version.
	withdrawn := maintain.Withdrawals(ctx, caches, listed)
	if len(withdrawn) < len(listed) || !want.IsRefOnly() {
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
		return nil, fmt.Errorf("%s matches %d entries; add a version, a variant or a hash, "+
			"or withdraw them all with --all:%s", want, len(listed), &choices)
	}
	return Refs(listed), nil
}
