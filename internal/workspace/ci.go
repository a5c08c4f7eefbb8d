package workspace

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"rcache/buildcache"
	"rcache/internal/build"
	"rcache/internal/ci"
	"rcache/internal/config"
	"rcache/spec"
	"rcache/verify"
)

// CIOptions adjust a run that is spread over jobs.
type CIOptions struct {
	BuildOptions
	RunDir     string
	Staging    string // where builders push, if not to the release cache
	StagingKey string
	MaxJobs    int // 0 for the engine's limit
}

// A ciPlan is a plan with what made it.
type ciPlan struct {
	packages ci.Plan
	builder  *build.Builder
	missing  []*spec.Node
}

// builderOptions are the options of those who plan and build: without the release key if they stage, and without any if they do not push.
func (w *Workspace) builderOptions(o CIOptions) BuildOptions {
	if o.NoPush && o.To != "" { // still read, though not written
		w.Options.Caches, o.To = append([]string{o.To}, w.cacheLocations()...), ""
	}
	if o.NoPush || o.Staging != "" {
		o.Key, o.Unsigned, o.Format = "", false, ""
	}
	return o.BuildOptions
}

// CIPlan says what is cached, and what must be built and why.
func (w *Workspace) CIPlan(ctx context.Context, args []string, o CIOptions) (ci.Plan, error) {
	plan, err := w.ciPlan(ctx, args, o)
	return plan.packages, err
}

func (w *Workspace) ciPlan(ctx context.Context, args []string, o CIOptions) (ciPlan, error) {
	resolved, err := w.Resolve(ctx, args, o.Resolve)
	if err != nil {
		return ciPlan{}, err
	}
	builder, err := w.builder(ctx, resolved, w.builderOptions(o))
	if err != nil {
		return ciPlan{}, err
	}
	survey, err := builder.Survey(ctx)
	if err != nil {
		return ciPlan{}, err
	}
	packages := ci.NewPlan(survey, resolved.Inputs)
	for _, p := range packages.With(ci.Missing) {
		p.Rebuild = o.Rebuild && slices.Contains(resolved.Nodes(), p.Node)
	}
	return ciPlan{packages, builder, survey.Missing}, packages.Explain(ctx, builder.Public.Search, resolved.Inputs, survey.Faults)
}

// CISettings reads the ci section, and notes what it holds that has no effect.
func (w *Workspace) CISettings() (*config.CI, error) {
	return once(w, func() (*config.CI, error) {
		settings, err := w.Config.CI()
		if err == nil && len(settings.Ignored) > 0 {
			w.notef("rcache has no use for this configuration: %s", strings.Join(settings.Ignored, ", "))
		}
		return settings, err
	})
}

// newRun plans, and splits the plan into jobs.
func (w *Workspace) newRun(ctx context.Context, args []string, o CIOptions, limits ci.Limits) (*ci.Run, ciPlan, error) {
	settings, err := w.CISettings()
	if err != nil {
		return nil, ciPlan{}, err
	}
	plan, err := w.ciPlan(ctx, args, o)
	if err != nil {
		return nil, plan, err
	}
	class := func(n *spec.Node) string { return ci.Class(settings.Job(config.BuildJob, n)) }
	if o.NoPush { // with no cache between them, packages that need each other must share a job
		limits.Waves, class = 1, func(*spec.Node) string { return "" }
	}
	jobs, err := plan.packages.Jobs(limits, class)
	if err != nil {
		return nil, plan, err
	}
	fmt.Fprintln(w.Messages, plan.packages.Describe())
	run := ci.NewRun(plan.builder.Lock.Roots, plan.packages, jobs)
	run.NoPush, run.Dir = o.NoPush, o.RunDir
	return run, plan, nil
}

// CIRun plans a run for an engine whose jobs share no files.
func (w *Workspace) CIRun(ctx context.Context, args []string, o CIOptions, limits ci.Limits) (*ci.Run, error) {
	run, plan, err := w.newRun(ctx, args, o, limits)
	if err != nil || o.NoPush {
		return run, err
	}
	var unshared []string
	for _, node := range plan.missing {
		if plan.builder.StaysInHome(node) {
			unshared = append(unshared, node.Name)
		}
	}
	switch {
	case plan.builder.Public.InHome && len(unshared) > 0:
		w.notef("the jobs push to the home's own cache, so they must share a home; name a shared cache with --cache")
	case len(unshared) > 0:
		w.notef("%s may not be redistributed, so each job that needs one builds it again; --private pushes them", strings.Join(unshared, ", "))
	}
	return run, nil
}

