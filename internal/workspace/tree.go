package workspace

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"rcache/internal/install/tree"
	"rcache/spec"
)

func (w *Workspace) layout() tree.Layout {
	layout := tree.Layout{Root: w.Config.Root, Access: tree.Access{}}
	for name, p := range w.Config.Permissions {
		layout.Access[name] = tree.Permissions(p)
	}
	return layout
}

func (w *Workspace) installer(ctx context.Context) *tree.Installer {
	return &tree.Installer{
		Layout: w.layout(), Jobs: w.Options.Jobs, Progress: w.Progress(),
		Compiler: func(pkg, language string) string { return w.localCompiler(ctx, pkg, language) },
	}
}

// Remover returns what takes packages out of the tree.
func (w *Workspace) Remover(dryRun bool) *tree.Remover {
	return &tree.Remover{Layout: w.layout(), Progress: w.Progress(), DryRun: dryRun}
}

// matching returns the installed packages that satisfy want. With a locked environment, only its own count.
func (w *Workspace) matching(want *spec.Spec) ([]tree.Installed, error) {
	found, err := tree.Find(w.Config.Root, want)
	if err != nil {
		return nil, err
	}
	lock, err := once(w, w.Lock)
	if lock == nil {
		return found, err
	}
	locked := map[string]bool{}
	for _, node := range spec.PostOrder(spec.AllTypes, lock.Nodes()...) {
		locked[node.Hash] = true
	}
	return slices.DeleteFunc(found, func(i tree.Installed) bool { return !locked[i.Node.Hash] }), nil
}

// Installed returns the packages that match any spec in args, or all.
func (w *Workspace) Installed(args []string) ([]tree.Installed, error) {
	if len(args) == 0 {
		return w.matching(&spec.Spec{})
	}
	return w.Select(args, true)
}

// Select returns the installed package that each spec in args describes, or with several
// all that match. Without specs it returns the roots of the environment.
func (w *Workspace) Select(args []string, several bool) ([]tree.Installed, error) {
	specs, err := w.parseSpecs(args)
	if err != nil {
		return nil, err
	}
	if len(specs) == 0 {
		return w.environmentRoots(nil, true)
	}
	var selected []tree.Installed
	seen := map[string]bool{}
	for _, want := range specs {
		found, err := w.matching(want)
		switch {
		case err != nil:
			return nil, err
		case len(found) == 0:
			return nil, w.notInstalled(want)
		case len(found) > 1 && !several:
			var choices strings.Builder
			for _, i := range found {
				fmt.Fprintf(&choices, "\n  /%.7s %s", i.Node.Hash, i.Node)
			}
			return nil, fmt.Errorf("%s matches %d installed packages; add a version, a variant or a hash:%s", want, len(found), &choices)
		}
		for _, p := range found {
			if !seen[p.Prefix] {
				seen[p.Prefix], selected = true, append(selected, p)
			}
		}
	}
	return selected, nil
}

func (w *Workspace) notInstalled(what fmt.Stringer) error {
	return fmt.Errorf("%s is not installed in %s; install it, or name another tree with --root", what, w.Config.Root)
}

// environmentRoots returns the installed roots of the environment, and if complete fails unless all are.
// Without a lock, each spec takes one of preferred, or else its highest installed version.
func (w *Workspace) environmentRoots(preferred []*spec.Node, complete bool) ([]tree.Installed, error) {
	if w.Config.Environment == nil {
		return nil, errors.New("name the packages, or give an environment with -e")
	}
	lock, err := w.Lock()
	if err != nil {
		return nil, err
	}
	var nodes []*spec.Node
	if lock != nil {
		nodes = lock.Nodes()
	} else if nodes, err = w.unlockedRoots(preferred, complete); err != nil {
		return nil, err
	}
	var roots []tree.Installed
	for _, node := range nodes {
		p, ok, err := tree.Lookup(w.Config.Root, node)
		switch {
		case err != nil:
			return nil, err
		case ok:
			roots = append(roots, p)
		case complete && node.External == nil:
			return nil, w.notInstalled(node)
		}
	}
	return roots, nil
}

