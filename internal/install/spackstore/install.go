package spackstore

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"rcache/buildcache"
	"rcache/buildcache/spackdb"
	"rcache/internal/disk"
	"rcache/internal/install/tree"
	"rcache/internal/parallel"
	"rcache/spec"
)

// A Placement says what installing some packages would do to a tree as it was read.
type Placement struct {
	Needed   []*spec.Node      // the roots and what they need to run
	Missing  []*spec.Node      // those of them that are not installed
	Prefixes map[string]string // by hash, of every node below the roots

	roots []*spec.Node
}

// Lacks reports whether a package is among the missing.
func (p *Placement) Lacks(n *spec.Node) bool {
	return slices.ContainsFunc(p.Missing, func(m *spec.Node) bool { return m.Hash == n.Hash })
}

// isInstalled counts a deprecated package, whose prefix is a link to its successor.
func isInstalled(r *spackdb.Record) bool {
	return r != nil && (r.Installed || r.DeprecatedFor != "") && disk.Exists(r.Path) && !isCutShort(r.Path)
}

// isCutShort finds a prefix that a power cut has damaged. Spack's database has no place for doubt, but
// the manifest is written last, and the kernel writes files back in order, so it is the first to be lost.
func isCutShort(prefix string) bool {
	info, err := os.Lstat(filepath.Join(prefix, manifestFile))
	return err == nil && info.Size() == 0
}

// Present returns a test for the packages that are installed now. It warns if the
// configuration does not seem to be Spack's.
func (s *Store) Present() (func(buildcache.Ref) bool, error) {
	db, err := s.read()
	if err != nil {
		return nil, err
	}
	s.checkProjection(db)
	return func(ref buildcache.Ref) bool { return isInstalled(db.Records[ref.Hash]) }, nil
}

// Place works out where the packages go, and changes nothing.
func (s *Store) Place(roots []*spec.Node) (*Placement, error) {
	db, err := s.read()
	if err != nil {
		return nil, err
	}
	p := &Placement{Needed: tree.RunNodes(roots), Prefixes: map[string]string{}, roots: roots}
	for _, n := range spec.WithBuildSpecs(roots...) {
		switch r := db.Records[n.Hash]; {
		case db.Version < spackdb.Version && n.LegacyCompiler() == nil:
			return nil, fmt.Errorf("%s is a tree of Spack 0.x, which cannot read the spec of %s; "+
				"`spack reindex` with Spack 1.x upgrades it", s.Root, n.Short())
		case n.External != nil:
			p.Prefixes[n.Hash] = n.External.Prefix
		case isInstalled(r):
			p.Prefixes[n.Hash] = r.Path
		default:
			if p.Prefixes[n.Hash], err = s.project(db, n); err != nil {
				return nil, err
			}
		}
	}
	for _, n := range p.Needed {
		if !isInstalled(db.Records[n.Hash]) {
			p.Missing = append(p.Missing, n)
		}
	}
	return p, p.checkPrefixes(db)
}

// checkPrefixes refuses to share a prefix, as a projection without the hash can
// ask for, and to replace anything but a build that Spack did not finish.
func (p *Placement) checkPrefixes(db *spackdb.DB) error {
	owners := map[string]string{}
	for hash, r := range db.Records {
		if r.Installed || r.DeprecatedFor != "" {
			owners[r.Path] = hash
		}
	}
	for _, n := range p.Missing {
		prefix := p.Prefixes[n.Hash]
		if owner, taken := owners[prefix]; taken && owner != n.Hash {
			const message = "%s: its prefix %s is that of /%.7s; add {hash} to config:install_tree:projections"
			return fmt.Errorf(message, n.Short(), prefix, owner)
		}
		owners[prefix] = n.Hash
		names, err := disk.Names(prefix)
		if err != nil {
			return fmt.Errorf("%s: %w", n.Short(), err)
		}
		if len(names) > 0 && !slices.Contains(names, metadataFolder) {
			return fmt.Errorf("%s: its prefix %s holds files that are not Spack's; move them away", n.Short(), prefix)
		}
	}
	return nil
}

// An Installation puts packages into a tree.
type Installation struct {
	*Store
	Installer *tree.Installer
	DryRun    bool
}

// Install installs what is missing of a choice. Like any install, it checks all
// before it reads an archive, and unpacks all before any appears.
func (in Installation) Install(ctx context.Context, choice *tree.Choice) (*Placement, error) {
	in.Installer.Root = in.Root
	for {
		placed, err := in.Place(choice.Roots)
		if err != nil {
			return nil, err
		}
		items := make([]*tree.Item, len(placed.Missing))
		for i, n := range placed.Missing {
			at := slices.IndexFunc(choice.Items, func(item *tree.Item) bool { return item.Hash == n.Hash })
			if at < 0 {
				return nil, fmt.Errorf("%s was uninstalled just now; run the install again", n.Short())
			}
			items[i] = choice.Items[at]
		}
		if err := in.Installer.PlanElsewhere(ctx, items, placed.Prefixes); err != nil || in.DryRun {
			return placed, err
		}
		err = in.attempt(ctx, placed, items)
		if !errors.Is(err, tree.ErrChanged) {
			return placed, err
		}
	}
}

