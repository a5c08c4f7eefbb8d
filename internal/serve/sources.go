package serve

import (
	"context"
	"errors"
	"net/http"
	"path"
	"strings"

	"golang.org/x/sync/singleflight"

	"rcache/cache"
	"rcache/verify"
)

// sources serves a mirror.
type sources struct {
	*shelf
	fetch   func(ctx context.Context, key string) error
	fetches singleflight.Group
}

func (s *sources) serve(w http.ResponseWriter, r *http.Request, key string) error {
	err := s.shelf.serve(w, r, key, digestOfSource(key))
	if s.fetch == nil || !errors.Is(err, cache.ErrNotFound) {
		return err
	}
	if _, err, _ = s.fetches.Do(key, func() (any, error) { return nil, s.fetchAndCount(key) }); err != nil {
		return err
	}
	return serveStored(w, r, s.local, key)
}

func (s *sources) fetchAndCount(key string) error {
	err := s.fetch(s.ctx, key)
	if err == nil {
		s.metrics.pulled("kept")
	} else if !errors.Is(err, cache.ErrNotFound) {
		s.metrics.pulled("failed")
	}
	return err
}

// digestOfSource returns the digest in the name of a download, or the zero one.
func digestOfSource(key string) (d verify.Digest) {
	hex, _, _ := strings.Cut(path.Base(key), ".")
	if len(hex) > 2 && path.Dir(key) == "_source-cache/archive/"+hex[:2] {
		d, _ = verify.ParseChecksum(hex)
	}
	return d
}
