package buildcache

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"rcache/cache"
	"rcache/verify"
)

const leaseTime = 24 * time.Hour

// A lease tells a prune that blobs are about to be named by a pointer.
type lease struct {
	Expires time.Time       `json:"expires"`
	Blobs   []verify.Digest `json:"blobs"`

	cache *Cache
	key   string
}

// A deleteMarker tells a push that a prune may be about to delete a blob.
type deleteMarker struct {
	Expires time.Time `json:"expires"`
}

// takeLease returns once no prune can delete the blobs.
func (c *Cache) takeLease(ctx context.Context, blobs []verify.Digest) (*lease, error) {
	l := &lease{Expires: time.Now().Add(leaseTime).UTC(), Blobs: blobs, cache: c, key: topFolder + "leases/" + rand.Text() + jsonSuffix}
	if err := putJSON(ctx, c, l.key, l); err != nil {
		return nil, err
	}
	group, groupCtx := errgroup.WithContext(ctx)
	for _, blob := range blobs {
		group.Go(func() error { return c.awaitPrune(groupCtx, blob) })
	}
	if err := group.Wait(); err != nil {
		l.release(ctx)
		return nil, err
	}
	return l, nil
}

// release may fail, as for a key that can write but not delete: the lease then expires.
func (l *lease) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	_ = l.cache.Store.Delete(ctx, l.key)
}

func (c *Cache) awaitPrune(ctx context.Context, blob verify.Digest) error {
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, 2*time.Second) {
		marker, err := readJSON[deleteMarker](ctx, c, topFolder+"deleting/"+blob.Hex()+jsonSuffix)
		switch {
		case errors.Is(err, cache.ErrNotFound), errors.Is(err, cache.ErrDenied): // S3 denies a miss to those who may not list
			return nil
		case err != nil:
			return err
		case time.Now().After(marker.Expires):
			return nil
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