func (w *Workspace) unlockedRoots(preferred []*spec.Node, complete bool) (nodes []*spec.Node, err error) {
	for _, want := range w.Config.Environment.Specs {
		if i := slices.IndexFunc(preferred, func(n *spec.Node) bool { return n.Satisfies(want) }); i >= 0 {
			nodes = append(nodes, preferred[i])
			continue
		}
		found, err := tree.Find(w.Config.Root, want)
		switch {
		case err != nil:
			return nil, err
		case len(found) > 0:
			nodes = append(nodes, found[len(found)-1].Node)
		case complete:
			return nil, w.notInstalled(want)
		}
	}
	return nodes, nil
}

// Uninstall removes packages, and returns those that are gone even if it fails.
func (w *Workspace) Uninstall(ctx context.Context, args []string, all, dependents, dryRun bool) ([]tree.Installed, error) {
	var packages []tree.Installed
	var err error
	if all && len(args) == 0 && w.Config.Environment == nil {
		packages, err = w.Installed(nil)
	} else {
		packages, err = w.Select(args, all)
	}
	if err != nil {
		return nil, err
	}
	removed, err := w.Remover(dryRun).Uninstall(ctx, packages, dependents)
	return removed, errors.Join(err, w.afterRemoval(ctx, removed, dryRun))
}

// Collect removes the packages that neither an explicit one nor the environment's lock needs.
func (w *Workspace) Collect(ctx context.Context, dryRun bool) ([]tree.Installed, error) {
	lock, err := w.Lock()
	if err != nil {
		return nil, err
	}
	var keep []*spec.Node
	if lock != nil {
		keep = lock.Nodes()
	}
	removed, err := w.Remover(dryRun).Collect(ctx, keep)
	return removed, errors.Join(err, w.afterRemoval(ctx, removed, dryRun))
}

func (w *Workspace) afterRemoval(ctx context.Context, removed []tree.Installed, dryRun bool) error {
	if dryRun || len(removed) == 0 {
		return nil
	}
	return w.afterInstall(ctx, nil)
}

// afterInstall brings the environment's views, and the enabled modules, up to date. roots were just installed.
func (w *Workspace) afterInstall(ctx context.Context, roots []*spec.Node) error {
	views, err := w.environmentViews(ctx, roots)
	for _, v := range views {
		if v.Changed {
			w.Progress().Printf("the view %s has %d packages", v.Root, v.Packages)
		}
	}
	for _, set := range w.Config.EnabledModuleSets() {
		if err == nil {
			_, err = w.refreshModules(ctx, set, nil, roots)
		}
	}
	if err != nil {
		return fmt.Errorf("the install tree is as asked, but its views and modules are not: %w", err)
	}
	return nil
}

// VerifyTree checks the packages under root that match the specs in args, or all, and all
// that they need. With repair it installs again, from the caches, those that fail.
func (w *Workspace) VerifyTree(ctx context.Context, root string, args []string, repair bool) ([]tree.Finding, error) {
	specs, err := w.parseSpecs(args)
	if err != nil {
		return nil, err
	}
	if root, err = filepath.Abs(root); err != nil {
		return nil, err
	}
	if root != w.Config.Root { // the tree's own rcache.yaml has a say
		options := w.Options
		options.Root = root
		if w, err = Open(ctx, options); err != nil {
			return nil, err
		}
		defer w.Progress().Close()
	}
	if !tree.IsTree(root) {
		return nil, fmt.Errorf("%s is not an install tree: nothing was ever installed there", root)
	}
	v := tree.Verifier{Installer: w.installer(ctx)}
	if v.Trust, err = w.InstalledCheck(); err != nil {
		return nil, err
	}
	if v.Caches, err = w.Caches(); err != nil {
		return nil, err
	}
	if repair {
		return v.Repair(ctx, specs)
	}
	return v.Verify(ctx, specs)
}
