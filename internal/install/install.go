// Package install has the commands on an install tree: it chooses entries for this machine and installs
// them, finds and removes installed packages, and keeps their views and module files up to date.
// Package tree below it owns the tree's files.
package install

import (
	"context"
	"errors"
	"fmt"

	"rcache/buildcache"
	"rcache/internal/build"
	"rcache/internal/build/splice"
	"rcache/internal/host/pace"
	"rcache/internal/install/spackstore"
	"rcache/internal/install/tree"
	"rcache/internal/plan"
	"rcache/internal/workspace"
)

// Options adjust an install.
type Options struct {
	Build     *build.Options // if set, recipes are read, and what is missing is built
	DryRun    bool
	Force     bool     // go on although the machine seems to lack something, or the builds do not match
	Externals []string // each NAME=PREFIX

	SpackStore string // Spack's install tree, to fill that instead of rcache's
}

// A Result is one package in the install tree.
type Result struct {
	buildcache.Ref
	Prefix    string `json:"prefix"`
	Fresh     bool   `json:"fresh"`              // false if it was there already
	Replaced  bool   `json:"replaced,omitempty"` // it is fresh, and another build of its hash was there
	tree.Cost        // zero unless it is fresh
}

// Specs installs the specs in args, or the environment, with all that they need to run.
func Specs(ctx context.Context, w *workspace.Workspace, args []string, o Options) ([]Result, error) {
	if o.DryRun && o.Build != nil {
		return nil, errors.New("--dry-run and --build contradict each other; `rcache ci plan` says what would be built")
	}
	installer := newInstaller(ctx, w)
	if err := installer.Check(); err != nil {
		return nil, err
	}
	chooser, spack, err := chooserFor(w, o)
	if err != nil {
		return nil, err
	}
	replacer := &replacer{w: w, chooser: chooser, options: o}
	defer replacer.close()
	chooser.Replace = replacer.replace
	choice, err := choose(ctx, w, chooser, args, o)
	if err != nil {
		return nil, err
	}
	warnOfWithdrawnOrigins(ctx, w, chooser.Caches, choice)
	installer.Caches = chooser.Caches
	installer.AlsoBases = w.CachesOnDisk()
	installer.Force = o.Force
	installer.Borrowed = choice.Borrowed
	installer.Externals = func(p buildcache.Prefix) string { return choice.Mapped[p.Place()] }
	installer.Admit = func(missing []*tree.Item) error {
		if err := tree.CheckRoom(installer.Root, missing); err != nil && !o.Force {
			return fmt.Errorf("%w\nMake room, or name another tree with --root; --force tries anyway", err)
		}
		return nil
	}
	pace.Set(pace.Archives)
	if spack != nil {
		installation := spackstore.Installation{Store: spack, Installer: installer, DryRun: o.DryRun}
		results, err := intoSpack(ctx, installation, choice)
		return results, adviseForce(err)
	}
	results, err := intoTree(ctx, w, installer, choice, o.DryRun)
	return results, adviseForce(err)
}

func adviseForce(err error) error {
	if errors.Is(err, buildcache.ErrOtherInputs) {
		return fmt.Errorf("%w\nNothing was installed; --force installs anyway", err)
	}
	return err
}

// chooserFor returns what chooses entries for the tree that is to be filled, and that tree if it is Spack's.
func chooserFor(w *workspace.Workspace, o Options) (*tree.Chooser, *spackstore.Store, error) {
	chooser, err := NewChooser(w)
	if err != nil {
		return nil, nil, err
	}
	chooser.Force = o.Force
	chooser.Externals, err = localExternals(w.Config, o.Externals)
	if err != nil {
		return nil, nil, err
	}
	if o.SpackStore == "" {
		chooser.Root = w.Config.Root
		upstreams, err := w.Upstreams()
		if upstreams != nil {
			chooser.Borrow = upstreams.Borrow
		}
		return chooser, nil, err
	}
	if w.Options.Root != "" {
		return nil, nil, errors.New("--root and --spack-store each name a tree to install into; give one of them")
	}
	spack, err := spackstore.Open(o.SpackStore, w.Config, w.Progress())
	if err != nil {
		return nil, nil, err
	}
	chooser.Present, err = spack.Present()
	return chooser, spack, err
}

