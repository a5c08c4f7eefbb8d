package workspace

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"

	"rcache/buildcache"
	"rcache/internal/build"
	"rcache/internal/config"
	"rcache/internal/host/pace"
	"rcache/internal/install/spackstore"
	"rcache/internal/install/tree"
	"rcache/internal/parallel"
	"rcache/internal/recipe"
	"rcache/spec"
)

// SpackPushOptions say how to cache what Spack has installed.
type SpackPushOptions struct {
	PushOptions
	Force   bool // replace the entries that the cache has
	Private bool // push even what a recipe forbids to redistribute

	// Report is told of each package, from one goroutine at a time.
	Report func(entry *buildcache.Entry, fresh bool) error
}

func (w *Workspace) openSpackStore(dir string) (*spackstore.Store, error) {
	return once(w, func() (*spackstore.Store, error) { return spackstore.Open(dir, w.Config, w.Progress()) })
}

// chooseForSpack makes a chooser count what Spack's tree in dir has, and not rcache's own.
func (w *Workspace) chooseForSpack(chooser *tree.Chooser, dir string) error {
	if w.Options.Root != "" {
		return errors.New("--root and --spack-store each name a tree to install into; give one of them")
	}
	tree, err := w.openSpackStore(dir)
	if err != nil {
		return err
	}
	chooser.Root = ""
	chooser.Present, err = tree.Present()
	return err
}

func (w *Workspace) installIntoSpack(ctx context.Context, dir string, in spackstore.Installation, choice *tree.Choice) (results []InstallResult, err error) {
	if in.Store, err = w.openSpackStore(dir); err != nil {
		return nil, err
	}
	plan, err := in.Install(ctx, choice)
	if err != nil {
		return nil, err
	}
	costs := map[string]tree.Cost{}
	for _, item := range choice.Items {
		costs[item.Hash] = tree.CostOf(item.Entry)
	}
	for _, n := range plan.Needed {
		result := InstallResult{Ref: buildcache.RefOf(n), Prefix: plan.Prefixes[n.Hash], Fresh: plan.Lacks(n)}
		if result.Fresh {
			result.Cost = costs[n.Hash]
		}
		results = append(results, result)
	}
	return results, nil
}

// PushSpackStore caches the packages of Spack's tree in dir that args or the
// environment name, or all, with what they need to run.
func (w *Workspace) PushSpackStore(ctx context.Context, dir string, args []string, o SpackPushOptions) error {
	tree, err := w.openSpackStore(dir)
	if err != nil {
		return err
	}
	packages, err := w.spackPackages(tree, args)
	if err != nil {
		return err
	}
	if packages, err = w.keepRedistributable(ctx, packages, o); err != nil {
		return err
	}
	to, err := w.pushDestination(o.PushOptions)
	if err != nil {
		return err
	}
	// The signer's own key is trusted from here on, so that its entries count as cached.
	if _, err := to.Signer(); err != nil {
		return err
	}
	nodes := make([]*spec.Node, len(packages))
	for i, pkg := range packages {
		nodes[i] = pkg.Node
	}
	release, err := tree.Hold(ctx, nodes)
	if err != nil {
		return err
	}
	defer release()
	pace.Set(pace.Archives)
	return w.pushMany(ctx, to, packages, o)
}

// pushMany packs a few packages at a time, as each takes all cores. A small one
// then gives up its turn, so that many wait for the disk or the server together.
func (w *Workspace) pushMany(ctx context.Context, to *build.Destination, packages []buildcache.Package, o SpackPushOptions) error {
	const packing, pushing, smallArchive = 4, 32, 4 << 20
	turns := semaphore.NewWeighted(packing)
	var reporting sync.Mutex
	var cached []*buildcache.Entry
	var ours []buildcache.Ref
	err := parallel.ForEach(ctx, pushing, packages, func(ctx context.Context, pkg buildcache.Package) error {
		if err := turns.Acquire(ctx, 1); err != nil {
			return err
		}
		endTurn := sync.OnceFunc(func() { turns.Release(1) })
		defer endTurn()
		pkg.Supersede, pkg.DeferIndex = o.Force, true
		pkg.Packed = func(size int64) {
			if size <= smallArchive {
				endTurn()
			}
		}
		entry, fresh, err := w.pushUnlessCached(ctx, to, pkg)
		if entry == nil || err != nil {
			return err
		}
		reporting.Lock()
		defer reporting.Unlock()
		if entry.Foreign == nil {
			ours = append(ours, entry.Ref) // a push that was killed may have left a cached one out of the index
			if !fresh {
				cached = append(cached, entry)
			}
		}
		return o.Report(entry, fresh)
	})
	if err := to.Push.Index(context.WithoutCancel(ctx), ours); err != nil { // an interrupt keeps what was finished
		w.Progress().Warnf("a web server will not list what was pushed until this command is run again: %v", err)
	}
	return errors.Join(err, to.Finish(ctx, cached, w.Options.Jobs, w.Progress()))
}

