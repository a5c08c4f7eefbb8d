package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"rcache/buildcache"
	"rcache/internal/build"
	"rcache/internal/ci"
	"rcache/internal/workspace"
)

type submitFlags struct {
	ci.Options
	engine    string
	wait      bool
	summaries ci.Summaries
}

func newCISubmitCommand(g *globals) *cobra.Command {
	var f submitFlags
	cmd := &cobra.Command{
		Use:   "submit [SPEC...]",
		Short: "Submit a Slurm job for each missing package",
		Long: `Check the key and the right to push, fetch the sources, publish what needs no
compiler, and submit a job for each other missing package. The jobs run offline.
The nodes must share this folder, the home, the recipes and this program.

Run it again to submit only what is still missing. Jobs that are still queued
are not submitted twice, so that also resumes a --wait.`,
		Example: `  rcache ci submit --engine slurm --wait -e ./env --mirror /shared/mirror --cache s3://bucket/cache
  rcache ci submit --engine slurm -e ./env --cache /shared/cache --staging /scratch/staging`,
		RunE: withWorkspace(g, func(cmd *cobra.Command, w *workspace.Workspace, args []string) error {
			return f.run(cmd, g, w, args)
		}),
	}
	addCIFlags(cmd, g, &f.Options)
	addSummaryFlags(cmd, &f.summaries)
	cmd.Flags().StringVar(&f.engine, "engine", "slurm", "the scheduler: `slurm`")
	cmd.Flags().BoolVar(&f.wait, "wait", false, "follow the jobs, and show failures with their logs")
	cmd.Flags().IntVar(&f.MaxJobs, "max-jobs", 0, "let quick packages share jobs, so that at most `N` build")
	cmd.Flags().StringVar(&f.RunDir, "run-dir", "",
		"keep the run's scripts and logs below `DIR` (default: the home's logs)")
	return cmd
}

func (f *submitFlags) run(cmd *cobra.Command, g *globals, w *workspace.Workspace, args []string) error {
	switch {
	case f.engine != "slurm":
		return fmt.Errorf("--engine %s: ci submit knows slurm; for gitlab and github, use ci generate", f.engine)
	case !f.wait && f.summaries != ci.Summaries{}:
		return errors.New("--junit and --summary need --wait; " +
			"without it, give them to ci finish when the jobs have ended")
	}
	program, err := os.Executable()
	if err != nil {
		return err
	}
	slurm, err := ci.Submit(cmd.Context(), w, args, f.Options, jobCommands(cmd, program))
	if err != nil {
		return err
	}
	run := slurm.Run
	if len(run.Jobs) == 0 {
		return reportResults(cmd, g, run.Results(nil), f.summaries)
	}
	w.Progress().Printf("%s; the run is in %s", slurm.Describe(), run.Dir)
	if !f.wait {
		return printLines(cmd, g, submittedLine.text, submittedLines(slurm)...)
	}
	endings, err := slurm.Wait(cmd.Context())
	if err != nil {
		w.Progress().Printf("the jobs go on; to stop them: scancel %s", strings.Join(slurm.AllIDs(), " "))
		return err
	}
	return reportResults(cmd, g, run.Results(endings), run.Summaries(), f.summaries)
}

type submittedLine struct {
	buildcache.Ref
	Status build.Status `json:"status"`
	Job    string       `json:"job,omitempty"`
	JobID  string       `json:"job_id,omitempty"`
}

func (l submittedLine) text() string {
	return strings.TrimSpace(fmt.Sprintf("%-9s  %s  %s", l.Status, l.Ref, l.JobID))
}

func submittedLines(slurm *ci.Slurm) (lines []submittedLine) {
	jobs := slurm.Run.JobsByHash()
	for _, p := range slurm.Run.Plan {
		line := submittedLine{Ref: p.Ref, Status: p.Status}
		if job := jobs[p.Hash]; job != nil && job == slurm.Run.Reuse {
			line.Status = build.Reused
		} else if job != nil {
			line.Status = ci.Submitted
			line.Job = job.Name
			line.JobID = slurm.IDs[job.Name]
			if job.AdoptedFrom != "" {
				line.Status = ci.Queued
			}
		}
		lines = append(lines, line)
	}
	return lines
}
