package tree

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"rcache/buildcache"
	"rcache/internal/progress"
	"rcache/verify"
)

// An Installer puts cache entries into the trees of a layout.
type Installer struct {
	Layout
	Jobs     int
	Progress *progress.Reporter
	// Caches, if set, may have another copy of an entry that proves damaged.
	Caches buildcache.Set

	// Compiler, if set, returns this machine's program for a language, best of
	// the named package, or "". It stands in for a builder's compiler that is absent.
	Compiler func(pkg, language string) string

	// Externals, if set, returns an external's prefix on this machine, or "" if
	// the site does not say. A package that was installed with another is replaced.
	Externals func(buildcache.Prefix) string

	// Admit, if set, may refuse the missing items before any archive is read.
	Admit func(missing []*Item) error
}

// An Item is an entry to install.
type Item struct {
	*buildcache.Entry
	Explicit bool // asked for, not pulled in by another
	Replace  bool // unpack it even if it is installed

	// Fresh is set by Install if the package was not there already.
	Fresh bool

	target  func(buildcache.Prefix) string
	pull    *buildcache.Pull
	staging string
}

// Missing reports, after Plan, whether the item would be unpacked.
func (item *Item) Missing() bool { return item.pull != nil }

// prepare readies the item to be unpacked from e, which is its entry or another cache's copy.
func (item *Item) prepare(ctx context.Context, e *buildcache.Entry) (err error) {
	item.Entry = e
	item.pull, err = e.Prepare(ctx, item.target)
	return err
}

// parallelPulls hides the latency of many small packages.
const parallelPulls = 32

// Plan does all that can fail short of reading an archive, and writes nothing.
func (in *Installer) Plan(ctx context.Context, items []*Item) error {
	if err := in.Check(); err != nil {
		return err
	}
	if err := in.prepare(ctx, items); err != nil || in.Admit == nil {
		return err
	}
	return in.Admit(slices.DeleteFunc(slices.Clone(items), func(item *Item) bool { return !item.Missing() }))
}

// Install installs items, which come after their dependencies. All are checked
// before any archive is read, and unpacked before any becomes visible.
func (in *Installer) Install(ctx context.Context, items []*Item) error {
	for {
		if err := in.Plan(ctx, items); err != nil {
			return err
		}
		if err := in.attempt(ctx, items); !errors.Is(err, errUninstalled) {
			return in.explainDenial(err)
		}
	}
}

func (in *Installer) attempt(ctx context.Context, items []*Item) error {
	in.renewSignatures(items)
	if !slices.ContainsFunc(items, in.changes) {
		return nil // which works in a tree that this user cannot write to
	}
	locks, err := in.lockMissing(ctx, items)
	defer func() {
		for _, item := range items {
			item.unstage()
		}
		for _, lock := range locks {
			lock.Release()
		}
	}()
	if err != nil {
		return err
	}
	if err := in.unpackAll(ctx, items); err != nil {
		return err
	}
	return in.commitAll(ctx, items, locks)
}

// changes reports whether an item's prefix or record must change.
func (in *Installer) changes(item *Item) bool {
	if item.Missing() {
		return true
	}
	r, _ := in.installed(item)
	return r == nil || item.Explicit && !r.Explicit
}

// target returns what a path in the package ref becomes here. old is what it replaces, or nil.
func (in *Installer) target(ref buildcache.Ref, old *record, p buildcache.Prefix) string {
	switch p.Role {
	case buildcache.OwnPrefix:
		return in.Prefix(ref)
	case buildcache.DependencyPrefix:
		return in.Prefix(p.Ref)
	case buildcache.RootPrefix:
		return in.rootOf(ref)
	case buildcache.CompilerPrefix:
		program := cmp.Or(p.Program, p.Path)
		if _, err := os.Stat(program); err != nil && in.Compiler != nil {
			return cmp.Or(in.Compiler(p.Name, p.Language), program)
		}
		return program
	case buildcache.ExternalPrefix:
		if in.Externals == nil {
			return old.external(p.Path)
		}
		return cmp.Or(in.Externals(p), old.external(p.Path))
	default:
		return p.Path
	}
}

// installed returns the record in an item's place, or nil.
func (in *Installer) installed(item *Item) (*record, error) {
	r, err := readRecord(in.rootOf(item.Ref), item.Folder())
	if r != nil && r.Hash != item.Hash {
		return nil, fmt.Errorf("%s: its prefix %s already holds /%s; install it under another root", item.Ref, in.Prefix(item.Ref), r.Hash)
	}
	return r, err
}

// serves reports whether what is installed will do for an item.
func (in *Installer) serves(r *record, item *Item) bool {
	return !item.Replace && in.holds(r, item.Entry) && !slices.ContainsFunc(item.Prefixes, func(p buildcache.Prefix) bool {
		return p.Role == buildcache.ExternalPrefix && in.target(item.Ref, r, p) != r.external(p.Path)
	})
}

