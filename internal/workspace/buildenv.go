package workspace

import (
	"context"
	"fmt"

	"rcache/internal/build"
	"rcache/internal/phases"
)

// BuildEnv resolves one spec, and has a child process report on the build that it would run.
func (w *Workspace) BuildEnv(ctx context.Context, args []string, task phases.Task) (*phases.Job, *phases.Result, error) {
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
	recipes, err := w.Recipes(ctx)
	if err != nil {
		return nil, nil, err
	}
	places := w.BuildPlaces()
	stage, err := places.Stage(node)
	if err != nil {
		return nil, nil, err
	}
	job, err := build.JobFor(w.sharedJob(recipes), node, places.Layout(node), stage)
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
