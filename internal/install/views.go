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
	roots, err := Select(w, args, false)
	if err != nil {
		return ViewResult{}, err
	}
	if v.Root, err = filepath.Abs(v.Root); err != nil {
		return ViewResult{}, err
	}
	return makeView(ctx, w, v, roots)
}

func makeView(ctx context.Context, w *workspace.Workspace, v config.View, roots []tree.Installed) (ViewResult, error) {
	members, err := view.Members(v, roots)
	result := ViewResult{Root: v.Root, Packages: len(members)}
	if err == nil {
		result.Changed, err = view.Maker{Access: layoutOf(w).Access, Progress: w.Progress()}.Make(ctx, v, members)
	}
	if err != nil {
		return result, fmt.Errorf("view %s: %w", v.Root, err)
	}
	return result, nil
}

// EnvironmentViews makes the views that spack.yaml asks for.
func EnvironmentViews(ctx context.Context, w *workspace.Workspace) ([]ViewResult, error) {
	results, err := environmentViews(ctx, w, nil)
	if err == nil && len(results) == 0 {
		err = errors.New("name the view's folder, or give with -e an environment whose spack.yaml has a view")
	}
	return results, err
}

func environmentViews(ctx context.Context, w *workspace.Workspace, preferred []*spec.Node) (results []ViewResult, err error) {
	views, err := w.Config.Views()
	if err != nil || len(views) == 0 {
		return nil, err
	}
	roots, err := environmentRoots(w, preferred, false)
	if err != nil {
		return nil, err
	}
	for _, v := range views {
		result, err := makeView(ctx, w, v, roots)
		if err != nil {
			return results, err
		}
		results = append(results, result)
	}
	return results, nil
}

// RefreshModules writes the modules of a set, for the environment or else the whole
// tree. Without kinds it writes those that the set enables, or else both.
func RefreshModules(ctx context.Context, w *workspace.Workspace, setName string, kinds []string) ([]*modules.Module, error) {
	return refreshModules(ctx, w, setName, kinds, nil)
}

func refreshModules(ctx context.Context, w *workspace.Workspace, setName string, kinds []string, preferred []*spec.Node) (all []*modules.Module, err error) {
	set, err := w.Config.ModuleSet(setName)
	if err != nil || !tree.IsTree(w.Config.Root) {
		return nil, err
	}
	for _, fallback := range [][]string{set.Enable, {config.Tcl, config.Lmod}} {
		if len(kinds) == 0 {
			kinds = fallback
		}
	}
	// Whoever refreshes last has seen every change to the tree.
	lock, err := layoutOf(w).LockTask(ctx, "modules", w.Progress().Printf)
	if err == nil {
		defer lock.Release()
	} else if !errors.Is(err, fs.ErrPermission) && !errors.Is(err, syscall.EROFS) { // a user may keep modules for the site's tree
		return nil, err
	}
	installed, err := tree.Find(w.Config.Root, &spec.Spec{})
	packages := installed
	if err == nil && w.Config.Environment != nil {
		packages, err = environmentRoots(w, preferred, false)
	}
	if err != nil {
		return nil, err
	}
	inView, err := viewPlaces(w, set.UseView, packages)
	if err != nil {
		return nil, err
	}
	for _, kind := range kinds {
		g := modules.Generator{Kind: kind, Set: set, Layout: layoutOf(w), Providers: w.Config.Solver.Providers, InView: inView, Progress: w.Progress()}
		written, err := g.Refresh(ctx, packages, installed)
		if err != nil {
			return all, err
		}
		all = append(all, written...)
	}
	return all, nil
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
		return nil, fmt.Errorf("use_view of modules.yaml needs an environment (-e) with the view %q", name)
	}
	members, err := view.Members(views[i], roots)
	var pairs []string
	for _, m := range members {
		pairs = append(pairs, m.Prefix, filepath.Join(views[i].Root, m.Folder))
	}
	return strings.NewReplacer(pairs...), err
}

// updateViewsAndModules brings the environment's views, and the enabled modules, up to date. roots were just installed.
func updateViewsAndModules(ctx context.Context, w *workspace.Workspace, roots []*spec.Node) error {
	views, err := environmentViews(ctx, w, roots)
	for _, v := range views {
		if v.Changed {
			w.Progress().Printf("the view %s has %d packages", v.Root, v.Packages)
		}
	}
	for _, set := range w.Config.EnabledModuleSets() {
		if err == nil {
			_, err = refreshModules(ctx, w, set, nil, roots)
		}
	}
	if err != nil {
		return fmt.Errorf("the install tree is as asked, but its views and modules are not: %w", err)
	}
	return nil
}
