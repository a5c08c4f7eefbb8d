package buildcache

import (
	"context"
	"errors"
	"slices"
	"sync"

	json "github.com/go-json-experiment/json/v1"

	"rcache/buildcache/archive"
	"rcache/buildcache/runenv"
	"rcache/cache"
	"rcache/spec"
)

// ForeignKind is the kind of a manifest that describes an entry of another format.
const ForeignKind = "rcache.foreign.v1"

// A ForeignFormat reads what another program keeps in the same place as a
// [Cache], under that cache's policy. Package spackcache has one.
type ForeignFormat interface {
	// Entry fails with cache.ErrNotFound if the format has no entry for ref.
	Entry(ctx context.Context, c *Cache, ref Ref) (*Entry, error)
	// List is as [Cache.List], in any order.
	List(ctx context.Context, c *Cache, name, hash string) ([]Listed, error)
}

// A ForeignArchive holds the files of an entry of another format.
type ForeignArchive interface {
	// CheckPresent reports an archive that is missing.
	CheckPresent(ctx context.Context) error
	// Extract verifies the archive, and fills the empty folder dir with the files as they were built.
	Extract(ctx context.Context, dir string, how Transfer) (*ForeignTree, error)
}

// A CheckableArchive is a [ForeignArchive] that [Cache.Verify] can read without extracting it.
type CheckableArchive interface {
	// Check reads every byte, and tells progress, which may be nil, of them.
	Check(ctx context.Context, progress func(bytes int64)) error
}

// A ForeignTree is an extracted archive, and what it says about itself.
type ForeignTree struct {
	*archive.Extracted
	Prefixes []Prefix

	// Only these are relocated. A text may change its length even if it holds a NUL.
	Texts, Others []string
}

// MadeBySpack reports whether the entry has no input digest, so that only its hash says what it was built from.
func (m *Manifest) MadeBySpack() bool { return m.InputDigest == "" }

// A ForeignEntry is what another format says about a package, once verified.
type ForeignEntry struct {
	Manifest Manifest // as far as it is known, with the blob of the archive alone
	Node     *spec.Node
	RunEnv   runenv.Ops
	Signed   []byte // the text that passed the policy, as stored
	Archive  ForeignArchive
}

// Entry makes it an entry of c.
func (f ForeignEntry) Entry(c *Cache) (*Entry, error) {
	m := f.Manifest
	m.Kind, m.Ref = ForeignKind, RefOf(f.Node)
	m.Platform, m.OS, m.Target = f.Node.Arch.Platform, f.Node.Arch.OS, f.Node.Arch.Target
	err := addInline(m.Blobs, SpecBlob, f.Node)
	if len(f.RunEnv) > 0 {
		err = errors.Join(err, addInline(m.Blobs, RunEnvBlob, f.RunEnv))
	}
	if err != nil {
		return nil, err
	}
	return &Entry{Manifest: m, Cache: c, Foreign: &f}, nil
}

func addInline[T any](blobs map[BlobRole]Blob, role BlobRole, value T) error {
	content, err := json.Marshal(value)
	blobs[role] = inlineBlob(content)
	return err
}

func inlineBlob(content []byte) Blob {
	blob, stored := encodeBlob(content)
	blob.Data = stored
	return blob
}

// Find is [Cache.Entry], and then the same in the foreign format.
func (c *Cache) Find(ctx context.Context, ref Ref) (*Entry, error) {
	entry, err := c.Entry(ctx, ref)
	if err == nil {
		return entry, nil
	}
	return c.findForeign(ctx, ref, err)
}

// findForeign returns miss, the error of our own format, unless that says that
// there is no entry and the foreign format has one.
func (c *Cache) findForeign(ctx context.Context, ref Ref, miss error) (*Entry, error) {
	if c.Foreign == nil || !isAbsent(miss) {
		return nil, miss
	}
	entry, err := c.Foreign.Entry(ctx, c, ref)
	if errors.Is(err, cache.ErrNotFound) {
		return nil, miss
	}
	return entry, err
}

// findEach asks every cache for ref, and their foreign formats only if none has it in our own.
func (s Set) findEach(ctx context.Context, ref Ref) ([]*Entry, []error) {
	entries, errs := each(s, func(c *Cache) (*Entry, error) { return c.Entry(ctx, ref) })
	if slices.Contains(errs, nil) {
		return entries, errs
	}
	return each(s, func(c *Cache) (*Entry, error) { return c.findForeign(ctx, ref, errs[slices.Index(s, c)]) })
}

// ListAll is [Cache.List] with the entries of the foreign format. A hash that both have is listed once.
func (c *Cache) ListAll(ctx context.Context, name, hash string) ([]Listed, error) {
	listed, foreign, err := withForeign(ctx, c, name, hash, func() ([]Listed, error) { return c.List(ctx, name, hash) })
	if len(foreign) == 0 {
		return listed, err
	}
	seen := map[string]bool{}
	listed = slices.DeleteFunc(append(listed, foreign...), func(l Listed) bool {
		repeated := seen[l.Hash]
		seen[l.Hash] = true
		return repeated
	})
	sortListed(listed)
	return listed, err
}

// AllNames is [Cache.Names] with the packages of the foreign format.
func (c *Cache) AllNames(ctx context.Context) ([]string, error) {
	names, foreign, err := withForeign(ctx, c, "", "", func() ([]string, error) { return c.Names(ctx) })
	for _, l := range foreign {
		names = append(names, l.Name)
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

// withForeign lists the foreign format while own runs. A fault in either is
// only a warning if the other has entries.
func withForeign[T any](ctx context.Context, c *Cache, name, hash string, own func() ([]T, error)) ([]T, []Listed, error) {
	var foreign []Listed
	var foreignErr error
	var listing sync.WaitGroup
	if c.Foreign != nil && isHashPrefix(hash) {
		listing.Go(func() { foreign, foreignErr = c.Foreign.List(ctx, c, name, hash) })
	}
	items, err := own()
	listing.Wait()
	if err == nil || errors.Is(err, cache.ErrDenied) && len(foreign) > 0 {
		err = foreignErr
	}
	if err != nil && len(items)+len(foreign) > 0 && ctx.Err() == nil {
		c.warn(err)
		err = nil
	}
	return items, foreign, err
}
