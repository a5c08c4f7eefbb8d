package workspace

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"rcache/buildcache"
	"rcache/cache"
	"rcache/internal/bundle"
	"rcache/internal/config"
	"rcache/internal/host/pace"
	"rcache/internal/install/tree"
	"rcache/spec"
	"rcache/verify"
)

// BundleOptions say what a bundle holds.
type BundleOptions struct {
	Output   string
	PartSize int64    // 0 for one file
	Since    []string // earlier bundles and site files

	NoBinaries                                         bool
	Compilers, Sources, Recipes, Lock, Config, Program bool

	Private     bool   // include what recipes forbid to redistribute
	SkipPrivate bool   // leave that out, in place of failing
	Key         string // signs what is converted from Spack's format; "" for the home's key
	Resolve     ResolveOptions
}

// CreateBundle packs the specs in args, a lock, or the environment. With none of
// those, it packs what has changed of the binaries that o.Since tells of.
func (w *Workspace) CreateBundle(ctx context.Context, args []string, o BundleOptions) (*bundle.Summary, error) {
	updatesOnly := len(args) == 0 && w.Config.Environment == nil
	if updatesOnly && (len(o.Since) == 0 || o.Compilers || o.Sources || o.Recipes || o.Lock) {
		return nil, errors.New("name the packages to pack, or a lock, or give an environment with -e")
	}
	for _, input := range slices.Concat(o.Since, w.cacheLocations()) {
		if filepath.Clean(input) == filepath.Clean(o.Output) || tree.SamePlace(input, o.Output) {
			return nil, fmt.Errorf("%s is an input, and what it holds would be lost; give -o another name", o.Output)
		}
	}
	known, err := w.knownAtSite(ctx, o.Since)
	if err != nil {
		return nil, err
	}
	packer, err := bundle.Create(o.Output, o.PartSize, known)
	if err != nil {
		return nil, err
	}
	defer packer.Close()
	chooser, err := w.chooser()
	if err != nil {
		return nil, err
	}
	if w.Config.Machine == nil {
		chooser.Machine.Libc = nil // this machine's says nothing of the site's
	}
	b := &bundling{Workspace: w, with: o, packer: packer, known: known, picker: chooser, lock: &spec.Lock{}}
	if !updatesOnly {
		if err := b.choose(ctx, args); err != nil {
			return nil, err
		}
	}
	if len(args) == 0 {
		if err := b.packViews(); err != nil {
			return nil, err
		}
	}
	return b.pack(ctx)
}

// knownAtSite reads the values of --since. With any, what the site of --site has counts too.
func (w *Workspace) knownAtSite(ctx context.Context, since []string) (*bundle.Known, error) {
	known := bundle.NewKnown()
	if len(since) > 0 && w.Config.Machine != nil {
		known.AddSite(w.Config.Machine)
	}
	for _, name := range since {
		var earlier cache.Store
		var err error
		if info, statErr := os.Stat(name); statErr == nil && info.IsDir() {
			earlier, err = cache.OpenDir(name)
		} else {
			earlier, err = cache.OpenBundle(name)
		}
		if err == nil {
			err = known.AddBundle(ctx, earlier)
		} else if errors.Is(err, cache.ErrNotBundle) {
			site, siteErr := config.ReadMachine(name)
			if err = siteErr; err != nil {
				return nil, fmt.Errorf("--since %s is no bundle, and no site file: %w", name, err)
			}
			known.AddSite(site)
		}
		if err != nil {
			return nil, fmt.Errorf("--since: %w", err)
		}
	}
	return known, nil
}

// A bundling is one run of CreateBundle.
type bundling struct {
	*Workspace
	with   BundleOptions
	packer *bundle.Packer
	known  *bundle.Known
	picker *tree.Chooser

	lock    *spec.Lock
	entries []*buildcache.Entry
	private []string // what may not be redistributed
}

