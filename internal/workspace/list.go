package workspace

import (
	"context"
	"slices"

	"rcache/buildcache"
	"rcache/internal/parallel"
	"rcache/spec"
)

// An Offer is a listed entry, with the reason if it is withdrawn.
type Offer struct {
	buildcache.Listed
	Withdrawn string `json:"withdrawn,omitempty"`
	Spec      string `json:"spec,omitempty"` // with its variants, if those were asked for and it verifies
}

// Offers returns the entries of caches that satisfy any spec in args, or all.
func (w *Workspace) Offers(ctx context.Context, caches buildcache.Set, args []string) ([]Offer, error) {
	specs, err := w.parseSpecs(args)
	if err != nil {
		return nil, err
	}
	if len(specs) == 0 {
		specs = []*spec.Spec{nil}
	}
	var listed []buildcache.Listed
	for _, want := range specs {
		found, err := caches.Search(ctx, want)
		if err != nil {
			return nil, err
		}
		listed = append(listed, found...)
	}
	if len(listed) == 0 {
		return nil, nil
	}
	withdrawals, seen := caches.Withdrawals(ctx, listed), map[string]bool{}
	offers := make([]Offer, 0, len(listed))
	for _, l := range listed {
		offer := Offer{Listed: l}
		if withdrawal := withdrawals[l.Hash]; withdrawal != nil {
			offer.Withdrawn = withdrawal.Withdrawn
		}
		if !seen[l.Hash] {
			seen[l.Hash], offers = true, append(offers, offer)
		}
	}
	return offers, nil
}

// AddVariants reads the entry of each offer for its Spec. One that fails verification is a warning.
func (w *Workspace) AddVariants(ctx context.Context, caches buildcache.Set, offers []Offer) error {
	specs, errs := parallel.Attempt(entriesInFlight, offers, func(o Offer) (string, error) {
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
	if errs = slices.DeleteFunc(errs, func(err error) bool { return err == nil }); len(errs) > 0 && ctx.Err() == nil {
		w.Progress().Warnf("no variants are shown for %d of the entries, such as %v", len(errs), errs[0])
	}
	return ctx.Err()
}