// choose finds the entries for this machine, or says all that stands in the way.
func choose(
	ctx context.Context, w *workspace.Workspace, chooser *tree.Chooser, args []string, o Options,
) (*tree.Choice, error) {
	if o.Build != nil {
		options := *o.Build
		options.NoUpstreams = o.SpackStore != ""
		roots, known, err := build.Specs(ctx, w, args, options)
		if err != nil {
			return nil, err
		}
		choice, err := chooser.Exactly(ctx, roots, known)
		return choice, withAdvice(err, o.Force)
	}
	specs, locked, err := plan.Wanted(w, args)
	if err != nil {
		return nil, err
	}
	var choice *tree.Choice
	if locked != nil {
		choice, err = chooser.Exactly(ctx, locked.Nodes(), nil)
	} else {
		choice, err = chooser.Newest(ctx, specs)
	}
	return choice, withAdvice(err, o.Force)
}

func withAdvice(err error, forced bool) error {
	if errors.Is(err, tree.ErrLacking) && !forced {
		err = fmt.Errorf("%w\n--external NAME=PREFIX says where an external is on this machine, "+
			"and --force installs anyway", err)
	}
	if errors.Is(err, splice.ErrMisfit) {
		err = fmt.Errorf("%w\nNothing was installed; --force installs anyway", err)
	}
	if _, missing := errors.AsType[*buildcache.MissingError](err); missing {
		err = fmt.Errorf("%w\n`rcache list` shows what is there, --cache names another cache, "+
			"and --build builds what is missing", err)
	}
	return err
}

func intoTree(
	ctx context.Context, w *workspace.Workspace, installer *tree.Installer, choice *tree.Choice, dryRun bool,
) ([]Result, error) {
	if dryRun {
		if err := installer.Plan(ctx, choice.Items); err != nil {
			return nil, err
		}
	} else {
		if err := installer.Install(ctx, choice.Items); err != nil {
			return nil, err
		}
		if err := updateViewsAndModules(ctx, w, choice.Roots); err != nil {
			return nil, err
		}
	}
	var asked []tree.Installed
	for _, root := range choice.Roots {
		if p, ok, _ := tree.At(installer.Prefix(buildcache.RefOf(root))); ok {
			asked = append(asked, p)
		}
	}
	warnIfMoved(w, asked)
	var results []Result
	for _, node := range tree.RunNodes(choice.Roots) {
		if ref := buildcache.RefOf(node); choice.Borrowed.Has(node) {
			results = append(results, Result{Ref: ref, Prefix: installer.Prefix(ref)})
		}
	}
	for _, item := range choice.Items {
		result := Result{Ref: item.Ref, Prefix: installer.Prefix(item.Ref)}
		if item.Fresh || dryRun && item.Missing() {
			result.Fresh = true
			result.Replaced = item.Replaced
			result.Cost = item.Cost()
		}
		results = append(results, result)
	}
	return results, nil
}

func intoSpack(ctx context.Context, in spackstore.Installation, choice *tree.Choice) ([]Result, error) {
	placed, err := in.Install(ctx, choice)
	if err != nil {
		return nil, err
	}
	costs := map[string]tree.Cost{}
	for _, item := range choice.Items {
		costs[item.Hash] = tree.CostOf(item.Entry)
	}
	var results []Result
	for _, n := range placed.Needed {
		result := Result{Ref: buildcache.RefOf(n), Prefix: placed.Prefixes[n.Hash], Fresh: placed.Lacks(n)}
		if result.Fresh {
			result.Cost = costs[n.Hash]
		}
		results = append(results, result)
	}
	return results, nil
}

func layoutOf(w *workspace.Workspace) tree.Layout {
	return tree.Layout{Root: w.Config.Root, Access: w.Config.Permissions}
}

func newInstaller(ctx context.Context, w *workspace.Workspace) *tree.Installer {
	return &tree.Installer{
		Layout:   layoutOf(w),
		Jobs:     w.Options.Jobs,
		Progress: w.Progress(),
		Compiler: localCompilers(ctx, w),
		Licenses: w.Config.LicenseDir,
	}
}
