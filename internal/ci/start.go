package ci

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"rcache/internal/build"
	"rcache/internal/config"
	"rcache/internal/plan"
	"rcache/internal/progress"
	"rcache/internal/workspace"
	"rcache/spec"
)

// Options adjust a run that is spread over jobs.
type Options struct {
	build.Options
	RunDir     string
	Staging    string // where builders push, if not to the release cache
	StagingKey string
	MaxJobs    int // 0 for the engine's limit
}

// Check refuses what cannot be handed to jobs.
func (o Options) Check() error {
	switch {
	case o.Resolve.ReuseStale:
		return errors.New("--reuse-stale cannot be spread over jobs, " +
			"as each checks what it uses against today's recipes")
	case o.StagingKey != "" && o.Staging == "":
		return errors.New("--staging-key needs --staging")
	case o.StagingKey != "" && o.StagingKey == o.Key:
		return errors.New("--staging-key is the release key, which the builders would then hold; " +
			"make another with `rcache key create -o FILE`")
	case o.MaxJobs < 0:
		return fmt.Errorf("--max-jobs %d: give 1 or more", o.MaxJobs)
	}
	return nil
}

// ofBuilders returns the options of those who plan and build. They have no
// release key if they stage, and no key at all if they do not push.
func (o Options) ofBuilders() build.Options {
	options := o.Options
	if o.NoPush && o.To != "" {
		options.AlsoRead = []string{o.To}
		options.To = ""
	}
	if o.NoPush || o.Staging != "" {
		options.Key = ""
		options.Unsigned = false
		options.Formats = ""
	}
	return options
}

// A forecast is the packages of a run, with what found them.
type forecast struct {
	packages Packages
	builder  *build.Builder
	survey   *build.Survey
}

// Forecast says what is cached, and what must be built and why. If that
// cannot be built as it is locked, the packages come with the error.
func Forecast(ctx context.Context, w *workspace.Workspace, args []string, o Options) (Packages, error) {
	f, err := newForecast(ctx, w, args, o)
	if err != nil {
		return nil, err
	}
	return f.packages, f.survey.Refusal
}

func newForecast(ctx context.Context, w *workspace.Workspace, args []string, o Options) (*forecast, error) {
	resolved, err := plan.Resolve(ctx, w, args, o.Resolve)
	if err != nil {
		return nil, err
	}
	builder, err := build.New(ctx, w, resolved, o.ofBuilders())
	if err != nil {
		return nil, err
	}
	survey, err := builder.Survey(ctx)
	if err != nil {
		return nil, err
	}
	packages := newPackages(survey, resolved.Inputs)
	var forecasts map[string]build.Forecast
	if survey.Refusal == nil {
		forecasts, err = builder.Forecast(ctx, survey.Missing)
		if err != nil {
			return nil, err
		}
	}
	for _, p := range packages.With(Missing) {
		p.Rebuild = o.Rebuild && slices.Contains(resolved.Nodes(), p.Node)
		p.Forecast = forecasts[p.Hash]
	}
	err = packages.explain(ctx, builder.Public.Others, resolved.Inputs, survey.Faults)
	return &forecast{packages, builder, survey}, err
}

// settingsOf reads the ci section, and notes what it holds that has no effect.
func settingsOf(w *workspace.Workspace) (*config.CI, error) {
	settings, err := w.Config.CI()
	if err == nil && len(settings.Ignored) > 0 {
		w.NoteOnce("rcache has no use for this configuration: " + strings.Join(settings.Ignored, ", "))
	}
	return settings, err
}

// split shares the missing packages out among jobs.
func (f *forecast) split(settings *config.CI, o Options, limits Limits) (*Run, error) {
	if f.survey.Refusal != nil {
		return nil, f.survey.Refusal
	}
	class := func(n *spec.Node) string { return Class(settings.Job(config.BuildJob, n)) }
	if o.NoPush {
		// With no cache between them, packages that need each other must share a job.
		limits.Waves = 1
		class = func(*spec.Node) string { return "" }
	}
	jobs, err := f.packages.Jobs(limits, class)
	if err != nil {
		return nil, err
	}
	run := NewRun(f.builder.Plan.LeanLock(), f.packages, jobs)
	run.Reuse = f.packages.reuseJob()
	run.NoPush = o.NoPush
	run.Dir = o.RunDir
	return run, nil
}

// noteUnshared speaks of what jobs that share no files cannot pass to each other.
func (f *forecast) noteUnshared(reporter *progress.Reporter) {
	var unshared []string
	for _, node := range f.survey.Missing {
		if f.builder.StaysInHome(node) {
			unshared = append(unshared, node.Name)
		}
	}
	switch {
	case len(unshared) == 0:
	case f.builder.Public.InHome:
		reporter.Notef("the jobs push to the home's own cache, so they must share a home; " +
			"name a shared cache with --cache")
	default:
		reporter.Notef("%s may not be redistributed, so each job that needs one builds it again; "+
			"--private pushes them", strings.Join(unshared, ", "))
	}
}

// A CommandsFunc returns the commands of a run's jobs, once its options have their defaults.
type CommandsFunc func(Options) (Commands, error)

// Submit plans a run, checks it, fetches its sources, publishes what needs no compiler, and queues its jobs.
// If nothing is missing, the run has no folder.
func Submit(
	ctx context.Context, w *workspace.Workspace, args []string, o Options, commands CommandsFunc,
) (*Slurm, error) {
	if err := o.Check(); err != nil {
		return nil, err
	}
	settings, err := settingsOf(w)
	if err != nil {
		return nil, err
	}
	f, err := newForecast(ctx, w, args, o)
	if err != nil {
		return nil, err
	}
	run, err := f.split(settings, o, Limits{Jobs: o.MaxJobs})
	if err != nil {
		return nil, err
	}
	w.Progress().Printf("%s", f.packages.Describe())
	slurm := &Slurm{Run: run, Settings: settings, Cache: f.builder.Public.Cache.String(), Progress: w.Progress()}
	if len(run.allJobs()) == 0 {
		return slurm, nil
	}
	if err := run.makeDir(cmp.Or(o.RunDir, filepath.Join(w.Home.Logs, "runs"))); err != nil {
		return nil, err
	}
	defer os.Remove(run.Dir) // only if nothing was saved there
	o.RunDir = run.Dir
	if o.Staging != "" && !o.NoPush {
		o.StagingKey, err = prepareStaging(ctx, w, run, f.builder, o)
		if err != nil {
			return nil, err
		}
	}
	slurm.Commands, err = commands(o)
	if err != nil {
		return nil, err
	}
	if !w.Options.Offline {
		// The sources are fetched here, and compute nodes may have no network.
		slurm.Commands.Job = append(slurm.Commands.Job, "--offline")
	}
	if err := slurm.Adopt(ctx); err != nil {
		return nil, err
	}
	f.builder.Report = func(build.Outcome) {} // the error names each failure
	if _, err := f.builder.Preflight(ctx, f.survey.Missing); err != nil {
		return nil, err
	}
	if err := reuseHere(ctx, w, run, o); err != nil {
		return nil, err
	}
	if len(run.Jobs) == 0 {
		return slurm, Finish(ctx, w, run, o)
	}
	return slurm, slurm.Submit(ctx)
}

// makeDir gives the run a folder of its own below parent.
func (r *Run) makeDir(parent string) error {
	dir, err := filepath.Abs(filepath.Join(parent, r.ID))
	if err != nil {
		return err
	}
	if err := os.MkdirAll(parent, 0o777); err != nil {
		return err
	}
	r.Dir = dir
	return os.Mkdir(dir, 0o700)
}
