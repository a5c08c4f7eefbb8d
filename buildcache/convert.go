package buildcache

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"rcache/buildcache/archive"
	"rcache/cache"
	"rcache/internal/parallel"
	"rcache/relocate"
	"rcache/verify"
)

// This file is the publisher's work in a foreign format, and between formats.

// pushForeign writes a package in the foreign format.
func (p *Publisher) pushForeign(ctx context.Context, pkg Package, original *Entry, how Transfer) (*Pushed, error) {
	archives, err := p.archiveStore(pkg.Node.Name, original)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(pkg.Prefixes, func(prefix Prefix) bool { return prefix.Now != "" }) {
		pkg.Dir, err = os.MkdirTemp("", "rcache-convert-")
		if err != nil {
			return nil, err
		}
		defer os.RemoveAll(pkg.Dir)
		if err := original.restoreWithExternals(ctx, &pkg, how); err != nil {
			return nil, err
		}
	}
	var d *draft
	pack := func(stream *tar.Writer, header func(*tar.Header) bool) (*ForeignEntry, map[relocate.Kind][]string, error) {
		var err error
		d, err = survey(pkg, func(scanner *relocate.Scanner) (*archive.Packed, error) {
			options := archive.TarOptions{Scanner: scanner, Progress: how.Progress, Header: header}
			options.Digests = pkg.Node.Hash == ""
			return archive.WriteTar(ctx, pkg.Dir, stream, options)
		})
		if err != nil {
			return nil, nil, err
		}
		if err := p.screen(pkg.Dir, d.table); err != nil {
			return nil, nil, err
		}
		d.noteForeignLeftovers()
		if pkg.sameAs != nil {
			d.Revision = pkg.sameAs.Revision
		} else if d.Revision, err = p.revisionOf(ctx, d, pkg); err != nil {
			return nil, nil, err
		}
		return &ForeignEntry{Manifest: d.Manifest, Node: d.node, RunEnv: pkg.RunEnv}, d.namingFiles(), nil
	}
	p.noteForeignChange()
	found, err := p.Cache.Foreign.Push(ctx, p.Cache, archives, pkg, pack, p.Signer, how.Jobs)
	if err != nil {
		return nil, err
	}
	entry, err := found.asEntryOf(p.Cache)
	if err != nil {
		return nil, err
	}
	return d.pushedAs(entry), nil
}

// namingFiles lists the members that name a prefix.
func (d *draft) namingFiles() map[relocate.Kind][]string {
	naming := map[relocate.Kind][]string{}
	for _, f := range d.planned.Files {
		naming[f.Kind] = append(naming[f.Kind], d.table.Path(f.Member))
	}
	return naming
}

func (p *Publisher) noteForeignChange() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.foreignChanged = true
}

func (p *Publisher) removeForeign(ctx context.Context, ref Ref) error {
	if p.Cache.Foreign == nil {
		return nil
	}
	removed, err := p.Cache.Foreign.Remove(ctx, p.Cache, ref)
	if removed {
		p.noteForeignChange()
	}
	return err
}

// announce renews the foreign format's index. A publisher of that format
// does so even if it wrote nothing, as an earlier one may have been killed.
func (p *Publisher) announce(ctx context.Context) error {
	if p.writesForeign() {
		if err := p.checkSettings(); err != nil {
			return err
		}
		return p.Cache.Foreign.Announce(ctx, p.Cache, p.Signer)
	}
	p.mu.Lock()
	changed := p.foreignChanged
	p.mu.Unlock()
	if !changed {
		return nil
	}
	return p.Cache.Foreign.Announce(ctx, p.Cache, nil)
}

// warnIfOutdated is for a revision that was written in rcache's format alone. It does not
// replace the foreign entry unasked, as that program's users may not trust this signer.
func (p *Publisher) warnIfOutdated(ctx context.Context, e *Entry) {
	if e.Revision <= 1 || p.Cache.Foreign == nil {
		return
	}
	old := p.Cache.Foreign.Written(ctx, p.Cache, e.Ref, verify.Policy{AllowUnsigned: true})
	if old != nil && old.Manifest.Revision < e.Revision {
		p.Cache.place().Warnf("%s: Spack still finds the earlier build in %s; the format \"both\" replaces that too",
			e.Ref, p.Cache)
	}
}

// ConvertOptions tune [Publisher.Convert].
type ConvertOptions struct {
	Transfer
	DryRun bool // write nothing
	Force  bool // replace an entry that the cache does not trust

	// Unsigned also converts an entry that no trusted key has signed. Whoever can
	// write to its cache then chooses what the new signature covers.
	Unsigned bool
}

// Converted is the outcome of [Publisher.Convert].
type Converted struct {
	Written    bool  // the cache lacked the entry in some format
	Superseded bool  // the cache has an entry that stays in its place
	Bytes      int64 // of the archives that were written
}

