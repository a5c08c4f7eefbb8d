package buildcache

import (
	"archive/tar"
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"rcache/buildcache/archive"
	"rcache/relocate"
	"rcache/spec"
	"rcache/verify"
)

// restore fills the empty folder dir with an entry's files as they were built.
func (e *Entry) restore(ctx context.Context, dir string, how Transfer) (pkg Package, err error) {
	pkg = Package{Dir: dir, InputDigest: e.InputDigest, License: e.License, Private: e.Private, InstallHook: e.InstallHook}
	pkg.Prefixes, pkg.BuildTime = slices.Clone(e.Prefixes), time.Duration(e.BuildSeconds*float64(time.Second))
	if pkg.Node, err = e.Node(ctx); err != nil {
		return pkg, err
	}
	if e.Foreign != nil {
		tree, err := e.Foreign.Archive.Extract(ctx, dir, how)
		if err != nil {
			return pkg, err
		}
		pkg.Prefixes, pkg.RunEnv = tree.Prefixes, e.Foreign.RunEnv
		return pkg, nil
	}
	pull, err := e.Prepare(ctx, func(p Prefix) string { return p.Path })
	if err != nil {
		return pkg, err
	}
	if stored := pull.Stored[RunEnvBlob]; stored != nil {
		if err := decodeJSON(e, RunEnvBlob, stored, &pkg.RunEnv); err != nil {
			return pkg, err
		}
	}
	pull.edits = nil
	return pkg, pull.Unpack(ctx, dir, how)
}

// ConvertOptions tune the conversion of an entry to another format.
type ConvertOptions struct {
	Transfer
	// Unsigned also converts an entry that no trusted key has signed. Whoever can
	// write to its cache then chooses what the new signature covers.
	Unsigned bool
}

func (e *Entry) isVouchedFor() bool {
	if e.Foreign == nil {
		return len(e.Signers()) > 0
	}
	signed, err := e.Cache.Policy.OpenClearsigned(e.Foreign.Signed)
	return err == nil && len(signed.Signers) > 0
}

// Repack calls push with the entry as it was built, in a temporary folder, from
// where it can be pushed in any format.
func (e *Entry) Repack(ctx context.Context, o ConvertOptions, push func(Package) error) error {
	if !o.Unsigned && !e.isVouchedFor() {
		return fmt.Errorf("%s in %s has %w by a trusted key, and its conversion would bear yours; `rcache copy --unsigned` vouches for it",
			e.Ref, e.Cache, verify.ErrUnsigned)
	}
	dir, err := os.MkdirTemp("", "rcache-convert-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	pkg, err := e.restore(ctx, dir, o.Transfer)
	if err != nil {
		return err
	}
	return push(pkg)
}

// Tarred is what [Package.WriteTar] learnt.
type Tarred struct {
	Manifest  // with no blob
	Node      *spec.Node
	Naming    map[relocate.Kind][]string // the members that name a prefix
	Leftovers map[string][]string        // as in [Pushed]
}

// WriteTar adds the package's tree to a plain tar stream, for a foreign format.
// header may change each member's header, or leave the member out by returning false.
func (pkg Package) WriteTar(ctx context.Context, stream *tar.Writer, header func(*tar.Header) bool, how Transfer) (*Tarred, error) {
	d, err := survey(&pkg, func(scanner *relocate.Scanner) (*archive.Packed, error) {
		opts := archive.TarOptions{Scanner: scanner, Progress: how.Progress, Header: header, Digests: pkg.Node.Hash == ""}
		return archive.WriteTar(ctx, pkg.Dir, stream, opts)
	})
	if err != nil {
		return nil, err
	}
	tarred := &Tarred{Manifest: d.Manifest, Node: pkg.Node, Naming: map[relocate.Kind][]string{}, Leftovers: d.leftovers}
	for _, f := range d.planned.Files {
		tarred.Naming[f.Kind] = append(tarred.Naming[f.Kind], d.table.Path(f.Member))
	}
	return tarred, nil
}
