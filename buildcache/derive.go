package buildcache

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"rcache/buildcache/archive"
	"rcache/buildcache/internal/layout"
	"rcache/cache"
	"rcache/spec"
	"rcache/verify"
)

// This file is the publisher's way to put a new hash over the archive of another entry.

// sharedBlobs are the roles that describe the archive, and so hold for each entry that has it.
var sharedBlobs = []BlobRole{ArchiveBlob, membersBlob, planBlob}

// Derive publishes a package whose files are those of another entry, of any cache. The new entry is
// [Spliced] if pkg.Node has a build spec, and otherwise [Reused]. The caller answers for the files being right.
//
// pkg is as for [Publisher.Push], without a tree. A splice takes its inputs, run environment, licence
// and materials from the old entry, and so needs only Node, BuiltWith and Externals.
//
// counterparts has, by the hash of a node of from's graph, the node that takes its place, which may be itself.
// If the files name a prefix that has none, the error is a [*NoCounterpartError]. If the publisher
// would put its signature on files that no trusted key has signed, the error is [verify.ErrUnsigned].
//
// Only the blobs that the cache lacks are sent.
func (p *Publisher) Derive(
	ctx context.Context, from *Entry, pkg Package, counterparts map[string]*spec.Node,
) (*Entry, error) {
	pkg.Private = pkg.Private || from.Private
	if err := p.checkAdmitted(pkg.Node.Name, pkg.Private); err != nil {
		return nil, err
	}
	if err := p.checkDerivable(from, pkg.Node); err != nil {
		return nil, err
	}
	pkg.from = &from.Manifest
	if pkg.Node.BuildSpec() != nil {
		if err := from.completeSplice(ctx, &pkg); err != nil {
			return nil, err
		}
	}
	if from.IsForeign() || !p.WritesOwn(ctx, RefOf(pkg.Node)) {
		return p.deriveByPacking(ctx, from, pkg, counterparts)
	}
	d, err := p.draftOver(ctx, from, pkg, counterparts)
	if err != nil {
		return nil, err
	}
	entry, err := p.commit(ctx, d, pkg, Transfer{}, func(ctx context.Context) error { return p.share(ctx, from, d) })
	if err != nil {
		return nil, fmt.Errorf("push %s: %w", d.Ref, err)
	}
	// Spack's format cannot share an archive. A signer that is not trusted here has still signed the entry.
	_, err = p.Convert(ctx, entry, ConvertOptions{Unsigned: true})
	return entry, err
}

func (p *Publisher) checkDerivable(from *Entry, node *spec.Node) error {
	if from.Distrust != nil {
		return from.Cache.pointerError(from.Ref, from.Distrust)
	}
	if err := from.Withdrawal(); err != nil {
		return err
	}
	if from.Derived == Spliced && node.BuildSpec() == nil {
		return fmt.Errorf("%s is spliced, so it cannot stand for a build of %s", from.Ref, node.Short())
	}
	if p.Signer == nil {
		return nil
	}
	signers, _ := from.content().signers(from, from.Cache.Policy.Accepting(p.Signer.Public())) // none if it is refused
	if len(signers) == 0 {
		return fmt.Errorf("%s in %s has %w by a trusted key, and an entry with its files would bear yours",
			from.Ref, from.Cache, verify.ErrUnsigned)
	}
	return nil
}

// completeSplice gives a spliced package all that only the recipe of the entry's build could tell.
func (e *Entry) completeSplice(ctx context.Context, pkg *Package) error {
	pkg.InputDigest = e.InputDigest
	pkg.License = e.License
	pkg.Description = e.Description
	pkg.InstallHook = e.InstallHook
	pkg.LicenseFile = e.LicenseFile
	pkg.Record = nil
	if err := readBlob(ctx, e, InputsBlob, &pkg.Inputs); err != nil {
		return err
	}
	if err := readBlob(ctx, e, runEnvBlob, &pkg.RunEnv); err != nil {
		return err
	}
	var err error
	if pkg.Downloads, err = e.Blob(ctx, DownloadsBlob); err != nil {
		return err
	}
	statement, err := e.statement(ctx)
	if statement != nil {
		pkg.Origin.Materials, pkg.Origin.Homepage = statement.Materials()
	}
	return err
}

// draftOver describes a package that has the archive of an entry in rcache's format.
func (p *Publisher) draftOver(
	ctx context.Context, from *Entry, pkg Package, counterparts map[string]*spec.Node,
) (*draft, error) {
	d := &draft{Manifest: from.Manifest, node: pkg.Node, stored: map[verify.Digest][]byte{}}
	d.identify(pkg)
	if err := d.validate(); err != nil {
		return nil, err
	}
	if (Set{p.Cache, p.earlier()}).has(from.Cache) {
		d.deltas = from.Deltas()
		d.readers = p.ArchiveReaders(from.Name, from)
	}
	d.Blobs = map[BlobRole]Blob{}
	for role, blob := range from.Blobs {
		if slices.Contains(sharedBlobs, role) || role == ExternalsBlob && d.Derived == Reused {
			d.Blobs[role] = blob
		}
	}
	if err := readBlob(ctx, from, planBlob, &d.planned); err != nil {
		return nil, err
	}
	var err error
	d.Prefixes, err = from.prefixesFor(pkg, d.planned.named(), counterparts)
	if err != nil {
		return nil, err
	}
	d.Requires = d.features(pkg)
	pkg.Record = p.screenRecord(pkg)
	if d.Derived == Reused {
		pkg.Externals = nil
	}
	return d, d.addDescriptions(pkg)
}

