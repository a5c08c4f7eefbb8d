package ci

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"

	"rcache/internal/build"
	"rcache/internal/host/pace"
	"rcache/internal/plan"
	"rcache/internal/text/redact"
	"rcache/internal/workspace"
)

// RunJob builds the packages of one job of a run. Its report is renewed after each, so that a kill loses little.
func RunJob(ctx context.Context, w *workspace.Workspace, name string, o Options) error {
	run, err := OpenRun(o.RunDir)
	if err != nil {
		return err
	}
	job, err := run.Job(name)
	if err != nil {
		return err
	}
	var report Report
	if err := run.WriteReport(job, report); err != nil {
		return err
	}
	builder, err := jobBuilder(ctx, w, run, job, o)
	if err == nil {
		builder.Report = func(outcome build.Outcome) {
			report.Results = append(report.Results, jobResult(outcome, builder.Public))
			_ = run.WriteReport(job, report) // the last write reports a failure
			o.Report(outcome)
		}
		err = builder.Run(ctx)
	}
	if err != nil && ctx.Err() == nil {
		// Each failed build has a result of its own, and its log may not be for all to read.
		if failure, isBuild := errors.AsType[*build.Failure](err); isBuild {
			report.Error = redact.Text(failure.Cause.Error())
		} else {
			report.Error = redact.Text(err.Error())
		}
	}
	return errors.Join(err, run.WriteReport(job, report))
}

// reuseHere does the work of a run's plan job in this process, and saves the run first.
func reuseHere(ctx context.Context, w *workspace.Workspace, run *Run, o Options) error {
	if err := run.Save(); err != nil || run.Reuse == nil {
		return err
	}
	o.Report = func(build.Outcome) {} // the job's report has them
	return RunJob(ctx, w, run.Reuse.Name, o)
}

func jobResult(outcome build.Outcome, to *build.Destination) Result {
	result := ResultOf(outcome)
	hostname, _ := os.Hostname() // only for people to read
	result.Host = cmp.Or(os.Getenv("SLURMD_NODENAME"), hostname)
	if outcome.Status.IsNewEntry() && to.Staging && outcome.Entry.Cache == to.Cache {
		result.Staged = stagedAs(outcome)
	}
	return result
}

func jobBuilder(ctx context.Context, w *workspace.Workspace, run *Run, job *Job, o Options) (*build.Builder, error) {
	resolved, err := plan.OfLock(ctx, w, run.Lock, o.Resolve)
	if err != nil {
		return nil, err
	}
	for _, p := range run.PackagesOf(job) {
		if resolved.Today(p.Node) != p.InputDigest {
			return nil, fmt.Errorf("the recipes or settings of %s are not those that were planned; "+
				"give each job the same, or plan again", p.Ref)
		}
	}
	o.NoPush = run.NoPush
	o.KeepGoing = true
	o.Rebuild = slices.ContainsFunc(run.PackagesOf(job), func(p *Package) bool { return p.Rebuild })
	builder, err := build.New(ctx, w, resolved, o.ofBuilders())
	if err != nil {
		return nil, err
	}
	builder.Only = run.NodesOf(job)
	builder.Places.Logs = run.JobDir(job)
	if cores := coresOfEngine(); cores > 0 && !w.Options.JobsGiven {
		builder.Job.Jobs = cores
	}
	if o.Staging != "" && !run.NoPush {
		err = pushToStaging(w, builder, run, o)
	}
	return builder, err
}

// coresOfEngine returns how many cores the job was given, or 0.
func coresOfEngine() int {
	asked, _ := strconv.Atoi(os.Getenv("SPACK_BUILD_JOBS"))
	granted, _ := strconv.Atoi(os.Getenv("SLURM_CPUS_ON_NODE"))
	return cmp.Or(asked, min(granted, runtime.NumCPU()))
}

// Finish promotes what the jobs of a run have staged, if o names a staging cache.
func Finish(ctx context.Context, w *workspace.Workspace, run *Run, o Options) error {
	if o.Staging == "" || run.NoPush || len(run.allJobs()) == 0 {
		return nil
	}
	release, err := openRelease(w, o)
	if err != nil {
		return err
	}
	staging, _, err := openStaging(w, run, release.Cache, o)
	if err != nil {
		return err
	}
	pace.Set(pace.Archives)
	return promotion{staging: staging, release: release, jobs: w.Options.Jobs, progress: w.Progress()}.promote(ctx, run)
}
