package install

import (
	"context"
	"errors"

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
func Uninstall(ctx context.Context, w *workspace.Workspace, args []string, o UninstallOptions) ([]tree.Installed, error) {
	var packages []tree.Installed
	var err error
	if o.All && len(args) == 0 && w.Config.Environment == nil {
		packages, err = Find(w, nil)
	} else {
		packages, err = Select(w, args, o.All)
	}
	if err != nil {
		return nil, err
	}
	removed, err := newRemover(w, o.DryRun).Uninstall(ctx, packages, o.Dependents)
	return removed, errors.Join(err, afterRemoval(ctx, w, removed, o.DryRun))
}

// Collect removes the packages that neither an explicit one nor the environment's lock needs.
func Collect(ctx context.Context, w *workspace.Workspace, dryRun bool) ([]tree.Installed, error) {
	lock, err := plan.EnvironmentLock(w)
	if err != nil {
		return nil, err
	}
	var keep []*spec.Node
	if lock != nil {
		keep = lock.Nodes()
	}
	removed, err := newRemover(w, dryRun).Collect(ctx, keep)
	return removed, errors.Join(err, afterRemoval(ctx, w, removed, dryRun))
}

func afterRemoval(ctx context.Context, w *workspace.Workspace, removed []tree.Installed, dryRun bool) error {
	if dryRun || len(removed) == 0 {
		return nil
	}
	return updateViewsAndModules(ctx, w, nil)
}

// Mark says whether the packages in args were asked for, which keeps them from Collect.
func Mark(ctx context.Context, w *workspace.Workspace, args []string, explicit bool) error {
	packages, err := Select(w, args, false)
	if err != nil {
		return err
	}
	return newRemover(w, false).Mark(ctx, packages, explicit)
}
