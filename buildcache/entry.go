package buildcache

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	json "github.com/go-json-experiment/json/v1"

	"rcache/cache"
	"rcache/spec"
)

// An Entry is a package in a cache, whose manifest has passed the cache's policy.
type Entry struct {
	Manifest
	Cache   *Cache
	Pointer []byte // the manifest and its signatures, as stored

	// Foreign is set for an entry of another format. That has no pointer, and its
	// manifest lacks what only the archive tells, such as Size and Prefixes.
	Foreign *ForeignEntry

	triedBefore Set // by [Set.UseSound], if this stands in for the entry of the first of them
}

// An EntryError says which object of which entry is at fault.
type EntryError struct {
	Ref      Ref
	Location string
	Err      error
}

func (e *EntryError) Error() string {
	if stored := (*cache.Error)(nil); errors.As(e.Err, &stored) {
		return fmt.Sprintf("%s: %v", e.Ref, e.Err) // it names the location itself
	}
	return fmt.Sprintf("%s: %s: %v", e.Ref, e.Location, e.Err)
}

// Unwrap returns the cause.
func (e *EntryError) Unwrap() error { return e.Err }

// Entry reads and verifies the pointer of ref. The error is cache.ErrNotFound
// if the cache has none.
func (c *Cache) Entry(ctx context.Context, ref Ref) (*Entry, error) {
	if !ref.valid() {
		return nil, fmt.Errorf("%s is not a name, a version and a hash of %d characters", ref, hashLength)
	}
	data, err := c.readPointer(ctx, ref)
	var manifest *Manifest
	if err == nil {
		manifest, err = OpenPointer(data, ref, c.Policy)
	}
	if err != nil {
		return nil, &EntryError{ref, c.Store.Location(ref.pointerKey()), err}
	}
	return &Entry{Manifest: *manifest, Cache: c, Pointer: data}, nil
}

func (c *Cache) readPointer(ctx context.Context, ref Ref) ([]byte, error) {
	data, err := cache.ReadAll(ctx, c.Store, ref.pointerKey(), largestPointer)
	if errors.Is(err, cache.ErrTooLarge) {
		err = damaged(err)
	}
	return data, err
}

// blobError blames a blob, unless the store could not be asked.
func (e *Entry) blobError(role BlobRole, err error) error {
	key := blobKey(e.Blobs[role].Digest)
	if e.Blobs[role].Data != nil {
		key = e.pointerKey()
	}
	stored := (*cache.Error)(nil)
	switch {
	case errors.Is(err, cache.ErrNotFound):
		// Not wrapped: a lost blob must not pass for an entry that was never pushed.
		err = damaged(fmt.Errorf("its %s blob is missing", role))
	case errors.Is(err, cache.ErrTooLarge), !errors.As(err, &stored) && !errors.Is(err, context.Canceled):
		err = damaged(fmt.Errorf("its %s blob: %w", role, err))
	}
	return &EntryError{e.Ref, e.Cache.Store.Location(key), err}
}

// storedBlob returns a blob's verified bytes, still compressed.
func (e *Entry) storedBlob(ctx context.Context, role BlobRole) ([]byte, error) {
	blob := e.Blobs[role]
	stored := blob.Data
	var err error
	if stored == nil {
		stored, err = cache.ReadAll(ctx, e.Cache.Store, blobKey(blob.Digest), min(blob.Size, largestBlob))
	}
	if err == nil {
		err = blob.Digest.Check(stored)
	}
	if err != nil {
		return nil, e.blobError(role, err)
	}
	return stored, nil
}

// decodeJSON reads a verified blob into value.
func decodeJSON[T any](e *Entry, role BlobRole, stored []byte, value *T) error {
	content, err := DecodeBlob(stored)
	if err == nil {
		err = json.Unmarshal(content, value)
	}
	if err != nil {
		return e.blobError(role, err)
	}
	return nil
}

// readBlob fetches and verifies a blob, and reads it into value.
func readBlob[T any](ctx context.Context, e *Entry, role BlobRole, value *T) error {
	stored, err := e.storedBlob(ctx, role)
	if err != nil {
		return err
	}
	return decodeJSON(e, role, stored, value)
}

// Inputs returns the labelled inputs behind the entry's input digest, or none if it records none.
func (e *Entry) Inputs(ctx context.Context) (inputs []Input, err error) {
	if _, recorded := e.Blobs[InputsBlob]; recorded {
		err = readBlob(ctx, e, InputsBlob, &inputs)
	}
	return inputs, err
}

// Node returns the package with its whole graph of dependencies.
func (e *Entry) Node(ctx context.Context) (*spec.Node, error) {
	var node spec.Node
	if err := readBlob(ctx, e, SpecBlob, &node); err != nil {
		return nil, err
	}
	if node.Hash != e.Hash {
		return nil, e.blobError(SpecBlob, fmt.Errorf("it describes %s", node.Short()))
	}
	return &node, nil
}

// CheckPresent reports a blob that is missing or of the wrong size. It reads none.
func (e *Entry) CheckPresent(ctx context.Context) error {
	if e.Foreign != nil {
		return e.Foreign.Archive.CheckPresent(ctx)
	}
	var group errgroup.Group
	for role, blob := range e.Blobs {
		if blob.Data != nil {
			continue
		}
		group.Go(func() error {
			info, err := e.Cache.Store.Stat(ctx, blobKey(blob.Digest))
			if err == nil && info.Size >= 0 && info.Size != blob.Size {
				err = fmt.Errorf("it has %d bytes, not %d", info.Size, blob.Size)
			}
			if err != nil {
				return e.blobError(role, err)
			}
			return nil
		})
	}
	return group.Wait()
}
