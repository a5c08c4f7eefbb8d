package buildcache

import (
	"bytes"
	"context"
	"errors"
	"io"
	"sync"

	"golang.org/x/sync/errgroup"

	"rcache/buildcache/archive"
	"rcache/buildcache/delta"
	"rcache/buildcache/internal/layout"
	"rcache/cache"
)

// A route is the shortcut to an entry through its delta. In a chain, the base is a route too.
type route struct {
	entry  *Entry
	base   side
	delta  Delta
	stores []cache.Store // may have the delta, and are asked in order
	jobs   int

	mu       sync.Mutex
	start    []byte // what was fetched of the delta for the smaller blobs: its head, or all of it
	startErr error
}

func (r *route) manifest() *Manifest { return &r.entry.Manifest }

// get reads a part of the delta.
func (r *route) get(ctx context.Context, offset, length int64) (body io.ReadCloser, err error) {
	for _, store := range r.stores {
		body, err = store.Get(ctx, layout.BlobKey(r.delta.Digest), offset, length)
		if err == nil {
			break
		}
	}
	return body, err
}

// readStart fetches the head once. A small delta comes whole, which saves a request.
func (r *route) readStart(ctx context.Context) ([]byte, error) {
	const smallDelta = 1 << 20
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.start != nil || r.startErr != nil {
		return r.start, r.startErr
	}
	size := r.delta.Head
	if r.delta.Size <= smallDelta {
		size = r.delta.Size
	}
	var body io.ReadCloser
	body, r.startErr = r.get(ctx, 0, size)
	if r.startErr != nil {
		return nil, r.startErr
	}
	defer body.Close()
	r.start, r.startErr = io.ReadAll(body)
	return r.start, r.startErr
}

// stream returns the whole delta, of which it fetches only what readStart has not.
func (r *route) stream(ctx context.Context) (io.ReadCloser, error) {
	r.mu.Lock()
	start, err := r.start, r.startErr
	r.mu.Unlock()
	have := int64(len(start))
	if err != nil || have == r.delta.Size {
		return io.NopCloser(bytes.NewReader(start)), err
	}
	rest, err := r.get(ctx, have, r.delta.Size-have)
	if err != nil {
		return nil, err
	}
	return struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(start), rest), rest}, nil
}

func (r *route) madeBlob(ctx context.Context, role BlobRole) ([]byte, error) {
	if stored, err := sharedBlob(ctx, r.base, r.entry, role); stored != nil || err != nil {
		return stored, err
	}
	// The heads of a chain are all fetched at once.
	var start []byte
	var base delta.Package
	var group errgroup.Group
	group.Go(func() (err error) {
		start, err = r.readStart(ctx)
		return err
	})
	group.Go(func() (err error) {
		base.Blobs, err = decodedBlobs(ctx, r.base, role)
		return err
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}
	patch, err := delta.Open(bytes.NewReader(start), &base)
	if err != nil {
		return nil, err
	}
	content, err := patch.Blob(string(role))
	if content == nil || err != nil {
		return nil, err
	}
	_, stored := encodeBlob(content)
	return stored, nil
}

func (r *route) storedBlob(ctx context.Context, role BlobRole) ([]byte, error) {
	return blobByOrWhole(ctx, r, r.entry, role)
}

// An openRoute is a delta that is being read, with its base.
type openRoute struct {
	patch *delta.Patch
	body  io.ReadCloser
	base  *delta.Package
}

// open asks for the delta while it opens the base, so that the requests of a chain are all made at once.
func (r *route) open(ctx context.Context) (*openRoute, error) {
	o := &openRoute{}
	var group errgroup.Group
	group.Go(func() (err error) {
		o.body, err = r.stream(ctx)
		return err
	})
	group.Go(func() (err error) {
		o.base, err = openSide(ctx, r.base)
		return err
	})
	err := group.Wait()
	if err == nil {
		o.patch, err = delta.Open(o.body, o.base)
	}
	if err != nil {
		return nil, errors.Join(err, o.Close())
	}
	return o, nil
}

func (o *openRoute) Close() error {
	if o.body != nil {
		o.body.Close()
	}
	if o.base == nil {
		return nil
	}
	return o.base.Close()
}

func (r *route) files(ctx context.Context, table *archive.Table) (archive.Files, error) {
	o, err := r.open(ctx)
	if err != nil {
		return nil, err
	}
	files, err := o.patch.Apply(ctx, o.body, table, r.jobs)
	if err != nil {
		return nil, errors.Join(err, o.Close())
	}
	return closingFiles{files, o}, nil
}

func (r *route) unpack(ctx context.Context, table *archive.Table, dir string, options archive.UnpackOptions) error {
	o, err := r.open(ctx)
	if err != nil {
		return err
	}
	defer o.Close()
	return o.patch.Unpack(ctx, o.body, table, dir, options)
}

func (r *route) repack(ctx context.Context, table *archive.Table, w io.Writer, jobs int) error {
	o, err := r.open(ctx)
	if err != nil {
		return err
	}
	defer o.Close()
	return o.patch.Repack(ctx, o.body, table, w, jobs)
}

func (r *route) effort() effort {
	e := effortOver(r.base)
	e.download += r.delta.Size
	return e
}
