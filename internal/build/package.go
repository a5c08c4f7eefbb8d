package build

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"rcache/buildcache"
	"rcache/buildcache/claim"
	"rcache/buildcache/provenance"
	"rcache/internal/build/downloads"
	"rcache/internal/build/phases"
	"rcache/internal/build/sandbox"
	"rcache/internal/build/stage"
	"rcache/internal/disk"
	"rcache/internal/install/tree"
	"rcache/internal/text/redact"
	"rcache/spec"
)

// build builds and pushes one node, unless another process has done so meanwhile.
// reason says why no earlier build serves.
func (b *Builder) build(ctx context.Context, node *spec.Node, reason string) (Status, *buildcache.Entry, error) {
	turn := claim.ToBuild(b.destination(node).Cache.Store, node.Hash)
	defer turn.Release()
	release, err := b.awaitTurn(ctx, node, turn)
	if err != nil {
		return Failed, nil, err
	}
	defer release()
	if entry, err := b.builtMeanwhile(ctx, node); entry != nil || err != nil {
		return Cached, entry, err
	}
	if reason != noEarlierBuild {
		b.progress.Printf("%s: it must be compiled: %s", buildcache.RefOf(node), reason)
	}
	var status Status
	var entry *buildcache.Entry
	err = b.Places.underFittingRoot(node, func(layout tree.Layout) (err error) {
		status, entry, err = b.buildIn(ctx, node, layout, release)
		return err
	})
	return status, entry, err
}

// buildIn is build for one layout, once it is the node's turn. It calls built as buildAndPush does.
func (b *Builder) buildIn(
	ctx context.Context, node *spec.Node, layout tree.Layout, built func(),
) (Status, *buildcache.Entry, error) {
	release, err := b.holdPrefix(ctx, node, layout)
	if err != nil {
		return Failed, nil, err
	}
	defer release()
	if entry, err := b.builtMeanwhile(ctx, node); entry != nil || err != nil {
		return Cached, entry, err
	}

	entry, err := b.kept.pushKept(ctx, node, b.destination(node))
	if entry == nil && err == nil {
		entry, err = b.buildAndPush(ctx, node, layout, built)
	}
	if err != nil {
		return Failed, nil, err
	}
	b.found.record(node.Hash, sighting{entry: entry})
	return Built, entry, nil
}

// buildAndPush calls built when the cores are free for the next package.
func (b *Builder) buildAndPush(
	ctx context.Context, node *spec.Node, layout tree.Layout, built func(),
) (*buildcache.Entry, error) {
	finishRecord := b.reuse.startRecord(node, layout)
	made, err := b.compile(ctx, node, layout, "building")
	if err != nil {
		return nil, err
	}
	defer made.remove()
	built()
	for _, warning := range made.Warnings {
		b.progress.Warnf("%s: %s", node.Short(), warning)
	}
	if err := b.check(node, layout); err != nil {
		return nil, err
	}
	pkg, err := b.describe(node, layout, made.Result)
	if err != nil {
		return nil, err
	}
	pkg.Dir = layout.Prefix(buildcache.RefOf(node))
	pkg.BuildTime = made.took
	pkg.DigestContent = true
	pkg.Origin.Materials = append(pkg.Origin.Materials, made.downloaded...)
	pkg.Downloads = b.downloads.statementOf(node, made.used)
	if pkg.Record, err = finishRecord(made); err != nil {
		return nil, err
	}
	return b.push(ctx, pkg)
}

// holdPrefix installs a node's dependencies, and keeps other builds from them and from its prefix until release.
func (b *Builder) holdPrefix(ctx context.Context, node *spec.Node, layout tree.Layout) (release func(), err error) {
	releaseDependencies, err := b.installDependencies(ctx, node, layout)
	if err != nil {
		return nil, err
	}
	ref := buildcache.RefOf(node)
	lock, err := layout.Lock(ctx, ref, func() {
		b.progress.Printf("%s: waiting for another rcache that is building it", ref)
	})
	if err != nil {
		releaseDependencies()
		return nil, err
	}
	return func() {
		lock.Release()
		releaseDependencies()
	}, nil
}

