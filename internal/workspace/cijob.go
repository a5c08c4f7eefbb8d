package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"rcache/internal/build"
	"rcache/internal/ci"
	"rcache/internal/host/pace"
)

// CIJob builds the packages of one job of a run. The job's report is renewed after each, so that a kill loses little.
func (w *Workspace) CIJob(ctx context.Context, name string, o CIOptions) error {
	run, err := ci.OpenRun(o.RunDir)
	if err != nil {
		return err
	}
	job, err := run.Job(name)
	if err != nil {
		return err
	}
	var report ci.Report
	if err := run.WriteReport(job, report); err != nil {
		return err
	}
	builder, err := w.jobBuilder(ctx, run, job, o)
	if err == nil {
		host, _ := os.Hostname() // only for people to read
		builder.Report = func(outcome build.Outcome) {
			result := ci.ResultOf(outcome)
			result.Host = cmp.Or(os.Getenv("SLURMD_NODENAME"), host)
			if outcome.Status == build.Built && builder.Public.Staging && outcome.Entry.Cache == builder.Public.Push {
				result.Staged = ci.StagedAs(outcome)
			}
			report.Results = append(report.Results, result)
			_ = run.WriteReport(job, report) // the last write reports a failure
			o.Report(outcome)
		}
		_, err = runBuilder(ctx, builder)
	}
	if err != nil && ctx.Err() == nil {
		report.Error = err.Error()
	}
	return errors.Join(err, run.WriteReport(job, report))
}

func (w *Workspace) jobBuilder(ctx context.Context, run *ci.Run, job *ci.Job, o CIOptions) (*build.Builder, error) {
	o.NoPush, o.KeepGoing = run.NoPush, true
	plan, err := w.plan(ctx, &request{roots: run.Lock.Roots}, o.Resolve)
	if err != nil {
		return nil, err
	}
	for _, p := range run.PackagesOf(job) {
		if plan.Inputs[p.Node].Digest() != p.InputDigest {
			return nil, fmt.Errorf("the recipes or settings of %s are not those that were planned; give each job the same, or plan again", p.Ref)
		}
	}
	o.Rebuild = slices.ContainsFunc(run.PackagesOf(job), func(p *ci.Package) bool { return p.Rebuild })
	builder, err := w.builder(ctx, plan, w.builderOptions(o))
	if err != nil {
		return nil, err
	}
	builder.Only, builder.Places.Logs = run.NodesOf(job), run.JobDir(job)
	if o.Staging != "" && !run.NoPush {
		err = w.stage(builder, run, o)
	}
	return builder, err
}

// CIFinish promotes what the jobs of a run have staged, if o names a staging cache.
func (w *Workspace) CIFinish(ctx context.Context, run *ci.Run, o CIOptions) error {
	if o.Staging == "" || run.NoPush || len(run.Jobs) == 0 {
		return nil
	}
	staging, _, err := w.stagingCache(run, o)
	if err != nil {
		return err
	}
	release, err := w.release(o)
	if err == nil {
		_, err = release.Signer()
	}
	if err != nil {
		return err
	}
	pace.Set(pace.Archives)
	return ci.Promotion{Staging: staging, Release: release, Jobs: w.Options.Jobs, Progress: w.Progress()}.Promote(ctx, run)
}
