package buildcache

import (
	"context"
	"errors"
	"fmt"
	"io"

	json "github.com/go-json-experiment/json/v1"
	"github.com/klauspost/readahead"

	"rcache/buildcache/internal/layout"
	"rcache/buildcache/provenance"
	"rcache/cache"
	"rcache/spec"
	"rcache/verify"
)

// An Entry is a package in a cache, whose manifest has passed the cache's policy.
type Entry struct {
	Manifest
	Cache   *Cache
	Pointer []byte // the manifest and its signatures, as stored

	// Distrust says why the entry has not passed.
	// Only [Cache.Inspect] returns such an entry, and it cannot be unpacked.
	Distrust error

	foreign     *foreignContent // nil in rcache's own format
	receiver    *receiver       // nil unless the entry is from [Entry.Using]
	triedBefore Set             // by [Set.UseSound], if this stands in for the entry of the first of them
}

// A content is the part of an entry that each format keeps in its own way.
type content interface {
	// signers judges the entry by a policy, and returns those whose signatures count.
	signers(e *Entry, policy verify.Policy) ([]verify.KeyID, error)
	// checkPresent reports an object that is missing. listed may have the sizes of some.
	checkPresent(ctx context.Context, e *Entry, listed blobSizes) error
	// writeArchive writes the archive to w as it is stored, and verifies it on the way.
	writeArchive(ctx context.Context, e *Entry, w io.Writer) error
	// unpack is [Pull.Unpack].
	unpack(ctx context.Context, p *Pull, dir string, how Transfer) error
	// restore fills pkg.Dir with the files as they were built, and pkg with what it learns from them.
	restore(ctx context.Context, e *Entry, pkg *Package, how Transfer) error
}

func (e *Entry) content() content {
	if e.foreign != nil {
		return e.foreign
	}
	return ownContent{}
}

// Withdrawal returns the error of asking for an entry that was withdrawn, and nil for any other.
func (e *Entry) Withdrawal() error {
	if e.Withdrawn == "" {
		return nil
	}
	return fmt.Errorf("%s was withdrawn from %s: %s", e.Ref, e.Cache, e.Withdrawn)
}

// CheckPresent reports a blob that is missing or of the wrong size. It reads none.
func (e *Entry) CheckPresent(ctx context.Context) error { return e.content().checkPresent(ctx, e, nil) }

// WriteBlob writes a blob to w as it is stored. It is verified as it passes,
// so discard what was written if there is an error.
func (e *Entry) WriteBlob(ctx context.Context, w io.Writer, role BlobRole) error {
	if role == ArchiveBlob {
		return e.content().writeArchive(ctx, e, w)
	}
	return e.streamBlob(ctx, w, role)
}

// Blob returns the verified and decoded content of any blob but the archive, or nil if the entry has none of that role.
func (e *Entry) Blob(ctx context.Context, role BlobRole) ([]byte, error) {
	if _, recorded := e.Blobs[role]; !recorded {
		return nil, nil
	}
	stored, err := e.storedBlob(ctx, role)
	if err != nil {
		return nil, err
	}
	decoded, err := DecodeBlob(stored)
	if err != nil {
		return nil, e.blobError(role, err)
	}
	return decoded, nil
}

// readBlob reads a blob of JSON into value, which stays as it is if the entry has none of that role.
func readBlob[T any](ctx context.Context, e *Entry, role BlobRole, value *T) error {
	text, err := e.Blob(ctx, role)
	if text == nil {
		return err
	}
	if err := json.Unmarshal(text, value); err != nil {
		return e.blobError(role, err)
	}
	return nil
}

// Inputs returns the labelled inputs behind the entry's input digest, or none if it records none.
func (e *Entry) Inputs(ctx context.Context) ([]Input, error) {
	var inputs []Input
	err := readBlob(ctx, e, InputsBlob, &inputs)
	return inputs, err
}

// statement returns the entry's provenance, or nil if it has none.
func (e *Entry) statement(ctx context.Context) (*provenance.Statement, error) {
	text, err := e.Blob(ctx, ProvenanceBlob)
	if text == nil {
		return nil, err
	}
	statement, err := provenance.Parse(text, e.Blobs[ArchiveBlob].Digest)
	if err != nil {
		return nil, e.blobError(ProvenanceBlob, err)
	}
	return statement, nil
}

