package serve

import (
	"context"
	"errors"

	"rcache/buildcache"
	"rcache/cache"
	"rcache/spec"
)

// A standing says whether a visitor can have an entry.
type standing string

const (
	present   standing = "present"
	withdrawn standing = "withdrawn"
	absent    standing = "absent" // or not what was searched for
)

// matching returns an entry with its spec, or [cache.ErrNotFound] if it is not what was searched for.
// A withdrawn entry has no spec, so only a search by name, version or hash finds it.
func (b *binaries) matching(
	ctx context.Context, ref buildcache.Ref, want *spec.Spec,
) (*buildcache.Entry, *spec.Node, error) {
	e, err := b.entry(ctx, ref)
	if err != nil {
		return nil, nil, err
	}
	if e.Withdrawn != "" && want.IsRefOnly() {
		return e, nil, nil
	}
	if e.Withdrawn != "" {
		return nil, nil, cache.ErrNotFound
	}
	node, err := e.Node(ctx)
	if err != nil {
		return nil, nil, err
	}
	matches, err := node.Matches(want.WithName(ref.Name))
	if err != nil {
		return nil, nil, badRequest{err}
	}
	if !matches {
		return nil, nil, cache.ErrNotFound
	}
	return e, node, nil
}

// standingOf counts an entry that cannot be read as present, so that its card says what is wrong.
// The entry must be [inListing].
func (b *binaries) standingOf(ctx context.Context, ref buildcache.Ref, want *spec.Spec) standing {
	var e *buildcache.Entry
	var err error
	if want.IsRefOnly() {
		e, err = b.entry(ctx, ref) // the listing has matched it, so its graph need not be read
	} else {
		e, _, err = b.matching(ctx, ref, want)
	}
	switch {
	case errors.Is(err, cache.ErrNotFound):
		return absent
	case err == nil && e.Withdrawn != "":
		return withdrawn
	}
	return present
}
