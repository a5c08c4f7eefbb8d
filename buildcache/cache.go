// Package buildcache keeps built packages in a [cache.Store] as signed,
// relocatable entries, and unpacks them under any prefix.
//
// An entry is a set of blobs named by digest and one signed pointer, written
// last. Nothing is unpacked before the pointer passes the cache's
// [verify.Policy] and each blob matches the pointer. docs/format.md specifies
// what is stored.
//
// There are three things to do with it:
//
//   - A [Publisher] writes entries. It alone decides their format, revision and signer.
//   - A [Set] of caches looks entries up. It alone decides which entry of a hash wins.
//   - [Entry.Prepare] and [Pull.Unpack] put an entry's files in place.
//
// Package maintain copies, signs, checks and prunes caches.
package buildcache

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"rcache/buildcache/internal/layout"
	"rcache/cache"
	"rcache/spec"
	"rcache/verify"
)

// A Cache is one binary cache with the policy that judges its entries. Its fields
// must not change once it is in use. It is safe for concurrent use.
type Cache struct {
	Store  cache.Store
	Policy verify.Policy

	// Foreign, if set, reads and writes another program's format in the same place.
	Foreign ForeignFormat

	// Warn, if set, is told of faults that the cache can work around.
	Warn func(error)

	outageTold atomic.Bool
}

// Landmark is an object that every cache has once something was pushed to it.
// Give it to cache.Open, so that a bucket that nobody may list can say what it lacks.
const Landmark = "rcache/v1/index/packages.json"

// String returns the cache's path or URL.
func (c *Cache) String() string { return c.Store.Location("") }

func (c *Cache) place() layout.Place { return layout.Place{Store: c.Store, Warn: c.Warn} }

func (c *Cache) warn(fault error) {
	if c.Warn != nil {
		c.Warn(fault)
	}
}

// A Ref names an entry.
type Ref struct {
	Name    string       `json:"name,omitempty"`
	Version spec.Version `json:"version,omitzero"`
	Hash    string       `json:"hash,omitempty"`
}

// RefOf returns the name of a node's entry.
func RefOf(n *spec.Node) Ref { return Ref{n.Name, n.Version, n.Hash} }

// String returns name@version/hash with the start of the hash, for messages.
func (r Ref) String() string { return fmt.Sprintf("%s@%s/%.7s", r.Name, r.Version, r.Hash) }

// Folder returns the name of the package's prefix in an install tree.
func (r Ref) Folder() string {
	return fmt.Sprintf("%s-%s-%.8s", layout.Escape(r.Name), layout.Escape(r.Version.String()), layout.Escape(r.Hash))
}

func (r Ref) pointerKey() string { return layout.Ref(r).PointerKey() }

func (r Ref) validate() error {
	if !layout.Ref(r).IsValid() {
		return fmt.Errorf("%s is not a name, a version and a hash of %d characters", r, layout.HashLength)
	}
	return nil
}

// Entry reads and verifies this one cache's entry of ref, in whichever format it has one.
// The error is cache.ErrNotFound if it has none. [Set.Entry] chooses among several caches.
func (c *Cache) Entry(ctx context.Context, ref Ref) (*Entry, error) {
	entry, err := c.ownEntry(ctx, ref)
	if err == nil {
		return entry, nil
	}
	return c.foreignEntry(ctx, ref, err)
}

// ownEntry is Entry for rcache's format alone.
func (c *Cache) ownEntry(ctx context.Context, ref Ref) (*Entry, error) {
	if err := ref.validate(); err != nil {
		return nil, err
	}
	pointer, err := c.readPointer(ctx, ref)
	if err != nil {
		return nil, c.pointerError(ref, err)
	}
	manifest, err := OpenPointer(pointer, ref, c.Policy)
	if err != nil {
		return nil, c.pointerError(ref, err)
	}
	return &Entry{Manifest: *manifest, Cache: c, Pointer: pointer}, nil
}

func (c *Cache) readPointer(ctx context.Context, ref Ref) ([]byte, error) {
	pointer, err := cache.ReadAll(ctx, c.Store, ref.pointerKey(), layout.LargestPointer)
	if errors.Is(err, cache.ErrTooLarge) {
		return nil, damaged(err)
	}
	return pointer, err
}

func (c *Cache) pointerError(ref Ref, cause error) error {
	return &EntryError{ref, c.Store.Location(ref.pointerKey()), cause}
}

// Inspect returns what the pointer of ref says, whoever signed it. It is for keeping a cache in
// order, and reads rcache's format alone. The entry's Distrust says if none of the cache's signers
// signed it. The error is [ErrDamaged] if the pointer is not as its signers left it.
func (c *Cache) Inspect(ctx context.Context, ref Ref) (*Entry, error) {
	pointer, err := c.readPointer(ctx, ref)
	if err != nil {
		return nil, c.pointerError(ref, err)
	}
	manifest, distrust := OpenPointer(pointer, ref, c.Policy.AnySigner())
	switch {
	case distrust == nil:
		return &Entry{Manifest: *manifest, Cache: c, Pointer: pointer}, nil
	case errors.Is(distrust, verify.ErrBadSignature):
		return nil, c.pointerError(ref, fmt.Errorf("%w: %w", ErrDamaged, distrust))
	case errors.Is(distrust, ErrDamaged), errors.Is(distrust, errors.ErrUnsupported):
		return nil, c.pointerError(ref, distrust)
	}
	manifest, err = ClaimedManifest(pointer)
	if err == nil {
		err = manifest.check(ref)
	}
	if err != nil {
		return nil, c.pointerError(ref, err)
	}
	return &Entry{Manifest: *manifest, Cache: c, Pointer: pointer, Distrust: distrust}, nil
}

// Push packs, signs and publishes one package in rcache's format, private or not.
// A nil signer leaves it unsigned. It is short for a [Publisher] with no other settings.
func (c *Cache) Push(ctx context.Context, pkg Package, signer verify.Signer, how Transfer) (*Pushed, error) {
	publisher := &Publisher{Cache: c, Signer: signer, Unsigned: signer == nil, Private: true}
	return publisher.Push(ctx, pkg, how)
}
