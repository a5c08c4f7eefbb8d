package main

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"

	json "github.com/go-json-experiment/json/v1"

	"rcache/internal/disk"
	"rcache/internal/install/tree"
	"rcache/internal/testenv"
)

// listings are the installed files of a week's packages, by key.
type listings map[string]testenv.Listing

// compareAfresh compiles a week in an empty home, and compares what that installs with what the followed home does.
// It shares no masking with rcache: both are installed under one root, so their bytes must simply be equal.
func (f *follower) compareAfresh(ctx context.Context, w *week) error {
	if err := f.returnTo(ctx, w); err != nil {
		return err
	}
	home := "fresh-" + w.Date
	if err := f.createHome(ctx, home); err != nil {
		return err
	}
	if _, _, err := f.command(ctx, home, "build"); err != nil {
		return err
	}
	followed, err := f.installedFiles(ctx, followedHome, w)
	if err != nil {
		return err
	}
	fresh, err := f.installedFiles(ctx, home, w)
	if err != nil {
		return err
	}
	differing := map[string][]string{}
	files := 0
	for key := range w.Packages {
		files += len(fresh[key])
		if paths := fresh[key].Differences(followed[key]); len(paths) > 0 {
			differing[key] = paths
		}
	}
	fmt.Printf("\nCompiled afresh, %d of %d packages are the same. They have %d files, links and folders in all.\n",
		len(w.Packages)-len(differing), len(w.Packages), files)
	if len(differing) == 0 {
		return nil
	}
	again, err := f.compileAgain(ctx, home, w, slices.Sorted(maps.Keys(differing)))
	if err != nil {
		return err
	}
	return reportDifferences(differing, fresh, again)
}

// returnTo puts back the recipes and the lock of a week, as an earlier run may have gone further.
func (f *follower) returnTo(ctx context.Context, w *week) error {
	lock, err := os.ReadFile(f.path("weeks", w.Date+".lock"))
	if err != nil {
		return err
	}
	if err := disk.WriteFile(f.path("env", "spack.lock"), lock); err != nil {
		return err
	}
	return f.checkOut(ctx, w.Commit)
}

// compileAgain gives some packages a second fresh build, and lists the installed files. It works in a copy
// of the fresh home, as the followed builds too were made in a home at another path.
func (f *follower) compileAgain(ctx context.Context, fresh string, w *week, keys []string) (listings, error) {
	const home = "again"
	for _, stale := range []string{f.path(home), f.path(fresh, "build")} {
		if err := tree.RemoveTree(stale); err != nil {
			return nil, err
		}
	}
	if _, err := output(exec.CommandContext(ctx, "cp", "-a", f.path(fresh), f.path(home))); err != nil {
		return nil, err
	}
	args := []string{"build", "--rebuild"}
	for _, key := range keys {
		args = append(args, "/"+w.Packages[key].Hash)
	}
	if _, _, err := f.command(ctx, home, args...); err != nil {
		return nil, err
	}
	return f.installedFiles(ctx, home, w)
}

// installedFiles installs all the packages of a week from the cache of a home, build tools included, and lists them.
func (f *follower) installedFiles(ctx context.Context, home string, w *week) (listings, error) {
	root := f.path("installed")
	if err := tree.RemoveTree(root); err != nil {
		return nil, err
	}
	args := []string{"install", "--root", root}
	keys := map[string]string{} // by hash
	for key, p := range w.Packages {
		args = append(args, "/"+p.Hash)
		keys[p.Hash] = key
	}
	out, _, err := f.command(ctx, home, args...)
	if err != nil {
		return nil, err
	}
	files := listings{}
	for line := range bytes.Lines(out) {
		var installed struct{ Hash, Prefix string }
		if err := json.Unmarshal(line, &installed); err != nil {
			return nil, err
		}
		if key, ok := keys[installed.Hash]; ok {
			if files[key], err = testenv.List(installed.Prefix); err != nil {
				return nil, err
			}
		}
	}
	if len(files) != len(w.Packages) {
		return nil, fmt.Errorf("install named %d of %d packages", len(files), len(w.Packages))
	}
	return files, nil
}

// reportDifferences fails if a file that differs from the fresh build is the same in two fresh builds.
func reportDifferences(differing map[string][]string, fresh, again listings) error {
	unexplained := 0
	for _, key := range slices.Sorted(maps.Keys(differing)) {
		unstable := fresh[key].Differences(again[key])
		var explained, others []string
		for _, path := range differing[key] {
			if slices.Contains(unstable, path) {
				explained = append(explained, path)
			} else {
				others = append(others, path)
			}
		}
		printFiles(key, "differ, as they do between two fresh builds", explained)
		printFiles(key, "differ, though two fresh builds agree", others)
		unexplained += len(others)
	}
	if unexplained > 0 {
		return fmt.Errorf("%d files are not what a fresh build gives", unexplained)
	}
	return nil
}

func printFiles(key, verdict string, paths []string) {
	const shown = 20
	if len(paths) > 0 {
		first := strings.Join(paths[:min(shown, len(paths))], " ")
		fmt.Printf("- %s: %d files %s: %s\n", key, len(paths), verdict, first)
	}
}
