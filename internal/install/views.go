package install

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"rcache/internal/config"
	"rcache/internal/install/modules"
	"rcache/internal/install/tree"
	"rcache/internal/install/view"
	"rcache/internal/workspace"
	"rcache/spec"
)

// A ViewResult is a view that is up to date.
type ViewResult struct {
	Root     string `json:"root"`
	Packages int    `json:"packages"`
	Changed  bool   `json:"changed"`
}

// View makes v hold the packages in args, or the roots of the environment.
func View(ctx context.Context, w *workspace.Workspace, v config.View, args []string) (ViewResult, error) {
	root, err := filepath.Abs(v.Root)
	if err != nil {
		return ViewResult{}, err
	}
	v.Root = root
	return tree.Steadily(func() (ViewResult, error) {
		roots, err := Select(w, args, false)
		if err != nil {
			return ViewResult{}, err
		}
		return makeView(ctx, viewMaker(w), v, roots)
	})
}

func viewMaker(w *workspace.Workspace) view.Maker {
	return view.Maker{Root: w.Config.Root, Access: layoutOf(w).Access, Progress: w.Progress()}
}

func makeView(ctx context.Context, maker view.Maker, v config.View, roots []tree.Installed) (ViewResult, error) {
	members, err := view.Members(v, roots)
	result := ViewResult{Root: v.Root, Packages: len(members)}
	if err == nil {
		result.Changed, err = maker.Make(ctx, v, members)
	}
	if err != nil {
		return result, fmt.Errorf("view %s: %w", v.Root, err)
	}
	return result, nil
}

// EnvironmentViews makes the views that spack.yaml asks for. All of the environment must be installed.
func EnvironmentViews(ctx context.Context, w *workspace.Workspace) ([]ViewResult, error) {
	views, err := w.Config.Views()
	if err != nil {
		return nil, err
	}
	if len(views) == 0 {
		return nil, errors.New("name the view's folder, or give with -e an environment whose spack.yaml has a view")
	}
	var results []ViewResult
	for _, v := range views {
		result, err := View(ctx, w, v, nil)
		if err != nil {
			return results, err
		}
		results = append(results, result)
	}
	return results, nil
}

// followTree makes one of the environment's views hold as much of it as is installed.
// justInstalled is nil after a removal.
func followTree(ctx context.Context, w *workspace.Workspace, v config.View, justInstalled []*spec.Node) error {
	maker := viewMaker(w)
	maker.MayEmpty = justInstalled == nil
	roots, err := environmentRoots(w, justInstalled, true)
	if err != nil {
		maker.Partial = true
		roots, err = environmentRoots(w, justInstalled, false)
	}
	if err != nil {
		return err
	}
	result, err := makeView(ctx, maker, v, roots)
	if err != nil {
		return err
	}
	if result.Changed {
		w.Progress().Printf("the view %s has %d packages", result.Root, result.Packages)
	}
	if !maker.Partial {
		return nil
	}
	// Another install may have added a root since, and changed the view just before this one did.
	now, err := environmentRoots(w, justInstalled, false)
	if err == nil && len(now) > len(roots) {
		return tree.ErrChanged
	}
	return err
}

// RefreshModules writes the modules of a set, for the environment or else the whole
// tree. Without kinds it writes those that the set enables, or else both.
func RefreshModules(
	ctx context.Context, w *workspace.Workspace, setName string, kinds []string,
) ([]*modules.Module, error) {
	return refreshModules(ctx, w, setName, kinds, nil)
}

func refreshModules(
	ctx context.Context, w *workspace.Workspace, setName string, kinds []string, justInstalled []*spec.Node,
) ([]*modules.Module, error) {
	set, err := w.Config.ModuleSet(setName)
	if err != nil || !tree.IsTree(w.Config.Root) {
		return nil, err
	}
	// Whoever refreshes last has seen every change to the tree. A user who cannot
	// write to the site's tree, and so cannot lock it, may still keep modules for it.
	lock, err := layoutOf(w).LockTask(ctx, "modules", w.Progress().Printf)
	if err == nil {
		defer lock.Release()
	} else if !errors.Is(err, fs.ErrPermission) && !errors.Is(err, syscall.EROFS) {
		return nil, err
	}
	updates, err := tree.Steadily(func() ([]*modules.Update, error) {
		return prepareModules(ctx, w, set, kindsOf(set, kinds), justInstalled)
	})
	if err != nil {
		return nil, err
	}
	var all []*modules.Module
	for _, update := range updates {
		if lock != nil {
			if err := lock.Check(); err != nil {
				return all, err
			}
		}
		if err := update.Apply(ctx); err != nil {
			return all, err
		}
		all = append(all, update.Modules...)
	}
	return all, nil
}

// kindsOf returns the kinds of module that were asked for, or else those that a set enables, or else both.
func kindsOf(set *config.ModuleSet, asked []string) []string {
	switch {
	case len(asked) > 0:
		return asked
	case len(set.Enable) > 0:
		return set.Enable
	}
	return []string{config.Tcl, config.Lmod}
}

func lackOfView(name string) error {
	return fmt.Errorf("use_view of modules.yaml needs an environment (-e) with the view %q", name)
}

// prepareModules works out the update of every kind, so that a refusal comes before the first change.
func prepareModules(
	ctx context.Context, w *workspace.Workspace, set *config.ModuleSet, kinds []string, justInstalled []*spec.Node,
) ([]*modules.Update, error) {
	installed, err := tree.Find(w.Config.Root, &spec.Spec{})
	if err != nil {
		return nil, err
	}
	packages := installed
	if w.Config.Environment != nil {
		if packages, err = environmentRoots(w, justInstalled, false); err != nil {
			return nil, err
		}
	}
	inView, err := viewPlaces(w, set.UseView, packages)
	if err != nil {
		return nil, err
	}
	var updates []*modules.Update
	for _, kind := range kinds {
		g := modules.Generator{
			Kind: kind, Set: set, Layout: layoutOf(w),
			Providers: w.Config.Solver.Providers, InView: inView, Progress: w.Progress(),
		}
		update, err := g.Prepare(ctx, packages, installed)
		if err != nil {
			return nil, err
		}
		updates = append(updates, update)
	}
	return updates, nil
}

// viewPlaces returns nil if name is "".
func viewPlaces(w *workspace.Workspace, name string, roots []tree.Installed) (*strings.Replacer, error) {
	if name == "" {
		return nil, nil
	}
	views, err := w.Config.Views()
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(views, func(v config.View) bool { return v.Name == name })
	if i < 0 {
		return nil, lackOfView(name)
	}
	members, err := view.Members(views[i], roots)
	var pairs []string
	for _, m := range members {
		pairs = append(pairs, m.Prefix, filepath.Join(views[i].Root, m.Folder))
	}
	return strings.NewReplacer(pairs...), err
}

// updateViewsAndModules brings the environment's views, and the enabled modules, up to date.
// justInstalled is nil after a removal.
func updateViewsAndModules(ctx context.Context, w *workspace.Workspace, justInstalled []*spec.Node) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("the install tree is as asked, but its views and modules are not: %w", err)
		}
	}()
	views, err := w.Config.Views()
	if err != nil {
		return err
	}
	for _, v := range views {
		_, err := tree.Steadily(func() (struct{}, error) { return struct{}{}, followTree(ctx, w, v, justInstalled) })
		if err != nil {
			return err
		}
	}
	for _, set := range w.Config.EnabledModuleSets() {
		if _, err := refreshModules(ctx, w, set, nil, justInstalled); err != nil {
			return err
		}
	}
	return nil
}
