package prebuilt

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"

	"rcache/buildcache"
	"rcache/internal/build"
	"rcache/internal/host/pace"
	"rcache/internal/install/spackstore"
	"rcache/internal/install/tree"
	"rcache/internal/parallel"
	"rcache/internal/plan"
	"rcache/internal/workspace"
	"rcache/spec"
)

// SpackOptions say how to cache what Spack has installed.
type SpackOptions struct {
	workspace.PushOptions
	Force bool // replace the entries that the cache has

	// Report is told of each package, from one goroutine at a time.
	Report func(entry *buildcache.Entry, fresh bool) error
}

// A spackPush is one run of PushSpackStore.
type spackPush struct {
	SpackOptions
	w  *workspace.Workspace
	to *buildcache.Publisher
}

// PushSpackStore caches the packages of Spack's tree in dir that args or the
// environment name, or all, with what they need to run.
func PushSpackStore(ctx context.Context, w *workspace.Workspace, dir string, args []string, o SpackOptions) error {
	store, err := spackstore.Open(dir, w.Config, w.Progress())
	if err != nil {
		return err
	}
	p := &spackPush{SpackOptions: o, w: w}
	packages, err := p.packagesOf(store, args)
	if err != nil {
		return err
	}
	o.Batch = true
	p.to, err = w.Publisher(o.PushOptions, nil)
	if err != nil {
		return err
	}
	packages, err = p.keepAdmitted(packages)
	if err != nil {
		return err
	}
	nodes := make([]*spec.Node, len(packages))
	for i, pkg := range packages {
		nodes[i] = pkg.Node
	}
	release, err := store.Hold(ctx, nodes)
	if err != nil {
		return err
	}
	defer release()
	pace.Set(pace.Archives)
	return p.pushAll(ctx, packages)
}

// pushAll packs a few packages at a time, as each takes all cores. A small one
// then gives up its turn, so that many wait for the disk or the server together.
func (p *spackPush) pushAll(ctx context.Context, packages []buildcache.Package) error {
	const (
		packingAtOnce = 4
		pushingAtOnce = 32
		smallArchive  = 4 << 20
	)
	turns := semaphore.NewWeighted(packingAtOnce)
	var reporting sync.Mutex
	var cached []*buildcache.Entry
	pushErr := parallel.ForEach(ctx, pushingAtOnce, packages, func(ctx context.Context, pkg buildcache.Package) error {
		if err := turns.Acquire(ctx, 1); err != nil {
			return err
		}
		endTurn := sync.OnceFunc(func() { turns.Release(1) })
		defer endTurn()
		pkg.Packed = func(size int64) {
			if size <= smallArchive {
				endTurn()
			}
		}
		entry, fresh, err := p.pushUnlessCached(ctx, pkg)
		if entry == nil || err != nil {
			return err
		}
		reporting.Lock()
		defer reporting.Unlock()
		if !fresh {
			cached = append(cached, entry)
		}
		return p.Report(entry, fresh)
	})
	finishErr := build.Finish(ctx, p.to, cached, p.w.Options.Jobs, p.w.Progress())
	return errors.Join(pushErr, finishErr)
}

// pushUnlessCached returns no entry, and no error, for a package that is left out.
func (p *spackPush) pushUnlessCached(
	ctx context.Context, pkg buildcache.Package,
) (entry *buildcache.Entry, fresh bool, err error) {
	pkg.Supersede = p.Force
	if !p.Force {
		entry, _ = p.to.Cache.Entry(ctx, buildcache.RefOf(pkg.Node)) // one that cannot be read is replaced
	}
	switch {
	case entry == nil:
	case entry.Withdrawn != "":
		p.w.Progress().Warnf("%s was withdrawn from %s (%s), and is left out; --force pushes it again",
			entry.Ref, entry.Cache, entry.Withdrawn)
		return nil, false, nil
	case entry.IsForeign() && p.to.WritesOwn(ctx, entry.Ref):
	case entry.CheckPresent(ctx) == nil:
		return entry, false, nil
	}
	pushed, err := build.Publish(ctx, p.to, pkg, p.w.Options.Jobs, p.w.Progress())
	if err != nil {
		return nil, false, err
	}
	return pushed.Entry, true, nil
}

// packagesOf lists what is to be pushed, dependencies first.
func (p *spackPush) packagesOf(store *spackstore.Store, args []string) ([]buildcache.Package, error) {
	contents, err := store.Read()
	if err != nil {
		return nil, err
	}
	specs, err := p.specsOrLocked(args)
	if err != nil {
		return nil, err
	}
	roots, err := contents.Select(specs)
	if err != nil {
		return nil, err
	}
	var packages []buildcache.Package
	var absent []error
	for _, n := range tree.RunNodes(roots) {
		pkg, isInstalled := contents.Package(n)
		switch {
		case isInstalled:
			packages = append(packages, pkg)
		case slices.Contains(roots, n):
			absent = append(absent, fmt.Errorf("%s is in Spack's database, but its prefix is gone; "+
				"`spack reindex` corrects that", n.Short()))
		default:
			p.w.Progress().Warnf("%s is needed, but is not installed in this tree; an install must find it in a cache",
				n.Short())
		}
	}
	if len(packages)+len(absent) == 0 {
		return nil, fmt.Errorf("%s holds no package that Spack has installed", store.Root)
	}
	return packages, errors.Join(absent...)
}

// specsOrLocked returns the specs in args, or else the environment's roots, by hash if it is locked.
func (p *spackPush) specsOrLocked(args []string) ([]*spec.Spec, error) {
	env := p.w.Config.Environment
	specs, err := p.w.Config.ParseSpecs(args)
	if err != nil || len(specs) > 0 || env == nil {
		return specs, err
	}
	lock, err := plan.EnvironmentLock(p.w)
	if lock == nil {
		return env.Specs, err
	}
	for _, root := range lock.Nodes() {
		if root.External == nil {
			specs = append(specs, &spec.Spec{Name: root.Name, Hash: root.Hash})
		}
	}
	return specs, nil
}
