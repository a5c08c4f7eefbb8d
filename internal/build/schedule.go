package build

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"rcache/buildcache"
	"rcache/internal/plan"
	"rcache/internal/text/redact"
	"rcache/spec"
)

// A task is one missing package on its way to the cache.
type task struct {
	node *spec.Node
	done chan struct{}
	err  error // may be read once done is closed
}

// A blockedError says that a package was not tried.
type blockedError struct{ by *spec.Node }

func (e *blockedError) Error() string { return "it needs " + e.by.Short() + ", which failed" }

// packagesAtOnce is well under the number of jobs on a large machine, because a
// build tool that knows no jobserver takes all the jobs for itself.
func packagesAtOnce(jobs int) int { return min(jobs, max(2, jobs/4), 8) }

// shareCores makes what [Builder.acquire] draws on. The caller closes the jobserver.
func (b *Builder) shareCores() (err error) {
	b.slots = make(chan struct{}, packagesAtOnce(b.Job.Jobs))
	b.jobs, err = newJobserver(b.Job.Jobs)
	return err
}

// buildAll builds the missing nodes, each as soon as its dependencies are pushed.
// doomed has the error of each node that is known to fail.
func (b *Builder) buildAll(ctx context.Context, missing []*spec.Node, doomed map[string]error) (err error) {
	if err := b.shareCores(); err != nil {
		return err
	}
	defer b.jobs.close()

	building, stop := context.WithCancel(ctx)
	defer stop()
	tasks := map[string]*task{}
	for _, node := range missing {
		tasks[node.Hash] = &task{node: node, done: make(chan struct{}), err: doomed[node.Hash]}
	}
	failures := make([]error, len(missing))
	var running sync.WaitGroup
	for i, node := range missing {
		running.Go(func() {
			t := tasks[node.Hash]
			defer close(t.done)
			if t.err == nil {
				t.err = b.runTask(building, node, tasks)
			}
			if t.err == nil || building.Err() != nil {
				return // a build that was stopped has not failed
			}
			if !b.KeepGoing {
				stop()
			}
			failure := b.fail(node, t.err)
			if _, blocked := errors.AsType[*blockedError](t.err); !blocked {
				failures[i] = failure
			}
		})
	}
	running.Wait()
	return errors.Join(append(failures, ctx.Err())...)
}

func (b *Builder) runTask(ctx context.Context, node *spec.Node, tasks map[string]*task) error {
	// A cached dependency may itself need one that is being built.
	for _, dep := range plan.UsedToBuild(node) {
		t := tasks[dep.Hash]
		if t == nil {
			continue
		}
		<-t.done
		if t.err != nil {
			return &blockedError{dep}
		}
	}
	outcome, err := b.stamps.around(node, func() (Outcome, error) { return b.provide(ctx, node) })
	if err != nil {
		return err
	}
	if outcome.Status != Cached {
		outcome.Used = b.found.entriesOf(plan.UsedToBuild(node))
	}
	b.report(outcome)
	return nil
}

// provide gets a node its entry, with a compiler only if it must.
func (b *Builder) provide(ctx context.Context, node *spec.Node) (Outcome, error) {
	if node.BuildSpec() != nil {
		return b.splice(ctx, node)
	}
	ref := buildcache.RefOf(node)
	entry, reason := b.reuse.tryReuse(ctx, node)
	if entry != nil {
		return Outcome{Ref: ref, Status: Reused, Entry: entry, From: new(entry.MadeBy().Ref)}, nil
	}
	status, entry, err := b.build(ctx, node, reason)
	outcome := Outcome{Ref: ref, Status: status, Entry: entry}
	if status == Built {
		outcome.Reason = reason
		outcome.Log = b.Places.Log(node)
		outcome.Seconds = entry.BuildSeconds
	}
	return outcome, err
}

// acquire waits until one more package may build.
func (b *Builder) acquire(ctx context.Context) (release func(), err error) {
	select {
	case b.slots <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	releaseJob, err := b.jobs.acquire(ctx)
	if err != nil {
		<-b.slots
		return nil, err
	}
	return sync.OnceFunc(func() { releaseJob(); <-b.slots }), nil
}

func (b *Builder) report(outcome Outcome) {
	b.reporting.Lock()
	defer b.reporting.Unlock()
	b.Report(outcome)
}

// fail reports a package as failed, and returns err with the package's name.
func (b *Builder) fail(node *spec.Node, err error) error {
	outcome := Outcome{Ref: buildcache.RefOf(node), Status: Failed, Error: err.Error()}
	if failure, ok := errors.AsType[*Failure](err); ok {
		outcome.Log = failure.Log
		outcome.Error = failure.Cause.Error()
		if b.mayQuoteLog(node) {
			outcome.Excerpt = failure.Excerpt
		}
		outcome.Seconds = failure.Took.Round(time.Millisecond).Seconds()
	}
	outcome.Error = redact.Text(outcome.Error)
	_, outcome.Blocked = errors.AsType[*blockedError](err)
	b.report(outcome)
	return fmt.Errorf("cannot build %s: %w", outcome.Ref, err)
}

// isRoot also counts the build spec of a spliced root, as that is what a rebuild, a test or a check compiles.
func (b *Builder) isRoot(node *spec.Node) bool {
	return slices.ContainsFunc(b.Plan.Roots, func(root spec.Root) bool {
		return root.Node.Hash == node.Hash || root.Node.BuiltAs().Hash == node.Hash
	})
}
