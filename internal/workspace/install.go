package workspace

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"rcache/buildcache"
	"rcache/internal/host/pace"
	"rcache/internal/install/spackstore"
	"rcache/internal/install/tree"
	"rcache/spec"
)

// InstallOptions adjust an install.
type InstallOptions struct {
	Build     *BuildOptions // if set, recipes are read, and what is missing is built
	DryRun    bool
	Force     bool     // go on although the machine seems to lack symbol versions, externals or room
	Externals []string // each NAME=PREFIX

	SpackStore string // Spack's install tree, to fill that instead of rcache's
}

// An InstallResult is one package in the install tree.
type InstallResult struct {
	buildcache.Ref
	Prefix    string `json:"prefix"`
	Fresh     bool   `json:"fresh"` // false if it was there already
	tree.Cost        // zero unless it is fresh
}

// Install installs the specs in args, or the environment, with all that they need to run.
func (w *Workspace) Install(ctx context.Context, args []string, o InstallOptions) ([]InstallResult, error) {
	if o.DryRun && o.Build != nil {
		return nil, errors.New("--dry-run and --build contradict each other; `rcache ci plan` says what would be built")
	}
	installer := w.installer(ctx)
	if err := installer.Check(); err != nil {
		return nil, err
	}
	chooser, err := w.chooser()
	if err != nil {
		return nil, err
	}
	choice, err := w.chooseToInstall(ctx, chooser, args, o)
	if err != nil {
		return nil, err
	}
	installer.Caches = chooser.Caches
	installer.Externals = func(p buildcache.Prefix) string { return choice.Mapped[p.Path] }
	installer.Admit = func(missing []*tree.Item) error {
		if err := tree.CheckRoom(installer.Root, missing); err != nil && !o.Force {
			return fmt.Errorf("%w\nMake room, or name another tree with --root; --force tries anyway", err)
		}
		return nil
	}
	pace.Set(pace.Archives)
	if o.SpackStore != "" {
		return w.installIntoSpack(ctx, o.SpackStore, spackstore.Installation{Installer: installer, DryRun: o.DryRun}, choice)
	}
	if o.DryRun {
		err = installer.Plan(ctx, choice.Items)
	} else if err = installer.Install(ctx, choice.Items); err == nil {
		err = w.afterInstall(ctx, choice.Roots)
	}
	if err != nil {
		return nil, err
	}
	var asked []tree.Installed
	for _, root := range choice.Roots {
		if p, ok, _ := tree.At(installer.Prefix(buildcache.RefOf(root))); ok {
			asked = append(asked, p)
		}
	}
	w.warnIfMoved(asked)
	results := make([]InstallResult, len(choice.Items))
	for i, item := range choice.Items {
		results[i] = InstallResult{Ref: item.Ref, Prefix: installer.Prefix(item.Ref), Fresh: item.Fresh || o.DryRun && item.Missing()}
		if results[i].Fresh {
			results[i].Cost = tree.CostOf(item.Entry)
		}
	}
	return results, nil
}

// chooseToInstall finds the entries for this machine, or says all that stands in the way.
func (w *Workspace) chooseToInstall(ctx context.Context, chooser *tree.Chooser, args []string, o InstallOptions) (*tree.Choice, error) {
	externals, err := w.localExternals(o.Externals)
	if err != nil {
		return nil, err
	}
	chooser.Root, chooser.Externals, chooser.Force = w.Config.Root, externals, o.Force
	if o.SpackStore != "" {
		if err := w.chooseForSpack(chooser, o.SpackStore); err != nil {
			return nil, err
		}
	}
	var choice *tree.Choice
	if o.Build != nil {
		roots, known, buildErr := w.Build(ctx, args, *o.Build)
		if buildErr != nil {
			return nil, buildErr
		}
		choice, err = chooser.Exactly(ctx, roots, known)
	} else {
		choice, err = w.choose(ctx, chooser, args)
	}
	if errors.Is(err, tree.ErrLacking) && !o.Force {
		err = fmt.Errorf("%w\n--external NAME=PREFIX says where an external is on this machine, and --force installs anyway", err)
	}
	if _, missing := errors.AsType[*buildcache.MissingError](err); missing {
		err = fmt.Errorf("%w\n`rcache list` shows what is there, --cache names another cache, and --build builds what is missing", err)
	}
	return choice, err
}

