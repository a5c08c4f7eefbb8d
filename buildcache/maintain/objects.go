// Package maintain keeps binary caches in order: it copies, signs, checks,
// repairs and prunes their entries. All of that is safe beside running pushes.
package maintain

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"

	"rcache/buildcache"
	"rcache/buildcache/internal/layout"
	"rcache/buildcache/spackcache"
	"rcache/cache"
	"rcache/internal/disk/meter"
	"rcache/spec"
	"rcache/verify"
)

func placeOf(c *buildcache.Cache) layout.Place { return layout.Place{Store: c.Store, Warn: c.Warn} }

func pointerKey(ref buildcache.Ref) string { return layout.Ref(ref).PointerKey() }

// An Object is one of the stored objects that make up an entry.
type Object struct {
	Key  string
	Size int64

	// A blob has a Role and a Digest. The pointer and the hints have Data.
	Role   buildcache.BlobRole
	Digest verify.Digest
	Data   []byte
}

// Objects returns all that a store must hold to offer an entry of rcache's format,
// in the order of writing: blobs, hints, and the pointer last.
func Objects(e *buildcache.Entry) []Object {
	return slices.Concat(blobsOf(e), hintsOf(e), []Object{smallObject(pointerKey(e.Ref), e.Pointer)})
}

func smallObject(key string, data []byte) Object {
	return Object{Key: key, Size: int64(len(data)), Data: data}
}

// blobsOf returns the blobs that are not inlined, whatever their roles.
func blobsOf(e *buildcache.Entry) []Object {
	var objects []Object
	for _, role := range slices.Sorted(maps.Keys(e.Blobs)) {
		blob := e.Blobs[role]
		if blob.Data == nil && !blob.Digest.IsZero() {
			key := layout.BlobKey(blob.Digest)
			objects = append(objects, Object{Key: key, Size: blob.Size, Role: role, Digest: blob.Digest})
		}
	}
	return objects
}

func hintsOf(e *buildcache.Entry) []Object {
	keys, content := layout.Ref(e.Ref).Hints(e.Withdrawn != "")
	hints := make([]Object, len(keys))
	for i, key := range keys {
		hints[i] = smallObject(key, content)
	}
	return hints
}

// guardsOf lists all that a prune could delete of an entry.
func guardsOf(e *buildcache.Entry) []verify.Digest {
	guards := []verify.Digest{layout.Guard(e.Hash)}
	for _, blob := range append(blobsOf(e), DeltaObjects(e)...) {
		guards = append(guards, blob.Digest)
	}
	return guards
}

// Write writes an object of e to w. A blob is verified as it passes, so discard what was written if there is an error.
func (o Object) Write(ctx context.Context, w io.Writer, e *buildcache.Entry) error {
	if o.Role == deltaRole {
		return o.writeDelta(ctx, w, e.Cache.Store)
	}
	if o.Data == nil {
		return e.WriteBlob(ctx, w, o.Role)
	}
	_, err := w.Write(o.Data)
	return err
}

// receive stores an object of another cache's entry, once all of it is verified.
func receive(ctx context.Context, by *buildcache.Publisher, e *buildcache.Entry, o Object, progress func(int64)) error {
	to := placeOf(by.Cache)
	if o.holdsFiles() {
		var err error
		to.Store, err = cache.For(to.Store, by.ArchiveReaders(e.Name, e))
		if err != nil {
			return fmt.Errorf("%s: %w", e.Ref, err)
		}
	}
	const largestInMemory = 1 << 20
	if o.Size <= largestInMemory {
		var data bytes.Buffer
		if err := o.Write(ctx, meter.Writer(&data, progress), e); err != nil {
			return err
		}
		return to.Put(ctx, o.Key, data.Bytes())
	}
	spool, err := cache.NewSpool(to.Store)
	if err != nil {
		return err
	}
	defer spool.Close()
	if err := o.Write(ctx, meter.Writer(to.SpoolWriter(spool), progress), e); err != nil {
		return err
	}
	return spool.Commit(ctx, o.Key)
}

// refsOf lists the roots and what they reach, dependencies first and without externals.
func refsOf(types spec.DepTypes, roots ...*spec.Node) []buildcache.Ref {
	var refs []buildcache.Ref
	for _, n := range spec.PostOrder(types, roots...) {
		if n.External == nil {
			refs = append(refs, buildcache.RefOf(n))
		}
	}
	return refs
}

// runNeeds lists the entries that e needs to run, directly or not.
func runNeeds(ctx context.Context, e *buildcache.Entry) ([]buildcache.Ref, error) {
	if e.Withdrawn != "" {
		return nil, nil
	}
	node, err := e.Node(ctx)
	if err != nil {
		return nil, err
	}
	return refsOf(spec.Link|spec.Run, node.Direct(spec.Link|spec.Run)...), nil
}

// ListWhole lists all entries of a cache in every format. It also returns the faults
// that a cache would only warn of, so that a part does not pass for the whole.
func ListWhole(ctx context.Context, c *buildcache.Cache) (listed []buildcache.Listed, faults []error, err error) {
	var mu sync.Mutex
	strict := &buildcache.Cache{Store: c.Store, Warn: func(fault error) {
		mu.Lock()
		defer mu.Unlock()
		faults = append(faults, fault)
	}}
	if c.Foreign != nil {
		strict.Foreign = &spackcache.Format{} // the cache's own may have told its faults already
	}
	listed, err = strict.List(ctx, "", "")
	return listed, faults, err
}

// IsUsed reports whether anything was ever written to a cache in rcache's format, as far as can be told.
func IsUsed(ctx context.Context, c *buildcache.Cache) (bool, error) {
	if _, err := c.Store.Stat(ctx, buildcache.Landmark); err == nil {
		return true, nil
	}
	for _, err := range c.Store.List(ctx, layout.Folder) {
		if !errors.Is(err, cache.ErrNoListing) {
			return err == nil, err
		}
	}
	return false, nil
}
