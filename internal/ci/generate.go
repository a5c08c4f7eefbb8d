package ci

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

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

// newRun plans a run. The job that plans need not have the key that the others will sign with.
func (g *generator) newRun(ctx context.Context, limits Limits) (*Run, error) {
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
	run, err := f.split(g.w, g.settings, o, limits)
	if err == nil && !o.NoPush {
		f.noteUnshared(g.w.Progress())
	}
	return run, err
}

func (g *generator) forGitLab(ctx context.Context) (Generated, error) {
	run, err := g.newRun(ctx, Limits{Jobs: cmp.Or(g.MaxJobs, GitLabJobs) - OwnJobs})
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
	run, err := g.newRun(ctx, Limits{Jobs: cmp.Or(g.MaxJobs, GitHubJobs) - OwnJobs, Waves: g.Waves})
	if err != nil {
		return Generated{}, err
	}
	matrices, err := github.Matrices(run)
	if err != nil {
		return Generated{}, err
	}
	return Generated{Matrices: matrices}, run.Save()
}
