package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	json "github.com/go-json-experiment/json/v1"
	"github.com/spf13/cobra"

	"rcache/internal/ci"
	"rcache/internal/config"
	"rcache/internal/disk"
	"rcache/internal/workspace"
)

type generateFlags struct {
	workspace.CIOptions
	engine, output  string
	maxNeeds, waves int
	matrices        bool
}

func newCIGenerateCommand(g *globals) *cobra.Command {
	var f generateFlags
	cmd := &cobra.Command{
		Use:   "generate [SPEC...]",
		Short: "Write a GitLab child pipeline or a GitHub workflow",
		Long: `For GitLab, write a child pipeline with a job for each missing package. For
GitHub, write a workflow to commit; each time it runs, its first job fills its
matrices with what is missing. Quick packages share jobs where the engine's limits
ask for that.

The jobs get the flags of this command, so give paths from the top of the
checkout. --no-push, which a fork's merge request and every pull request get
unasked, builds against the caches with no secrets and writes to none.`,
		Example: `  rcache ci generate --engine gitlab -e env --cache s3://bucket/cache --key env://SIGNING_KEY -o pipeline.yml
  rcache ci generate --engine github -e env --cache s3://bucket/cache --key env://SIGNING_KEY -o .github/workflows/rcache.yml`,
		RunE: withWorkspace(g, func(cmd *cobra.Command, w *workspace.Workspace, args []string) error { return f.run(cmd, g, w, args) }),
	}
	addCIFlags(cmd, g, &f.CIOptions)
	flags := cmd.Flags()
	flags.StringVar(&f.engine, "engine", "", "`gitlab` or github (default: the ci section's target)")
	completeWords(cmd, "engine", "gitlab", "github")
	flags.StringVarP(&f.output, "output", "o", "", "write to `FILE` in place of standard output")
	flags.StringVar(&f.RunDir, "run-dir", runDirName, "the `DIR` in the checkout for the jobs' reports and logs")
	flags.IntVar(&f.MaxJobs, "max-jobs", 0, fmt.Sprintf("at most `N` jobs in all (default: %d for GitLab, %d for GitHub)", ci.GitLabJobs, ci.GitHubJobs))
	flags.IntVar(&f.maxNeeds, "max-needs", ci.GitLabNeeds, "GitLab: at most `N` needs for one job")
	flags.IntVar(&f.waves, "waves", 0, "GitHub: `N` matrices, one after another (default: the graph's depth and two more)")
	flags.BoolVar(&f.matrices, "matrices", false, "GitHub: plan a run, and print its matrices as a step's outputs")
	return cmd
}

func (f *generateFlags) run(cmd *cobra.Command, g *globals, w *workspace.Workspace, args []string) error {
	settings, err := w.CISettings()
	if err != nil {
		return err
	}
	f.engine = cmp.Or(f.engine, settings.Target)
	if err := errors.Join(checkRunFlags(f.CIOptions), f.check()); err != nil {
		return err
	}
	if f.Staging != "" {
		f.StagingKey = cmp.Or(f.StagingKey, "env://RCACHE_STAGING_KEY")
	}
	if f.engine == "gitlab" {
		return f.gitLab(cmd, g, w, settings, args)
	}
	return f.gitHub(cmd, g, w, settings, args)
}

func (f *generateFlags) check() error {
	switch {
	case f.engine != "gitlab" && f.engine != "github":
		return errors.New("give --engine gitlab or --engine github; for slurm, use ci submit")
	case f.engine == "gitlab" && (f.matrices || f.waves != 0):
		return errors.New("--matrices and --waves are for --engine github")
	case !filepath.IsLocal(f.RunDir) || !ci.IsPlain(f.RunDir):
		return fmt.Errorf("--run-dir %s: give a relative path in the checkout, where artifacts must be, without special characters", f.RunDir)
	case f.MaxJobs != 0 && f.MaxJobs <= ci.OwnJobs:
		return fmt.Errorf("--max-jobs %d: %d plan and report, so give %d or more", f.MaxJobs, ci.OwnJobs, ci.OwnJobs+1)
	case f.engine == "github" && f.MaxJobs > ci.GitHubJobs:
		return fmt.Errorf("--max-jobs %d: GitHub allows %d", f.MaxJobs, ci.GitHubJobs)
	case f.waves < 0 || f.waves > ci.GitHubWaves:
		return fmt.Errorf("--waves %d: give 1 to %d", f.waves, ci.GitHubWaves)
	case f.maxNeeds < 0:
		return fmt.Errorf("--max-needs %d: give 0 or more", f.maxNeeds)
	}
	return nil
}

