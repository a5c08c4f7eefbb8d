package serve

import (
	"context"
	"errors"
	"io"
	"iter"
	"net/http"
	"sync"
	"time"

	"rcache/cache"
	"rcache/verify"
)

// A shelf is a store, and perhaps another behind it from which it is filled.
type shelf struct {
	ctx      context.Context // a fill outlives the request that began it
	local    cache.Store
	upstream *restingStore // may be nil
	metrics  *metrics
	warn     func(error)
	filled   func(key string) // hears of each object that was kept

	mu    sync.Mutex
	fills map[string]*fill
}

func (s *Server) newShelf(ctx context.Context, local, upstream cache.Store) *shelf {
	sh := &shelf{ctx: ctx, local: local, metrics: s.metrics, warn: s.warn, filled: func(string) {}, fills: map[string]*fill{}}
	if upstream != nil {
		sh.upstream = &restingStore{Store: upstream}
	}
	return sh
}

func (s *shelf) lacks(err error) bool { return s.upstream != nil && errors.Is(err, cache.ErrNotFound) }

// serve keeps what it takes from upstream only if there is a digest to check it against.
func (s *shelf) serve(w http.ResponseWriter, r *http.Request, key string, digest verify.Digest) error {
	if err := serveStored(w, r, s.local, key); !s.lacks(err) {
		return err
	}
	if digest.IsZero() || r.Method == http.MethodHead {
		return serveStored(w, r, s.upstream, key)
	}
	f := s.join(key, digest)
	defer f.readers.Done()
	return f.serve(w, r)
}

func (s *shelf) readSmall(ctx context.Context, key string) ([]byte, error) {
	data, err := readSmall(ctx, s.local, key)
	if s.lacks(err) {
		return readSmall(ctx, s.upstream, key)
	}
	return data, err
}

// A restingStore is not asked for a while after it was unreachable, so that
// what is at hand is not held up by its retries.
type restingStore struct {
	cache.Store

	mu      sync.Mutex
	failure error
	until   time.Time
}

const restAfterFailure = 10 * time.Second

func (s *restingStore) resting() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Now().Before(s.until) {
		return s.failure
	}
	return nil
}

func (s *restingStore) note(err error) error {
	if errors.Is(err, cache.ErrUnreachable) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.failure, s.until = err, time.Now().Add(restAfterFailure)
	}
	return err
}

func (s *restingStore) Get(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error) {
	if err := s.resting(); err != nil {
		return nil, err
	}
	body, err := s.Store.Get(ctx, key, offset, length)
	return body, s.note(err)
}

func (s *restingStore) Stat(ctx context.Context, key string) (cache.Info, error) {
	if err := s.resting(); err != nil {
		return cache.Info{}, err
	}
	info, err := s.Store.Stat(ctx, key)
	return info, s.note(err)
}

func (s *restingStore) List(ctx context.Context, prefix string) iter.Seq2[cache.Info, error] {
	return func(yield func(cache.Info, error) bool) {
		if err := s.resting(); err != nil {
			yield(cache.Info{}, err)
			return
		}
		for info, err := range s.Store.List(ctx, prefix) {
			if !yield(info, s.note(err)) {
				return
			}
		}
	}
}
