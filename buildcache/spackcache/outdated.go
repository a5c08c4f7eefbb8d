package spackcache

import (
	"context"
	"fmt"

	"rcache/buildcache"
)

// WarnIfOutdated is for a revision that was written in rcache's format alone. If c
// also has that hash in layout 3, Spack would go on installing the earlier build.
func WarnIfOutdated(ctx context.Context, c *buildcache.Cache, ref buildcache.Ref, revision int) {
	if revision <= 1 || c.Warn == nil {
		return
	}
	if _, err := c.Store.Stat(ctx, specKey(ref)); err == nil {
		c.Warn(fmt.Errorf("%s: Spack still finds the earlier build in %s; --format both replaces that too", ref, c))
	}
}
