package buildcache

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"rcache/buildcache/internal/layout"
	"rcache/cache"
	"rcache/spec"
)

// List returns each entry once that satisfies want, which may be nil. A cache that cannot be listed
// is a warning, unless none can. Entries are verified only if want asks for more than a name,
// a version and a hash; those that then fail are a warning, and withdrawals always match.
func (s Set) List(ctx context.Context, want *spec.Spec) ([]Listed, error) {
	if want == nil {
		want = &spec.Spec{}
	}
	listed, err := s.listByRef(ctx, want)
	if err != nil || want.IsRefOnly() {
		return listed, err
	}
	entries, errs := layout.Each(listed, func(l Listed) (*Entry, error) { return s.matching(ctx, l.Ref, want) })
	var found []Listed
	for i, entry := range entries {
		if errs[i] != nil {
			s[0].warn(errs[i])
		} else if entry != nil {
			found = append(found, listed[i])
		}
	}
	return found, ctx.Err()
}

// listByRef returns each entry once whose name, version and hash match want.
func (s Set) listByRef(ctx context.Context, want *spec.Spec) ([]Listed, error) {
	lists, errs := layout.Each(s, func(c *Cache) ([]Listed, error) { return c.List(ctx, want.Name, want.Hash) })
	listed := slices.Concat(lists...)
	if len(listed) == 0 && !slices.Contains(errs, nil) {
		return nil, errors.Join(errs...)
	}
	for i, err := range errs {
		switch {
		case errors.Is(err, cache.ErrMisconfigured):
			return nil, err
		case errors.Is(err, cache.ErrUnreachable):
			s[i].warnOfOutage(err)
		case err != nil:
			s[i].warn(err)
		}
	}
	return distinct(slices.DeleteFunc(listed, func(l Listed) bool { return !want.Versions.Contains(l.Version) })), nil
}

// matching returns no entry, and no error, if ref is gone or does not satisfy want.
func (s Set) matching(ctx context.Context, ref Ref, want *spec.Spec) (*Entry, error) {
	entry, err := s.Entry(ctx, ref)
	if errors.Is(err, cache.ErrNotFound) {
		return nil, nil
	}
	if err != nil || want.IsRefOnly() || entry.Withdrawn != "" {
		return entry, err
	}
	node, err := entry.Node(ctx)
	if err != nil {
		return nil, err
	}
	if matches, err := node.Matches(want); !matches {
		return nil, err
	}
	return entry, nil
}

// checkOneHash refuses the start of a hash that several entries share.
func checkOneHash(want *spec.Spec, listed []Listed) error {
	if want.Hash == "" || len(listed) < 2 {
		return nil
	}
	return fmt.Errorf("/%s is the start of several hashes, such as those of %s and %s; give more of it",
		want.Hash, listed[0].Ref, listed[1].Ref)
}

// Newest returns the entry that satisfies want and has the highest version,
// releases before branches; among equals, the one built last. A splice counts as
// just later than the entry that it was made from. usable may turn entries down.
// A newer entry that fails verification is an error, since it
// may be the very one that was meant.
func (s Set) Newest(ctx context.Context, want *spec.Spec, usable func(*Manifest) error) (*Entry, error) {
	listed, err := s.listByRef(ctx, want)
	if err != nil {
		return nil, err
	}
	if err := checkOneHash(want, listed); err != nil {
		return nil, err
	}
	slices.SortStableFunc(listed, func(a, b Listed) int {
		return cmp.Or(compareReleases(b.Version, a.Version), b.Time.Compare(a.Time))
	})
	missing := &MissingError{Wanted: []string{want.String()}, Caches: s}
	admits := func(e *Entry) bool {
		refusal := usable(&e.Manifest)
		if e.Withdrawn != "" {
			refusal = fmt.Errorf("it was withdrawn: %s", e.Withdrawn)
		}
		if refusal != nil {
			missing.pass(e.Ref, refusal)
		}
		return refusal == nil
	}
	for len(listed) > 0 {
		// A version's latest pointers are read together, and compared by their signed times.
		n := 1
		for n < min(len(listed), layout.Requests) && listed[n].Version.Equal(listed[0].Version) {
			n++
		}
		best, err := s.newestOf(ctx, listed[:n], want, admits)
		if best != nil || err != nil {
			return best, err
		}
		listed = listed[n:]
	}
	return nil, missing
}

func (s Set) newestOf(ctx context.Context, listed []Listed, want *spec.Spec, admits func(*Entry) bool) (*Entry, error) {
	entries, errs := layout.Each(listed, func(l Listed) (*Entry, error) { return s.matching(ctx, l.Ref, want) })
	// To splice an old build must not put it in front of one that was compiled since.
	rank := func(e *Entry) time.Time {
		if e.Derived != Spliced {
			return e.Built
		}
		isBase := func(other *Entry) bool { return other != nil && other.Hash == e.BuiltAs && other.Withdrawn == "" }
		if i := slices.IndexFunc(entries, isBase); i >= 0 && entries[i].MadeBy().Is(e.MadeBy()) {
			return entries[i].Built
		}
		return e.MadeBy().Built
	}
	isLater := func(a, b *Entry) bool { return cmp.Or(rank(a).Compare(rank(b)), a.Built.Compare(b.Built)) > 0 }
	var best *Entry
	for i, entry := range entries {
		switch {
		case errs[i] != nil && best == nil:
			return nil, errs[i]
		case errs[i] != nil:
			s[0].warn(errs[i])
		case entry != nil && admits(entry) && (best == nil || isLater(entry, best)):
			best = entry
		}
	}
	return best, nil
}

// compareReleases orders versions as Spack prefers them: branches, then prereleases, then releases.
func compareReleases(a, b spec.Version) int {
	rank := func(v spec.Version) int {
		switch {
		case v.IsDevelop():
			return 0
		case v.IsPrerelease():
			return 1
		}
		return 2
	}
	return cmp.Or(cmp.Compare(rank(a), rank(b)), a.Compare(b))
}