// choose takes from the environment's lock if there is one, and otherwise from the caches.
func (w *Workspace) choose(ctx context.Context, chooser *tree.Chooser, args []string) (*tree.Choice, error) {
	specs, locked, err := w.wanted(args)
	switch {
	case err != nil:
		return nil, err
	case locked != nil:
		return chooser.Exactly(ctx, locked.Nodes(), nil)
	}
	return chooser.Newest(ctx, specs)
}

// wanted returns the specs in args or the environment, or else their roots in the environment's lock.
func (w *Workspace) wanted(args []string) ([]*spec.Spec, *spec.Lock, error) {
	specs, err := w.parseSpecs(args)
	if err != nil {
		return nil, nil, err
	}
	lock, err := w.Lock()
	if err != nil {
		return nil, nil, err
	}
	if env := w.Config.Environment; env != nil && len(specs) == 0 {
		if specs = env.Specs; lock != nil {
			return nil, lock, w.checkLockCovers(lock)
		} else if len(specs) == 0 {
			return nil, nil, fmt.Errorf("the environment %s has no specs", w.Options.Environment)
		}
	}
	if len(specs) == 0 {
		return nil, nil, errors.New("name the packages to install, or give an environment with -e")
	}
	if lock != nil {
		nodes, err := w.inLock(lock, specs)
		part := &spec.Lock{}
		for _, n := range nodes {
			part.Roots = append(part.Roots, spec.Root{Spec: &spec.Spec{Name: n.Name, Hash: n.Hash}, Node: n})
		}
		return nil, part, err
	}
	if i := slices.IndexFunc(specs, func(s *spec.Spec) bool { return s.Name == "" && s.Hash == "" }); i >= 0 {
		return nil, nil, fmt.Errorf("%q names no package; start it with a name or a /hash", specs[i])
	}
	return specs, nil, nil
}

// checkLockCovers keeps an install from passing over what was added to spack.yaml after it was locked.
func (w *Workspace) checkLockCovers(lock *spec.Lock) error {
	env := w.Config.Environment
	for _, want := range w.manifestRoots() {
		if findRoot(lock, want) == nil {
			return fmt.Errorf("%s has no root for %s; run `rcache resolve -e %s` first", env.Lock, want.Spec, filepath.Dir(env.Lock))
		}
	}
	return nil
}

func (w *Workspace) inLock(lock *spec.Lock, specs []*spec.Spec) (found []*spec.Node, err error) {
	nodes := spec.PostOrder(spec.AllTypes, lock.Nodes()...)
	for _, want := range specs {
		before := len(found)
		for _, node := range nodes {
			if node.Satisfies(want) {
				found = append(found, node)
			}
		}
		if len(found) == before {
			return nil, fmt.Errorf("%s has no %s", w.Config.Environment.Lock, want)
		}
	}
	return found, nil
}

// Location returns the one installed package that args describe. With an
// environment, only the packages of its lock count.
func (w *Workspace) Location(args []string) (tree.Installed, error) {
	if _, err := oneSpec(args); err != nil {
		return tree.Installed{}, err
	}
	found, err := w.Select(args, false)
	if err != nil {
		return tree.Installed{}, err
	}
	return found[0], nil
}

func oneSpec(args []string) (*spec.Spec, error) {
	specs, err := spec.ParseArgs(args)
	if err != nil {
		return nil, err
	}
	if len(specs) != 1 {
		return nil, fmt.Errorf("%q is %d specs; give one", strings.Join(args, " "), len(specs))
	}
	return specs[0], nil
}
