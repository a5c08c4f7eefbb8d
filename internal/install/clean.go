package install

import (
	"context"
	"errors"
	"path/filepath"
	"slices"

	"rcache/internal/build"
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
	remover := newRemover(w, o.DryRun)
	removed, err := remover.Clean(ctx)
	places := build.PlacesOf(w)
	stages := places.Staged() // listed first: whoever made one of them holds its lock by now
	var builds []*tree.Remover
	for _, root := range []string{places.Root, places.Layout().Root} {
		if tree.IsTree(root) {
			builds = append(builds, &tree.Remover{Layout: tree.Layout{Root: root}, Progress: w.Progress(), DryRun: o.DryRun})
		}
	}
	busy := map[string]bool{}
	for _, b := range builds {
		for _, folder := range b.Busy() {
			busy[folder] = true
		}
		more, cleanErr := b.Clean(ctx)
		removed, err = append(removed, more...), errors.Join(err, cleanErr)
	}

	doomed := slices.DeleteFunc(stages, func(stage string) bool { return busy[filepath.Base(stage)] })
	if len(busy) > 0 && (o.Downloads || o.Logs || o.BuildRoot) {
		return removed, errors.Join(err, errors.New("a build is running in this home, and needs its downloads, logs and dependencies; clean those when it has ended"))
	}
	if o.Downloads {
		doomed = append(doomed, w.Home.Downloads, w.Home.Index)
	}
	if o.Logs {
		doomed = append(doomed, w.Home.Logs)
	}
	for _, path := range doomed {
		err = errors.Join(err, remover.Discard(path, &removed))
	}
	for _, b := range builds {
		if o.BuildRoot {
			gone, emptyErr := b.Empty(ctx)
			for _, p := range gone {
				removed = append(removed, p.Prefix)
			}
			err = errors.Join(err, emptyErr)
		}
	}
	return removed, err
}