// attempt does nothing, and fails with [tree.ErrChanged], if another process has changed what is missing.
func (in Installation) attempt(ctx context.Context, placed *Placement, items []*tree.Item) error {
	grant, err := in.Installer.SharedGrant()
	if err != nil {
		return err
	}
	lock, err := in.openLock(prefixLock, grant)
	if err != nil {
		return err
	}
	defer lock.Close()
	kind := func(n *spec.Node) int16 {
		if placed.Lacks(n) {
			return unix.F_WRLCK
		}
		return unix.F_RDLCK
	}
	err = in.wait(ctx, func() (string, error) {
		busy, err := lock.tryPrefixes(placed.Needed, kind)
		if err != nil {
			return "", err
		}
		// Spack keeps a read lock on what it has installed, so waiting for a write lock may be in vain.
		return busy, in.checkCurrent(placed)
	})
	if err != nil {
		return err
	}
	return in.Installer.UnpackElsewhere(ctx, items, func(dirs []string) error {
		if err := in.describeAll(ctx, placed, dirs); err != nil {
			return err
		}
		if err := tree.FlushIfShared(in.Root); err != nil {
			return err
		}
		return in.commit(ctx, placed, dirs, grant)
	})
}

// checkCurrent fails with [tree.ErrChanged] if other packages are missing by now.
func (in Installation) checkCurrent(placed *Placement) error {
	now, err := in.Place(placed.roots)
	if err != nil {
		return err
	}
	if !slices.Equal(now.Missing, placed.Missing) {
		return tree.ErrChanged
	}
	return nil
}

func (in Installation) describeAll(ctx context.Context, placed *Placement, dirs []string) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallel.Width(max(in.Installer.Jobs, 1)))
	for i, n := range placed.Missing {
		group.Go(func() error {
			grant, err := in.Installer.Grant(n.Name)
			if err != nil {
				return err
			}
			return describe(ctx, dirs[i], placed.Prefixes[n.Hash], n, grant, in.Installer.Jobs)
		})
	}
	return group.Wait()
}

// commit writes the database last. To Spack, a prefix that it does not list is an unfinished build.
func (in Installation) commit(ctx context.Context, placed *Placement, dirs []string, grant tree.Grant) error {
	// Where Spack's locks hold only within a node, this one still keeps two of rcache's installs apart.
	own, err := in.Installer.LockTask(ctx, "database", in.progress.Printf)
	if err != nil {
		return err
	}
	defer own.Release()
	lock, err := in.openLock(databaseLock, grant)
	if err != nil {
		return err
	}
	defer lock.Close()
	err = in.wait(ctx, func() (string, error) {
		if locked, err := lock.try(unix.F_WRLCK, 0, 0); !locked {
			return "Spack's database", err
		}
		return "", nil
	})
	if err != nil {
		return err
	}
	if err := in.checkCurrent(placed); err != nil {
		return err
	}
	db, err := in.read()
	if err != nil {
		return err
	}
	in.parsed = nil // it is about to differ from the file
	changed, err := placed.record(db)
	if !changed || err != nil {
		return err
	}
	if err := own.Check(); err != nil {
		return err
	}
	for i, n := range placed.Missing {
		if err := moveIn(dirs[i], placed.Prefixes[n.Hash], grant); err != nil {
			return fmt.Errorf("%s: %w", n.Short(), err)
		}
	}
	return in.write(db, grant)
}

// moveIn renames dir to prefix. An unfinished install that is there moves beside dir, to be
// deleted with it: what a kill left of one that was deleted in place would not look like Spack's.
func moveIn(dir, prefix string, grant tree.Grant) error {
	if err := grant.MakeFolder(filepath.Dir(prefix)); err != nil {
		return err
	}
	if err := os.Rename(prefix, dir+"-unfinished"); err != nil && !disk.IsGone(err) {
		return err
	}
	return os.Rename(dir, prefix)
}

// record enters the whole graph, as Spack does. A tool that only built a package is there, but not installed.
func (p *Placement) record(db *spackdb.DB) (changed bool, err error) {
	now := float64(time.Now().UnixMicro()) / 1e6
	for _, n := range spec.WithBuildSpecs(p.roots...) {
		isNew := db.Records[n.Hash] == nil
		r, err := db.Add(n)
		if err != nil {
			return false, err
		}
		unpacked := p.Lacks(n)
		if isNew || unpacked {
			r.Path = p.Prefixes[n.Hash]
			r.Time = now
			r.Installed = unpacked || n.External != nil
			r.DeprecatedFor = ""
			changed = true
		}
	}
	for _, root := range p.roots {
		r := db.Records[root.Hash]
		changed = changed || !r.Explicit
		r.Explicit = true
	}
	return changed, nil
}
