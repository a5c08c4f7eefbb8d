package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"rcache/buildcache"
	"rcache/internal/progress"
)

// An Installer puts cache entries into the trees of a layout.
type Installer struct {
	Layout
	Jobs     int
	Progress *progress.Reporter

	// Compiler, if set, returns this machine's program for a language, best of
	// the named package, or "". It stands in for a builder's compiler that is absent.
	Compiler func(pkg, language string) string
}

// An Item is an entry to install.
type Item struct {
	*buildcache.Entry
	Explicit bool // asked for, not pulled in by another

	// Fresh is set by Install if the package was not there already.
	Fresh bool

	pull *buildcache.Pull
}

// parallelPulls hides the latency of many small packages.
const parallelPulls = 32

// Install installs items, which come after their dependencies. All are checked
// before any archive is read, and unpacked before any becomes visible.
func (in *Installer) Install(ctx context.Context, items []*Item) error {
	if err := in.Check(); err != nil {
		return err
	}
	if err := in.prepare(ctx, items); err != nil {
		return err
	}
	changing, release, err := in.lockChanging(ctx, items)
	defer release()
	if err != nil {
		return err
	}
	if err := in.unpackAll(ctx, changing); err != nil {
		return err
	}
	for _, item := range changing {
		if err := in.commit(item); err != nil {
			return fmt.Errorf("%s: %w", item.Ref, err)
		}
		if item.Fresh && item.InstallHook {
			in.Progress.Printf("warning: %s: its recipe's after-install hook was not run, as an install reads no recipe", item.Ref)
		}
	}
	return nil
}

// target returns what a path in the package ref becomes here.
func (in *Installer) target(ref buildcache.Ref, p buildcache.Prefix) string {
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

// prepare readies the items that are not installed. Of several that do not fit,
// it reports the one that needs the shortest root.
func (in *Installer) prepare(ctx context.Context, items []*Item) error {
	misfits := make([]*buildcache.FitError, len(items))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelPulls)
	for i, item := range items {
		group.Go(func() error {
			r, err := in.installed(item)
			if err != nil || r.holds(item.Entry) {
				return err
			}
			item.pull, err = item.Prepare(ctx, func(p buildcache.Prefix) string { return in.target(item.Ref, p) })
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
	worst := slices.MaxFunc(misfits, func(a, b *buildcache.FitError) int { return cmp.Compare(a.Excess, b.Excess) })
	root := in.rootOf(worst.Ref)
	if longest := len(root) - worst.Excess; longest >= len("/a") {
		return fmt.Errorf("%w; the longest root that fits has %d characters, and %s has %d", worst, longest, root, len(root))
	}
	return fmt.Errorf("%w; no root is short enough, so build it under a longer prefix", worst)
}

// lockChanging locks the items whose prefix or record must change, and returns them in order.
func (in *Installer) lockChanging(ctx context.Context, items []*Item) (changing []*Item, release func(), err error) {
	var cleanups []func()
	release = func() {
		for _, cleanup := range cleanups {
			cleanup()
		}
	}
	for _, item := range items {
		if r, _ := in.installed(item); item.pull != nil || item.Explicit && r != nil && !r.Explicit {
			changing = append(changing, item)
		}
	}
	// Every process locks in one order, so none waits for one that waits for it.
	byHash := slices.SortedFunc(slices.Values(changing), func(a, b *Item) int { return cmp.Compare(a.Hash, b.Hash) })
	for _, item := range byHash {
		lock, err := in.Lock(ctx, item.Ref, func() { in.Progress.Printf("%s: waiting for another rcache that is using its prefix", item.Ref) })
		if err != nil {
			return nil, release, fmt.Errorf("%s: %w", item.Ref, err)
		}
		cleanups = append(cleanups, func() {
			_ = RemoveTree(in.path(stagingFolder, item.Ref)) // the next install tries again
			lock.Release()
		})
		r, err := in.installed(item)
		if err != nil {
			return nil, release, err
		}
		if r.holds(item.Entry) {
			item.pull = nil // another process got there first
		}
		item.Explicit = item.Explicit || r != nil && r.Explicit
	}
	return changing, release, nil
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
			return in.unpack(ctx, item)
		})
	}
	return group.Wait()
}

// The folders in a package's staging folder.
const (
	stagedPrefix = "prefix"
	stagedRecord = "record"
)

func (in *Installer) unpack(ctx context.Context, item *Item) error {
	staging := in.path(stagingFolder, item.Ref)
	prefix := filepath.Join(staging, stagedPrefix)
	err := cmp.Or(RemoveTree(staging), os.MkdirAll(prefix, 0o777), writeRecord(filepath.Join(staging, stagedRecord), item.pull, item.Explicit))
	if err != nil {
		return fmt.Errorf("%s: %w", item.Ref, err)
	}
	task := in.Progress.Start("install "+item.String(), item.Blobs[buildcache.ArchiveBlob].Size)
	defer task.Done()
	return item.pull.Unpack(ctx, prefix, buildcache.Transfer{Jobs: in.Jobs, Progress: task.Add})
}

// commit makes the prefix appear last, so that it is never there without its record.
func (in *Installer) commit(item *Item) error {
	records := in.path(recordsFolder, item.Ref)
	if item.pull == nil {
		r, err := in.installed(item)
		if r == nil || r.Explicit == item.Explicit {
			return err
		}
		r.Explicit = item.Explicit
		return r.write(records)
	}
	staging, prefix := in.path(stagingFolder, item.Ref), in.Prefix(item.Ref)
	if err := os.MkdirAll(filepath.Dir(records), 0o777); err != nil {
		return err
	}
	for _, old := range []struct{ path, name string }{{prefix, "old-prefix"}, {records, "old-record"}} {
		if err := os.Rename(old.path, filepath.Join(staging, old.name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if err := os.Rename(filepath.Join(staging, stagedRecord), records); err != nil {
		return err
	}
	item.Fresh = true
	return os.Rename(filepath.Join(staging, stagedPrefix), prefix)
}
