package reuse

import (
	"context"
	"slices"
	"sync"

	"rcache/buildcache"
	"rcache/cache"
	"rcache/spec"
)

// perName is how many of a package's entries in one cache, the latest, are considered.
const perName = 32

// A Supplier is a cache, and which of its packages may be reused.
type Supplier struct {
	Cache  *buildcache.Cache
	Allows func(*spec.Node) bool
}

// A stock lists a cache name by name, as the resolver reaches them, so that the rest costs nothing.
type stock struct {
	Supplier
	warn func(error)

	mu      sync.Mutex
	mayHave func(name string) bool
	listed  map[string][]buildcache.Ref
}

func openStock(ctx context.Context, supplier Supplier, warn func(error)) *stock {
	s := &stock{Supplier: supplier, warn: warn, listed: map[string][]buildcache.Ref{}}
	// A folder is cheap to ask, and its index is wrong if someone has copied entries into it.
	if _, isFolder := s.Cache.Store.(*cache.Dir); isFolder {
		s.mayHave = func(string) bool { return true }
		return s
	}
	names, err := s.Cache.Names(ctx)
	s.mayHave = func(name string) bool { return slices.Contains(names, name) }
	s.closeOn(ctx, err)
	return s
}

func (s *stock) closeOn(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil {
		s.mayHave = func(string) bool { return false }
		s.warn(err)
	}
}

func (s *stock) latest(ctx context.Context, name string) []buildcache.Ref {
	s.mu.Lock()
	defer s.mu.Unlock()
	refs, known := s.listed[name]
	if known || !s.mayHave(name) {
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
