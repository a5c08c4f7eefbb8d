package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"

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
		Args: cobra.NoArgs,
		RunE: showHelp,
	}
	cmd.AddCommand(newCIPlanCommand(g), newCISubmitCommand(g), newCIGenerateCommand(g), newCIJobCommand(g), newCIFinishCommand(g))
	return cmd
}

// runDirName is where the jobs of a pipeline keep their run, in the checkout.
const runDirName = "rcache-run"

func addStagingFlags(cmd *cobra.Command, o *workspace.CIOptions) {
	cmd.Flags().StringVar(&o.Staging, "staging", "", "builders push to the cache at `URL`, and only the last job gets --key")
	cmd.Flags().StringVar(&o.StagingKey, "staging-key", "", "builders sign with this private key: a `FILE` or env://VARIABLE")
}

// addCIFlags adds those that say what a run builds, and how.
func addCIFlags(cmd *cobra.Command, g *globals, o *workspace.CIOptions) {
	addBuildFlags(cmd, &o.BuildOptions)
	addSiteFlag(cmd, g)
	addRebuildFlag(cmd, &o.BuildOptions)
	addStagingFlags(cmd, o)
}

func addSummaryFlags(cmd *cobra.Command, files *ci.Summaries) {
	cmd.Flags().StringVar(&files.JUnit, "junit", "", "write a JUnit report to `FILE`")
	cmd.Flags().StringVar(&files.Markdown, "summary", "", "write a Markdown summary to `FILE`")
}

func newCIPlanCommand(g *globals) *cobra.Command {
	var o workspace.CIOptions
	cmd := &cobra.Command{
		Use:   "plan [SPEC...]",
		Short: "Show what is cached, what must be built and why",
		Long: `Look up every package of the specs or the environment, and download none. Each
missing package is compared with the closest build of its name in the caches,
which gives the reason and the time. * marks the critical path: the chain of
builds that takes longest, however many machines there are.`,
		Example: `  rcache ci plan -e ./env --cache s3://bucket/cache
  rcache ci plan --json hdf5 +mpi | jq -r 'select(.status == "missing").name'`,
		RunE: withWorkspace(g, func(cmd *cobra.Command, w *workspace.Workspace, args []string) error {
			plan, err := w.CIPlan(cmd.Context(), args, o)
			if err != nil {
				return err
			}
			if err := printLines(cmd, g, plannedLine, plan...); err != nil {
				return err
			}
			summary := cmd.OutOrStdout()
			if g.json {
				summary = cmd.ErrOrStderr()
			}
			_, err = fmt.Fprintln(summary, plan.Describe())
			return err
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
	return line
}

func newCIJobCommand(g *globals) *cobra.Command {
	var o workspace.CIOptions
	cmd := &cobra.Command{
		Use:   "job NAME",
		Short: "Build the packages of one job of a run",
		Long: `Build one job of a run that "ci submit" or "ci generate" has planned; those write
this command. Its report and logs go to the run's folder. Without -j, it uses
SPACK_BUILD_JOBS or the CPUs that Slurm has given it.`,
		Example: `  rcache ci job -e ./env --cache s3://bucket/cache --run-dir rcache-run zlib-1.3.1-q4xk2abc`,
		Args:    cobra.ExactArgs(1),
		RunE: withWorkspace(g, func(cmd *cobra.Command, w *workspace.Workspace, args []string) error {
			if jobs := jobsOfEngine(); jobs > 0 && !cmd.Flags().Changed("jobs") {
				w.Options.Jobs = jobs
			}
			var printErr error
			o.Report = func(outcome build.Outcome) { printErr = cmp.Or(printErr, printLines(cmd, g, outcomeLine, outcome)) }
			err := w.CIJob(cmd.Context(), args[0], o)
			return cmp.Or(err, printErr)
		}),
	}
	addBuildFlags(cmd, &o.BuildOptions)
	addSiteFlag(cmd, g)
	addStagingFlags(cmd, &o)
	cmd.Flags().StringVar(&o.RunDir, "run-dir", runDirName, "the run's `DIR`")
	return cmd
}

// jobsOfEngine returns how many cores the job was given, or 0.
func jobsOfEngine() int {
	asked, _ := strconv.Atoi(os.Getenv("SPACK_BUILD_JOBS"))
	granted, _ := strconv.Atoi(os.Getenv("SLURM_CPUS_ON_NODE"))
	return cmp.Or(asked, min(granted, runtime.NumCPU()))
}

func newCIFinishCommand(g *globals) *cobra.Command {
	var o workspace.CIOptions
	var files ci.Summaries
	cmd := &cobra.Command{
		Use:   "finish",
		Short: "Promote what a run has staged, and report on it",
		Long: `Gather the reports of a run's jobs, and write junit.xml and summary.md to its
folder. With --staging, first sign exactly the manifests that those jobs have
reported, and copy them to the release cache. It fails unless every package is
cached or built.`,
		Example: `  rcache ci finish --run-dir ~/.local/state/rcache/logs/runs/20260301-093000-k3tqz7w2ma
  rcache ci finish --cache s3://bucket/cache --key env://RELEASE_KEY --staging s3://staging --staging-key env://STAGING_KEY`,
		Args: cobra.NoArgs,
		RunE: withWorkspace(g, func(cmd *cobra.Command, w *workspace.Workspace, _ []string) error {
			run, err := ci.OpenRun(o.RunDir)
			if err != nil {
				return err
			}
			err = w.CIFinish(cmd.Context(), run, o)
			return errors.Join(err, reportResults(cmd, g, run.Results(nil), run.Summaries(), files))
		}),
	}
	addPushFlags(cmd, &o.PushOptions)
	addFormatFlag(cmd, &o.Format)
	addStagingFlags(cmd, &o)
	addSummaryFlags(cmd, &files)
	cmd.Flags().StringVar(&o.RunDir, "run-dir", runDirName, "the run's `DIR`")
	return cmd
}

// reportResults prints a line for each package, writes the summaries, and returns the failures.
func reportResults(cmd *cobra.Command, g *globals, results []ci.Result, summaries ...ci.Summaries) error {
	errs := []error{printLines(cmd, g, func(r ci.Result) string { return outcomeLine(build.Outcome{Ref: r.Ref, Status: r.Status}) }, results...)}
	for _, files := range summaries {
		errs = append(errs, files.Write(results))
	}
	fmt.Fprintln(cmd.ErrOrStderr(), ci.Count(results))
	return errors.Join(append(errs, ci.Failures(results))...)
}