// Node returns the package with its whole graph of dependencies.
func (e *Entry) Node(ctx context.Context) (*spec.Node, error) {
	if err := e.Withdrawal(); err != nil {
		return nil, err
	}
	text, err := e.Blob(ctx, SpecBlob)
	if err != nil {
		return nil, err
	}
	var node spec.Node
	if err := node.UnmarshalJSON(text); err != nil { // json.Unmarshal would first scan the text twice
		return nil, e.blobError(SpecBlob, err)
	}
	if node.Hash != e.Hash {
		return nil, e.blobError(SpecBlob, fmt.Errorf("it describes %s", node.Short()))
	}
	return &node, nil
}

// storedBlob returns a blob's verified bytes, still compressed.
func (e *Entry) storedBlob(ctx context.Context, role BlobRole) ([]byte, error) {
	blob := e.Blobs[role]
	if e.receiver != nil && blob.Data == nil {
		return e.receiver.storedBlob(ctx, role)
	}
	stored := blob.Data
	var err error
	if stored == nil {
		stored, err = cache.ReadAll(ctx, e.Cache.Store, layout.BlobKey(blob.Digest), min(blob.Size, largestBlob))
	}
	if err == nil {
		err = blob.Digest.Check(stored)
	}
	if err != nil {
		return nil, e.blobError(role, err)
	}
	return stored, nil
}

func (e *Entry) streamBlob(ctx context.Context, w io.Writer, role BlobRole) error {
	blob := e.Blobs[role]
	if blob.Data != nil || e.receiver != nil && role != ArchiveBlob {
		stored, err := e.storedBlob(ctx, role)
		if err != nil {
			return err
		}
		_, err = w.Write(stored)
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	body, err := e.Cache.Store.Get(ctx, layout.BlobKey(blob.Digest), 0, cache.ToEnd)
	if err != nil {
		return e.blobError(role, err)
	}
	defer body.Close()
	reader := &blobReader{ctx: ctx, verified: verify.NewReader(body, blob.Digest, blob.Size), entry: e, role: role}
	// Hashing takes as long as writing, so each gets a core.
	const buffers, largestBuffer = 4, 256 << 10
	bufferSize := int(min(max(blob.Size, 1), largestBuffer))
	ahead, _ := readahead.NewReaderSize(reader, buffers, bufferSize) // the sizes are valid
	defer ahead.Close()
	defer cancel() // first, to end a read that waits
	_, err = io.Copy(w, ahead)
	return err
}

// A blobReader stops with its context, and marks its errors so that they differ from those of a writer.
type blobReader struct {
	ctx      context.Context
	verified io.Reader
	entry    *Entry
	role     BlobRole
}

func (r *blobReader) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := r.verified.Read(p)
	if err == nil || err == io.EOF {
		return n, err
	}
	return n, r.entry.blobError(r.role, err)
}

// blobError blames a blob for err, unless the store could not be asked.
func (e *Entry) blobError(role BlobRole, err error) error {
	key := layout.BlobKey(e.Blobs[role].Digest)
	if e.Blobs[role].Data != nil {
		key = e.pointerKey()
	}
	_, isOfStore := errors.AsType[*cache.Error](err)
	switch {
	case errors.Is(err, cache.ErrNotFound) && role.DescribesFiles() && e.IsOnlyDelta(context.Background()):
		return &BaseError{Ref: e.Ref, Location: e.Cache.String(), Base: e.Deltas()[0].Base, Err: errNeedsWhole}
	case errors.Is(err, cache.ErrNotFound):
		// The cause is not wrapped, or a lost blob would pass for an entry that was never pushed.
		err = damaged(fmt.Errorf("its %s blob is missing", role))
	case errors.Is(err, cache.ErrTooLarge), !isOfStore && !errors.Is(err, context.Canceled):
		err = damaged(fmt.Errorf("its %s blob: %w", role, err))
	}
	return &EntryError{e.Ref, e.Cache.Store.Location(key), err}
}
