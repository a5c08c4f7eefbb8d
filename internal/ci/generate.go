package ci

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"rcache/internal/build"
	"rcache/internal/config"
	"rcache/internal/plan"
	"rcache/internal/workspace"
)

// GenerateOptions say which engine a pipeline is written for, and within which limits.
type GenerateOptions struct {
	Options
	Engine   string // "gitlab" or "github"; "" for the ci section's target
	MaxNeeds int    // of one job of GitLab
	Waves    int    // GitHub's matrices, one after another; 0 chooses by the graph
	Matrices bool   // plan a run for GitHub's workflow, in place of writing that
}

// Generated is a pipeline or a workflow, or else the matrices of a run.
type Generated struct {
	Document Document
	Matrices []Matrix
}

// A generator is one run of Generate.
type generator struct {
	GenerateOptions
	w        *workspace.Workspace
	args     []string
	settings *config.CI
	commands Commands
}

// Generate plans the specs in args, or the environment, for an engine whose jobs share no files.
func Generate(
	ctx context.Context, w *workspace.Workspace, args []string, o GenerateOptions, commands CommandsFunc,
) (Generated, error) {
	settings, err := settingsOf(w)
	if err != nil {
		return Generated{}, err
	}
	g := &generator{GenerateOptions: o, w: w, args: args, settings: settings}
	g.Engine = cmp.Or(o.Engine, settings.Target)
	if err := errors.Join(g.Check(), g.checkEngine()); err != nil {
		return Generated{}, err
	}
	if g.Staging != "" {
		g.StagingKey = cmp.Or(g.StagingKey, "env://RCACHE_STAGING_KEY")
	}
	if g.Engine == "gitlab" && isFromFork() {
		w.Progress().Notef("this merge request comes from a fork, so its jobs use no key and push nothing")
		g.NoPush = true
	}
	g.commands, err = commands(g.Options)
	if err != nil {
		return Generated{}, err
	}
	if g.Engine == "gitlab" {
		return g.forGitLab(ctx)
	}
	if o.Engine == "" {
		g.commands.Plan = append(g.commands.Plan, "--engine", "github")
	}
	return g.forGitHub(ctx)
}

func (o GenerateOptions) checkEngine() error {
	switch {
	case o.Engine != "gitlab" && o.Engine != "github":
		return errors.New("give --engine gitlab or --engine github; for slurm, use ci submit")
	case o.Engine == "gitlab" && (o.Matrices || o.Waves != 0):
		return errors.New("--matrices and --waves are for --engine github")
	case !filepath.IsLocal(o.RunDir) || !IsPlain(o.RunDir):
		return fmt.Errorf("--run-dir %s: give a relative path in the checkout, where artifacts must be, "+
			"without special characters", o.RunDir)
	case o.MaxJobs != 0 && o.MaxJobs <= OwnJobs:
		return fmt.Errorf("--max-jobs %d: %d plan and report, so give %d or more", o.MaxJobs, OwnJobs, OwnJobs+1)
	case o.Engine == "github" && o.MaxJobs > GitHubJobs:
		return fmt.Errorf("--max-jobs %d: GitHub allows %d", o.MaxJobs, GitHubJobs)
	case o.Waves < 0 || o.Waves > GitHubWaves:
		return fmt.Errorf("--waves %d: give 1 to %d", o.Waves, GitHubWaves)
	case o.MaxNeeds < 0:
		return fmt.Errorf("--max-needs %d: give 0 or more", o.MaxNeeds)
	}
	return nil
}

func isFromFork() bool {
	source := os.Getenv("CI_MERGE_REQUEST_SOURCE_PROJECT_ID")
	return source != "" && source != os.Getenv("CI_MERGE_REQUEST_PROJECT_ID")
}

// forecast looks the packages up. The job that plans need not have the key that the others will sign with.
func (g *generator) forecast(ctx context.Context) (*forecast, error) {
	o := g.Options
	if o.Key != "" && o.Staging == "" && !o.NoPush {
		if _, err := g.w.Keyring().Signer(o.Key, false); err != nil {
			g.w.Progress().Notef("planning without the key that the jobs will sign with: %v", err)
			o.Key = ""
		}
	}
	f, err := newForecast(ctx, g.w, g.args, o)
	if err != nil {
		return nil, err
	}
	if f.survey.Refusal != nil {
		return nil, f.survey.Refusal
	}
	g.w.Progress().Printf("%s", f.packages.Describe())
	if !o.NoPush {
		f.noteUnshared(g.w.Progress())
	}
	return f, nil
}

func (g *generator) split(f *forecast, limits Limits) (*Run, error) {
	run, err := f.split(g.settings, g.Options, limits)
	if err == nil && g.NoPush {
		run.Reuse = nil // with no cache between the jobs, each makes the entries that it needs
	}
	return run, err
}

func (g *generator) forGitLab(ctx context.Context) (Generated, error) {
	f, err := g.forecast(ctx)
	if err != nil {
		return Generated{}, err
	}
	run, err := g.split(f, Limits{Jobs: cmp.Or(g.MaxJobs, GitLabJobs) - OwnJobs})
	if err != nil {
		return Generated{}, err
	}
	checkout := os.Getenv("CI_PROJECT_DIR")
	gitlab := GitLab{Settings: g.settings, Commands: g.commands, Needs: g.MaxNeeds, Checkout: checkout}
	pipeline, err := gitlab.Pipeline(run)
	return Generated{Document: pipeline}, err
}

func (g *generator) forGitHub(ctx context.Context) (Generated, error) {
	if g.Waves == 0 {
		options := g.Resolve
		options.ReadOnly = true
		resolved, err := plan.Resolve(ctx, g.w, g.args, options)
		if err != nil {
			return Generated{}, err
		}
		g.Waves = WavesFor(resolved.Nodes())
		g.commands.Plan = append(g.commands.Plan, "--waves", strconv.Itoa(g.Waves))
	}
	g.commands.Plan = append(g.commands.Plan, "--matrices")
	github := GitHub{Settings: g.settings, Commands: g.commands, Waves: g.Waves, RunDir: g.RunDir}
	if !g.Matrices {
		workflow, err := github.Workflow(g.args)
		return Generated{Document: workflow}, err
	}
	run, err := g.startOnGitHub(ctx)
	if err != nil {
		return Generated{}, err
	}
	matrices, err := github.Matrices(run)
	return Generated{Matrices: matrices}, err
}

// startOnGitHub plans a run, saves it, and publishes what needs no compiler.
// If this job lacks the key or the right to push, those packages get jobs as the others do.
func (g *generator) startOnGitHub(ctx context.Context) (*Run, error) {
	f, err := g.forecast(ctx)
	if err != nil {
		return nil, err
	}
	limits := Limits{Jobs: cmp.Or(g.MaxJobs, GitHubJobs) - OwnJobs, Waves: g.Waves}
	run, err := g.split(f, limits)
	if err != nil {
		return nil, err
	}
	err = reuseHere(ctx, g.w, run, g.Options)
	if err == nil || run.Reuse == nil || ctx.Err() != nil {
		return run, err
	}
	g.w.Progress().Notef("the packages to reuse get jobs, as this one cannot publish them: %v", err)
	for _, p := range run.PackagesOf(run.Reuse) {
		p.Outlook = build.Undecided
	}
	run, err = g.split(f, limits)
	if err != nil {
		return nil, err
	}
	return run, run.Save()
}
