// Package claim lets the processes that share a cache take turns at building a hash, or
// at rewriting its pointer. A claim is advice: a cache stays whole if it is ignored.
package claim

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"strings"
	"sync"
	"syscall"
	"time"

	"rcache/buildcache/internal/layout"
	"rcache/cache"
	"rcache/internal/parallel"
)

const (
	// Lifetime is how long a holder that is killed early can hold up another.
	Lifetime = time.Minute
	// longestLifetime is the same for one that has been at work for long.
	longestLifetime = 10 * time.Minute
)

// A Holder is the process that a marker names. Nothing about it is verified.
type Holder struct {
	Host    string `json:"host"`
	Process int    `json:"process"`
	// Machine is equal where process ids mean the same, and empty where that is not known.
	Machine string `json:"machine,omitempty"`
}

type marker struct {
	Expires time.Time `json:"expires"`
	// Seconds is how long the marker lasts from its writing. Zero stands for Lifetime.
	Seconds int `json:"seconds,omitempty"`
	Holder
}

// A Claim tells others that this process is at work on a hash. Only one goroutine may use it.
type Claim struct {
	place   layout.Place
	prefix  string // of the keys of all markers for this work
	key     string
	watched map[string]sighting // the markers of others, by key
	stop    func()
}

// A sighting is when a marker was first seen with its present expiry.
type sighting struct{ expires, seen time.Time }

// ToBuild returns a claim on building a hash, which is not taken yet.
func ToBuild(store cache.Store, hash string) *Claim {
	return newClaim(store, layout.BuildingFolder+hash)
}

func newClaim(store cache.Store, prefix string) *Claim {
	key := prefix + "-" + rand.Text() + layout.Suffix
	return &Claim{place: layout.Place{Store: store}, prefix: prefix, key: key, watched: map[string]sighting{}}
}

// Take marks the hash until Release, unless it returns another holder or an
// error. Each writes before it looks, so of two that try at once, at most one
// succeeds. Both may fail, and should then pause for a random time.
func (c *Claim) Take(ctx context.Context) (*Holder, error) {
	if err := c.write(ctx, Lifetime); err != nil {
		return nil, err
	}
	rival, err := c.Rival(ctx)
	if rival != nil || err != nil {
		c.removeMarker(ctx)
		return rival, err
	}
	renewing, cancel := context.WithCancel(ctx)
	var renewer sync.WaitGroup
	renewer.Go(func() { c.renew(renewing) })
	c.stop = func() {
		cancel()
		renewer.Wait()
		c.removeMarker(ctx)
	}
	return nil, nil
}

// renew rewrites the marker until ctx ends. A bucket with versions, or a
// registry, keeps every write. So there the marker lasts the longer, the longer
// the work has gone on: a rival then waits for half of that time at most.
func (c *Claim) renew(ctx context.Context) {
	_, isFolder := c.place.Store.(*cache.Dir)
	began := time.Now()
	pause := Lifetime / 2
	for parallel.Sleep(ctx, pause) == nil {
		lasting := Lifetime
		if !isFolder {
			lasting = min(max(Lifetime, time.Since(began)/2), longestLifetime)
		}
		pause = lasting - Lifetime/2
		if err := c.write(ctx, lasting); err != nil {
			pause = Lifetime / 6 // The next write may still be in time.
		}
	}
}

// Release ends a claim, if it was taken.
func (c *Claim) Release() {
	if c.stop != nil {
		c.stop()
		c.stop = nil
	}
}

// Rival returns another process that is at work on the hash, or nil. It removes the markers of those that have gone.
func (c *Claim) Rival(ctx context.Context) (*Holder, error) {
	for info, err := range c.place.Store.List(ctx, c.prefix) {
		if err != nil {
			return nil, err
		}
		if info.Key == c.key {
			continue
		}
		other, err := layout.ReadJSON[marker](ctx, c.place, info.Key)
		switch {
		case errors.Is(err, cache.ErrUnreachable), errors.Is(err, cache.ErrMisconfigured):
			return nil, err
		case err != nil: // it was released just now, or is not a marker
		case c.isLive(info.Key, other):
			return &other.Holder, nil
		default:
			_ = c.place.Store.Delete(ctx, info.Key) // it counts for nothing if it stays
		}
	}
	return nil, ctx.Err()
}

// isLive does not rely on the other's clock alone: its marker must also keep changing.
func (c *Claim) isLive(key string, m marker) bool {
	if !c.watched[key].expires.Equal(m.Expires) {
		c.watched[key] = sighting{m.Expires, time.Now()}
	}
	isLocal := m.Machine != "" && m.Machine == self().Machine
	if isLocal && errors.Is(syscall.Kill(m.Process, 0), syscall.ESRCH) {
		return false
	}
	lasting := min(max(Lifetime, time.Duration(m.Seconds)*time.Second), longestLifetime)
	return time.Now().Before(m.Expires) && time.Since(c.watched[key].seen) < lasting
}

func (c *Claim) write(ctx context.Context, lasting time.Duration) error {
	m := marker{Expires: time.Now().Add(lasting).UTC(), Holder: self()}
	if lasting > Lifetime {
		m.Seconds = int(lasting.Seconds())
	}
	return layout.PutJSON(ctx, c.place, c.key, m)
}

// removeMarker makes the marker expire if this process may write but not delete.
func (c *Claim) removeMarker(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	if err := c.place.Store.Delete(ctx, c.key); err != nil {
		_ = c.write(ctx, -Lifetime) // failing that too, it expires by itself
	}
}

var self = sync.OnceValue(func() Holder {
	holder := Holder{Process: os.Getpid()}
	holder.Host, _ = os.Hostname() // only for messages
	boot, bootErr := os.ReadFile("/proc/sys/kernel/random/boot_id")
	namespace, err := os.Readlink("/proc/self/ns/pid")
	if bootErr == nil && err == nil {
		holder.Machine = strings.TrimSpace(string(boot)) + " " + namespace
	}
	return holder
})
