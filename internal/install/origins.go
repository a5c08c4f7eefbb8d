package install

import (
	"context"

	"rcache/buildcache"
	"rcache/buildcache/maintain"
	"rcache/internal/install/tree"
	"rcache/internal/workspace"
)

// warnOfWithdrawnOrigins names the reused and spliced entries whose files come from a build that has been
// withdrawn. A withdrawal takes along only those that its author could see, and a site's own are not among them.
func warnOfWithdrawnOrigins(ctx context.Context, w *workspace.Workspace, caches buildcache.Set, choice *tree.Choice) {
	var origins []buildcache.Listed
	for _, item := range choice.Items {
		if item.Derived != "" {
			origins = append(origins, buildcache.Listed{Ref: item.MadeBy().Ref})
		}
	}
	if len(origins) == 0 {
		return
	}
	withdrawals := maintain.Withdrawals(ctx, caches, origins)
	for _, item := range choice.Items {
		withdrawal := withdrawals[item.MadeBy().Hash]
		if withdrawal == nil || item.Derived == "" {
			continue
		}
		// A withdrawal that names no build may be about any of its hash.
		if withdrawal.Origin == nil || withdrawal.Origin.Is(item.MadeBy()) {
			w.Progress().Warnf("%s has the files of %s, which was withdrawn: %s",
				item.Ref, withdrawal.Ref, withdrawal.Withdrawn)
		}
	}
}
