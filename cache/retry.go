package cache

import (
	"context"
	"errors"
	"io"
	"iter"

	"rcache/internal/httpx"
)

// A server runs the operations of a remote store under the policy of [httpx.Server].
type server struct{ policy httpx.Server }

// newServer returns the server at host behind s, whose Stat must make one try only.
func newServer(s Store, host string) server {
	probe := func(ctx context.Context) error {
		_, err := s.Stat(ctx, httpx.ProbeName)
		return err
	}
	return server{httpx.Server{Host: host, Root: host + " " + s.Location(""), Probe: probe}}
}

func (s server) retry(ctx context.Context, op, location string, try func() error) error {
	return asError(op, location, s.policy.Retry(ctx, try))
}

func (s server) retrySteps(ctx context.Context, op, location string, try func(progress func()) error) error {
	return asError(op, location, s.policy.RetrySteps(ctx, try))
}

// asError turns the outcome of retries into an *Error that is not tried again, or nil.
func asError(op, location string, err error) error {
	if err == nil {
		return nil
	}
	failure, ok := errors.AsType[*Error](err)
	switch {
	case !ok: // The server is resting, so nothing was tried.
		return &Error{op, location, ErrUnreachable, err}
	case httpx.Curable(failure) && failure.Err != nil:
		return &Error{failure.Op, failure.Location, failure.Kind, httpx.Final(failure.Err)}
	}
	return failure
}

// retrying tries again what fails in a remote store. A read that breaks goes on from where it was.
type retrying struct {
	Store
	server server
}

func (s retrying) Stat(ctx context.Context, key string) (info Info, err error) {
	err = s.server.retry(ctx, "stat", s.Location(key), func() error {
		info, err = s.Store.Stat(ctx, key)
		return err
	})
	return info, err
}

func (s retrying) Put(ctx context.Context, key string, src io.ReaderAt, size int64) error {
	return s.server.retry(ctx, "write", s.Location(key), func() error { return s.Store.Put(ctx, key, src, size) })
}

func (s retrying) Delete(ctx context.Context, key string) error {
	return s.server.retry(ctx, "delete", s.Location(key), func() error { return s.Store.Delete(ctx, key) })
}

// List passes over what it has yielded, as some servers start again when they
// are asked to go on. Each store retries its own listing, page by page.
func (s retrying) List(ctx context.Context, prefix string) iter.Seq2[Info, error] {
	return func(yield func(Info, error) bool) {
		seen := map[string]bool{}
		for info, err := range s.Store.List(ctx, prefix) {
			if err == nil && seen[info.Key] {
				continue
			}
			seen[info.Key] = true
			if !yield(info, err) {
				return
			}
		}
	}
}

func (s retrying) Get(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error) {
	get := func(offset, length int64) (io.ReadCloser, error) { return s.Store.Get(ctx, key, offset, length) }
	return s.server.resume(ctx, s.Location(key), offset, length, get)
}

// A rangeOpener reads a part of one object.
type rangeOpener func(offset, length int64) (io.ReadCloser, error)

// resume opens a part of an object, and opens the rest of it whenever the transfer breaks.
func (s server) resume(
	ctx context.Context, location string, offset, length int64, get rangeOpener,
) (io.ReadCloser, error) {
	r := &resumingReader{ctx: ctx, server: s, get: get, location: location, offset: offset, length: length}
	if err := s.retry(ctx, "read", location, r.open); err != nil {
		return nil, err
	}
	return r, nil
}

type resumingReader struct {
	ctx            context.Context
	server         server
	get            rangeOpener
	location       string
	offset, length int64 // of what is left
	current        io.ReadCloser
	started        bool  // some bytes were passed on
	broken         bool  // current has failed, but another transfer may not
	end            error // io.EOF, or the failure that ended the reading
}

func (r *resumingReader) open() error {
	next, err := r.get(r.offset, r.length)
	if err != nil {
		return err
	}
	previous := r.current
	r.current = next
	if previous != nil {
		previous.Close()
	}
	if r.started && version(previous) != version(next) {
		replaced := errors.New("the object was replaced during a broken transfer; try again")
		return &Error{"read", r.location, ErrUnreachable, httpx.Final(replaced)}
	}
	return nil
}

func (r *resumingReader) Read(p []byte) (n int, err error) {
	if r.end == nil && !r.broken {
		n, _ = r.readCurrent(p)
	}
	if n > 0 || r.end != nil || !r.broken {
		return n, r.end
	}
	err = r.server.retry(r.ctx, "read", r.location, func() error {
		if err := r.open(); err != nil {
			return err
		}
		n, err = r.readCurrent(p)
		if n == 0 && r.broken {
			return err
		}
		return nil
	})
	if err != nil {
		r.end = err
	}
	return n, r.end
}

// readCurrent reads from the open transfer, and notes how far it got and how it ended.
func (r *resumingReader) readCurrent(p []byte) (int, error) {
	n, err := r.current.Read(p)
	r.offset += int64(n)
	if r.length > 0 {
		r.length -= int64(n)
	}
	r.started = r.started || n > 0
	r.broken = httpx.Curable(err)
	if !r.broken {
		r.end = err
	}
	return n, err
}

func version(r io.Reader) string {
	if b, ok := r.(*body); ok {
		return b.version
	}
	return ""
}

func (r *resumingReader) Close() error { return r.current.Close() }
