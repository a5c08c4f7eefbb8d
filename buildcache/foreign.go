package buildcache

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"

	json "github.com/go-json-experiment/json/v1"

	"rcache/buildcache/archive"
	"rcache/buildcache/internal/layout"
	"rcache/buildcache/runenv"
	"rcache/cache"
	"rcache/relocate"
	"rcache/spec"
	"rcache/verify"
)

// A ForeignFormat is another program's way of keeping packages in the same place as
// a [Cache]. A [Set] reads it and a [Publisher] writes it. Package spackcache has one.
type ForeignFormat interface {
	// Entry returns the entry of ref if it passes a policy. The error is cache.ErrNotFound if there is none.
	Entry(ctx context.Context, c *Cache, ref Ref, policy verify.Policy) (*ForeignEntry, error)
	// List is as [Cache.List], in any order.
	List(ctx context.Context, c *Cache, name, hash string) ([]Listed, error)

	// CheckWritable reports whether c can hold the format under a signer's signature. A nil signer signs nothing.
	CheckWritable(c *Cache, signer verify.Signer) error
	// Push publishes a package, in place of any entry of its hash. It calls pack once for the
	// files, and writes those through archives, which is c's store as [cache.For] returns it.
	Push(
		ctx context.Context, c *Cache, archives cache.Store, pkg Package, pack TarFunc, signer verify.Signer, jobs int,
	) (*ForeignEntry, error)
	// Written returns the entry of ref where Push writes it, whenever that was, or nil unless it passes a policy.
	Written(ctx context.Context, c *Cache, ref Ref, policy verify.Policy) *ForeignEntry
	// Remove deletes what Push wrote for ref, and reports whether there was anything.
	Remove(ctx context.Context, c *Cache, ref Ref) (bool, error)
	// Announce brings the format's own index up to date, after the last Push or Remove. signer may be nil.
	Announce(ctx context.Context, c *Cache, signer verify.Signer) error
}

// A TarFunc adds a package's files to a plain tar stream. header may change each member's header, or
// leave the member out by returning false. It returns the package as far as it is known
// without the format's archive, and the members that name a prefix.
type TarFunc func(stream *tar.Writer, header func(*tar.Header) bool) (*ForeignEntry, map[relocate.Kind][]string, error)

// A ForeignEntry is what another format says about a package.
type ForeignEntry struct {
	Manifest Manifest // as far as it is known, with the blob of the archive alone
	Node     *spec.Node
	RunEnv   runenv.Ops
	Signed   []byte // the clear-signed text that passed the policy, as stored

	// Archive holds the files.
	Archive interface {
		// CheckPresent reports an archive that is missing.
		CheckPresent(ctx context.Context) error
		// Readers returns those to whom the cache keeps the archive.
		Readers() cache.Readers
		// Write writes the archive to w as it is stored, and verifies it on the way.
		Write(ctx context.Context, w io.Writer) error
		// Extract verifies the archive, and fills the empty folder dir with the files as they were built.
		Extract(ctx context.Context, dir string, how Transfer) (*ForeignTree, error)
	}
}

// A ForeignTree is an extracted archive, and what it says about itself.
type ForeignTree struct {
	*archive.Extracted
	Prefixes []Prefix

	// Only these are relocated. A text may change its length even if it holds a NUL.
	Texts, Others []string
}

// foreignEntry turns to the foreign format if miss, the error of our own, says that there is no entry.
func (c *Cache) foreignEntry(ctx context.Context, ref Ref, miss error) (*Entry, error) {
	if c.Foreign == nil || !layout.IsAbsent(miss) {
		return nil, miss
	}
	found, err := c.Foreign.Entry(ctx, c, ref, c.Policy)
	if errors.Is(err, cache.ErrNotFound) {
		return nil, miss
	}
	if err != nil {
		return nil, err
	}
	return found.asEntryOf(c)
}

func (f *ForeignEntry) asEntryOf(c *Cache) (*Entry, error) {
	e := &Entry{Manifest: f.Manifest, Cache: c, foreign: &foreignContent{*f}}
	e.Kind = foreignKind
	e.Ref = RefOf(f.Node)
	e.Platform, e.OS, e.Target = f.Node.Arch.Platform, f.Node.Arch.OS, f.Node.Arch.Target
	e.noteSplice(f.Node)
	if err := addInline(e.Blobs, SpecBlob, f.Node); err != nil {
		return nil, err
	}
	if len(f.RunEnv) == 0 {
		return e, nil
	}
	return e, addInline(e.Blobs, runEnvBlob, f.RunEnv)
}

