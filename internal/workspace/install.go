package workspace

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"rcache/buildcache"
	"rcache/internal/store"
	"rcache/spec"
)

// An InstallResult is one package in the install tree.
type InstallResult struct {
	buildcache.Ref
	Prefix string `json:"prefix"`
	Fresh  bool   `json:"fresh"` // false if it was there already
}

// Install installs the specs in args, or the environment, with all that they
// need to run. It reads recipes only if build is given.
func (w *Workspace) Install(ctx context.Context, args []string, build *BuildOptions) ([]InstallResult, error) {
	installer := store.Installer{Layout: store.Layout{Root: w.Config.Root}, Jobs: w.Options.Jobs, Progress: w.Progress()}
	installer.Compiler = func(pkg, language string) string { return w.localCompiler(ctx, pkg, language) }
	if err := installer.Check(); err != nil {
		return nil, err
	}
	caches, err := w.Caches()
	if err != nil {
		return nil, err
	}
	var roots []*spec.Node
	var known map[string]*buildcache.Entry
	if build != nil {
		roots, known, err = w.Build(ctx, args, *build)
	} else {
		roots, known, err = w.choose(ctx, caches, args)
	}
	var items []*store.Item
	if err == nil {
		items, err = store.Closure(ctx, caches, roots, known)
	}
	if _, missing := errors.AsType[*buildcache.MissingError](err); missing {
		return nil, fmt.Errorf("%w\n`rcache list` shows what is there, --cache names another cache, and --build builds what is missing", err)
	}
	if err != nil {
		return nil, err
	}
	paceCollector(archiveGCPercent)
	if err := installer.Install(ctx, items); err != nil {
		return nil, err
	}
	results := make([]InstallResult, len(items))
	for i, item := range items {
		results[i] = InstallResult{item.Ref, installer.Prefix(item.Ref), item.Fresh}
	}
	return results, nil
}

// choose takes from the environment's lock if there is one, and otherwise from the caches.
func (w *Workspace) choose(ctx context.Context, caches buildcache.Set, args []string) ([]*spec.Node, map[string]*buildcache.Entry, error) {
	specs, err := spec.ParseArgs(args)
	if err != nil {
		return nil, nil, err
	}
	lock, err := w.Lock()
	if err != nil {
		return nil, nil, err
	}
	if env := w.Config.Environment; env != nil && len(specs) == 0 {
		if specs = env.Specs; lock != nil {
			return lock.Nodes(), nil, checkLockCovers(lock, specs, env.Lock)
		}
	}
	if len(specs) == 0 {
		return nil, nil, errors.New("name the packages to install, or give an environment with -e")
	}
	if lock != nil {
		roots, err := w.inLock(lock, specs)
		return roots, nil, err
	}
	if i := slices.IndexFunc(specs, func(s *spec.Spec) bool { return s.Name == "" && s.Hash == "" }); i >= 0 {
		return nil, nil, fmt.Errorf("%q names no package; start it with a name or a /hash", specs[i])
	}
	return store.Choose(ctx, caches, specs, w.Arch().Platform)
}

// checkLockCovers keeps an install from passing over what was added to spack.yaml after it was locked.
func checkLockCovers(lock *spec.Lock, specs []*spec.Spec, path string) error {
	for _, want := range specs {
		if findRoot(lock, want, "") == nil {
			return fmt.Errorf("%s has no root for %s; run `rcache resolve -e %s` first", path, want, filepath.Dir(path))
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
func (w *Workspace) Location(args []string) (store.Installed, error) {
	want, err := oneSpec(args)
	if err != nil {
		return store.Installed{}, err
	}
	found, err := store.Find(w.Config.Root, want)
	if err != nil {
		return store.Installed{}, err
	}
	lock, err := w.Lock()
	if err != nil {
		return store.Installed{}, err
	}
	if lock != nil {
		locked := spec.PostOrder(spec.AllTypes, lock.Nodes()...)
		found = slices.DeleteFunc(found, func(i store.Installed) bool {
			return !slices.ContainsFunc(locked, func(n *spec.Node) bool { return n.Hash == i.Node.Hash })
		})
	}
	switch len(found) {
	case 0:
		return store.Installed{}, fmt.Errorf("%s is not installed in %s; install it, or name another tree with --root", want, w.Config.Root)
	case 1:
		return found[0], nil
	}
	var choices strings.Builder
	for _, i := range found {
		fmt.Fprintf(&choices, "\n  /%.7s %s", i.Node.Hash, i.Node)
	}
	return store.Installed{}, fmt.Errorf("%s matches %d installed packages; add a version, a variant or a hash:%s", want, len(found), &choices)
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

// List returns the entries of the caches that satisfy any spec in args, or all.
func (w *Workspace) List(ctx context.Context, args []string) ([]buildcache.Listed, error) {
	specs, err := spec.ParseArgs(args)
	if err != nil {
		return nil, err
	}
	caches, err := w.Caches()
	if err != nil {
		return nil, err
	}
	if len(specs) == 0 {
		return caches.List(ctx, nil)
	}
	var all []buildcache.Listed
	for _, want := range specs {
		listed, err := caches.Search(ctx, want)
		if err != nil {
			return nil, err
		}
		all = append(all, listed...)
	}
	return all, nil
}