// CISubmit plans a run, checks it, fetches its sources and queues its jobs. commands
// is asked once the options have their defaults. With nothing to build, the run has no folder.
func (w *Workspace) CISubmit(ctx context.Context, args []string, o CIOptions, commands func(CIOptions) (ci.Commands, error)) (*ci.Slurm, error) {
	run, plan, err := w.newRun(ctx, args, o, ci.Limits{Jobs: o.MaxJobs})
	if err != nil {
		return nil, err
	}
	settings, _ := w.CISettings()
	slurm := &ci.Slurm{Run: run, Settings: settings, Cache: plan.builder.Public.Push.String(), Progress: w.Progress()}
	if len(run.Jobs) == 0 {
		return slurm, nil
	}
	if o.RunDir, err = w.makeRunDir(run, o.RunDir); err != nil {
		return nil, err
	}
	defer os.Remove(run.Dir) // only if nothing was saved there
	if o.Staging != "" && !o.NoPush {
		if o.StagingKey, err = w.prepareStaging(ctx, run, plan.builder, o); err != nil {
			return nil, err
		}
	}
	if slurm.Commands, err = commands(o); err != nil {
		return nil, err
	}
	if err := slurm.Adopt(ctx); err != nil {
		return nil, err
	}
	plan.builder.Report = func(build.Outcome) {} // the error names each failure
	if _, err := plan.builder.Preflight(ctx, plan.missing); err != nil {
		return nil, err
	}
	if err := run.Save(); err != nil {
		return nil, err
	}
	return slurm, slurm.Submit(ctx)
}

// makeRunDir gives a run a folder of its own, below parent or the home's logs.
func (w *Workspace) makeRunDir(run *ci.Run, parent string) (dir string, err error) {
	if parent == "" {
		parent = filepath.Join(w.Home.Logs, "runs")
	}
	if run.Dir, err = filepath.Abs(filepath.Join(parent, run.ID)); err != nil {
		return "", err
	}
	return run.Dir, errors.Join(os.MkdirAll(parent, 0o777), os.Mkdir(run.Dir, 0o700))
}

// prepareStaging checks that the last job can promote, and returns the staging key, which it makes if none is given.
func (w *Workspace) prepareStaging(ctx context.Context, run *ci.Run, builder *build.Builder, o CIOptions) (keyRef string, err error) {
	release, err := w.release(o)
	if err != nil {
		return "", err
	}
	signer, err := release.Signer()
	if err != nil {
		return "", err
	}
	if signer != nil && !slices.ContainsFunc(builder.Public.Push.Policy.Keys(), func(k *verify.PublicKey) bool { return k.ID() == signer.Public().ID() }) {
		return "", errors.New("the builders would not trust what the release key has signed; run `rcache key trust` on its public half")
	}
	if err := release.CheckWritable(ctx); err != nil {
		return "", err
	}
	if _, err := os.Stat(o.Key); err == nil {
		run.ReleaseKey = o.Key
	}
	if o.StagingKey == "" {
		o.StagingKey = filepath.Join(run.Dir, "staging.key")
		if err := writeNewKey(o.StagingKey); err != nil {
			return "", err
		}
	}
	return o.StagingKey, w.stage(builder, run, o)
}

func writeNewKey(path string) error {
	key, err := verify.GenerateKey()
	if err != nil {
		return err
	}
	text, err := key.PEM()
	if err != nil {
		return err
	}
	return os.WriteFile(path, text, 0o600)
}

// release opens the cache that the last job promotes to.
func (w *Workspace) release(o CIOptions) (*build.Destination, error) {
	o.NoPush = false
	release, _, err := w.buildDestinations(o.BuildOptions)
	return release, err
}

// stagingCache opens the run's part of the staging cache, in which the staging key counts and no other.
func (w *Workspace) stagingCache(run *ci.Run, o CIOptions) (*buildcache.Cache, verify.Signer, error) {
	if o.StagingKey == "" {
		return nil, nil, errors.New("--staging needs --staging-key")
	}
	signer, err := w.Signer(o.StagingKey, false)
	if err != nil {
		return nil, nil, fmt.Errorf("the staging key: %w", err)
	}
	place, query := o.Staging, ""
	if i := strings.Index(place, "?"); i >= 0 && strings.Contains(place[:i], "://") {
		place, query = place[:i], place[i:]
	}
	staging, err := w.openCache(strings.TrimSuffix(place, "/") + "/" + run.StagingFolder() + query)
	if err != nil {
		return nil, nil, err
	}
	staging.Policy = verify.Policy{Trusted: []*verify.PublicKey{signer.Public()}, Revoked: staging.Policy.Revoked}
	return staging, signer, nil
}

// stage makes a builder push to the staging cache what it would push to the release cache.
func (w *Workspace) stage(builder *build.Builder, run *ci.Run, o CIOptions) error {
	staging, signer, err := w.stagingCache(run, o)
	if err != nil {
		return err
	}
	staged := &build.Destination{
		Search: append(buildcache.Set{staging}, builder.Public.Search...), Push: staging, Staging: true,
		Signer: func() (verify.Signer, error) { return signer, nil },
	}
	if builder.Private == builder.Public {
		builder.Private = staged
	}
	builder.Public, builder.Secrets = staged, slices.Concat(builder.Secrets, w.secrets(o.StagingKey), w.secrets(run.ReleaseKey))
	return nil
}
