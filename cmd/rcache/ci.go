package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"rcache/internal/build"
	"rcache/internal/ci"
	"rcache/internal/workspace"
)

func newCICommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ci",
		Short: "Spread builds over Slurm, GitLab or GitHub",
		Long: `Fill a cache with one job for each missing package. The jobs pass packages to
each other through the cache. The ci section of spack.yaml sets them up.`,
		Example: `  rcache ci plan -e ./env --cache s3://bucket/cache
  rcache ci submit --engine slurm --wait -e ./env --cache s3://bucket/cache
  rcache ci generate --engine gitlab -e ./env --cache s3://bucket/cache -o pipeline.yml`,
	}
	cmd.AddCommand(newCIPlanCommand(g), newCISubmitCommand(g), newCIGenerateCommand(g))
	cmd.AddCommand(newCIJobCommand(g), newCIFinishCommand(g))
	return cmd
}

// runDirName is where the jobs of a pipeline keep their run, in the checkout.
const runDirName = "rcache-run"

func addStagingFlags(cmd *cobra.Command, o *ci.Options) {
	cmd.Flags().StringVar(&o.Staging, "staging", "",
		"builders push to the cache at `URL`, and only the last job gets --key")
	cmd.Flags().StringVar(&o.StagingKey, "staging-key", "",
		"builders sign with this private key: a `FILE` or env://VARIABLE")
}

// addCIFlags adds those that say what a run builds, and how.
func addCIFlags(cmd *cobra.Command, g *globals, o *ci.Options) {
	addBuildFlags(cmd, &o.Options)
	addSiteFlag(cmd, g)
	addRebuildFlag(cmd, &o.Options)
	addStagingFlags(cmd, o)
	cmd.Flag("reuse-stale").Hidden = true // it is refused, with the reason
}

func addSummaryFlags(cmd *cobra.Command, files *ci.Summaries) {
	cmd.Flags().StringVar(&files.JUnit, "junit", "", "write a JUnit report to `FILE`")
	cmd.Flags().StringVar(&files.Markdown, "summary", "", "write a Markdown summary to `FILE`")
}

func newCIPlanCommand(g *globals) *cobra.Command {
	var o ci.Options
	cmd := &cobra.Command{
		Use:   "plan [SPEC...]",
		Short: "Show what is cached, what must be built and why",
		Long: `Look up every package of the specs or the environment, and download none. Each
missing package is compared with the closest build of its name in the caches,
which gives the reason and the time. Where that build has its version, a second
line says whether it will be reused, must be compiled, or depends on one that
must. * marks the critical path: the chain of builds that takes longest, however
many machines there are.`,
		Example: `  rcache ci plan -e ./env --cache s3://bucket/cache
  rcache ci plan --json hdf5 +mpi | jq -r 'select(.status == "missing").name'`,
		RunE: withWorkspace(g, func(cmd *cobra.Command, w *workspace.Workspace, args []string) error {
			packages, refusal := ci.Forecast(cmd.Context(), w, args, o)
			if packages == nil {
				return refusal
			}
			if err := printLines(cmd, g, plannedLine, packages...); err != nil {
				return err
			}
			summary := cmd.OutOrStdout()
			if g.json {
				summary = cmd.ErrOrStderr()
			}
			_, err := fmt.Fprintln(summary, packages.Describe())
			return errors.Join(refusal, err)
		}),
	}
	addCIFlags(cmd, g, &o)
	return cmd
}

func plannedLine(p *ci.Package) string {
	line := outcomeLine(build.Outcome{Ref: p.Ref, Status: p.Status})
	if p.Critical {
		line += " *"
	}
	if p.Reason != "" {
		line += "  " + p.Reason
	}
	if outlook := p.Describe(); outlook != "" {
		line += "\n" + strings.Repeat(" ", len(ci.Missing)+3) + outlook
	}
	return line
}

func newCIJobCommand(g *globals) *cobra.Command {
	var o ci.Options
	cmd := &cobra.Command{
		Use:   "job NAME",
		Short: "Build the packages of one job of a run",
		Long: `Build one job of a run that "ci submit" or "ci generate" has planned; those write
this command. Its report and logs go to the run's folder. Without -j, it uses
SPACK_BUILD_JOBS or the CPUs that Slurm has given it.`,
		Example: `  rcache ci job -e ./env --cache s3://bucket/cache --run-dir rcache-run zlib-1.3.1-q4xk2abc`,
		Args:    cobra.ExactArgs(1),
		RunE: withWorkspace(g, func(cmd *cobra.Command, w *workspace.Workspace, args []string) error {
			printer := &outcomePrinter{cmd: cmd, globals: g}
			o.Report = printer.print
			err := ci.RunJob(cmd.Context(), w, args[0], o)
			return errors.Join(err, printer.err)
		}),
	}
	addBuildFlags(cmd, &o.Options)
	addSiteFlag(cmd, g)
	addStagingFlags(cmd, &o)
	cmd.Flags().StringVar(&o.RunDir, "run-dir", runDirName, "the run's `DIR`")
	return cmd
}

func newCIFinishCommand(g *globals) *cobra.Command {
	var o ci.Options
	var files ci.Summaries
	cmd := &cobra.Command{
		Use:   "finish",
		Short: "Promote what a run has staged, and report on it",
		Long: `Gather the reports of a run's jobs, and write junit.xml and summary.md to its
folder. With --staging, first sign exactly the manifests that those jobs have
reported, and copy them to the release cache. It fails unless every package is
cached, reused or built.`,
		Example: `  rcache ci finish --run-dir ~/.local/state/rcache/logs/runs/20260301-093000-k3tqz7w2ma
  rcache ci finish --cache s3://bucket/cache --key env://RELEASE_KEY \
    --staging s3://staging --staging-key env://STAGING_KEY`,
		Args: cobra.NoArgs,
		RunE: withWorkspace(g, func(cmd *cobra.Command, w *workspace.Workspace, _ []string) error {
			run, err := ci.OpenRun(o.RunDir)
			if err != nil {
				return err
			}
			err = ci.Finish(cmd.Context(), w, run, o)
			return errors.Join(err, reportResults(cmd, g, run.Results(nil), run.Summaries(), files))
		}),
	}
	addPushFlags(cmd, &o.PushOptions)
	addFormatFlag(cmd, &o.Formats)
	addStagingFlags(cmd, &o)
	addSummaryFlags(cmd, &files)
	cmd.Flags().StringVar(&o.RunDir, "run-dir", runDirName, "the run's `DIR`")
	return cmd
}

// reportResults prints a line for each package, writes the summaries, and returns the failures.
func reportResults(cmd *cobra.Command, g *globals, results []ci.Result, summaries ...ci.Summaries) error {
	text := func(r ci.Result) string { return outcomeLine(build.Outcome{Ref: r.Ref, Status: r.Status}) }
	errs := []error{printLines(cmd, g, text, results...)}
	for _, files := range summaries {
		errs = append(errs, files.Write(results))
	}
	fmt.Fprintln(cmd.ErrOrStderr(), ci.Count(results))
	return errors.Join(append(errs, ci.Failures(results))...)
}