// A compilation is a package in the prefix that it was built in. Such a prefix is never
// used: dependents get the package from the cache, by the same path as any site.
type compilation struct {
	*phases.Result
	took   time.Duration
	stage  string
	remove func() // deletes the prefix and the stage

	// downloaded is what its tools were given, used the recorded part of that,
	// and record all that they could have asked for.
	downloaded []provenance.Material
	used       downloads.Used
	record     *downloads.Record
}

// compile runs a node's build in an empty prefix, and tells the user that it is doing so. A failure keeps the stage.
func (b *Builder) compile(
	ctx context.Context, node *spec.Node, layout tree.Layout, doing string,
) (*compilation, error) {
	ref := buildcache.RefOf(node)
	stageDir, err := b.Places.Stage(node)
	if err != nil {
		return nil, err
	}
	if err := layout.Vacate(ctx, ref, b.progress); err != nil {
		return nil, err
	}
	clearPrefix := func() { _ = layout.Clear(ref) } // without a record, what stays counts for nothing
	made := &compilation{stage: stageDir, remove: func() {
		_ = clearStage(node, stageDir) // the next build of this hash tries again
		clearPrefix()
	}}
	b.progress.Printf("%s: %s; the log is %s", ref, doing, b.Places.Log(node))
	start := time.Now()
	err = b.runPhases(ctx, node, layout, made)
	made.took = time.Since(start)
	if failure, failed := errors.AsType[*Failure](err); failed {
		failure.Took = made.took
		clearPrefix()
		return nil, err
	}
	if err != nil {
		made.remove()
		return nil, err
	}
	return made, nil
}

// clearStage spares that of a developed package, whose next build goes on from there.
func clearStage(node *spec.Node, dir string) error {
	if node.DevPath() != "" {
		return nil
	}
	return stage.Remove(dir)
}

// installDependencies installs what a build uses, which no other build changes until release is called.
// A dependency that does not fit the layout's root asks for a shorter one, or else moves to the unpadded root.
func (b *Builder) installDependencies(
	ctx context.Context, node *spec.Node, layout tree.Layout,
) (release func(), err error) {
	if err := b.prepareRoot(node); err != nil {
		return nil, err
	}
	direct := slices.DeleteFunc(node.Direct(spec.AllTypes), func(n *spec.Node) bool { return !hasEntry(n) })
	installer := tree.Installer{Layout: layout, Jobs: b.Job.Jobs, Progress: b.progress, Caches: b.Public.Others}
	installer.Exact = true
	installer.Licenses = b.Job.Licenses
	for {
		items, err := installer.Closure(ctx, direct, b.found.all())
		if err != nil {
			return nil, err
		}
		release, err := installer.Hold(ctx, items)
		misfit, ok := errors.AsType[*buildcache.FitError](err)
		if !ok || layout.Elsewhere[misfit.Ref.Hash] != "" {
			return release, err
		}
		for _, item := range items {
			if item.Hash != misfit.Ref.Hash {
				continue
			}
			if err := b.Places.shorterRootFor(item.Entry, layout); err != nil {
				return nil, err
			}
		}
		layout.Elsewhere[misfit.Ref.Hash] = b.Places.Root
	}
}

// runPhases stages a node's source and its downloads, and has a child process build it.
func (b *Builder) runPhases(ctx context.Context, node *spec.Node, layout tree.Layout, made *compilation) error {
	task := b.progress.Start("build "+node.Short(), 0)
	defer task.Done()
	if err := clearStage(node, made.stage); err != nil {
		return err
	}
	for _, dir := range []string{made.stage, b.Places.Logs} {
		if err := os.MkdirAll(dir, 0o777); err != nil {
			return err
		}
	}
	if err := b.stager.Prepare(ctx, made.stage, node, b.Plan.Whole()...); err != nil {
		return err
	}
	planned, err := b.downloads.planOf(ctx, node)
	if err != nil {
		return err
	}
	fixedStage, unfix, err := b.fixStage(node, made.stage)
	if err != nil {
		return err
	}
	defer unfix()
	job, err := b.recordedJob(node, layout, fixedStage, planned)
	if err != nil {
		return err
	}
	job.Outside = made.stage
	job.Jobserver = b.jobs.path
	if b.Resolve.Test && b.isRoot(node) {
		job.Task = phases.CheckedBuild
	}
	supply, err := b.downloads.start(ctx, node, planned, job)
	if err != nil {
		return err
	}
	made.Result, err = b.runChild(ctx, node, layout, job)
	outcome := supply.End()
	if failure, failed := errors.AsType[*Failure](err); failed {
		failure.Want.add(supply, outcome, planned.Recording)
	}
	if err != nil {
		return err
	}
	made.downloaded = outcome.Materials
	made.record, err = b.downloads.keep(ctx, node, planned, outcome)
	if made.record != nil && len(outcome.Used) > 0 {
		made.used = downloads.Used{Begun: made.record.Begun, Answers: outcome.Used}
	}
	return err
}

