package claim

import (
	"context"
	"io"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"rcache/cache"
	"rcache/internal/testenv"
)

// A versionedStore counts writes, each of which a bucket with versions would keep.
type versionedStore struct {
	cache.Store
	writes atomic.Int32
}

func (s *versionedStore) Put(ctx context.Context, key string, src io.ReaderAt, size int64) error {
	s.writes.Add(1)
	return s.Store.Put(ctx, key, src, size)
}

func TestLongBuildKeepsItsClaimWithFewWrites(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := &versionedStore{Store: testenv.Must(cache.OpenDir(t.TempDir()))}
		ctx, kill := context.WithCancel(t.Context())
		defer kill()
		testenv.Must(ToBuild(store, "hash").Take(ctx))
		waiter := ToBuild(store, "hash")
		for _, most := range []int32{16, 7} {
			for range 360 {
				time.Sleep(10*time.Second + time.Millisecond)
				if testenv.Must(waiter.Rival(t.Context())) == nil {
					t.Fatal("the claim has lapsed")
				}
			}
			if writes := store.writes.Swap(0); writes > most {
				t.Errorf("%d writes in an hour", writes)
			}
		}
		kill()
		time.Sleep(longestLifetime)
		if testenv.Must(waiter.Rival(t.Context())) != nil {
			t.Error("a killed builder still holds up others")
		}
	})
}
