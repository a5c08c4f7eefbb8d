package buildcache

import (
	"context"
	"maps"
	"slices"
	"strings"

	"rcache/spec"
)

// WithdrawalsOf returns the verified withdrawals of any version of some packages, in order of their hashes.
func (s Set) WithdrawalsOf(ctx context.Context, names []string) ([]*Entry, error) {
	if len(s.withdrawnHints(ctx)) == 0 {
		return nil, ctx.Err()
	}
	listed, err := gather(ctx, slices.Compact(slices.Sorted(slices.Values(names))), func(ctx context.Context, name string) ([]Listed, error) {
		return s.List(ctx, &spec.Spec{Name: name})
	})
	return slices.SortedFunc(maps.Values(s.Withdrawals(ctx, listed)), func(a, b *Entry) int { return strings.Compare(a.Hash, b.Hash) }), err
}
