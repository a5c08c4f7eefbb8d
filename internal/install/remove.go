package install

import (
	"context"
	"errors"
	"slices"

	"rcache/internal/install/tree"
	"rcache/internal/plan"
	"rcache/internal/workspace"
	"rcache/spec"
)

func newRemover(w *workspace.Workspace, dryRun bool) *tree.Remover {
	return &tree.Remover{Layout: layoutOf(w), Progress: w.Progress(), DryRun: dryRun}
}

// UninstallOptions say what an uninstall takes beside the packages that are named.
type UninstallOptions struct {
	All        bool // every package that matches; without a spec, every package
	Dependents bool // what needs them
	DryRun     bool
}

// Uninstall removes packages, and returns those that are gone even if it fails.
func Uninstall(
	ctx context.Context, w *workspace.Workspace, args []string, o UninstallOptions,
) ([]tree.Installed, error) {
	return remove(ctx, w, o.DryRun, func(remover *tree.Remover) ([]tree.Installed, error) {
		packages, err := selectOwn(w, args, o.All)
		if err != nil {
			return nil, err
		}
		return remover.Uninstall(ctx, packages, o.Dependents)
	})
}

// Collect removes the packages that neither an explicit one nor the environment needs.
func Collect(ctx context.Context, w *workspace.Workspace, dryRun bool) ([]tree.Installed, error) {
	keep, err := neededByEnvironment(w)
	if err != nil {
		return nil, err
	}
	return remove(ctx, w, dryRun, func(remover *tree.Remover) ([]tree.Installed, error) {
		return remover.Collect(ctx, keep)
	})
}

// neededByEnvironment returns the roots of the environment's lock, and whatever is installed
// that matches a spec of the environment which is not locked.
func neededByEnvironment(w *workspace.Workspace) ([]*spec.Node, error) {
	if w.Config.Environment == nil {
		return nil, nil
	}
	lock, err := plan.EnvironmentLock(w)
	if err != nil {
		return nil, err
	}
	var locked, needed []*spec.Node
	if lock != nil {
		locked = lock.Nodes()
	}
	for _, want := range w.Config.Environment.Specs {
		if slices.ContainsFunc(locked, func(n *spec.Node) bool { return n.Satisfies(want) }) {
			continue
		}
		found, err := tree.Find(w.Config.Root, want)
		if err != nil {
			return nil, err
		}
		for _, p := range found {
			needed = append(needed, p.Node)
		}
	}
	return append(needed, locked...), nil
}

// remove first finishes what a killed command began, and afterwards brings views and modules up to date.
func remove(
	ctx context.Context, w *workspace.Workspace, dryRun bool, do func(*tree.Remover) ([]tree.Installed, error),
) ([]tree.Installed, error) {
	remover := newRemover(w, dryRun)
	if dryRun {
		return do(remover)
	}
	recovered, err := remover.Recover(ctx, w.Progress())
	if err != nil {
		return nil, err
	}
	removed, err := do(remover)
	if len(removed) == 0 && !recovered {
		return nil, err
	}
	updateErr := updateViewsAndModules(ctx, w, nil)
	return removed, errors.Join(err, updateErr)
}

// Mark says whether the packages in args were asked for, which keeps them from Collect.
func Mark(ctx context.Context, w *workspace.Workspace, args []string, explicit bool) error {
	packages, err := selectOwn(w, args, false)
	if err != nil {
		return err
	}
	return newRemover(w, false).Mark(ctx, packages, explicit)
}
