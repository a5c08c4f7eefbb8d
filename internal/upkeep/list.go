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

// An Offer is a listed entry, with the reason if it is withdrawn.
type Offer struct {
	buildcache.Listed
	Withdrawn string `json:"withdrawn,omitempty"`
	Spec      string `json:"spec,omitempty"` // with its variants, if those were asked for and it verifies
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
		if withdrawal := withdrawals[l.Hash]; withdrawal != nil {
			offer.Withdrawn = withdrawal.Withdrawn
		}
		offers = append(offers, offer)
	}
	return offers, nil
}

// AddVariants reads the entry of each offer for its Spec. One that fails verification is a warning.
func AddVariants(ctx context.Context, caches buildcache.Set, offers []Offer, reporter *progress.Reporter) error {
	const entriesAtOnce = 32
	specs, errs := parallel.Attempt(entriesAtOnce, offers, func(o Offer) (string, error) {
		e, err := caches.Entry(ctx, o.Ref)
		if err != nil || e.Withdrawn != "" {
			return "", err
		}
		node, err := e.Node(ctx)
		if err != nil {
			return "", err
		}
		return node.String(), nil
	})
	for i := range offers {
		offers[i].Spec = specs[i]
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
