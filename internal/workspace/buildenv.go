package workspace

import (
	"context"
	"errors"
	"fmt"
	"os"

	"rcache/internal/build"
	"rcache/internal/build/phases"
	"rcache/internal/install/tree"
	"rcache/internal/recipe/buildapi"
	"rcache/spec"
)

// BuildEnv resolves one spec, and has a child process report on the build that it would run.
// With ready, it first puts the source and the cached dependencies in place.
func (w *Workspace) BuildEnv(ctx context.Context, args []string, task phases.Task, ready bool) (*phases.Job, *phases.Result, error) {
	plan, err := w.Resolve(ctx, args, ResolveOptions{ReadOnly: true})
	if err != nil {
		return nil, nil, err
	}
	if len(plan.Roots) != 1 {
		return nil, nil, fmt.Errorf("a build environment is for one package, and %d are asked for", len(plan.Roots))
	}
	node := plan.Roots[0].Node
	if node.External != nil {
		return nil, nil, fmt.Errorf("%s is external, so it has no build environment", node.Short())
	}
	stage, err := w.BuildPlaces().Stage(node)
	if err != nil {
		return nil, nil, err
	}
	layout := w.BuildPlaces().Layout(node)
	if ready {
		builder, err := w.builder(ctx, plan, BuildOptions{})
		if err != nil {
			return nil, nil, err
		}
		if err := builder.Ready(ctx, node, layout, stage); err != nil {
			w.Progress().Warnf("the stage is not complete: %v", err)
		}
	}
	return w.runTask(ctx, task, node, layout, stage)
}

// Test runs the tests that its recipe has for an installed package.
func (w *Workspace) Test(ctx context.Context, args []string) ([]buildapi.TestOutcome, error) {
	installed, err := w.Location(args)
	if err != nil {
		return nil, err
	}
	stage, err := os.MkdirTemp("", "rcache-test-")
	if err != nil {
		return nil, err
	}
	_, result, err := w.runTask(ctx, phases.Test, installed.Node, tree.Layout{Root: w.Config.Root}, stage)
	if err = errors.Join(err, tree.RemoveTree(stage)); err != nil {
		return nil, err
	}
	return result.Tests, nil
}

// runTask runs a child process whose output goes to the user, not to a log.
func (w *Workspace) runTask(ctx context.Context, task phases.Task, node *spec.Node, layout tree.Layout, stage string) (*phases.Job, *phases.Result, error) {
	recipes, err := w.Recipes(ctx)
	if err != nil {
		return nil, nil, err
	}
	job, err := build.JobFor(w.sharedJob(recipes), node, layout, stage)
	if err != nil {
		return nil, nil, err
	}
	job.Task = task
	child, err := job.Command(ctx)
	if err != nil {
		return nil, nil, err
	}
	child.Stdout, child.Stderr = w.Messages, w.Messages
	result, err := job.Result(child.Run())
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", node.Short(), err)
	}
	return job, result, nil
}