func (w *Workspace) pushUnlessCached(ctx context.Context, to *build.Destination, pkg buildcache.Package) (*buildcache.Entry, bool, error) {
	find := to.Push.Entry
	if !to.Format.HasOwn() {
		find = to.Push.Find
	}
	if entry, err := find(ctx, buildcache.RefOf(pkg.Node)); err == nil && !pkg.Supersede {
		if entry.Withdrawn != "" {
			w.Progress().Warnf("%s was withdrawn from %s (%s), and is left out; --force pushes it again", entry.Ref, entry.Cache, entry.Withdrawn)
			return nil, false, nil
		}
		if entry.CheckPresent(ctx) == nil {
			return entry, false, nil
		}
	}
	entry, err := to.Publish(ctx, pkg, w.Options.Jobs, w.Progress())
	return entry, true, err
}

// spackPackages lists dependencies first.
func (w *Workspace) spackPackages(spack *spackstore.Store, args []string) (packages []buildcache.Package, err error) {
	contents, err := spack.Read()
	if err != nil {
		return nil, err
	}
	specs, err := w.specsOrLocked(args)
	if err != nil {
		return nil, err
	}
	roots, err := contents.Select(specs)
	if err != nil {
		return nil, err
	}
	var absent []error
	for _, n := range tree.RunNodes(roots) {
		if pkg, ok := contents.Package(n); ok {
			packages = append(packages, pkg)
		} else if slices.Contains(roots, n) {
			absent = append(absent, fmt.Errorf("%s is in Spack's database, but its prefix is gone; `spack reindex` corrects that", n.Short()))
		} else {
			w.Progress().Warnf("%s is needed, but is not installed in this tree; an install must find it in a cache", n.Short())
		}
	}
	if len(packages)+len(absent) == 0 {
		return nil, fmt.Errorf("%s holds no package that Spack has installed", spack.Root)
	}
	return packages, errors.Join(absent...)
}

// specsOrLocked returns the specs in args, or else the environment's roots, by hash if it is locked.
func (w *Workspace) specsOrLocked(args []string) ([]*spec.Spec, error) {
	specs, err := w.parseSpecs(args)
	if err != nil || len(specs) > 0 || w.Config.Environment == nil {
		return specs, err
	}
	lock, err := w.Lock()
	if lock == nil {
		return w.Config.Environment.Specs, err
	}
	for _, root := range lock.Nodes() {
		if root.External == nil {
			specs = append(specs, &spec.Spec{Name: root.Name, Hash: root.Hash})
		}
	}
	return specs, nil
}

// keepRedistributable adds what the recipes say of licences. It asks only repositories
// that the user has named, since a push is no reason to clone the public one.
func (w *Workspace) keepRedistributable(ctx context.Context, packages []buildcache.Package, o SpackPushOptions) (kept []buildcache.Package, err error) {
	mayPush := o.Private || w.pushLocation(o.PushOptions) == w.Home.Cache
	sources, err := w.RepoSources()
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(sources, func(source config.Repo) bool { return source.Git != "" && !w.Clone(source).Exists() }) {
		if !mayPush {
			w.notef("no recipes are at hand to say what may be redistributed, so all is pushed; --repo names them")
		}
		return packages, nil
	}
	recipes, err := w.Recipes(ctx)
	if err != nil {
		return nil, err
	}
	for _, pkg := range packages {
		r, err := recipe.Of(recipes, pkg.Node)
		if err == nil {
			_, redistributable := r.Redistributable(pkg.Node)
			pkg.License, pkg.Private = r.LicenseFor(pkg.Node), !redistributable
		} else if !mayPush {
			w.Progress().Warnf("%s is pushed unchecked for the right to redistribute it: %v", pkg.Node.Short(), err)
		}
		if pkg.Private && !mayPush {
			w.Progress().Printf("%s: its recipe forbids redistribution, so it is left out; --private pushes it anyway", pkg.Node.Short())
			continue
		}
		kept = append(kept, pkg)
	}
	return kept, nil
}
