package reuse

import (
	"context"
	"slices"
	"sync"

	"rcache/buildcache"
	"rcache/spec"
)

// perName is how many of a package's entries in one cache, the latest, are considered.
const perName = 32

// A Source is a cache, and which of its packages may be reused.
type Source struct {
	Cache  *buildcache.Cache
	Allows func(*spec.Node) bool
}

// A shelf lists a cache name by name, as the resolver reaches them, so that the rest costs nothing.
type shelf struct {
	Source
	warn func(error)

	mu     sync.Mutex
	names  []string // sorted; none once the cache has failed
	listed map[string][]buildcache.Ref
}

func openShelf(ctx context.Context, source Source, warn func(error)) *shelf {
	s := &shelf{Source: source, warn: warn, listed: map[string][]buildcache.Ref{}}
	var err error
	s.names, err = s.Cache.Names(ctx)
	s.closeOn(ctx, err)
	return s
}

func (s *shelf) closeOn(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil {
		s.names = nil
		s.warn(err)
	}
}

func (s *shelf) latest(ctx context.Context, name string) []buildcache.Ref {
	s.mu.Lock()
	defer s.mu.Unlock()
	refs, known := s.listed[name]
	if _, present := slices.BinarySearch(s.names, name); known || !present {
		return refs
	}
	listed, err := s.Cache.List(ctx, name, "")
	s.closeOn(ctx, err)
	slices.SortStableFunc(listed, func(a, b buildcache.Listed) int { return b.Time.Compare(a.Time) })
	for _, l := range listed[:min(len(listed), perName)] {
		refs = append(refs, l.Ref)
	}
	s.listed[name] = refs
	return refs
}
