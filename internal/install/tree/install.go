package tree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"rcache/buildcache"
	"rcache/internal/disk"
	"rcache/internal/progress"
	"rcache/spec"
)

// An Installer puts cache entries into the trees of a layout.
type Installer struct {
	Layout
	// SeenAs, if set, is the root for which the files are relocated. Such a tree is only to be packed.
	SeenAs   string
	Jobs     int
	Progress *progress.Reporter
	// Caches, if set, may have another copy of an entry that proves damaged.
	Caches buildcache.Set
	// AlsoBases are further caches, such as the home's, that may have earlier builds to make packages from.
	AlsoBases buildcache.Set

	// Compiler, if set, returns this machine's program for a language, best of
	// the named package, or "". It stands in for a builder's compiler that is absent.
	Compiler func(pkg, language string) string

	// Externals, if set, returns an external's prefix on this machine, or "" if
	// the site does not say. A package that was installed with another is replaced.
	Externals func(buildcache.Prefix) string

	// Licenses, if set, is the folder in which the site keeps licence files.
	Licenses string

	// Admit, if set, may refuse the missing items before any archive is read.
	Admit func(missing []*Item) error

	// Force installs packages that were not built against each other, with a warning.
	Force bool

	// Exact is for the build root, which must hold the very entries that are given. They
	// replace later revisions too, and do so whatever depends on those.
	Exact bool

	hasBorrowed bool // the tree has links to an upstream
}

// An Item is an entry to install.
type Item struct {
	*buildcache.Entry
	Explicit bool // asked for, not pulled in by another
	Replace  bool // unpack it even if it is installed

	// Fresh is set by Install if it has unpacked the package.
	Fresh bool
	// Replaced is set by Install, and by Plan, if the package takes the place of an installed build.
	Replaced bool

	node     *spec.Node
	found    *record // what was installed at the last look, or nil
	former   *record // found, or else what is left of an earlier install, or nil
	cutShort bool    // a power cut has damaged what was found
	target   func(buildcache.Prefix) string
	bases    *buildcache.Bases
	pull     *buildcache.Pull
	staged   *record // describes what is unpacked
}

// Missing reports, after Plan, whether the item would be unpacked.
func (item *Item) Missing() bool { return item.pull != nil }

// keep leaves what is installed in the item's place.
func (item *Item) keep() {
	item.pull = nil
	item.Replaced = false
}

func missingOf(items []*Item) []*Item {
	return slices.DeleteFunc(slices.Clone(items), func(item *Item) bool { return !item.Missing() })
}

// prepare readies the item to be unpacked from e, which is its entry or another cache's copy.
func (item *Item) prepare(ctx context.Context, e *buildcache.Entry) (err error) {
	item.Entry = e.Using(item.bases)
	item.pull, err = item.Prepare(ctx, item.target)
	return err
}

// parallelPulls hides the latency of many small packages.
const parallelPulls = 32

// Install installs items, which come after their dependencies. All are checked
// before any archive is read, and unpacked before any becomes visible.
func (in *Installer) Install(ctx context.Context, items []*Item) error {
	if _, err := in.Recover(ctx, in.Progress); err != nil {
		return err
	}
	for {
		err := in.Plan(ctx, items)
		if err != nil {
			return err
		}
		if err := in.linkBorrowed(); err != nil {
			return in.explainDenial(err)
		}
		a := &attempt{Installer: in, items: items}
		err = a.run(ctx)
		a.end()
		if err == nil {
			in.offerLicenses(items)
			return nil
		}
		if err := in.outlast(ctx, err); err != nil {
			return err
		}
	}
}

// outlast returns nil, when it is time for another attempt, if only another process made one fail.
func (in *Installer) outlast(ctx context.Context, err error) error {
	if busy, ok := errors.AsType[*busyError](err); ok {
		return busy.await(ctx, in.Progress)
	}
	if errors.Is(err, ErrChanged) {
		return ctx.Err()
	}
	return in.explainDenial(err)
}

// target returns what a path in the package ref becomes here. old is what it replaces, or nil.
func (in *Installer) target(ref buildcache.Ref, old *record, p buildcache.Prefix) string {
	switch p.Role {
	case buildcache.OwnPrefix:
		return in.Seen(in.Prefix(ref))
	case buildcache.DependencyPrefix:
		return in.Seen(in.Prefix(p.Ref))
	case buildcache.RootPrefix:
		return in.Seen(in.rootOf(ref))
	case buildcache.CompilerPrefix:
		if p.IsBuiltCompiler() {
			return filepath.Join(in.Seen(in.Prefix(p.Ref)), p.Program)
		}
		program := cmp.Or(p.Program, p.Path)
		if _, err := os.Stat(program); err != nil && in.Compiler != nil {
			return cmp.Or(in.Compiler(p.Name, p.Language), program)
		}
		return program
	case buildcache.ExternalPrefix:
		if in.Externals == nil {
			return old.external(p.Place())
		}
		return cmp.Or(in.Externals(p), old.external(p.Place()))
	default:
		return p.Path
	}
}

// installed returns the record in an item's place, or nil.
func (in *Installer) installed(item *Item) (*record, error) {
	// One look will do where a reader needs three, as the last is taken under the tree's lock.
	if present, err := disk.Present(filepath.Join(in.rootOf(item.Ref), item.Folder())); !present {
		return nil, err
	}
	r, err := readRecord(in.rootOf(item.Ref), item.Folder())
	if r != nil && r.Hash != item.Hash {
		const message = "%s: its prefix %s already holds /%s; install it under another root"
		return nil, fmt.Errorf(message, item.Ref, in.Prefix(item.Ref), r.Hash)
	}
	return r, err
}
