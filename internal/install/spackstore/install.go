package spackstore

import (
	"cmp"
	"context"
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
	"rcache/spec"
)

// A Plan says what installing some packages would do to a tree as it was read.
type Plan struct {
	Needed   []*spec.Node      // the roots and what they need to run
	Missing  []*spec.Node      // those of them that are not installed
	Prefixes map[string]string // by hash, of every node below the roots

	roots []*spec.Node
}

// Lacks reports whether a package is among the missing.
func (p *Plan) Lacks(n *spec.Node) bool {
	return slices.ContainsFunc(p.Missing, func(m *spec.Node) bool { return m.Hash == n.Hash })
}

// isInstalled counts a deprecated package, whose prefix is a link to its successor.
func isInstalled(r *spackdb.Record) bool {
	return r != nil && (r.Installed || r.DeprecatedFor != "") && disk.Exists(r.Path)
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

// Plan changes nothing.
func (s *Store) Plan(roots []*spec.Node) (*Plan, error) {
	db, err := s.read()
	if err != nil {
		return nil, err
	}
	p := &Plan{Needed: tree.RunNodes(roots), Prefixes: map[string]string{}, roots: roots}
	for _, n := range spec.PostOrder(spec.AllTypes, roots...) {
		switch r := db.Records[n.Hash]; {
		case db.Version < spackdb.Version && n.LegacyCompiler() == nil:
			return nil, fmt.Errorf("%s is a tree of Spack 0.x, which cannot read the spec of %s; `spack reindex` with Spack 1.x upgrades it", s.Root, n.Short())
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
	p.Missing = slices.DeleteFunc(slices.Clone(p.Needed), func(n *spec.Node) bool { return isInstalled(db.Records[n.Hash]) })
	return p, p.checkPrefixes(db)
}

// checkPrefixes refuses to share a prefix, as a projection without the hash can
// ask for, and to replace anything but a build that Spack did not finish.
func (p *Plan) checkPrefixes(db *spackdb.DB) error {
	owners := map[string]string{}
	for hash, r := range db.Records {
		if r.Installed || r.DeprecatedFor != "" {
			owners[r.Path] = hash
		}
	}
	for _, n := range p.Missing {
		prefix := p.Prefixes[n.Hash]
		if owner := cmp.Or(owners[prefix], n.Hash); owner != n.Hash {
			return fmt.Errorf("%s: its prefix %s is that of /%.7s; add {hash} to config:install_tree:projections", n.Short(), prefix, owner)
		}
		owners[prefix] = n.Hash
		if entries, _ := os.ReadDir(prefix); len(entries) > 0 && !disk.Exists(filepath.Join(prefix, metadataFolder)) {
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
func (in Installation) Install(ctx context.Context, choice *tree.Choice) (*Plan, error) {
	in.Installer.Root = in.Root
	for {
		plan, err := in.Plan(choice.Roots)
		if err != nil {
			return nil, err
		}
		items := make([]*tree.Item, len(plan.Missing))
		for i, n := range plan.Missing {
			at := slices.IndexFunc(choice.Items, func(item *tree.Item) bool { return item.Hash == n.Hash })
			if at < 0 {
				return nil, fmt.Errorf("%s was uninstalled just now; run the install again", n.Short())
			}
			items[i] = choice.Items[at]
		}
		if err := in.Installer.PlanElsewhere(ctx, items, plan.Prefixes); err != nil || in.DryRun {
			return plan, err
		}
		if done, err := in.attempt(ctx, plan, items); done || err != nil {
			return plan, err
		}
	}
}

// attempt does nothing if another process has changed what is missing.
func (in Installation) attempt(ctx context.Context, plan *Plan, items []*tree.Item) (done bool, err error) {
	grant, err := in.Installer.SharedGrant()
	if err != nil {
		return false, err
	}
	lock, err := in.openLock(prefixLock, grant)
	if err != nil {
		return false, err
	}
	defer lock.Close()
	stale := false
	err = in.wait(ctx, func() (string, error) {
		busy, err := lock.tryPrefixes(plan.Needed, func(n *spec.Node) int16 {
			if plan.Lacks(n) {
				return unix.F_WRLCK
			}
			return unix.F_RDLCK
		})
		// Spack keeps a read lock on what it has installed, so waiting for a write lock may be in vain.
		now, planErr := in.Plan(plan.roots)
		if stale = planErr == nil && !slices.Equal(now.Missing, plan.Missing); stale {
			busy = ""
		}
		return busy, cmp.Or(err, planErr)
	})
	if stale || err != nil {
		return false, err
	}
	return true, in.Installer.UnpackElsewhere(ctx, items, func(dirs []string) error {
		if err := in.describeAll(ctx, plan, dirs); err != nil {
			return err
		}
		return in.commit(ctx, plan, dirs, grant)
	})
}

func (in Installation) describeAll(ctx context.Context, plan *Plan, dirs []string) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(max(in.Installer.Jobs, 1))
	for i, n := range plan.Missing {
		group.Go(func() error {
			grant, err := in.Installer.Grant(n.Name)
			if err != nil {
				return err
			}
			return describe(ctx, dirs[i], plan.Prefixes[n.Hash], n, grant, in.Installer.Jobs)
		})
	}
	return group.Wait()
}

// commit writes the database last. To Spack, a prefix that it does not list is an unfinished build.
func (in Installation) commit(ctx context.Context, plan *Plan, dirs []string, grant tree.Grant) error {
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
	db, err := in.read()
	if err != nil {
		return err
	}
	in.parsed = nil // it is about to differ from the file
	if changed, err := plan.record(db); !changed || err != nil {
		return err
	}
	for i, n := range plan.Missing {
		prefix := plan.Prefixes[n.Hash]
		if err := cmp.Or(tree.RemoveTree(prefix), grant.MakeFolder(filepath.Dir(prefix)), os.Rename(dirs[i], prefix)); err != nil {
			return fmt.Errorf("%s: %w", n.Short(), err)
		}
	}
	return in.write(db, grant)
}

// record enters the whole graph, as Spack does. A tool that only built a package is there, but not installed.
func (p *Plan) record(db *spackdb.DB) (changed bool, err error) {
	now := float64(time.Now().UnixMicro()) / 1e6
	for _, n := range spec.PostOrder(spec.AllTypes, p.roots...) {
		isNew := db.Records[n.Hash] == nil
		r, err := db.Add(n)
		if err != nil {
			return false, err
		}
		if unpacked := p.Lacks(n); isNew || unpacked {
			r.Path, r.Time, r.Installed, r.DeprecatedFor = p.Prefixes[n.Hash], now, unpacked || n.External != nil, ""
			changed = true
		}
	}
	for _, root := range p.roots {
		r := db.Records[root.Hash]
		changed, r.Explicit = changed || !r.Explicit, true
	}
	return changed, nil
}