// choose settles the graphs. Binaries are chosen as an install would, whatever else is asked for.
func (b *bundling) choose(ctx context.Context, args []string) error {
	var specs []*spec.Spec
	var err error
	switch {
	case slices.ContainsFunc(args, isLockFile):
		if len(args) > 1 {
			return errors.New("give one lock, or specs, but not both")
		}
		b.lock, err = ReadLock(args[0])
	case b.with.NoBinaries:
		b.with.Resolve.ReadOnly, b.with.Resolve.AsLocked = true, true
		var plan *Plan
		if plan, err = b.Resolve(ctx, args, b.with.Resolve); err == nil {
			b.lock = &plan.Lock
		}
	default:
		specs, b.lock, err = b.wanted(args)
	}
	if err == nil && !b.with.NoBinaries {
		err = b.chooseBinaries(ctx, specs)
	}
	if err == nil && b.with.Compilers {
		err = b.chooseCompilers(ctx)
	}
	if _, missing := errors.AsType[*buildcache.MissingError](err); missing {
		return fmt.Errorf("%w\n`rcache build` fills a cache, --cache names another, and --no-binaries packs sources for the site to build", err)
	}
	return err
}

func isLockFile(arg string) bool {
	info, err := os.Stat(arg)
	return strings.HasSuffix(arg, ".lock") || strings.HasSuffix(arg, ".json") && err == nil && info.Mode().IsRegular()
}

// chooseBinaries takes the newest for each spec, or without any those of the lock.
func (b *bundling) chooseBinaries(ctx context.Context, specs []*spec.Spec) error {
	if specs == nil {
		return b.take(b.picker.Exactly(ctx, b.lock.Nodes(), nil))
	}
	choice, err := b.picker.Newest(ctx, specs)
	if err != nil {
		return err
	}
	b.lock = &spec.Lock{}
	for i, node := range choice.Roots {
		b.lock.Roots = append(b.lock.Roots, spec.Root{Spec: specs[i], Node: node})
	}
	return b.take(choice, nil)
}

func (b *bundling) take(choice *tree.Choice, err error) error {
	if err != nil {
		return err
	}
	var errs []error
	for _, item := range choice.Items {
		switch {
		case slices.Contains(b.entries, item.Entry):
		case item.Withdrawn != "":
			errs = append(errs, item.Withdrawal())
		case item.Foreign != nil && b.known.HasHash(item.Hash): // each conversion gives another pointer
		case item.Private && !b.with.Private && !b.known.Has(item.Entry):
			b.private = append(b.private, "the binary of "+item.String())
		default:
			b.entries = append(b.entries, item.Entry)
		}
	}
	return errors.Join(errs...)
}

// chooseCompilers takes, for a compiler that is an external, an entry of the same name and version if there is one.
func (b *bundling) chooseCompilers(ctx context.Context) error {
	seen := map[string]bool{}
	var errs []error
	for _, n := range spec.PostOrder(spec.AllTypes, b.lock.Nodes()...) {
		for _, d := range n.Deps {
			compiler := d.Node
			if seen[compiler.Hash] || !slices.ContainsFunc(d.Virtuals, func(v string) bool { return v == "c" || v == "cxx" || v == "fortran" }) {
				continue
			}
			if seen[compiler.Hash] = true; compiler.External == nil {
				errs = append(errs, b.take(b.picker.Exactly(ctx, []*spec.Node{compiler}, nil)))
				continue
			}
			want := &spec.Spec{Name: compiler.Name, Versions: spec.Exactly(compiler.Version)}
			err := b.take(b.picker.Newest(ctx, []*spec.Spec{want}))
			if errors.Is(err, cache.ErrNotFound) {
				b.Progress().Warnf("the compiler %s is an external and in no cache, so the site needs its own; `rcache push --prefix` caches one", want)
			} else {
				errs = append(errs, err)
			}
		}
	}
	return errors.Join(errs...)
}

