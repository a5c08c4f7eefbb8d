// Package parallel has the loops and waits that concurrent code shares.
package parallel

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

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
	var group errgroup.Group
	group.SetLimit(Width(limit))
	for i, item := range items {
		group.Go(func() error {
			results[i], errs[i] = work(item)
			return nil
		})
	}
	_ = group.Wait() // the errors are in errs
	return results, errs
}

// ForEach calls do for all items, limit at a time. The first error cancels the
// calls that are running, and ends the loop.
func ForEach[T any](ctx context.Context, limit int, items []T, do func(context.Context, T) error) error {
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(Width(limit))
	for _, item := range items {
		if groupCtx.Err() != nil {
			break
		}
		group.Go(func() error { return do(groupCtx, item) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return ctx.Err()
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
