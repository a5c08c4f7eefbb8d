package build

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"rcache/buildcache"
	"rcache/buildcache/runenv"
	"rcache/internal/build/downloads"
	"rcache/internal/build/phases"
	"rcache/internal/build/replay"
	"rcache/internal/build/sandbox"
	"rcache/internal/build/stage"
	"rcache/internal/install/tree"
	"rcache/internal/plan"
	"rcache/internal/recipe"
	"rcache/internal/text/redact"
	"rcache/spec"
)

// This file records builds, replays recipes against such records, and publishes what needs no compiler.

// tryReuse publishes a node over the files of an earlier build, once its dependencies are there.
// If no build serves, it returns no entry, and says why.
func (r *reuser) tryReuse(ctx context.Context, node *spec.Node) (entry *buildcache.Entry, reason string) {
	if err := r.attempts.Acquire(ctx, 1); err != nil {
		return nil, err.Error()
	}
	defer r.attempts.Release(1)
	// Even a sure forecast is checked again: another builder may have given a dependency other files.
	forecast := r.judge(ctx, node, r.builder.found.contentOf, false)
	if layout := forecast.wantsDependencies; layout != nil {
		release, err := r.builder.installDependencies(ctx, node, *layout)
		if err != nil {
			return nil, forecast.Because
		}
		forecast = r.judge(ctx, node, r.builder.found.contentOf, true)
		release()
	}
	if forecast.Outlook != WillReuse {
		return nil, forecast.Because
	}
	entry, err := r.publishMatch(ctx, node, forecast.match)
	if err != nil {
		return nil, fmt.Sprintf("%s cannot serve: %v", forecast.match.entry.Ref, err)
	}
	r.builder.found.record(node.Hash, sighting{entry: entry})
	return entry, ""
}

func (r *reuser) publishMatch(ctx context.Context, node *spec.Node, m *match) (*buildcache.Entry, error) {
	pkg, err := r.builder.describe(node, m.layout, m.result)
	if err != nil {
		return nil, err
	}
	pkg.Record = m.record.data
	used, err := usedBy(ctx, m.entry)
	if err != nil {
		return nil, err
	}
	pkg.Downloads = r.builder.downloads.statementOf(node, used)
	if m.hasDownloads {
		downloaded, err := downloadsOf(ctx, m.entry)
		if err != nil {
			return nil, err
		}
		pkg.Origin.Materials = append(pkg.Origin.Materials, downloaded...)
	}
	for _, warning := range m.result.Warnings {
		r.builder.progress.Warnf("%s: %s", node.Short(), warning)
	}
	return r.builder.destinationTold(pkg).Derive(ctx, m.entry, pkg, m.counterparts)
}

