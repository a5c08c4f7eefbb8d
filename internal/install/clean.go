package install

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"rcache/internal/build"
	"rcache/internal/build/stage"
	"rcache/internal/install/tree"
	"rcache/internal/workspace"
)

// CleanOptions say what to remove beside the leftovers of commands.
type CleanOptions struct {
	Downloads, Logs bool
	BuildRoot       bool // the dependencies that were installed for builds
	DryRun          bool
}

// Clean removes what killed commands and failed builds left, and returns the paths.
func Clean(ctx context.Context, w *workspace.Workspace, o CleanOptions) ([]string, error) {
	// A dry run comes first, so that whatever cannot be read stops the command before it deletes.
	trial := o
	trial.DryRun = true
	doomed, err := clean(ctx, w, trial)
	if err != nil {
		return nil, fmt.Errorf("nothing was cleaned: %w", err)
	}
	if o.DryRun {
		return doomed, nil
	}
	return clean(ctx, w, o)
}

// clean goes on after a failure in one place, such as a site's tree that this user may only read.
func clean(ctx context.Context, w *workspace.Workspace, o CleanOptions) (removed []string, err error) {
	places := build.PlacesOf(w)
	buildTrees := buildTreesOf(w, places, o.DryRun)
	if o.Downloads || o.Logs || o.BuildRoot {
		if err := checkNoBuildRuns(buildTrees); err != nil {
			return nil, err
		}
	}
	var faults []error
	note := func(paths []string, err error) {
		removed = append(removed, paths...)
		faults = append(faults, err)
	}
	note(newRemover(w, o.DryRun).Clean(ctx))
	for _, remover := range buildTrees {
		note(remover.Clean(ctx))
	}
	for _, dir := range places.Staged() {
		note(removeStage(dir, buildTrees, o.DryRun))
	}
	if o.Downloads {
		note(downloadFiles.remove(w.Home.Downloads, o.DryRun))
		note(indexFiles.remove(w.Home.Index, o.DryRun))
	}
	if o.Logs {
		note(logFiles.remove(w.Home.Logs, o.DryRun))
	}
	if o.BuildRoot {
		for _, remover := range buildTrees {
			note(emptyTree(ctx, remover))
		}
	}
	return removed, errors.Join(faults...)
}

func buildTreesOf(w *workspace.Workspace, places build.Places, dryRun bool) []*tree.Remover {
	var removers []*tree.Remover
	for _, root := range places.Trees() {
		layout := tree.Layout{Root: root}
		removers = append(removers, &tree.Remover{Layout: layout, Progress: w.Progress(), DryRun: dryRun})
	}
	return removers
}

func checkNoBuildRuns(buildTrees []*tree.Remover) error {
	for _, remover := range buildTrees {
		busy, err := remover.IsBusy()
		if err != nil {
			return err
		}
		if busy {
			return errors.New("a build is running in this home, and needs its downloads, logs and dependencies; " +
				"clean those when it has ended")
		}
	}
	return nil
}

// removeStage holds the package's lock, so that no build is using the stage or starts to.
func removeStage(dir string, buildTrees []*tree.Remover, dryRun bool) ([]string, error) {
	folder := filepath.Base(dir)
	if !tree.IsPackageFolder(folder) {
		return nil, nil
	}
	for _, remover := range buildTrees {
		held, err := remover.TryLock(folder)
		if held == nil {
			return nil, err
		}
		defer held.Release()
	}
	if !dryRun {
		if err := stage.Remove(dir); err != nil {
			return nil, err
		}
	}
	return []string{dir}, nil
}

func emptyTree(ctx context.Context, remover *tree.Remover) (prefixes []string, err error) {
	gone, err := remover.Empty(ctx)
	for _, p := range gone {
		prefixes = append(prefixes, p.Prefix)
	}
	return prefixes, err
}
