package serve

import (
	"context"
	"sync"
	"time"

	"rcache/buildcache"
)

// A catalog keeps the listing of a whole cache, which can take long to make.
// It lists only when asked, and for at most about a tenth of the time.
type catalog struct {
	list func() ([]buildcache.Listed, error)

	mu      sync.Mutex
	latest  *listing
	renewal *renewal // nil unless one is under way
}

// A listing never changes.
type listing struct {
	entries  []buildcache.Listed   // sorted by name, version and hash
	packages [][]buildcache.Listed // entries, cut at each name
	time     time.Time
	staleAt  time.Time
}

type renewal struct {
	started time.Time
	done    chan struct{}
	listing *listing
	err     error
}

// A listing that takes less than this is made for each request.
const quickListing = 100 * time.Millisecond

func (c *catalog) renew(r *renewal) {
	defer close(r.done)
	entries, err := c.list()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.renewal = nil
	r.err = err
	if err != nil {
		return
	}
	l := &listing{entries: entries, time: r.started}
	if took := time.Since(r.started); took > quickListing {
		l.staleAt = r.started.Add(10 * took)
	}
	start := 0
	for i := range entries {
		if i+1 == len(entries) || entries[i+1].Name != entries[i].Name {
			l.packages = append(l.packages, entries[start:i+1])
			start = i + 1
		}
	}
	c.latest = l
	r.listing = l
}

// look returns the latest listing, if any, and its renewal if it is stale.
func (c *catalog) look() (*listing, *renewal) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.renewal == nil && (c.latest == nil || time.Now().After(c.latest.staleAt)) {
		c.renewal = &renewal{started: time.Now(), done: make(chan struct{})}
		go c.renew(c.renewal)
	}
	return c.latest, c.renewal
}

// current waits for a listing that is not stale.
func (c *catalog) current(ctx context.Context) (*listing, error) {
	latest, r := c.look()
	if r == nil {
		return latest, nil
	}
	select {
	case <-r.done:
		return r.listing, r.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// recent takes a stale listing over a long wait.
func (c *catalog) recent(ctx context.Context) (*listing, error) {
	latest, r := c.look()
	if latest == nil || r == nil {
		return c.current(ctx)
	}
	select {
	case <-r.done:
		return r.listing, r.err
	case <-time.After(time.Until(r.started.Add(2 * quickListing))):
		return latest, nil
	}
}

// known returns the latest listing, or nil, and begins none.
func (c *catalog) known() *listing {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.latest
}
