package buildcache

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"rcache/cache"
	"rcache/spec"
)

// A Selection names entries together with their dependencies.
type Selection struct {
	Specs []*spec.Spec // all entries that satisfy one; each must match some entry
	Nodes []*spec.Node // such as the roots of a lock
	Refs  []Ref

	// BuildDeps adds those that served only to build, as far as the caches have them.
	BuildDeps bool
	// NoDeps leaves out all dependencies, and Partial those that the caches lack.
	NoDeps, Partial bool
}

// Select returns the entries of a selection and all that they need to run, each
// once. Withdrawals are among them. If some are missing or fail verification,
// it returns the others with an error that names them all.
func (s Set) Select(ctx context.Context, selection Selection) ([]*Entry, error) {
	w, err := s.walk(ctx, selection)
	if err != nil {
		return nil, err
	}
	return w.found, errors.Join(slices.Insert(w.faults, 0, w.lack())...)
}

// SelectRefs is Select for a check: it names the entries that fail verification
// with the others, sorted by name and hash, and fails only for those that are missing.
func (s Set) SelectRefs(ctx context.Context, selection Selection) ([]Ref, error) {
	w, err := s.walk(ctx, selection)
	if err != nil {
		return nil, err
	}
	refs := append([]Ref{}, w.faulty...)
	for _, e := range w.found {
		refs = append(refs, e.Ref)
	}
	slices.SortFunc(refs, func(a, b Ref) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Hash, b.Hash)) })
	return refs, w.lack()
}

func (s Set) walk(ctx context.Context, selection Selection) (*selector, error) {
	w := &selector{caches: s, Selection: selection, asked: map[string]bool{}, required: map[string]bool{}, missing: MissingError{Caches: s}}
	for _, want := range selection.Specs {
		listed, err := s.Search(ctx, want)
		if err == nil {
			err = checkOneHash(want, listed)
		}
		if err != nil {
			return nil, err
		}
		if len(listed) == 0 {
			w.missing.Wanted = append(w.missing.Wanted, want.String())
		}
		for _, l := range listed {
			w.want(l.Ref, true)
		}
	}
	for _, ref := range selection.Refs {
		w.want(ref, true)
	}
	w.wantGraphs(true, selection.Nodes...)
	for len(w.queue) > 0 && ctx.Err() == nil {
		w.readQueue(ctx)
	}
	return w, ctx.Err()
}

type selector struct {
	Selection
	caches Set

	queue           []Ref
	asked, required map[string]bool // by hash
	found           []*Entry
	absent, faulty  []Ref
	missing         MissingError
	faults          []error
}

func (w *selector) want(ref Ref, required bool) {
	if !w.asked[ref.Hash] {
		w.queue = append(w.queue, ref)
	}
	w.asked[ref.Hash], w.required[ref.Hash] = true, w.required[ref.Hash] || required
}

func (w *selector) wantGraphs(required bool, roots ...*spec.Node) {
	for _, ref := range refsOf(0, roots...) {
		w.want(ref, required)
	}
	if w.NoDeps {
		return
	}
	for _, ref := range refsOf(spec.Link|spec.Run, roots...) {
		w.want(ref, required && !w.Partial)
	}
	if w.BuildDeps {
		for _, ref := range refsOf(spec.AllTypes, roots...) {
			w.want(ref, false)
		}
	}
}

// refsOf lists the roots and what they reach, dependencies first and without externals.
func refsOf(types spec.DepTypes, roots ...*spec.Node) []Ref {
	var refs []Ref
	for _, n := range spec.PostOrder(types, roots...) {
		if n.External == nil {
			refs = append(refs, RefOf(n))
		}
	}
	return refs
}

func (w *selector) readQueue(ctx context.Context) {
	type read struct {
		entry *Entry
		node  *spec.Node // nil if no dependency is to follow
	}
	refs := w.queue
	w.queue = nil
	results, errs := each(refs, func(ref Ref) (r read, err error) {
		if r.entry, err = w.caches.Entry(ctx, ref); err == nil && r.entry.Withdrawn == "" && !w.NoDeps {
			r.node, err = r.entry.Node(ctx)
		}
		return r, err
	})
	for i, r := range results {
		switch {
		case errors.Is(errs[i], cache.ErrNotFound):
			w.absent = append(w.absent, refs[i])
		case errs[i] != nil:
			w.faulty, w.faults = append(w.faulty, refs[i]), append(w.faults, errs[i])
		case r.node != nil:
			w.wantGraphs(w.required[refs[i].Hash], r.node)
			fallthrough
		default:
			w.found = append(w.found, r.entry)
		}
	}
}

// lack names what is required and in no cache.
func (w *selector) lack() error {
	for _, ref := range w.absent {
		if w.required[ref.Hash] {
			w.missing.Wanted = append(w.missing.Wanted, ref.String())
		}
	}
	if len(w.missing.Wanted) > 0 {
		return &w.missing
	}
	return nil
}

// checkOneHash refuses the start of a hash that several entries share.
func checkOneHash(want *spec.Spec, listed []Listed) error {
	if want.Hash != "" && len(listed) > 1 {
		return fmt.Errorf("/%s is the start of several hashes, such as those of %s and %s; give more of it", want.Hash, listed[0].Ref, listed[1].Ref)
	}
	return nil
}