// commands is called before any look-up. The job that plans need not have the key that it names.
func (f *generateFlags) commands(cmd *cobra.Command, w *workspace.Workspace) (ci.Commands, error) {
	commands, err := jobCommands(cmd, "rcache", f.CIOptions)
	if plans := f.engine == "gitlab" || f.matrices; plans && f.Key != "" && f.Staging == "" && !f.NoPush {
		if _, keyErr := w.Signer(f.Key, false); keyErr != nil {
			w.Progress().Notef("planning without the key that the jobs will sign with: %v", keyErr)
			f.Key = ""
		}
	}
	return commands, err
}

func (f *generateFlags) gitLab(cmd *cobra.Command, g *globals, w *workspace.Workspace, settings *config.CI, args []string) error {
	if source := os.Getenv("CI_MERGE_REQUEST_SOURCE_PROJECT_ID"); source != "" && source != os.Getenv("CI_MERGE_REQUEST_PROJECT_ID") {
		w.Progress().Notef("this merge request comes from a fork, so its jobs use no key and push nothing")
		f.NoPush = true
	}
	commands, err := f.commands(cmd, w)
	if err != nil {
		return err
	}
	run, err := w.CIRun(cmd.Context(), args, f.CIOptions, ci.Limits{Jobs: cmp.Or(f.MaxJobs, ci.GitLabJobs) - ci.OwnJobs})
	if err != nil {
		return err
	}
	pipeline, err := ci.GitLab{Settings: settings, Commands: commands, Needs: f.maxNeeds, Checkout: os.Getenv("CI_PROJECT_DIR")}.Pipeline(run)
	if err != nil {
		return err
	}
	return f.writeDocument(cmd, g, pipeline)
}

func (f *generateFlags) gitHub(cmd *cobra.Command, g *globals, w *workspace.Workspace, settings *config.CI, args []string) error {
	commands, err := f.commands(cmd, w)
	if err != nil {
		return err
	}
	if f.waves == 0 {
		options := f.Resolve
		options.ReadOnly = true
		plan, err := w.Resolve(cmd.Context(), args, options)
		if err != nil {
			return err
		}
		f.waves = ci.WavesFor(plan.Nodes())
		commands.Plan = append(commands.Plan, "--waves", strconv.Itoa(f.waves))
	}
	if commands.Plan = append(commands.Plan, "--matrices"); !cmd.Flags().Changed("engine") {
		commands.Plan = append(commands.Plan, "--engine", "github")
	}
	github := ci.GitHub{Settings: settings, Commands: commands, Waves: f.waves, RunDir: f.RunDir}
	if f.matrices {
		return f.writeMatrices(cmd, g, w, github, args)
	}
	workflow, err := github.Workflow(args)
	if err != nil {
		return err
	}
	return f.writeDocument(cmd, g, workflow)
}

func (f *generateFlags) writeMatrices(cmd *cobra.Command, g *globals, w *workspace.Workspace, github ci.GitHub, args []string) error {
	run, err := w.CIRun(cmd.Context(), args, f.CIOptions, ci.Limits{Jobs: cmp.Or(f.MaxJobs, ci.GitHubJobs) - ci.OwnJobs, Waves: f.waves})
	if err != nil {
		return err
	}
	matrices, err := github.Matrices(run)
	if err != nil {
		return err
	}
	var out []byte
	for _, matrix := range matrices {
		line, _ := json.Marshal(matrix) // it holds only text
		if !g.json {
			jobs, _ := json.Marshal(matrix.Include)
			line = fmt.Appendf(nil, "%s=%s", matrix.Wave, jobs)
		}
		out = fmt.Appendf(out, "%s\n", line)
	}
	if err := run.Save(); err != nil {
		return err
	}
	return f.write(cmd, out)
}

func (f *generateFlags) writeDocument(cmd *cobra.Command, g *globals, document ci.Document) error {
	out, err := document.YAML()
	if g.json {
		out, err = json.Marshal(document)
		out = append(out, '\n')
	}
	if err != nil {
		return err
	}
	return f.write(cmd, out)
}

func (f *generateFlags) write(cmd *cobra.Command, out []byte) error {
	if f.output != "" && f.output != "-" {
		return disk.WriteFile(f.output, out)
	}
	_, err := cmd.OutOrStdout().Write(out)
	return err
}
