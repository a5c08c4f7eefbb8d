package buildcache

import (
	"context"
	"crypto/rand"
	"errors"
	mathrand "math/rand/v2"
	"time"

	"rcache/cache"
)

const (
	signingFolder = topFolder + "signing/"
	turnTime      = time.Minute
)

// A turn keeps two signers of one entry from overwriting each other's signature,
// without conditional writes. Each writes its own marker and then looks for
// others, so at most one of them finds none.
type turn struct {
	Expires time.Time `json:"expires"`

	cache *Cache
	key   string
}

func (c *Cache) awaitTurn(ctx context.Context, hash string) (*turn, error) {
	prefix := signingFolder + hash + "-"
	t := &turn{cache: c, key: prefix + rand.Text() + jsonSuffix}
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, 2*time.Second) {
		t.Expires = time.Now().Add(turnTime).UTC()
		if err := putJSON(ctx, c, t.key, t); err != nil {
			return nil, err
		}
		taken, err := t.contested(ctx, prefix)
		if err == nil && !taken {
			return t, nil
		}
		if t.end(ctx); err != nil {
			return nil, err
		}
		if err := sleep(ctx, mathrand.N(pause)); err != nil {
			return nil, err
		}
	}
}

// contested is false for a signer who may not list, and so has to go ahead.
func (t *turn) contested(ctx context.Context, prefix string) (bool, error) {
	for info, err := range t.cache.Store.List(ctx, prefix) {
		if errors.Is(err, cache.ErrNoListing) || errors.Is(err, cache.ErrDenied) {
			return false, nil
		}
		if err != nil {
			return false, err
		}
		if info.Key == t.key {
			continue
		}
		other, err := readJSON[turn](ctx, t.cache, info.Key)
		if errors.Is(err, cache.ErrUnreachable) {
			return false, err
		}
		// A marker from further ahead than clocks differ would hold up signing for ever.
		if left := time.Until(other.Expires); left > 0 && left < 10*turnTime {
			return true, nil
		}
		_ = t.cache.Store.Delete(ctx, info.Key)
	}
	return false, nil
}

// end makes the marker expire where it cannot be deleted.
func (t *turn) end(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	if t.cache.Store.Delete(ctx, t.key) != nil {
		_ = putJSON(ctx, t.cache, t.key, turn{})
	}
}