func addInline[T any](blobs map[BlobRole]Blob, role BlobRole, value T) error {
	text, err := json.Marshal(value)
	blobs[role] = inlineBlob(text)
	return err
}

func inlineBlob(decoded []byte) Blob {
	blob, stored := encodeBlob(decoded)
	blob.Data = stored
	return blob
}

// foreignContent is the content of an entry in a foreign format.
type foreignContent struct{ ForeignEntry }

func (f *foreignContent) signers(_ *Entry, policy verify.Policy) ([]verify.KeyID, error) {
	signed, err := policy.OpenClearsigned(f.Signed)
	if err != nil {
		return nil, err
	}
	return signed.Signers, nil
}

func (f *foreignContent) checkPresent(ctx context.Context, _ *Entry, _ blobSizes) error {
	return f.Archive.CheckPresent(ctx)
}

func (f *foreignContent) writeArchive(ctx context.Context, _ *Entry, w io.Writer) error {
	return f.Archive.Write(ctx, w)
}

func (f *foreignContent) restore(ctx context.Context, _ *Entry, pkg *Package, how Transfer) error {
	tree, err := f.Archive.Extract(ctx, pkg.Dir, how)
	if err != nil {
		return err
	}
	pkg.Prefixes = tree.Prefixes
	pkg.lostPrivileges = tree.Privileges
	return nil
}

// unpack extracts, then scans and edits, as the archive says only at its end which paths it names.
func (f *foreignContent) unpack(ctx context.Context, p *Pull, dir string, how Transfer) error {
	tree, err := f.Archive.Extract(ctx, dir, how)
	if err != nil {
		return err
	}
	described, err := f.describe(ctx, *p.Entry, tree)
	if err != nil {
		return fmt.Errorf("%s: %w", p.Ref, err)
	}
	p.Entry = described
	if err := p.plan(ctx); err != nil {
		return err
	}
	if err := tree.Edit(ctx, p.edits); err != nil {
		return fmt.Errorf("%s: relocate %w", p.Ref, err)
	}
	return nil
}

// describe completes an entry with the member table, the plan and the pointer that one of our own would have had.
func (f *foreignContent) describe(ctx context.Context, e Entry, tree *ForeignTree) (*Entry, error) {
	pkg := Package{Node: f.Node, Prefixes: tree.Prefixes, RunEnv: f.RunEnv}
	d, err := survey(pkg, func(scanner *relocate.Scanner) (*archive.Packed, error) {
		return tree.Scan(ctx, scanner, tree.Texts, tree.Others)
	})
	if err != nil {
		return nil, err
	}
	e.Size = d.Size
	e.Files = d.Files
	e.Prefixes = d.Prefixes
	e.Blobs = maps.Clone(e.Blobs)
	e.Blobs[membersBlob] = inlineBlob(d.table.Encode())
	if err := addInline(e.Blobs, planBlob, d.planned); err != nil {
		return nil, err
	}
	e.Pointer, err = foreignPointerOf(e.Manifest, f.Signed)
	return &e, err
}

// A foreignPointer stands for a pointer in the record of an installed package.
// No signature covers its payload, so no cache may hold one.
type foreignPointer struct {
	Payload []byte `json:"payload"`
	Foreign []byte `json:"foreign"`
}

func foreignPointerOf(m Manifest, signed []byte) ([]byte, error) {
	m.Blobs = maps.Clone(m.Blobs)
	for role, blob := range m.Blobs {
		blob.Data = nil // the record has a file for each
		m.Blobs[role] = blob
	}
	payload, err := json.Marshal(m)
	if err != nil {
		return nil, err
	}
	return json.Marshal(foreignPointer{payload, signed})
}

// OpenRecordedPointer is [OpenPointer] for the record of an installed package,
// which may have come from a foreign entry. Then the policy judges that entry's
// signatures, but the manifest is the installer's own word.
func OpenRecordedPointer(data []byte, want Ref, policy verify.Policy) (*Manifest, error) {
	var pointer foreignPointer
	if err := json.Unmarshal(data, &pointer); err != nil || pointer.Foreign == nil {
		return OpenPointer(data, want, policy)
	}
	if _, err := policy.OpenClearsigned(pointer.Foreign); err != nil {
		return nil, err
	}
	manifest, err := parseManifest(pointer.Payload)
	if err != nil || !manifest.IsForeign() || manifest.Hash != want.Hash {
		return nil, damaged(errors.New("its record describes another package"))
	}
	return manifest, nil
}
