package serve

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"sync"
	"time"

	"rcache/cache"
	"rcache/verify"
)

const (
	// An object up to this size is checked before any of it is sent, so that a bad one gets an error status.
	largestUnstreamed = 1 << 20
	// A client is not kept waiting longer for bytes that a fill has yet to reach.
	patience = 15 * time.Second
	// What failed its digest is not downloaded again for each retry of a client.
	rememberMismatch = 30 * time.Second
)

// A fill is one download from upstream, which all who ask read while it grows.
// Its last byte is held back until the whole has passed its digest.
type fill struct {
	*shelf
	key     string
	readers sync.WaitGroup

	mu      sync.Mutex
	state   fillState
	changed chan struct{}
}

type fillState struct {
	info    cache.Info
	file    *os.File // nil until upstream has answered
	written int64
	done    bool
	err     error
}

// join returns the fill of key, and counts the caller among its readers.
func (s *shelf) join(key string, digest verify.Digest) *fill {
	s.mu.Lock()
	defer s.mu.Unlock()
	f := s.fills[key]
	if f == nil {
		f = &fill{shelf: s, key: key, changed: make(chan struct{})}
		s.fills[key] = f
		go f.run(digest)
	}
	f.readers.Add(1)
	return f
}

func (f *fill) update(change func(*fillState)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change(&f.state)
	close(f.changed)
	f.changed = make(chan struct{})
}

// await returns the state once it is ready or final.
func (f *fill) await(ctx context.Context, ready func(fillState) bool) (fillState, error) {
	for {
		f.mu.Lock()
		state, changed := f.state, f.changed
		f.mu.Unlock()
		if state.done || ready(state) {
			return state, state.err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return state, ctx.Err()
		}
	}
}

func (f *fill) run(digest verify.Digest) {
	spool, err := cache.NewSpool(f.local)
	if err == nil {
		defer spool.Close()
		err = f.download(spool.File(), digest)
	}
	_, mismatch := errors.AsType[*verify.MismatchError](err)
	switch {
	case mismatch:
		f.metrics.pulled("rejected")
		err = fmt.Errorf("%s is not kept: %w", f.upstream.Location(f.key), err)
		f.warn(err)
	case err == nil:
		f.keep(spool)
	case !errors.Is(err, cache.ErrNotFound):
		f.metrics.pulled("failed")
	}
	f.update(func(s *fillState) {
		s.done = true
		s.err = err
		s.info.Size = s.written
	})
	if mismatch {
		time.Sleep(rememberMismatch)
	}
	f.shelf.mu.Lock()
	delete(f.fills, f.key)
	f.shelf.mu.Unlock()
	f.readers.Wait()
}

// keep does not fail the readers, who can have the checked bytes all the same.
func (f *fill) keep(spool cache.Spool) {
	if err := spool.Commit(f.ctx, f.key); err != nil {
		f.metrics.pulled("failed")
		f.warn(err)
		return
	}
	f.metrics.pulled("kept")
	f.filled(f.key)
}

func (f *fill) download(file *os.File, digest verify.Digest) error {
	begin := func(info cache.Info) {
		f.update(func(s *fillState) {
			s.info = info
			s.file = file
		})
	}
	if write, size := f.maker(f.key); write != nil {
		begin(cache.Info{Key: f.key, Size: size})
		return write(fillWriter{f, file})
	}
	info, err := f.upstream.Stat(f.ctx, f.key)
	if err != nil {
		return err
	}
	body, err := f.upstream.Get(f.ctx, f.key, 0, cache.ToEnd)
	if err != nil {
		return err
	}
	defer body.Close()
	begin(info)
	_, err = io.CopyBuffer(fillWriter{f, file}, verify.NewReader(body, digest, info.Size), make([]byte, 256<<10))
	return err
}

type fillWriter struct {
	*fill
	file *os.File
}

func (w fillWriter) Write(p []byte) (int, error) {
	n, err := w.file.Write(p)
	w.update(func(s *fillState) { s.written += int64(n) })
	return n, err
}

// readable is how many bytes may be sent.
func (s fillState) readable() int64 {
	if s.done {
		return s.written
	}
	return min(s.written, s.info.Size-1)
}

func (f *fill) serve(w http.ResponseWriter, r *http.Request) error {
	ctx := r.Context()
	state, err := f.await(ctx, func(s fillState) bool { return s.info.Size > largestUnstreamed })
	if err != nil {
		return err
	}
	return serveRanges(w, r, state.info, func(offset, length int64) (io.ReadCloser, error) {
		soon, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		_, err := f.await(soon, func(s fillState) bool { return s.written >= offset })
		if errors.Is(err, context.DeadlineExceeded) {
			return f.upstream.Get(ctx, f.key, offset, length)
		}
		return io.NopCloser(io.LimitReader(&fillReader{f, ctx, offset}, length)), nil
	})
}

type fillReader struct {
	fill   *fill
	ctx    context.Context
	offset int64
}

func (r *fillReader) Read(p []byte) (int, error) {
	state, err := r.fill.await(r.ctx, func(s fillState) bool { return s.readable() > r.offset })
	if err != nil {
		return 0, err
	}
	n, err := io.NewSectionReader(state.file, 0, state.readable()).ReadAt(p, r.offset)
	r.offset += int64(n)
	if n > 0 {
		err = nil
	}
	return n, err
}
