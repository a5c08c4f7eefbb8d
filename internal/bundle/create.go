package bundle

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"rcache/buildcache"
	"rcache/buildcache/maintain"
	"rcache/internal/host/pace"
	"rcache/internal/install"
	"rcache/internal/install/tree"
	"rcache/internal/mirror"
	"rcache/internal/plan"
	"rcache/internal/trust/secrets"
	"rcache/internal/workspace"
	"rcache/spec"
	"rcache/verify"
)

// Options say what a bundle holds.
type Options struct {
	Output   string
	PartSize int64    // 0 for one file
	Since    []string // earlier bundles and site files
	Whole    bool     // pack no deltas
	DryRun   bool     // find the size, and write nothing

	All        bool // stands for all of the parts below
	NoBinaries bool // stands for sources, recipes, the lock and the configuration, in place of binaries
	// Each of these parts is nil unless the user has asked for it or refused it.
	Compilers, Sources, Recipes, Lock, Config, Program *bool

	Private     bool   // include what recipes forbid to redistribute
	SkipPrivate bool   // leave that out, in place of failing
	Key         string // signs what is converted from Spack's format; "" for the home's key
	Resolve     plan.Options
}

// parts are what a bundle holds beside its binaries.
type parts struct{ compilers, sources, recipes, lock, config, program bool }

func (o Options) parts() parts {
	choose := func(given *bool, implied bool) bool {
		if given != nil {
			return *given
		}
		return implied
	}
	toBuild := o.All || o.NoBinaries
	p := parts{
		compilers: choose(o.Compilers, o.All),
		sources:   choose(o.Sources, toBuild),
		recipes:   choose(o.Recipes, toBuild),
		config:    choose(o.Config, toBuild),
		program:   choose(o.Program, o.All),
	}
	p.lock = choose(o.Lock, toBuild || p.recipes)
	return p
}

// A bundling is one run of Create.
type bundling struct {
	Options
	w    *workspace.Workspace
	with parts

	packer  *packer
	known   *known
	chooser *tree.Chooser
	secrets *secrets.Set

	graphs  *spec.Lock
	entries []*buildcache.Entry
	barred  []string // what may not be redistributed
}

// Create packs the specs in args, a lock, or the environment. With none of
// those, it packs what has changed of the binaries that o.Since tells of.
func Create(ctx context.Context, w *workspace.Workspace, args []string, o Options) (*Summary, error) {
	b := &bundling{Options: o, w: w, with: o.parts(), graphs: &spec.Lock{}}
	updatesOnly := len(args) == 0 && w.Config.Environment == nil
	needsPackages := len(o.Since) == 0 || b.with.compilers || b.with.sources || b.with.recipes || b.with.lock
	if updatesOnly && needsPackages {
		return nil, errors.New("name the packages to pack, or a lock, or give an environment with -e")
	}
	for _, input := range slices.Concat(o.Since, w.CacheLocations()) {
		if filepath.Clean(input) == filepath.Clean(o.Output) || tree.SamePlace(input, o.Output) {
			return nil, fmt.Errorf("%s is an input, and what it holds would be lost; give -o another name", o.Output)
		}
	}
	var err error
	b.known, err = knownAtSite(ctx, w, o.Since)
	if err != nil {
		return nil, err
	}
	b.packer, err = newPacker(o, b.known)
	if err != nil {
		return nil, err
	}
	defer b.packer.Close()
	b.packer.Readers = w.Config.Readers
	b.packer.Jobs = w.Options.Jobs
	b.secrets = w.Secrets(o.Key)
	b.chooser, err = install.NewChooser(w)
	if err != nil {
		return nil, err
	}
	b.known.caches = b.chooser.Caches
	if w.Config.Machine == nil {
		b.chooser.Machine.Libc = nil // this machine's says nothing of the site's
	}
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

// pack does all that can be refused before it reads a source or an archive.
func (b *bundling) pack(ctx context.Context) (*Summary, error) {
	sources, err := b.packDescription(ctx)
	if err != nil {
		return nil, err
	}
	if err := b.checkBarred(); err != nil {
		return nil, err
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
	if !b.NoBinaries {
		updates, err := b.updates(ctx)
		if err != nil {
			return nil, err
		}
		b.entries = append(b.entries, updates...)
	}

	pace.Set(pace.Archives)
	task := b.w.Progress().Start("pack "+filepath.Base(b.Output), 0)
	defer task.Done()
	b.packer.Progress = task.Add
	if sources != nil {
		fetcher, err := b.w.Fetcher()
		if err != nil {
			return nil, err
		}
		inBundle := mirror.New(b.w, b.packer.mirrorFor(sources), fetcher)
		inBundle.Secrets = b.secrets
		if err := b.packer.AddSources(ctx, inBundle, sources); err != nil {
			return nil, err
		}
	}
	if err := b.packer.AddEntries(ctx, b.entries); err != nil {
		return nil, err
	}
	return b.packer.Commit()
}

func (b *bundling) checkBarred() error {
	list := strings.Join(slices.Compact(b.barred), ", ")
	switch {
	case list == "":
	case b.SkipPrivate:
		b.w.Progress().Warnf("left out, as recipes forbid to redistribute them: %s", list)
	default:
		return fmt.Errorf("recipes forbid to redistribute %s\n"+
			"--private packs them all the same, and --skip-private leaves them out", list)
	}
	return nil
}

func isForeign(e *buildcache.Entry) bool { return e.IsForeign() }

// convert replaces the entries that are in Spack's format by ones in a new cache at dir, as a copy would.
func (b *bundling) convert(ctx context.Context, dir string) error {
	task := b.w.Progress().Start("convert", 0)
	defer task.Done()
	to, err := b.w.Publisher(workspace.PushOptions{To: dir, Key: b.Key, Private: true}, nil)
	if err != nil {
		return fmt.Errorf("an entry is signed anew when it changes its format: %w", err)
	}
	var options maintain.CopyOptions
	options.Transfer = buildcache.Transfer{Jobs: b.w.Options.Jobs, Progress: task.Add}
	foreign := slices.DeleteFunc(slices.Clone(b.entries), func(e *buildcache.Entry) bool { return !e.IsForeign() })
	_, err = maintain.Copy(ctx, to, foreign, options)
	if errors.Is(err, verify.ErrUnsigned) {
		return fmt.Errorf("%w\n`rcache copy --unsigned` vouches for it", err)
	}
	if err != nil {
		return err
	}
	for i, e := range b.entries {
		if !e.IsForeign() {
			continue
		}
		b.entries[i], err = to.Cache.Entry(ctx, e.Ref)
		if err != nil {
			return err
		}
	}
	b.w.Progress().Notef("what was in Spack's format is signed anew, so the site must trust the key %s",
		to.Signer.Public().ID().Short())
	return nil
}
