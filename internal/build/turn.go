package build

import (
	"context"
	"math/rand/v2"
	"time"

	"rcache/buildcache"
	"rcache/buildcache/claim"
	"rcache/internal/parallel"
	"rcache/spec"
)

// awaitTurn waits until there are cores for a node and no other builder is at
// work on it. It returns what frees the cores; the caller releases the claim.
func (b *Builder) awaitTurn(ctx context.Context, node *spec.Node, turn *claim.Claim) (release func(), err error) {
	for told := false; ; told = true {
		release, err = b.acquire(ctx)
		if err != nil || b.IgnoreMarkers {
			return release, err
		}
		rival, _ := turn.Take(ctx) // a cache that cannot hold markers is no reason not to build
		if rival == nil {
			return release, nil
		}
		release()
		if !told {
			b.progress.Printf("%s: waiting for process %d on %q, which is building it; --ignore-markers would not wait",
				buildcache.RefOf(node), rival.Process, rival.Host)
		}
		for pause := 100 * time.Millisecond; rival != nil; pause = min(pause*3/2, 5*time.Second) {
			if err := parallel.Sleep(ctx, pause/2+rand.N(pause)); err != nil {
				return nil, err
			}
			rival, _ = turn.Rival(ctx)
		}
	}
}
