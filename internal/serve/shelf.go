package serve

import (
	"context"
	"errors"
	"io"
	"net/http"
	"sync"

	"rcache/cache"
	"rcache/verify"
)

// A shelf is a store, and perhaps another behind it from which it is filled.
type shelf struct {
	ctx      context.Context // a fill outlives the request that began it
	local    cache.Store
	upstream cache.Store // may be nil
	metrics  *metrics
	warn     func(error)
	filled   func(key string) // hears of each object that was kept
	// maker returns what writes an object of upstream's with fewer bytes from there than its size, or nil.
	maker func(key string) (write func(io.Writer) error, size int64)

	mu    sync.Mutex
	fills map[string]*fill
}

func (s *Server) newShelf(ctx context.Context, local, upstream cache.Store) *shelf {
	return &shelf{
		ctx:      ctx,
		local:    local,
		upstream: upstream,
		metrics:  s.metrics,
		warn:     s.warn,
		filled:   func(string) {},
		maker:    func(string) (func(io.Writer) error, int64) { return nil, 0 },
		fills:    map[string]*fill{},
	}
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
