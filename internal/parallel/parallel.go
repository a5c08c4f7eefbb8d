// Package parallel has the loops and waits that concurrent code shares.
package parallel

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"rcache/internal/host/limits"
)

// Width returns how many of the wanted items may be worked on at once: fewer,
// if the process is short of threads, open files or memory.
func Width(wanted int) int { return max(1, min(wanted, limits.OfProcess().Width())) }

// Attempt calls work for every item, limit at a time, and goes on after a failure.
// The results and the errors are in the order of the items.
func Attempt[T, R any](limit int, items []T, work func(T) (R, error)) ([]R, []error) {
	results := make([]R, len(items))
	errs := make([]error, len(items))
	share(limit, len(items), func(i int) { results[i], errs[i] = work(items[i]) })
	return results, errs
}

// ForEach calls do for all items, limit at a time. The first error cancels the
// calls that are running, and ends the loop.
func ForEach[T any](ctx context.Context, limit int, items []T, do func(context.Context, T) error) error {
	running, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var first error
	var failed sync.Once
	share(limit, len(items), func(i int) {
		if running.Err() != nil {
			return
		}
		if err := do(running, items[i]); err != nil {
			failed.Do(func() { first = err })
			cancel(first)
		}
	})
	if first != nil {
		return first
	}
	return ctx.Err()
}

// share calls do with each number below count, limit at a time. A goroutine takes one number after
// another, as a new one would have to grow its stack again, which can take as long as a small item.
func share(limit, count int, do func(int)) {
	var taken atomic.Int64
	take := func() int { return int(taken.Add(1)) - 1 }
	var workers sync.WaitGroup
	for range min(Width(limit), count) {
		workers.Go(func() {
			for i := take(); i < count; i = take() {
				do(i)
			}
		})
	}
	workers.Wait()
}

// Sleep returns the context's error if that ends first.
func Sleep(ctx context.Context, pause time.Duration) error {
	select {
	case <-time.After(pause):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
