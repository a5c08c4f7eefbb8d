package fetch

import (
	"context"
	"sync"

	"rcache/internal/httpx"
)

// hosts limits the transfers from each host.
type hosts struct {
	usualLimit int
	mu         sync.Mutex
	slots      map[string]chan struct{}
}

// slotsOf returns a host's slots. The first call for a host sets their number.
func (h *hosts) slotsOf(name string, limit int) chan struct{} {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.slots[name] == nil {
		h.slots[name] = make(chan struct{}, limit)
	}
	return h.slots[name]
}

// acquire waits for a turn at a host, where "" is this machine. It fails for
// one that is given up on, which spares git and the like the wait too.
func (h *hosts) acquire(ctx context.Context, name string) (release func(), err error) {
	if name == "" {
		return func() {}, nil
	}
	slots := h.slotsOf(name, h.usualLimit)
	select {
	case slots <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if err := httpx.HostResting(name); err != nil {
		<-slots
		return nil, err
	}
	return func() { <-slots }, nil
}