// updates returns the withdrawals under the bundle's names, and what has changed of the binaries that the site has.
func (b *bundling) updates(ctx context.Context) ([]*buildcache.Entry, error) {
	caches := b.picker.Caches
	updates := readableEntries(ctx, caches, buildcache.Selection{Refs: b.known.Refs()})
	var names []string
	for _, e := range b.entries {
		names = append(names, e.Name)
	}
	withdrawals, err := caches.WithdrawalsOf(ctx, names)
	return slices.DeleteFunc(append(updates, withdrawals...), func(e *buildcache.Entry) bool {
		return b.known.Has(e) || e.Foreign != nil || e.Private && e.Withdrawn == "" && !b.with.Private
	}), err
}

// convert replaces the entries that are in Spack's format by ones in a new cache at dir, as a copy would.
func (b *bundling) convert(ctx context.Context, dir string) error {
	task := b.Progress().Start("convert", 0)
	defer task.Done()
	k, err := b.newConverter(dir, Conversion{Key: b.with.Key}, buildcache.CopyOptions{Private: true, Progress: task.Add})
	if err != nil {
		return err
	}
	foreign := slices.DeleteFunc(slices.Clone(b.entries), func(e *buildcache.Entry) bool { return !isForeign(e) })
	if _, err := k.copy(ctx, foreign); err != nil {
		return err
	}
	for i, e := range b.entries {
		if isForeign(e) {
			if b.entries[i], err = k.to.Push.Entry(ctx, e.Ref); err != nil {
				return err
			}
		}
	}
	signer, _ := k.to.Signer() // copy has had it
	b.notef("what was in Spack's format is signed anew, so the site must trust the key %s", signer.Public().ID().Short())
	return nil
}

// pack does all that can be refused before it reads a source or an archive.
func (b *bundling) pack(ctx context.Context) (*bundle.Summary, error) {
	sources, err := b.packDescription(ctx)
	if err != nil {
		return nil, err
	}
	if list := strings.Join(slices.Compact(b.private), ", "); list != "" && !b.with.SkipPrivate {
		return nil, fmt.Errorf("recipes forbid to redistribute %s\n--private packs them all the same, and --skip-private leaves them out", list)
	} else if list != "" {
		b.Progress().Warnf("left out, as recipes forbid to redistribute them: %s", list)
	}
	if slices.ContainsFunc(b.entries, isForeign) {
		scratch, err := os.MkdirTemp("", "rcache-bundle-")
		if err != nil {
			return nil, err
		}
		defer os.RemoveAll(scratch)
		if err := b.convert(ctx, scratch); err != nil {
			return nil, err
		}
	}
	if !b.with.NoBinaries {
		updates, err := b.updates(ctx)
		if err != nil {
			return nil, err
		}
		b.entries = append(b.entries, updates...)
	}
	pace.Set(pace.Archives)
	task := b.Progress().Start("pack "+filepath.Base(b.with.Output), 0)
	defer task.Done()
	b.packer.Progress = task.Add
	if sources != nil {
		fetcher, err := b.Fetcher()
		if err == nil {
			err = b.packer.AddSources(ctx, fetcher, sources)
		}
		if err != nil {
			return nil, err
		}
	}
	if err := b.packer.AddEntries(ctx, b.entries); err != nil {
		return nil, err
	}
	return b.packer.Commit()
}

// ExtractBundle unpacks a bundle into an environment at dir.
func (w *Workspace) ExtractBundle(ctx context.Context, name, dir string) (*bundle.Extracted, error) {
	from, err := cache.OpenBundle(name)
	if err != nil {
		return nil, err
	}
	task := w.Progress().Start("extract "+filepath.Base(name), 0)
	defer task.Done()
	revoked := func(ref buildcache.Ref) bool {
		folder, err := w.openCache(dir)
		if err == nil {
			_, err = folder.Entry(ctx, ref)
		}
		return errors.Is(err, verify.ErrRevokedKey)
	}
	return bundle.Extract(ctx, from, dir, revoked, task.Add)
}
