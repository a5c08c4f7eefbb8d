// Package upkeep has the commands that look after caches: list, copy, yank, prune and verify.
// It says which entries a command line means, and package maintain does the work.
package upkeep

import (
	"context"
	"slices"

	"rcache/buildcache"
	"rcache/buildcache/maintain"
	"rcache/internal/parallel"
	"rcache/internal/progress"
	"rcache/spec"
)

const entriesAtOnce = 32

// An Offer is a listed entry, with the reason if it is withdrawn.
type Offer struct {
	buildcache.Listed
	Withdrawn string `json:"withdrawn,omitempty"`
	Spec      string `json:"spec,omitempty"` // with its variants, if those were asked for and it verifies

	// A listing shows only what rcache has spliced. The rest is known once the entry has been read for its Spec.
	Derived buildcache.Derivation `json:"derived,omitempty"`
	Origin  string                `json:"origin,omitempty"` // the hash of the build that made a derived entry's files
}

// List returns the entries of caches that satisfy any of specs, or all.
func List(ctx context.Context, caches buildcache.Set, specs []*spec.Spec) ([]Offer, error) {
	if len(specs) == 0 {
		specs = []*spec.Spec{nil}
	}
	var listed []buildcache.Listed
	for _, want := range specs {
		found, err := caches.List(ctx, want)
		if err != nil {
			return nil, err
		}
		listed = append(listed, found...)
	}
	if len(listed) == 0 {
		return nil, nil
	}
	withdrawals := maintain.Withdrawals(ctx, caches, listed)
	seen := map[string]bool{}
	offers := make([]Offer, 0, len(listed))
	for _, l := range listed {
		if seen[l.Hash] {
			continue
		}
		seen[l.Hash] = true
		offer := Offer{Listed: l}
		if spec.IsSplicedHash(l.Hash) {
			offer.Derived = buildcache.Spliced
		}
		if withdrawal := withdrawals[l.Hash]; withdrawal != nil {
			offer.Withdrawn = withdrawal.Withdrawn
		}
		offers = append(offers, offer)
	}
	return offers, nil
}

// AddVariants reads the entry of each offer for its Spec and its origin. One that fails verification is a warning.
func AddVariants(ctx context.Context, caches buildcache.Set, offers []Offer, reporter *progress.Reporter) error {
	completed, errs := parallel.Attempt(entriesAtOnce, offers, func(o Offer) (Offer, error) {
		e, err := caches.Entry(ctx, o.Ref)
		if err != nil || e.Withdrawn != "" {
			return o, err
		}
		node, err := e.Node(ctx)
		if err != nil {
			return o, err
		}
		o.Spec = node.String()
		if e.Derived != "" {
			o.Derived = e.Derived
			o.Origin = e.MadeBy().Hash
		}
		return o, nil
	})
	for i := range offers {
		if errs[i] == nil {
			offers[i] = completed[i]
		}
	}
	errs = slices.DeleteFunc(errs, func(err error) bool { return err == nil })
	if len(errs) > 0 && ctx.Err() == nil {
		reporter.Warnf("no variants are shown for %d of the entries, such as %v", len(errs), errs[0])
	}
	return ctx.Err()
}

// Refs returns the names of listed entries.
func Refs(listed []buildcache.Listed) []buildcache.Ref {
	refs := make([]buildcache.Ref, len(listed))
	for i, l := range listed {
		refs[i] = l.Ref
	}
	return refs
}