// holds reports whether the installed package has the entry's files, or a later
// revision's, and is not left with only a revoked signature.
func (l Layout) holds(r *record, e *buildcache.Entry) bool {
	if r == nil || e.Withdrawn != "" || r.InputDigest != e.InputDigest || r.Revision < e.Revision ||
		r.Revision == e.Revision && r.Archive != e.Blobs[buildcache.ArchiveBlob].Digest {
		return false
	}
	pointer, _ := os.ReadFile(l.pointerPath(e.Ref))
	if bytes.Equal(pointer, e.Pointer) || supersedes(e, pointer) {
		return true
	}
	_, err := buildcache.OpenRecordedPointer(pointer, e.Ref, e.Cache.Policy)
	return !errors.Is(err, verify.ErrRevokedKey)
}

// prepare readies the items that are not installed. Of several that do not fit,
// it reports the one that needs the shortest root.
func (in *Installer) prepare(ctx context.Context, items []*Item) error {
	misfits := make([]*buildcache.FitError, len(items))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelPulls)
	for i, item := range items {
		group.Go(func() error {
			item.pull = nil
			r, err := in.installed(item)
			if err != nil || in.serves(r, item) {
				return err
			}
			item.target = func(p buildcache.Prefix) string { return in.target(item.Ref, r, p) }
			err = in.Caches.UseSound(ctx, item.Entry, func(e *buildcache.Entry) error { return item.prepare(ctx, e) })
			if errors.As(err, &misfits[i]) {
				return nil
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	misfits = slices.DeleteFunc(misfits, func(e *buildcache.FitError) bool { return e == nil })
	if len(misfits) == 0 {
		return nil
	}
	return in.adviseRoot(slices.MaxFunc(misfits, func(a, b *buildcache.FitError) int { return cmp.Compare(a.Excess, b.Excess) }))
}

func (in *Installer) adviseRoot(worst *buildcache.FitError) error {
	root := in.rootOf(worst.Ref)
	if longest := len(root) - worst.Excess; longest >= len("/a") {
		return fmt.Errorf("%w; the longest root that fits has %d characters, and %s has %d", worst, longest, root, len(root))
	}
	return fmt.Errorf("%w; no root is short enough, so build it under a longer prefix, or push it with --keep-strings if it can do without that path", worst)
}

// lockMissing locks the prefixes to be unpacked, so that no two processes do the same work.
func (in *Installer) lockMissing(ctx context.Context, items []*Item) (locks []*Lock, err error) {
	ready := map[string][]string{} // by root, the names in its staging folder
	// Every process locks in one order, so none waits for one that waits for it.
	for _, item := range slices.SortedFunc(slices.Values(items), func(a, b *Item) int { return cmp.Compare(a.Hash, b.Hash) }) {
		if !item.Missing() {
			continue
		}
		root := in.rootOf(item.Ref)
		if _, ok := ready[root]; !ok {
			if err := in.setUp(root); err != nil {
				return locks, err
			}
			ready[root] = stagedNames(root)
		}
		lock, err := LockFile(ctx, in.path(locksFolder, item.Ref), func() {
			in.Progress.Printf("%s: waiting for another rcache that is using its prefix", item.Ref)
		})
		if err != nil {
			return locks, fmt.Errorf("%s: %w", item.Ref, err)
		}
		locks = append(locks, lock)
		removeStaged(root, item.Folder(), ready[root])
		r, err := in.installed(item)
		if err != nil {
			return locks, err
		}
		if in.serves(r, item) {
			item.pull = nil // another process got there first
		}
	}
	return locks, nil
}

func (in *Installer) unpackAll(ctx context.Context, items []*Item) error {
	// A large package keeps every core busy by itself, and needs the most memory.
	const largeShare, bytesPerShare = parallelPulls / 2, 1 << 20
	shares := semaphore.NewWeighted(parallelPulls)
	group, ctx := errgroup.WithContext(ctx)
	for _, item := range items {
		if item.pull == nil {
			continue
		}
		group.Go(func() error {
			weight := min(1+max(0, item.Size)/bytesPerShare, largeShare)
			if err := shares.Acquire(ctx, weight); err != nil {
				return err
			}
			defer shares.Release(weight)
			return in.unpackSound(ctx, item)
		})
	}
	err := group.Wait()
	if misfit, ok := errors.AsType[*buildcache.FitError](err); ok { // Spack's tarballs tell only now
		return in.adviseRoot(misfit)
	}
	return err
}

// unpackSound starts again from another cache's copy if the archive is damaged.
func (in *Installer) unpackSound(ctx context.Context, item *Item) error {
	return in.Caches.UseSound(ctx, item.Entry, func(e *buildcache.Entry) error {
		if e != item.Entry {
			item.unstage()
			if err := item.prepare(ctx, e); err != nil {
				return err
			}
		}
		return in.unpack(ctx, item)
	})
}
