package buildcache

import (
	"bytes"
	"context"
	"io"
	"maps"
	"slices"

	json "github.com/go-json-experiment/json/v1"

	"rcache/cache"
	"rcache/internal/disk/meter"
	"rcache/verify"
)

// An Object is one of the stored objects that make up an entry.
type Object struct {
	Key  string
	Size int64

	// A blob has a Role and a Digest. The pointer and the hints have Data.
	Role   BlobRole
	Digest verify.Digest
	Data   []byte
}

// Objects returns all that a store must hold to offer the entry, in the order
// of writing: blobs, hints, and the pointer last.
func (e *Entry) Objects() []Object {
	return slices.Concat(e.blobObjects(), e.hints(), []Object{smallObject(e.pointerKey(), e.Pointer)})
}

func smallObject(key string, data []byte) Object {
	return Object{Key: key, Size: int64(len(data)), Data: data}
}

// blobObjects returns the blobs that are not inlined, whatever their roles.
func (m *Manifest) blobObjects() []Object {
	var objects []Object
	for _, role := range slices.Sorted(maps.Keys(m.Blobs)) {
		if blob := m.Blobs[role]; blob.Data == nil && !blob.Digest.IsZero() {
			objects = append(objects, Object{Key: blobKey(blob.Digest), Size: blob.Size, Role: role, Digest: blob.Digest})
		}
	}
	return objects
}

func (m *Manifest) hints() []Object {
	data, _ := json.Marshal(m.Ref) // a name, a version and a hash always encode
	hints := []Object{smallObject(m.hashKey(), data)}
	if m.Withdrawn != "" {
		hints = append(hints, smallObject(m.withdrawnKey(), data))
	}
	return hints
}

// WriteObject writes one of the entry's objects to w. A blob is verified as it
// passes, so discard what was written if there is an error.
func (e *Entry) WriteObject(ctx context.Context, w io.Writer, o Object) error {
	if o.Data != nil {
		_, err := w.Write(o.Data)
		return err
	}
	stored, err := e.Cache.Store.Get(ctx, o.Key, 0, cache.ToEnd)
	if err != nil {
		return e.blobError(o.Role, err)
	}
	defer stored.Close()
	source := &blobReader{ctx, verify.NewReader(stored, o.Digest, o.Size), func(err error) error { return e.blobError(o.Role, err) }}
	// The wrapper hides w's ReadFrom, which would ignore the buffer.
	_, err = io.CopyBuffer(struct{ io.Writer }{w}, source, make([]byte, min(max(o.Size, 0), 1<<20)+1))
	return err
}

// A blobReader stops with its context, and tells its own errors from those of a writer.
type blobReader struct {
	ctx   context.Context
	r     io.Reader
	blame func(error) error
}

func (r *blobReader) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := r.r.Read(p)
	if err == nil || err == io.EOF {
		return n, err
	}
	return n, r.blame(err)
}

// receive stores an object of another cache's entry, once all of it is verified.
func (c *Cache) receive(ctx context.Context, e *Entry, o Object, progress func(int64)) error {
	const largestInMemory = 1 << 20
	if o.Size <= largestInMemory {
		var data bytes.Buffer
		if err := e.WriteObject(ctx, meter.Writer(&data, progress), o); err != nil {
			return err
		}
		return c.put(ctx, o.Key, data.Bytes())
	}
	spool, err := cache.NewSpool(c.Store)
	if err != nil {
		return err
	}
	defer spool.Close()
	if err := e.WriteObject(ctx, meter.Writer(c.spoolWriter(spool), progress), o); err != nil {
		return err
	}
	return spool.Commit(ctx, o.Key)
}
