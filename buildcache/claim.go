package buildcache

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"strings"
	"sync"
	"syscall"
	"time"

	"rcache/cache"
	"rcache/internal/parallel"
)

const (
	buildingFolder = topFolder + "building/"

	// claimTime is how long a killed builder can hold up another.
	claimTime = time.Minute
)

// A Claimant is the builder that a marker names. Nothing about it is verified.
type Claimant struct {
	Host    string `json:"host"`
	Process int    `json:"process"`
	// Machine is equal where process ids mean the same, and empty where that is not known.
	Machine string `json:"machine,omitempty"`
}

type buildMarker struct {
	Expires time.Time `json:"expires"`
	Claimant
}

// A Claim tells other builders that this process is building a hash. It is
// advice: a cache stays whole if several build one hash. Only one goroutine may use it.
type Claim struct {
	cache   *Cache
	prefix  string
	key     string
	watched map[string]sighting // the markers of others, by key
	stop    func()
}

// A sighting is when a marker was first seen with its present expiry.
type sighting struct{ expires, seen time.Time }

// NewClaim returns a claim on ref that is not taken yet.
func (c *Cache) NewClaim(ref Ref) *Claim { return c.newClaim(buildingFolder + ref.Hash) }

func (c *Cache) newClaim(prefix string) *Claim {
	return &Claim{cache: c, prefix: prefix, key: prefix + "-" + rand.Text() + jsonSuffix, watched: map[string]sighting{}}
}

// Take marks the hash until Release, unless it returns another builder or an
// error. Each writes before it looks, so of two that try at once, at most one
// succeeds. Both may fail, and should then pause for a random time.
func (k *Claim) Take(ctx context.Context) (*Claimant, error) {
	if err := k.write(ctx, claimTime); err != nil {
		return nil, err
	}
	if rival, err := k.Rival(ctx); rival != nil || err != nil {
		k.withdraw(ctx)
		return rival, err
	}
	renewing, cancel := context.WithCancel(ctx)
	var renewer sync.WaitGroup
	renewer.Go(func() {
		for parallel.Sleep(renewing, claimTime/4) == nil {
			_ = k.write(renewing, claimTime) // the next may get through in time
		}
	})
	k.stop = func() { cancel(); renewer.Wait(); k.withdraw(ctx) }
	return nil, nil
}

// Release ends a claim, if it was taken.
func (k *Claim) Release() {
	if k.stop != nil {
		k.stop()
		k.stop = nil
	}
}

// Rival returns another builder that is at work on the hash, or nil. It removes the markers of those that have gone.
func (k *Claim) Rival(ctx context.Context) (*Claimant, error) {
	for info, err := range k.cache.Store.List(ctx, k.prefix) {
		if err != nil {
			return nil, err
		}
		if info.Key == k.key {
			continue
		}
		marker, err := readJSON[buildMarker](ctx, k.cache, info.Key)
		switch {
		case errors.Is(err, cache.ErrUnreachable):
			return nil, err
		case err != nil: // it was released just now, or is not a marker
		case k.isLive(info.Key, marker):
			return &marker.Claimant, nil
		default:
			_ = k.cache.Store.Delete(ctx, info.Key) // it counts for nothing if it stays
		}
	}
	return nil, ctx.Err()
}

// isLive does not rely on the other's clock: a marker must also keep changing.
func (k *Claim) isLive(key string, m buildMarker) bool {
	if !k.watched[key].expires.Equal(m.Expires) {
		k.watched[key] = sighting{m.Expires, time.Now()}
	}
	ended := m.Machine != "" && m.Machine == self().Machine && errors.Is(syscall.Kill(m.Process, 0), syscall.ESRCH)
	return !ended && time.Now().Before(m.Expires) && time.Since(k.watched[key].seen) < claimTime
}

func (k *Claim) write(ctx context.Context, lasting time.Duration) error {
	return putJSON(ctx, k.cache, k.key, buildMarker{time.Now().Add(lasting).UTC(), self()})
}

// withdraw also serves those who may write but not delete.
func (k *Claim) withdraw(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	if k.cache.Store.Delete(ctx, k.key) != nil {
		_ = k.write(ctx, -claimTime) // failing that too, it expires
	}
}

var self = sync.OnceValue(func() Claimant {
	c := Claimant{Process: os.Getpid()}
	c.Host, _ = os.Hostname() // only for messages
	boot, bootErr := os.ReadFile("/proc/sys/kernel/random/boot_id")
	namespace, err := os.Readlink("/proc/self/ns/pid")
	if bootErr == nil && err == nil {
		c.Machine = strings.TrimSpace(string(boot)) + " " + namespace
	}
	return c
})
