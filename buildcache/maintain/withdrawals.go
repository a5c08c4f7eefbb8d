package maintain

import (
	"context"
	"maps"
	"slices"
	"strings"

	"rcache/buildcache"
	"rcache/buildcache/internal/layout"
	"rcache/spec"
)

// Withdrawals returns, by hash, the verified withdrawals among listed entries.
// It goes by hints, so that it need not read every pointer; an install does not.
func Withdrawals(ctx context.Context, caches buildcache.Set, listed []buildcache.Listed) map[string]*buildcache.Entry {
	hinted := withdrawnHints(ctx, caches)
	suspects := slices.DeleteFunc(slices.Clone(listed), func(l buildcache.Listed) bool {
		_, found := slices.BinarySearch(hinted, l.Hash)
		return !found
	})
	entries, _ := layout.Each(suspects, func(l buildcache.Listed) (*buildcache.Entry, error) {
		return caches.Entry(ctx, l.Ref)
	})
	withdrawals := map[string]*buildcache.Entry{}
	for _, e := range entries {
		if e != nil && e.Withdrawn != "" {
			withdrawals[e.Hash] = e
		}
	}
	return withdrawals
}

// WithdrawalsOf returns the verified withdrawals of any version of some packages, in order of their hashes.
func WithdrawalsOf(ctx context.Context, caches buildcache.Set, names []string) ([]*buildcache.Entry, error) {
	if len(withdrawnHints(ctx, caches)) == 0 {
		return nil, ctx.Err()
	}
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	lists, errs := layout.Each(names, func(name string) ([]buildcache.Listed, error) {
		return caches.List(ctx, &spec.Spec{Name: name})
	})
	for _, err := range errs {
		if err != nil {
			return nil, err
		}
	}
	withdrawals := slices.Collect(maps.Values(Withdrawals(ctx, caches, slices.Concat(lists...))))
	slices.SortFunc(withdrawals, func(a, b *buildcache.Entry) int { return strings.Compare(a.Hash, b.Hash) })
	return withdrawals, nil
}

func withdrawnHints(ctx context.Context, caches buildcache.Set) []string {
	places := make([]layout.Place, len(caches))
	for i, c := range caches {
		places[i] = placeOf(c)
	}
	return layout.WithdrawnHints(ctx, places)
}
