package buildcache

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"rcache/cache"
	"rcache/spec"
)

// A Set is several caches, in the order in which they are tried.
type Set []*Cache

// String lists the caches' paths and URLs.
func (s Set) String() string {
	names := make([]string, len(s))
	for i, c := range s {
		names[i] = c.String()
	}
	return strings.Join(names, ", ")
}

// A MissingError reports packages that no cache has. It matches cache.ErrNotFound.
type MissingError struct {
	Wanted []string
	Caches Set
	Passed []error // why entries that came close will not do

	unnamed int // further ones that were passed over
}

func (e *MissingError) Error() string {
	text := fmt.Sprintf("no entry for %s in %s", strings.Join(e.Wanted, ", "), e.Caches)
	for _, reason := range e.Passed {
		text += "\n  " + reason.Error()
	}
	if e.unnamed > 0 {
		text += fmt.Sprintf("\n  and %d more", e.unnamed)
	}
	return text
}

// Is reports whether target is cache.ErrNotFound.
func (e *MissingError) Is(target error) bool { return target == cache.ErrNotFound }

// Entries is Entry for many at once. A *MissingError names all that are missing.
func (s Set) Entries(ctx context.Context, refs []Ref) ([]*Entry, error) {
	entries, errs := each(refs, func(ref Ref) (*Entry, error) { return s.Entry(ctx, ref) })
	all := &MissingError{Caches: s}
	for _, err := range errs {
		if missing, ok := errors.AsType[*MissingError](err); ok {
			all.Wanted = append(all.Wanted, missing.Wanted...)
		} else if err != nil {
			return nil, err
		}
	}
	if len(all.Wanted) > 0 {
		return nil, all
	}
	return entries, nil
}

// List returns each entry once whose name, version and hash match want, which
// may be nil. A cache that cannot be listed is a warning, unless none can.
func (s Set) List(ctx context.Context, want *spec.Spec) ([]Listed, error) {
	if want == nil {
		want = &spec.Spec{}
	}
	lists, errs := each(s, func(c *Cache) ([]Listed, error) { return c.ListAll(ctx, want.Name, want.Hash) })
	if !slices.Contains(errs, nil) && len(slices.Concat(lists...)) == 0 {
		return nil, errors.Join(errs...)
	}
	var listed []Listed
	seen := map[string]bool{}
	for i, list := range lists {
		if errs[i] != nil {
			s[i].noteUnreachable(errs[i])
			s[i].warn(errs[i])
		}
		for _, l := range list {
			if !seen[l.Hash] && want.Versions.Contains(l.Version) {
				seen[l.Hash] = true
				listed = append(listed, l)
			}
		}
	}
	sortListed(listed)
	return listed, nil
}

// Search is List for any spec. It verifies entries only if want asks for more
// than a listing shows, and then warns of those that fail.
func (s Set) Search(ctx context.Context, want *spec.Spec) ([]Listed, error) {
	listed, err := s.List(ctx, want)
	if err != nil || !NeedsGraph(want) {
		return listed, err
	}
	entries, errs := each(listed, func(l Listed) (*Entry, error) { return s.matching(ctx, l.Ref, want) })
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

// NeedsGraph reports whether want asks for more than a name, a version and a hash.
func NeedsGraph(want *spec.Spec) bool {
	if want == nil {
		return false
	}
	rest := *want
	rest.Name, rest.Versions, rest.Hash = "", nil, ""
	return !rest.IsEmpty()
}

// matching returns no entry, and no error, if ref is gone or does not satisfy want.
func (s Set) matching(ctx context.Context, ref Ref, want *spec.Spec) (*Entry, error) {
	entry, err := s.Entry(ctx, ref)
	if errors.Is(err, cache.ErrNotFound) {
		return nil, nil
	}
	if err != nil || !NeedsGraph(want) || entry.Withdrawn != "" {
		return entry, err
	}
	node, err := entry.Node(ctx)
	if err != nil || !node.Satisfies(want) {
		return nil, err
	}
	return entry, nil
}

// Newest returns the entry that satisfies want and has the highest version,
// releases before branches; among equals, the one built last. usable may turn
// entries down. A newer entry that fails verification is an error, since it
// may be the very one that was meant.
func (s Set) Newest(ctx context.Context, want *spec.Spec, usable func(*Manifest) error) (*Entry, error) {
	listed, err := s.List(ctx, want)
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
	for len(listed) > 0 {
		// A version's latest pointers are read together, and compared by their signed times.
		n := 1
		for n < min(len(listed), requests) && listed[n].Version.Equal(listed[0].Version) {
			n++
		}
		best, err := s.newestOf(ctx, listed[:n], want, func(m *Manifest) bool { return missing.admit(m, usable) })
		if best != nil || err != nil {
			return best, err
		}
		listed = listed[n:]
	}
	return nil, missing
}

func (e *MissingError) admit(m *Manifest, usable func(*Manifest) error) bool {
	const mostReasons = 10
	err := usable(m)
	if m.Withdrawn != "" {
		err = fmt.Errorf("it was withdrawn: %s", m.Withdrawn)
	}
	if err != nil && len(e.Passed) < mostReasons {
		e.Passed = append(e.Passed, fmt.Errorf("%s: %w", m.Ref, err))
	} else if err != nil {
		e.unnamed++
	}
	return err == nil
}

func (s Set) newestOf(ctx context.Context, listed []Listed, want *spec.Spec, admit func(*Manifest) bool) (*Entry, error) {
	entries, errs := each(listed, func(l Listed) (*Entry, error) { return s.matching(ctx, l.Ref, want) })
	var best *Entry
	for i, entry := range entries {
		switch {
		case errs[i] != nil && best == nil:
			return nil, errs[i]
		case errs[i] != nil:
			s[0].warn(errs[i])
		case entry != nil && admit(&entry.Manifest) && (best == nil || entry.Built.After(best.Built)):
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