// share gives the cache those blobs that a draft has of another entry. The caller's lease covers them.
func (p *Publisher) share(ctx context.Context, from *Entry, d *draft) error {
	group, ctx := errgroup.WithContext(ctx)
	for role, blob := range d.Blobs {
		if blob.Data != nil || d.stored[blob.Digest] != nil {
			continue
		}
		group.Go(func() error { return p.shareBlob(ctx, from, role) })
	}
	return group.Wait()
}

func (p *Publisher) shareBlob(ctx context.Context, from *Entry, role BlobRole) error {
	blob := from.Blobs[role]
	key := layout.BlobKey(blob.Digest)
	info, err := p.Cache.Store.Stat(ctx, key)
	if err != nil && !layout.IsAbsent(err) {
		return err
	}
	isThere := err == nil && (info.Size == blob.Size || info.Size < 0)
	switch {
	case isThere && role == ArchiveBlob:
		// The archive may have been stored before its package was restricted.
		return cache.Restrict(p.Cache.Store, key, p.ArchiveReaders(from.Name, from))
	case isThere:
		return nil
	case role == ArchiveBlob:
		return p.copyArchive(ctx, from)
	}
	stored, err := from.storedBlob(ctx, role)
	if err != nil {
		return err
	}
	return p.Cache.place().Put(ctx, key, stored)
}

// copyArchive brings an archive from another cache. That may admit what this one must not, so its files are screened.
func (p *Publisher) copyArchive(ctx context.Context, from *Entry) error {
	spool, err := p.archiveSpool(from.Name, from)
	if err != nil {
		return err
	}
	defer spool.Close()
	if err := from.WriteBlob(ctx, p.Cache.place().SpoolWriter(spool), ArchiveBlob); err != nil {
		return err
	}
	if p.Screen != nil {
		if err := p.screenArchive(ctx, from, spool.File()); err != nil {
			return err
		}
	}
	return spool.Commit(ctx, layout.BlobKey(from.Blobs[ArchiveBlob].Digest))
}

func (p *Publisher) screenArchive(ctx context.Context, from *Entry, stored io.ReaderAt) error {
	members, err := from.storedBlob(ctx, membersBlob)
	if err != nil {
		return err
	}
	table, err := decodeTable(members)
	if err != nil {
		return from.blobError(membersBlob, err)
	}
	dir, err := os.MkdirTemp("", "rcache-screen-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	open := func(_ context.Context, offset, length int64) (io.ReadCloser, error) {
		if length == cache.ToEnd {
			length = table.StoredSize() - offset
		}
		return io.NopCloser(io.NewSectionReader(stored, offset, length)), nil
	}
	if err := archive.Unpack(ctx, table, open, dir, archive.UnpackOptions{ModTime: time.Now()}); err != nil {
		return err
	}
	return p.Screen(dir, table)
}

// deriveByPacking is for an archive that cannot be shared, as one of the two entries is in a foreign format.
func (p *Publisher) deriveByPacking(
	ctx context.Context, from *Entry, pkg Package, counterparts map[string]*spec.Node,
) (*Entry, error) {
	dir, err := os.MkdirTemp("", "rcache-convert-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	built, err := from.restore(ctx, dir, Transfer{})
	if err != nil {
		return nil, err
	}
	restored := from.Manifest
	restored.Prefixes = built.Prefixes
	everyPrefix := slices.Repeat([]bool{true}, len(built.Prefixes))
	pkg.Dir = dir
	pkg.Prefixes, err = restored.prefixesFor(pkg, everyPrefix, counterparts)
	if err != nil {
		return nil, err
	}
	pushed, err := p.push(ctx, pkg, from, Transfer{})
	if err != nil {
		return nil, err
	}
	return pushed.Entry, nil
}

// restoreWithExternals fills the empty folder of a spliced package with the entry's files, and writes into them and
// into the run environment the externals that the splice has brought. Spack never moves a path to an external.
func (e *Entry) restoreWithExternals(ctx context.Context, pkg *Package, how Transfer) error {
	places := map[string]string{}
	var targets []string
	var moved []Prefix
	for _, prefix := range pkg.Prefixes {
		places[prefix.Path] = prefix.Place()
		targets = append(targets, prefix.Place())
		if prefix.Now != "" {
			prefix = Prefix{Role: ExternalPrefix, Path: prefix.Now, Ref: prefix.Ref}
		}
		moved = append(moved, prefix)
	}
	pull, err := e.Prepare(ctx, func(prefix Prefix) string { return cmp.Or(places[prefix.Path], prefix.Path) })
	if err != nil {
		return err
	}
	if err := pull.content().unpack(ctx, pull, pkg.Dir, how); err != nil {
		return err
	}
	asBuilt := Manifest{Ref: e.Ref, Prefixes: pkg.Prefixes}
	pkg.RunEnv, err = asBuilt.moveRunEnv(pkg.RunEnv, targets)
	pkg.Prefixes = Mappable(moved)
	return err
}
