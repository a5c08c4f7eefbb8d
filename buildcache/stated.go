package buildcache

import (
	"context"
	"errors"
	"fmt"

	"rcache/verify"
)

// A stated manifest is what a pointer says, whoever signed it. It serves to spare an
// entry, and never to install one.
type stated struct {
	Manifest
	pointer  []byte
	distrust error // why none of its signatures counts in the cache, or nil
}

// readStated fails with ErrDamaged if the pointer is not as its signers left it.
func (c *Cache) readStated(ctx context.Context, ref Ref) (*stated, error) {
	data, err := c.readPointer(ctx, ref)
	var found *stated
	if err == nil {
		found, err = c.parseStated(data, ref)
	}
	if err != nil {
		return nil, &EntryError{ref, c.Store.Location(ref.pointerKey()), err}
	}
	return found, nil
}

func (c *Cache) parseStated(data []byte, ref Ref) (*stated, error) {
	m, err := OpenPointer(data, ref, c.Policy.AnySigner())
	switch {
	case err == nil:
		return &stated{Manifest: *m, pointer: data}, nil
	case errors.Is(err, verify.ErrBadSignature):
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	case errors.Is(err, ErrDamaged), errors.Is(err, errors.ErrUnsupported):
		return nil, err
	}
	claimed, unreadable := ClaimedManifest(data)
	if unreadable != nil {
		return nil, damaged(unreadable)
	}
	return &stated{*claimed, data, err}, claimed.check(ref)
}

// entry returns it as an entry of c, for its pointer to be amended.
func (found *stated) entry(c *Cache) *Entry {
	return &Entry{Manifest: found.Manifest, Cache: c, Pointer: found.pointer}
}
