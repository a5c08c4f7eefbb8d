package build

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"rcache/internal/build/phases"
	"rcache/internal/build/stage"
	"rcache/internal/install/tree"
	"rcache/internal/plan"
	"rcache/internal/recipe/buildapi"
	"rcache/internal/workspace"
	"rcache/spec"
)

// This file runs a recipe's code for a user who builds or tests by hand.

// Environment resolves one spec, and has a child process report on the build that it would run.
// With ready, it first puts the source and the cached dependencies in place.
func Environment(
	ctx context.Context, w *workspace.Workspace, args []string, task phases.Task, ready bool,
) (*phases.Job, *phases.Result, error) {
	options := Options{Resolve: plan.Options{ReadOnly: true, Upstreams: true}}
	resolved, err := plan.Resolve(ctx, w, args, options.Resolve)
	if err != nil {
		return nil, nil, err
	}
	if count := len(resolved.Roots); count != 1 {
		return nil, nil, fmt.Errorf("a build environment is for one package, and %d are asked for", count)
	}
	node := resolved.Roots[0].Node
	if node.External != nil {
		return nil, nil, fmt.Errorf("%s is external, so it has no build environment", node.Short())
	}
	places := PlacesOf(w)
	if places.Borrowed, err = borrow(w, resolved, options); err != nil {
		return nil, nil, err
	}
	stageDir, err := places.Stage(node)
	if err != nil {
		return nil, nil, err
	}
	layout := places.Layout(node)
	if ready {
		builder, err := New(ctx, w, resolved, options)
		if err != nil {
			return nil, nil, err
		}
		// Each is of use without the other.
		dependenciesErr := places.underFittingRoot(node, func(fitting tree.Layout) error {
			layout = fitting
			return builder.readyDependencies(ctx, node, layout)
		})
		sourceErr := builder.readySource(ctx, node, stageDir)
		if err := errors.Join(dependenciesErr, sourceErr); err != nil {
			w.Progress().Warnf("the stage is not complete: %v", err)
		}
	}
	seenAs, err := stage.Reopen(stageDir)
	if err != nil {
		w.Progress().Warnf("%v", err)
	}
	return runForUser(ctx, w, task, node, layout, seenAs)
}

func (b *Builder) readyDependencies(ctx context.Context, node *spec.Node, layout tree.Layout) error {
	needed := plan.UsedToBuild(node)
	if err := b.lookUp(ctx, needed); err != nil {
		return err
	}
	if i := slices.IndexFunc(needed, b.found.lacks); i >= 0 {
		return fmt.Errorf("no dependency is installed, as %s is not built yet", needed[i].Short())
	}
	release, err := b.installDependencies(ctx, node, layout)
	if err != nil {
		return err
	}
	release() // a shell may stay open for days, and must not stop other builds
	return nil
}

// readySource unpacks the source, unless a failed build has left it.
func (b *Builder) readySource(ctx context.Context, node *spec.Node, stageDir string) error {
	if _, err := os.Stat(filepath.Join(stageDir, stage.SourceDir)); err == nil {
		return nil
	}
	if err := os.MkdirAll(stageDir, 0o777); err != nil {
		return err
	}
	return b.stager.Prepare(ctx, stageDir, node, b.Plan.Whole()...)
}

// Test runs the tests that its recipe has for a package of the install tree.
func Test(ctx context.Context, w *workspace.Workspace, p tree.Installed) ([]buildapi.TestOutcome, error) {
	stageDir, err := os.MkdirTemp("", "rcache-test-")
	if err != nil {
		return nil, err
	}
	layout := tree.Layout{Root: p.Root(), Borrowed: tree.BorrowedBy(p.Root())}
	_, result, runErr := runForUser(ctx, w, phases.Test, p.Node, layout, stageDir)
	removeErr := tree.RemoveTree(stageDir)
	if err := errors.Join(runErr, removeErr); err != nil {
		return nil, err
	}
	return result.Tests, nil
}

// runForUser runs a child process whose output goes to the user, not to a log.
func runForUser(
	ctx context.Context, w *workspace.Workspace, task phases.Task, node *spec.Node, layout tree.Layout, stageDir string,
) (*phases.Job, *phases.Result, error) {
	recipes, err := w.Recipes(ctx)
	if err != nil {
		return nil, nil, err
	}
	job, err := jobFor(sharedJob(w, recipes), node, layout, stageDir)
	if err != nil {
		return nil, nil, err
	}
	job.Task = task
	if job.Variables, err = plan.Variables(ctx, w, node); err != nil {
		return nil, nil, fmt.Errorf("%s: %w", node.Short(), err)
	}
	child, err := job.Command(ctx)
	if err != nil {
		return nil, nil, err
	}
	child.Stdout = w.Options.Messages
	child.Stderr = w.Options.Messages
	result, err := job.Result(child.Run())
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", node.Short(), err)
	}
	return job, result, nil
}
