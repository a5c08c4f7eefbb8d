package maintain

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"rcache/buildcache"
	"rcache/buildcache/internal/layout"
	"rcache/cache"
	"rcache/spec"
)

// A Selection names entries together with their dependencies.
type Selection struct {
	Specs []*spec.Spec // all entries that satisfy one; each must match some entry
	Nodes []*spec.Node // such as the roots of a lock
	Refs  []buildcache.Ref

	BuildDeps bool // adds those that served only to build, as far as the caches have them
	NoDeps    bool // leaves out all dependencies
	Partial   bool // leaves out the dependencies that the caches lack
}

// IsEmpty reports whether the selection names nothing.
func (s Selection) IsEmpty() bool { return len(s.Specs)+len(s.Nodes)+len(s.Refs) == 0 }

// Select returns the entries of a selection and all that they need to run, each
// once. Withdrawals are among them. If some are missing or fail verification,
// it returns the others with an error that names them all.
func Select(ctx context.Context, caches buildcache.Set, selection Selection) ([]*buildcache.Entry, error) {
	s, err := walk(ctx, caches, selection)
	if err != nil {
		return nil, err
	}
	return s.found, errors.Join(slices.Insert(s.faults, 0, s.lack())...)
}

// SelectRefs is Select for a check: it names the entries that fail verification
// with the others, sorted by name and hash, and fails only for those that are missing.
func SelectRefs(ctx context.Context, caches buildcache.Set, selection Selection) ([]buildcache.Ref, error) {
	s, err := walk(ctx, caches, selection)
	if err != nil {
		return nil, err
	}
	refs := append([]buildcache.Ref{}, s.faulty...)
	for _, e := range s.found {
		refs = append(refs, e.Ref)
	}
	slices.SortFunc(refs, func(a, b buildcache.Ref) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Hash, b.Hash))
	})
	return refs, s.lack()
}

type selector struct {
	Selection
	caches buildcache.Set

	queue    []buildcache.Ref
	asked    map[string]bool // by hash
	required map[string]bool // by hash

	found     []*buildcache.Entry
	absent    []buildcache.Ref
	unmatched []string // the specs that match nothing
	faulty    []buildcache.Ref
	faults    []error
}

func walk(ctx context.Context, caches buildcache.Set, selection Selection) (*selector, error) {
	s := &selector{Selection: selection, caches: caches, asked: map[string]bool{}, required: map[string]bool{}}
	for _, want := range selection.Specs {
		if err := s.wantMatches(ctx, want); err != nil {
			return nil, err
		}
	}
	for _, ref := range selection.Refs {
		s.want(ref, true)
	}
	s.wantGraphs(true, selection.Nodes...)
	for len(s.queue) > 0 && ctx.Err() == nil {
		s.readQueue(ctx)
	}
	return s, ctx.Err()
}

func (s *selector) wantMatches(ctx context.Context, want *spec.Spec) error {
	listed, err := s.caches.List(ctx, want)
	if err != nil {
		return err
	}
	if want.Hash != "" && len(listed) > 1 {
		// A hash stands for one entry, and the lookup says why this one does not.
		_, err := s.caches.Newest(ctx, want, func(*buildcache.Manifest) error { return nil })
		return err
	}
	if len(listed) == 0 {
		s.unmatched = append(s.unmatched, want.String())
	}
	for _, l := range listed {
		s.want(l.Ref, true)
	}
	return nil
}

func (s *selector) want(ref buildcache.Ref, required bool) {
	if !s.asked[ref.Hash] {
		s.asked[ref.Hash] = true
		s.queue = append(s.queue, ref)
	}
	if required {
		s.required[ref.Hash] = true
	}
}

func (s *selector) wantGraphs(required bool, roots ...*spec.Node) {
	for _, ref := range refsOf(0, roots...) {
		s.want(ref, required)
	}
	if s.NoDeps {
		return
	}
	for _, ref := range refsOf(spec.Link|spec.Run, roots...) {
		s.want(ref, required && !s.Partial)
	}
	if s.BuildDeps {
		for _, ref := range refsOf(spec.AllTypes, roots...) {
			s.want(ref, false)
		}
	}
}

// A selected is an entry, with its graph if its dependencies are to follow.
type selected struct {
	entry *buildcache.Entry
	node  *spec.Node
}

func (s *selector) read(ctx context.Context, ref buildcache.Ref) (selected, error) {
	entry, err := s.caches.Entry(ctx, ref)
	if err != nil || entry.Withdrawn != "" || s.NoDeps {
		return selected{entry: entry}, err
	}
	node, err := entry.Node(ctx)
	return selected{entry, node}, err
}

func (s *selector) readQueue(ctx context.Context) {
	refs := s.queue
	s.queue = nil
	results, errs := layout.Each(refs, func(ref buildcache.Ref) (selected, error) { return s.read(ctx, ref) })
	for i, result := range results {
		switch {
		case errors.Is(errs[i], cache.ErrNotFound):
			s.absent = append(s.absent, refs[i])
		case errs[i] != nil:
			s.faulty = append(s.faulty, refs[i])
			s.faults = append(s.faults, errs[i])
		default:
			s.found = append(s.found, result.entry)
		}
		if errs[i] == nil && result.node != nil {
			s.wantGraphs(s.required[refs[i].Hash], result.node)
		}
	}
}

// lack names what is required and in no cache.
func (s *selector) lack() error {
	missing := &buildcache.MissingError{Wanted: s.unmatched, Caches: s.caches}
	for _, ref := range s.absent {
		if s.required[ref.Hash] {
			missing.Wanted = append(missing.Wanted, ref.String())
		}
	}
	if len(missing.Wanted) > 0 {
		return missing
	}
	return nil
}