// Convert gives the cache an entry of any cache in each format that it should have, and that a copy
// of the entry's bytes would not give it. The entry is packed anew and signed by the publisher, and keeps
// its revision. A withdrawal removes the entry in Spack's format. Call Finish after the last.
func (p *Publisher) Convert(ctx context.Context, e *Entry, o ConvertOptions) (Converted, error) {
	if !e.IsForeign() && !p.writesForeign() && e.Withdrawn == "" {
		p.warnIfOutdated(ctx, e)
		return Converted{}, nil
	}
	standing, standingErr := p.Cache.ownEntry(ctx, e.Ref)
	if standingErr == nil && standing.outlasts(e) {
		return Converted{Superseded: true}, nil
	}
	if e.Withdrawn != "" {
		if o.DryRun {
			return Converted{}, nil
		}
		return Converted{}, p.removeForeign(ctx, e.Ref)
	}
	if err := p.checkAdmitted(e.Name, e.Private); err != nil {
		return Converted{}, err
	}

	toOwn := e.IsForeign() && p.WritesOwn(ctx, e.Ref)
	switch {
	case !toOwn, errors.Is(standingErr, cache.ErrNotFound), errors.Is(standingErr, ErrDamaged):
	case standingErr == nil:
		toOwn = e.Replaces(&standing.Manifest) || standing.CheckPresent(ctx) != nil
	case !o.Force:
		return Converted{}, fmt.Errorf("the entry that is there is replaced only by force: %w", standingErr)
	}
	toForeign := p.writesForeign() && !p.holdsForeign(ctx, e)
	result := Converted{Written: toOwn || toForeign}
	if !result.Written || o.DryRun {
		return result, nil
	}
	var err error
	result.Bytes, err = p.repack(ctx, e, toOwn, toForeign, o)
	return result, err
}

// outlasts reports whether an entry of rcache's format makes any conversion of another pointless.
// One that Spack built has no revisions, so only a withdrawal outlasts that.
func (e *Entry) outlasts(other *Entry) bool {
	if other.InputDigest == "" && other.Withdrawn == "" {
		return e.Withdrawn != ""
	}
	if order := compareRevisions(&e.Manifest, &other.Manifest); order != 0 {
		return order > 0
	}
	return e.InputDigest != other.InputDigest
}

// holdsForeign reports whether the cache has e's build, or one that stays in its place, in the foreign
// format, signed by the publisher or as the policy asks. What Spack has built counts for any build of its hash.
func (p *Publisher) holdsForeign(ctx context.Context, e *Entry) bool {
	policy := verify.Policy{AllowUnsigned: true}
	if p.Signer != nil {
		policy = p.Cache.Policy.Accepting(p.Signer.Public())
	}
	found := p.Cache.Foreign.Written(ctx, p.Cache, e.Ref, policy)
	if found == nil || found.Archive.CheckPresent(ctx) != nil {
		return false
	}
	return found.Manifest.InputDigest == "" || !e.Replaces(&found.Manifest)
}

// repack unpacks an entry as it was built and pushes that. It returns the size of the new archives.
func (p *Publisher) repack(ctx context.Context, e *Entry, toOwn, toForeign bool, o ConvertOptions) (int64, error) {
	signers, _ := e.content().signers(e, e.Cache.Policy) // an entry that is refused has none
	if len(signers) == 0 && !o.Unsigned && p.Signer != nil {
		return 0, fmt.Errorf("%s in %s has %w by a trusted key, and its conversion would bear yours",
			e.Ref, e.Cache, verify.ErrUnsigned)
	}
	dir, err := os.MkdirTemp("", "rcache-convert-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(dir)
	pkg, err := e.restore(ctx, dir, o.Transfer)
	if err != nil {
		return 0, err
	}
	var size int64
	var pushed *Pushed
	how := Transfer{Jobs: o.Jobs}
	if toOwn {
		pushed, _, err = p.pushOwn(ctx, pkg, e, how)
		if err != nil {
			return 0, err
		}
		size += pushed.Blobs[ArchiveBlob].Size
	}
	if toForeign {
		pushed, err = p.pushForeign(ctx, pkg, e, how)
		if err != nil {
			return size, err
		}
		size += pushed.Blobs[ArchiveBlob].Size
	}
	for _, leftover := range pushed.Leftovers {
		p.Cache.place().Warnf("%s %s", e.Ref, leftover)
	}
	return size, nil
}

// restore fills the empty folder dir with an entry's files as they were built, and describes them.
func (e *Entry) restore(ctx context.Context, dir string, how Transfer) (Package, error) {
	pkg := Package{
		Dir:         dir,
		InputDigest: e.InputDigest,
		License:     e.License,
		Private:     e.Private,
		InstallHook: e.InstallHook,
		Description: e.Description,
		LicenseFile: e.LicenseFile,
		BuildTime:   time.Duration(e.BuildSeconds * float64(time.Second)),
		sameAs:      &e.Manifest,
	}
	var err error
	pkg.Node, err = e.Node(ctx)
	if err != nil {
		return pkg, err
	}
	if err := readBlob(ctx, e, runEnvBlob, &pkg.RunEnv); err != nil {
		return pkg, err
	}
	err = e.content().restore(ctx, e, &pkg, how)
	return pkg, err
}

// convertCached gives the foreign format to entries of rcache's that the cache may hold.
func (p *Publisher) convertCached(ctx context.Context, cached []*Entry, how Transfer) ([]Ref, error) {
	const parallelConversions = 8
	if !p.writesForeign() {
		return nil, nil
	}
	staysAsItIs := func(e *Entry) bool { return e.IsForeign() || !p.Admits(e.Name, e.Private) }
	cached = slices.DeleteFunc(slices.Clone(cached), staysAsItIs)
	results, errs := parallel.Attempt(parallelConversions, cached, func(e *Entry) (Converted, error) {
		return p.Convert(ctx, e, ConvertOptions{Transfer: how})
	})
	var converted []Ref
	for i, result := range results {
		if result.Written && errs[i] == nil {
			converted = append(converted, cached[i].Ref)
		}
	}
	return converted, errors.Join(errs...)
}
