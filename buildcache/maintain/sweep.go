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
// for an eighth of its time, starts no delete after half of it, and gives up
// its requests after three quarters.
type sweep struct {
	*pruner
	ends    time.Time              // when its lease and its markers expire
	markers map[string]bool        // the keys to clear at the end
	expired []string               // what killed writers have left
	leased  map[verify.Digest]bool // the blobs and guards that writers need
	users   map[verify.Digest]int  // how many entries name each blob
}

// sweep deals with as many targets from the start of the queue as its markers' time allows.
func (p *pruner) sweep(ctx context.Context, queue []*target) (done int, err error) {
	lock, err := awaitOtherPrunes(ctx, p.place, p.Hold)
	if err != nil {
		return 0, err
	}
	s := &sweep{pruner: p, ends: lock.Expires, markers: map[string]bool{}}
	steady, cancel := s.steadyContext(ctx)
	defer cancel()
	marked, err := s.mark(ctx, queue)
	if err == nil {
		err = s.lookAgain(ctx, marked)
	}
	if err == nil {
		done, err = s.delete(ctx, steady, marked)
		if isUndecided(err) {
			return done, err // A delete may still be on its way, so the markers must run out.
		}
		if _, isRefusal := errors.AsType[*cache.Error](err); isRefusal {
			lock.Release(ctx)
			return done, err // The markers tell the next prune that there is work to finish.
		}
	}
	leftovers := slices.Collect(maps.Keys(s.markers))
	if err == nil {
		leftovers = append(leftovers, s.expired...)
	}
	// What stays here expires, and a later sweep clears it.
	if err := layout.Every(steady, leftovers, p.place.Store.Delete); err == nil {
		lock.Release(ctx)
	}
	return done, err
}

// sweepUnmarked is sweep for a cache that has no room for a lease or a marker. It
// still spares what leases and pointers name. A push that begins after its look
// is not held up, but that push would need room too.
func (p *pruner) sweepUnmarked(ctx context.Context, queue []*target) (done int, err error) {
	s := &sweep{pruner: p, ends: time.Now().Add(p.Hold)}
	steady, cancel := s.steadyContext(ctx)
	defer cancel()
	if err := s.lookAgain(ctx, queue); err != nil {
		return 0, err
	}
	_ = layout.Every(steady, s.expired, p.place.Store.Delete) // A later sweep clears what stays.
	return s.delete(ctx, steady, queue)
}

// steadyContext outlives an interrupt, since a request that is cut off could take effect after the markers have gone.
func (s *sweep) steadyContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithDeadline(context.WithoutCancel(ctx), s.ends.Add(-s.Hold/4))
}

// isUndecided reports whether a request that failed with err may still take effect.
func isUndecided(err error) bool {
	return errors.Is(err, cache.ErrUnreachable) || errors.Is(err, context.DeadlineExceeded)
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

// hasUsed reports whether so much of the sweep's time has passed.
func (s *sweep) hasUsed(span time.Duration) bool { return time.Until(s.ends) <= s.Hold-span }

// mark returns the start of the queue that it had time to mark. It takes over the markers of killed prunes.
func (s *sweep) mark(ctx context.Context, queue []*target) ([]*target, error) {
	stale, err := s.place.ListMarkers(ctx)
	if err != nil {
		return nil, err
	}
	var marked []*target
	for step := range slices.Chunk(queue, sweepStep) {
		if err := s.markStep(ctx, step); err != nil {
			return nil, err
		}
		marked = append(marked, step...)
		if s.hasUsed(s.Hold / 8) {
			break
		}
	}
	for _, key := range stale {
		s.markers[key] = true
	}
	return marked, nil
}

func (s *sweep) markStep(ctx context.Context, targets []*target) error {
	var keys []string
	for _, t := range targets {
		for _, guard := range t.guards() {
			key := layout.MarkerKey(guard)
			if !s.markers[key] {
				s.markers[key] = true
				keys = append(keys, key)
			}
		}
	}
	return layout.Every(ctx, keys, func(ctx context.Context, key string) error {
		return layout.PutJSON(ctx, s.place, key, layout.DeleteMarker{Expires: s.ends})
	})
}

// lookAgain spares what has been leased or pushed since the plan was made.
func (s *sweep) lookAgain(ctx context.Context, targets []*target) error {
	// Leases come first: a push that ends in between is then seen by its pointer.
	var leases []*layout.Lease
	for _, folder := range []string{layout.LeasesFolder, layout.SigningFolder, layout.BuildingFolder} {
		live, expired, err := s.place.ReadLeases(ctx, folder)
		if err != nil {
			return err
		}
		leases = append(leases, live...)
		s.expired = append(s.expired, expired...)
	}
	if len(targets) == 0 {
		return nil
	}
	changed, err := s.refresh(ctx)
	if err != nil {
		return err
	}
	if err := s.checkAllRead(); err != nil {
		return err
	}
	for _, h := range changed {
		s.spare(h)
	}
	s.leased = s.spareLeased(leases)
	return s.checkKeptGraphs()
}

// delete returns how many of the targets it has dealt with. It stops between steps if ctx ends.
func (s *sweep) delete(ctx, steady context.Context, targets []*target) (done int, err error) {
	s.users = map[verify.Digest]int{}
	for _, h := range s.byKey {
		for _, blob := range h.blobs {
			s.users[blob.Digest]++
		}
	}
	for done < len(targets) && !s.hasUsed(s.Hold/2) && ctx.Err() == nil {
		step := nextStep(targets[done:])
		if err := s.deleteStep(steady, step); err != nil {
			return done, err
		}
		done += len(step)
	}
	return done, ctx.Err()
}

// deleteStep deletes pointers before what they name, so that no entry is left without its blobs.
func (s *sweep) deleteStep(ctx context.Context, step []*target) error {
	var going []*target
	var pointers, rest []string
	for _, t := range step {
		if !s.isStillDoomed(t) {
			continue
		}
		if t.hash != "" {
			rest = append(rest, layout.HashKey(t.hash))
		}
		if t.entry != nil {
			pointers = append(pointers, t.entry.stored.Key)
			for _, blob := range t.entry.blobs {
				s.users[blob.Digest]--
			}
		}
		isNeeded := func(blob verify.Digest) bool { return s.users[blob] > 0 || s.leased[blob] }
		free := slices.DeleteFunc(slices.Clone(t.blobs), isNeeded)
		for _, blob := range free {
			rest = append(rest, layout.BlobKey(blob))
		}
		going = append(going, &target{entry: t.entry, blobs: free})
	}
	if err := s.deleteAll(ctx, pointers); err != nil {
		return err
	}
	err := s.deleteAll(ctx, rest)
	s.record(going)
	return err
}

func (s *sweep) isStillDoomed(t *target) bool {
	switch {
	case t.entry != nil:
		return t.entry.doomed
	case t.hash != "":
		return s.byHash[t.hash] == nil && !s.leased[layout.Guard(t.hash)]
	}
	return true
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
	deleteOne := func(key string) (struct{}, error) { return struct{}{}, s.place.Store.Delete(ctx, key) }
	_, errs := layout.Each(keys, deleteOne)
	for _, err := range errs {
		if err != nil && (worst == nil || isUndecided(err)) {
			worst = err
		}
	}
	return worst
}