// replay runs today's recipe against a record, in a child that is confined as a build is.
func (r *reuser) replay(
	ctx context.Context, node *spec.Node, layout tree.Layout, record *replay.Record, planned downloads.Plan,
	hasDependencies bool,
) (*phases.Result, error) {
	if err := r.children.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer r.children.Release(1)
	stageDir, err := r.builder.Places.Stage(node)
	if err != nil {
		return nil, err
	}
	// The node's own stage may hold a failed build, or be in use.
	scratch, err := os.MkdirTemp(filepath.Dir(stageDir), "replay-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	job, err := r.builder.recordedJob(node, layout, scratch, planned)
	if err != nil {
		return nil, err
	}
	job.Task = phases.Replay
	job.Jobs = record.Jobs
	job.Jobserver = os.DevNull
	job.Journal.Trace = record.Trace
	job.Journal.HasDependencies = hasDependencies
	child, err := job.Command(ctx)
	if err != nil {
		return nil, err
	}
	policy := sandbox.Policy{Writable: []string{scratch}, Hidden: r.builder.Secrets.Paths()}
	policy.Needed = neededPaths(job, node, layout)
	policy.Scratch = scratch
	if err := r.builder.sandbox().Confine(child, policy); err != nil {
		return nil, err
	}
	result, err := job.Result(child.Run())
	if err != nil {
		return nil, err
	}
	if result.Divergence != nil {
		return nil, result.Divergence
	}
	return result, nil
}

// recordedJob returns the job that a node's build and its replays have in common.
func (b *Builder) recordedJob(
	node *spec.Node, layout tree.Layout, stageDir string, planned downloads.Plan,
) (*phases.Job, error) {
	job, err := jobFor(b.Job, node, layout, stageDir)
	if err != nil {
		return nil, err
	}
	if job.Variables, err = b.variables(node); err != nil {
		return nil, err
	}
	b.downloads.announce(planned, job)
	if b.readers(node.Name).Restricted() {
		job.Ccache = "" // its folder is open, and outlasts the build
	}
	job.Padding.Alarm = b.Places.alarmFile(layout, job.Stage)
	job.Journal = &phases.Journal{
		Labels:       replay.Labels(node),
		Root:         layout.Root,
		UsualStage:   stage.FixedPath(sandbox.TempFolder, node),
		Confidential: b.isConfidential(node) || slices.ContainsFunc(job.Variables, hasPassword),
	}
	for _, dep := range plan.UsedToBuild(node) {
		if dep.External != nil && dep.External.Prefix != "" {
			job.Journal.Externals = append(job.Journal.Externals, filepath.Clean(dep.External.Prefix))
		}
	}
	return job, nil
}

func hasPassword(op runenv.Op) bool { return string(redact.Code([]byte(op.Value))) != op.Value }

// isConfidential reports whether a build can see something that the readers of its record may not.
func (b *Builder) isConfidential(node *spec.Node) bool {
	r, err := recipe.Of(b.Plan.Recipes, node)
	if err != nil {
		return true
	}
	isOpenSource, _ := r.Redistributable(node)
	if !isOpenSource || r.ManualDownload || b.readers(node.Name).Restricted() {
		return true
	}
	return slices.ContainsFunc(plan.UsedToBuild(node), func(dep *spec.Node) bool {
		if dep.External != nil {
			isInPrefix := func(l redact.Login) bool { return l.Prefix == dep.External.Prefix }
			return slices.ContainsFunc(b.Job.Logins, isInPrefix)
		}
		entry := b.found.entry(dep.Hash)
		return entry != nil && entry.Private || b.readers(dep.Name).Restricted()
	})
}

// doubtOf returns what a build of a node could get that no record would cover, or "".
func (r *reuser) doubtOf(node *spec.Node) string {
	if slices.Contains(r.builder.AllowNetwork, node.Name) {
		return "it may use the network"
	}
	if node.DevPath() != "" {
		return "it has a dev_path"
	}
	if slices.ContainsFunc(plan.UsedToBuild(node), r.builder.found.borrowed.Has) {
		return "it is built on an upstream tree"
	}
	needs, err := stage.NeedsOf(r.builder.Plan.Recipes, node, r.builder.Plan.Whole()...)
	if err != nil {
		return "its sources are not known"
	}
	for _, source := range needs.Sources() {
		if source.Digest == "" && source.Commit == "" && source.Revision == "" {
			return "one of its sources has no digest or commit"
		}
	}
	return ""
}

// startRecord looks at the externals while a build begins. It returns what makes the record of that build.
func (r *reuser) startRecord(node *spec.Node, layout tree.Layout) func(*compilation) ([]byte, error) {
	facts := sync.OnceValue(func() replay.Facts {
		return r.machine.Facts(node, r.builder.Plan.Inputs[node], r.builder.found.contentOf)
	})
	go facts()
	return func(made *compilation) ([]byte, error) {
		return replay.Record{
			Doubt:   cmp.Or(r.doubtOf(node), made.Doubt),
			Facts:   withRecord(facts(), made.record),
			Options: optionsOf(node),
			Jobs:    r.builder.Job.Jobs,
			Root:    len(layout.Root),
			Prefix:  len(layout.Prefix(buildcache.RefOf(node))),
			Trace:   made.Trace,
		}.Encode()
	}
}

// layoutLike returns a node's layout with a root as long as an earlier build had.
// It fails if that build fits under fewer roots than one of today would.
func (p Places) layoutLike(node *spec.Node, record *replay.Record) (tree.Layout, error) {
	layout := p.Layout(node)
	// Only Fortran code makes a root shorter than the default.
	if record.Root < PaddedLength && record.Root >= p.FortranLength {
		layout.Root = tree.Pad(p.Root, record.Root)
	}
	if record.Prefix < len(layout.Prefix(buildcache.RefOf(node))) {
		return layout, errors.New("it was built with less padding")
	}
	return layout, nil
}
