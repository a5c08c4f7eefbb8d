package cache

import (
	"context"
	"errors"
	"io"
	"iter"
	"math/rand/v2"
	"time"

	"rcache/internal/parallel"
)

const (
	maxRetries = 5
	firstPause = 80 * time.Millisecond
	// Tries that fail slowly, as to a host that drops packets, stop sooner.
	retryWindow = 15 * time.Second
)

// A finalError is a cause of [ErrUnreachable] that trying again will not cure.
type finalError struct{ error }

func (e finalError) Unwrap() error { return e.error }

// A staleError is a refusal that the next try may not meet, as with renewed credentials.
type staleError struct{ error }

func curable(err error) bool {
	_, final := errors.AsType[finalError](err)
	_, stale := errors.AsType[staleError](err)
	return !final && (stale || errors.Is(err, ErrUnreachable))
}

// backoff paces the tries of one operation. The zero value is ready to use.
type backoff struct {
	retries int
	since   time.Time
}

// again reports whether err deserves another try, after pausing for it.
func (b *backoff) again(ctx context.Context, err error) bool {
	if !curable(err) {
		return false
	}
	if b.retries == 0 {
		b.since = time.Now()
	}
	if b.retries == maxRetries || time.Since(b.since) > retryWindow {
		return false
	}
	pause := firstPause << b.retries
	b.retries++
	return parallel.Sleep(ctx, pause/2+rand.N(pause)) == nil
}

// retry marks the error that it gives up on, so that nested retries do not multiply.
func retry(ctx context.Context, try func() error) error {
	return retrySteps(ctx, func(func()) error { return try() })
}

// retrySteps is retry for work that goes on from where it broke. Its tries are
// counted anew whenever it reports progress.
func retrySteps(ctx context.Context, try func(progress func()) error) error {
	var b backoff
	progress := func() { b = backoff{} }
	err := try(progress)
	for b.again(ctx, err) {
		err = try(progress)
	}
	if e, ok := errors.AsType[*Error](err); ok && curable(e) && e.Err != nil {
		return &Error{e.Op, e.Location, e.Kind, finalError{e.Err}}
	}
	return err
}

// WithRetries returns a store that tries again, for a few seconds, what fails
// in s with [ErrUnreachable]. A read that breaks goes on from where it was.
func WithRetries(s Store) Store { return retrying{s} }

type retrying struct{ Store }

func (s retrying) Stat(ctx context.Context, key string) (info Info, err error) {
	err = retry(ctx, func() error {
		info, err = s.Store.Stat(ctx, key)
		return err
	})
	return info, err
}

func (s retrying) Put(ctx context.Context, key string, src io.ReaderAt, size int64) error {
	return retry(ctx, func() error { return s.Store.Put(ctx, key, src, size) })
}

func (s retrying) Delete(ctx context.Context, key string) error {
	return retry(ctx, func() error { return s.Store.Delete(ctx, key) })
}

// List starts again after a failure, and passes over what it has yielded.
func (s retrying) List(ctx context.Context, prefix string) iter.Seq2[Info, error] {
	return func(yield func(Info, error) bool) {
		seen := map[string]bool{}
		err := retry(ctx, func() error {
			for info, err := range s.Store.List(ctx, prefix) {
				if err != nil {
					return err
				}
				if !seen[info.Key] && !yield(info, nil) {
					break
				}
				seen[info.Key] = true
			}
			return nil
		})
		if err != nil {
			yield(Info{}, err)
		}
	}
}

func (s retrying) Get(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error) {
	return resume(ctx, s.Location(key), offset, length, func(offset, length int64) (io.ReadCloser, error) {
		return s.Store.Get(ctx, key, offset, length)
	})
}

// A rangeOpener reads a part of one object.
type rangeOpener func(offset, length int64) (io.ReadCloser, error)

func resume(ctx context.Context, location string, offset, length int64, get rangeOpener) (io.ReadCloser, error) {
	r := &resumingReader{ctx: ctx, get: get, location: location, offset: offset, length: length}
	var err error
	if r.current, err = r.open(); err != nil {
		return nil, err
	}
	return r, nil
}

type resumingReader struct {
	ctx            context.Context
	get            rangeOpener
	location       string
	offset, length int64 // of what is left
	current        io.ReadCloser
	started        bool // some bytes were passed on
	backoff        backoff
	err            error
}

func (r *resumingReader) open() (opened io.ReadCloser, err error) {
	err = retry(r.ctx, func() error {
		opened, err = r.get(r.offset, r.length)
		return err
	})
	return opened, err
}

func (r *resumingReader) Read(p []byte) (int, error) {
	for r.err == nil {
		n, err := r.current.Read(p)
		if n > 0 {
			r.offset += int64(n)
			if r.length > 0 {
				r.length -= int64(n)
			}
			r.started, r.backoff = true, backoff{}
		}
		if r.err = err; r.backoff.again(r.ctx, err) {
			r.err = r.resume()
		}
		if n > 0 || err == nil {
			return n, r.err
		}
	}
	return 0, r.err
}

func (r *resumingReader) resume() error {
	next, err := r.open()
	if err != nil {
		return err
	}
	previous := r.current
	r.current = next
	previous.Close()
	if r.started && version(previous) != version(next) {
		return &Error{"read", r.location, ErrUnreachable, errors.New("the object was replaced during a broken transfer; try again")}
	}
	return nil
}

func version(r io.Reader) string {
	if b, ok := r.(*body); ok {
		return b.version
	}
	return ""
}

func (r *resumingReader) Close() error { return r.current.Close() }
