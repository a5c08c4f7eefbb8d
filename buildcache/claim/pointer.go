package claim

import (
	"context"
	"math/rand/v2"
	"time"

	"rcache/buildcache/internal/layout"
	"rcache/cache"
	"rcache/internal/parallel"
)

// Amend calls rewrite, which reads the pointer of a hash and writes it back, while nobody else changes that pointer.
func Amend(ctx context.Context, store cache.Store, hash string, rewrite func(context.Context) error) error {
	turn := newClaim(store, layout.SigningFolder+hash)
	if err := turn.await(ctx); err != nil {
		return err
	}
	defer turn.Release()
	ctx, cancel := context.WithTimeout(ctx, Lifetime) // in case the claim cannot be renewed
	defer cancel()
	return rewrite(ctx)
}

// Replace calls write, which stores a revision of a pointer, so that no [Amend] can put an earlier one back.
func Replace(
	ctx context.Context, store cache.Store, hash string, revision int, write func(context.Context) error,
) error {
	if revision <= 1 {
		return write(ctx) // there is no earlier one
	}
	return Amend(ctx, store, hash, write)
}

func (c *Claim) await(ctx context.Context) error {
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, 2*time.Second) {
		rival, err := c.Take(ctx)
		if cache.CannotList(err) {
			return nil // who may not list has to go ahead, and who may not write fails later
		}
		if rival == nil {
			return err
		}
		if err := parallel.Sleep(ctx, rand.N(pause)); err != nil {
			return err
		}
	}
}