// runChild runs a job in the sandbox, with its output in the node's log.
func (b *Builder) runChild(
	ctx context.Context, node *spec.Node, layout tree.Layout, job *phases.Job,
) (*phases.Result, error) {
	child, err := job.Command(ctx)
	if err != nil {
		return nil, err
	}
	log, err := b.createLog(node)
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }() // only the child writes to it
	child.Stdout, child.Stderr = log, log
	policy, err := b.sandboxPolicy(node, layout, job)
	if err != nil {
		return nil, err
	}
	if err := b.sandbox().Confine(child, policy); err != nil {
		return nil, err
	}
	result, err := job.Result(child.Run())
	if redactErr := redact.File(log); redactErr != nil {
		b.progress.Warnf("the log of %s may show passwords: %v", node.Short(), redactErr)
	}
	switch {
	case ctx.Err() != nil:
		return nil, fmt.Errorf("stopped: %w", ctx.Err())
	case job.Padding.Alarm != "" && disk.Exists(job.OutsidePath(job.Padding.Alarm)):
		b.progress.Printf("%s: its Fortran code holds a prefix, so it is built again under a root of %d characters",
			node.Short(), b.Places.FortranLength)
		return nil, &shorterRootError{b.Places.FortranLength}
	case err != nil:
		failure := &Failure{Cause: err, Log: log.Name(), Stage: job.Outside}
		failure.Want.Spec = node.Name + "@=" + node.Version.String()
		failure.readLog(log, policy.Network)
		notePatched(node, job.Outside, err)
		return nil, failure
	}
	return result, nil
}

// notePatched lets the user take the source of a failed build as a dev_path, and not have it patched again.
func notePatched(node *spec.Node, stageDir string, cause error) {
	failure, ofRecipe := errors.AsType[*phases.Failure](cause)
	if ofRecipe && node.DevPath() == "" {
		_ = stage.NotePatched(stage.SourceOf(node, stageDir), failure.IsAfterPatch()) // else a patch fails, and says so
	}
}

// sandboxPolicy says what a node's build may touch, and makes the folders that it may write to.
func (b *Builder) sandboxPolicy(node *spec.Node, layout tree.Layout, job *phases.Job) (sandbox.Policy, error) {
	policy := sandbox.Policy{
		Writable: []string{job.Jobserver, b.Places.Log(node)},
		Hidden:   b.Secrets.Paths(),
		Needed:   neededPaths(job, node, layout),
		Network:  slices.Contains(b.AllowNetwork, node.Name),
		LongRoot: layout.Root,
		Scratch:  job.OutsidePath(job.Stage),
	}
	if b.sandbox().HasAliases() && job.Stage != policy.Scratch {
		policy.Alias = job.Stage
		policy.Unseen = stage.MisleadingNames()
	}
	for _, dir := range []string{policy.Scratch, job.Prefixes[node.Hash], job.Ccache, node.DevPath()} {
		if dir == "" {
			continue
		}
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return policy, err
		}
		policy.Writable = append(policy.Writable, dir)
	}
	return policy, disk.DropDefaultACL(job.Prefixes[node.Hash])
}

// jobFor completes the settings that all builds share into the job for one node.
func jobFor(shared phases.Job, node *spec.Node, layout tree.Layout, stageDir string) (*phases.Job, error) {
	graph, err := (&spec.Lock{Roots: []spec.Root{{Spec: node.Spec(), Node: node}}}).MarshalJSON()
	job := shared
	job.Lock = graph
	job.Hash = node.Hash
	job.Prefixes = Prefixes(layout, node)
	job.Padding = paddingOf(layout)
	job.Stage = stageDir
	job.Source = stage.SourceOf(node, stageDir)
	return &job, err
}
