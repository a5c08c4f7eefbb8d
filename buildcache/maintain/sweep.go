package maintain

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"rcache/buildcache/internal/layout"
	"rcache/cache"
	"rcache/internal/parallel"
	"rcache/verify"
)

// sweepStep is how many targets are marked or deleted between looks at the clock.
const sweepStep = 4 * layout.Requests

// A sweep is one round of a prune: mark, look again, delete, unmark. It marks
// for an eighth of its lease, starts no delete after half of it, and gives up
// its requests after three quarters.
type sweep struct {
	*pruner
	lock    *layout.Lease
	markers map[string]bool // the keys to clear at the end
	expired []string        // what killed writers have left
}

// sweep deals with as many targets from the start of the queue as its markers' time allows.
func (p *pruner) sweep(ctx context.Context, queue []*target) (done int, err error) {
	lock, err := awaitOtherPrunes(ctx, p.place, p.Hold)
	if err != nil {
		return 0, err
	}
	s := &sweep{pruner: p, lock: lock, markers: map[string]bool{}}
	// A request that was cut off could still take effect after the markers have gone, so none is.
	steady, cancel := context.WithDeadline(context.WithoutCancel(ctx), lock.Expires.Add(-p.Hold/4))
	defer cancel()
	marked, leased, err := s.markAndLook(ctx, queue)
	if err == nil {
		done, err = s.delete(ctx, steady, marked, leased)
		if errors.Is(err, cache.ErrUnreachable) || errors.Is(err, context.DeadlineExceeded) {
			return done, err // a delete may still be on its way, so the markers must run out
		}
	}
	leftovers := slices.Collect(maps.Keys(s.markers))
	if err == nil {
		leftovers = append(leftovers, s.expired...)
	}
	if layout.Every(steady, leftovers, p.place.Store.Delete) == nil { // otherwise they expire, and a later sweep clears them
		lock.Release(ctx)
	}
	return done, err
}

// awaitOtherPrunes makes this the one prune that may write markers. A marker
// does not say whose it is, so another prune could remove one that is still needed.
func awaitOtherPrunes(ctx context.Context, place layout.Place, hold time.Duration) (*layout.Lease, error) {
	for tries := 0; ; tries++ {
		lock := place.NewLease(hold)
		lock.Prune = true
		if err := layout.PutJSON(ctx, place, lock.Key, lock); err != nil {
			return nil, err
		}
		leases, _, err := place.ReadLeases(ctx, layout.LeasesFolder)
		rival := slices.IndexFunc(leases, func(l *layout.Lease) bool { return l.Prune && l.Key != lock.Key })
		if err == nil && rival < 0 {
			return lock, nil
		}
		lock.Release(ctx)
		if err != nil {
			return nil, err
		}
		if tries == 3 {
			until := leases[rival].Expires.Local().Format(time.DateTime)
			place.Warnf("waiting for another prune of %s; if it was killed, until %s", place, until)
		}
		if err := parallel.Sleep(ctx, rand.N(100*time.Millisecond<<min(tries, 5))); err != nil {
			return nil, err
		}
	}
}

func (s *sweep) within(share time.Duration) bool {
	return time.Until(s.lock.Expires) > s.Hold-s.Hold/share
}

// markAndLook returns the targets that it marked, and what leases protect.
func (s *sweep) markAndLook(ctx context.Context, queue []*target) (marked []*target, leased map[verify.Digest]bool, err error) {
	stale, err := s.place.ListKeys(ctx, layout.DeletingFolder)
	if err != nil {
		return nil, nil, err
	}
	for step := range slices.Chunk(queue, sweepStep) {
		if err := s.mark(ctx, step); err != nil {
			return nil, nil, err
		}
		if marked = append(marked, step...); !s.within(8) {
			break
		}
	}
	for key := range stale {
		s.markers[key] = true
	}
	// Leases come first: a push that ends in between is then seen by its pointer.
	var leases []*layout.Lease
	for _, folder := range []string{layout.LeasesFolder, layout.SigningFolder, layout.BuildingFolder} {
		live, expired, err := s.place.ReadLeases(ctx, folder)
		if err != nil {
			return nil, nil, err
		}
		leases, s.expired = append(leases, live...), append(s.expired, expired...)
	}
	if len(marked) == 0 {
		return nil, nil, nil
	}
	changed, err := s.refresh(ctx)
	for _, h := range changed {
		s.spare(h)
	}
	return marked, s.spareLeased(leases), err
}

func (s *sweep) mark(ctx context.Context, targets []*target) error {
	var keys []string
	for _, t := range targets {
		guards := t.blobs
		if t.entry != nil {
			guards = append(slices.Clip(guards), layout.Guard(t.entry.Hash))
		}
		for _, guard := range guards {
			if key := layout.MarkerKey(guard); !s.markers[key] {
				s.markers[key], keys = true, append(keys, key)
			}
		}
	}
	return layout.Every(ctx, keys, func(ctx context.Context, key string) error {
		return layout.PutJSON(ctx, s.place, key, layout.DeleteMarker{Expires: s.lock.Expires})
	})
}

// delete returns how many of the marked targets it has dealt with. It stops between steps if ctx ends.
func (s *sweep) delete(ctx, steady context.Context, marked []*target, leased map[verify.Digest]bool) (done int, err error) {
	users := map[verify.Digest]int{}
	for _, h := range s.byKey {
		for _, blob := range h.blobs {
			users[blob.Digest]++
		}
	}
	for done < len(marked) && s.within(2) && ctx.Err() == nil {
		step := nextStep(marked[done:])
		var going []*target
		var pointers, rest []string
		for _, t := range step {
			if h := t.entry; h != nil && h.doomed {
				pointers, rest = append(pointers, h.stored.Key), append(rest, layout.HashKey(h.Hash))
				for _, blob := range h.blobs {
					users[blob.Digest]--
				}
			} else if h != nil {
				continue
			}
			free := slices.DeleteFunc(slices.Clone(t.blobs), func(d verify.Digest) bool { return users[d] > 0 || leased[d] })
			for _, digest := range free {
				rest = append(rest, layout.BlobKey(digest))
			}
			going = append(going, &target{t.entry, free})
		}
		if err := s.deleteAll(steady, pointers); err != nil {
			return done, err
		}
		err = s.deleteAll(steady, rest)
		s.record(going)
		if done += len(step); err != nil {
			return done, err
		}
	}
	return done, ctx.Err()
}

// nextStep returns the first targets, none of which can depend on another.
func nextStep(targets []*target) []*target {
	graphSize := func(t *target) int {
		if t.entry == nil {
			return 0
		}
		return len(t.entry.needs)
	}
	n := 1
	for n < min(len(targets), sweepStep) && graphSize(targets[n]) == graphSize(targets[0]) {
		n++
	}
	return targets[:n]
}

// deleteAll lets every request end, also after one has failed. It prefers an error that leaves the outcome open.
func (s *sweep) deleteAll(ctx context.Context, keys []string) (worst error) {
	_, errs := layout.Each(keys, func(key string) (struct{}, error) { return struct{}{}, s.place.Store.Delete(ctx, key) })
	for _, err := range errs {
		if err != nil && (worst == nil || errors.Is(err, cache.ErrUnreachable) || errors.Is(err, context.DeadlineExceeded)) {
			worst = err
		}
	}
	return worst
}
