// Package parallel has the loops and waits that concurrent code shares.
package parallel

import (
	"cmp"
	"context"
	"time"

	"golang.org/x/sync/errgroup"
)

// Attempt calls work for every item, limit at a time, and goes on after a failure.
// The results and the errors are in the order of the items.
func Attempt[T, R any](limit int, items []T, work func(T) (R, error)) ([]R, []error) {
	results, errs := make([]R, len(items)), make([]error, len(items))
	var group errgroup.Group
	group.SetLimit(limit)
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
	group.SetLimit(limit)
	for _, item := range items {
		if groupCtx.Err() != nil {
			break
		}
		group.Go(func() error { return do(groupCtx, item) })
	}
	return cmp.Or(group.Wait(), ctx.Err())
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
