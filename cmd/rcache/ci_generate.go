package main

import (
	"fmt"

	json "github.com/go-json-experiment/json/v1"
	"github.com/spf13/cobra"

	"rcache/internal/ci"
	"rcache/internal/disk"
	"rcache/internal/workspace"
)

func newCIGenerateCommand(g *globals) *cobra.Command {
	var o ci.GenerateOptions
	var output string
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
		Example: `  rcache ci generate --engine gitlab -e env --cache s3://bucket/cache --key env://SIGNING_KEY \
    -o pipeline.yml
  rcache ci generate --engine github -e env --cache s3://bucket/cache --key env://SIGNING_KEY \
    -o .github/workflows/rcache.yml`,
		RunE: withWorkspace(g, func(cmd *cobra.Command, w *workspace.Workspace, args []string) error {
			generated, err := ci.Generate(cmd.Context(), w, args, o, jobCommands(cmd, "rcache"))
			if err != nil {
				return err
			}
			out, err := encodeGenerated(generated, o.Matrices, g.json)
			if err != nil {
				return err
			}
			if output != "" && output != "-" {
				return disk.WriteFile(output, out)
			}
			_, err = cmd.OutOrStdout().Write(out)
			return err
		}),
	}
	addCIFlags(cmd, g, &o.Options)
	flags := cmd.Flags()
	flags.StringVar(&o.Engine, "engine", "", "`gitlab` or github (default: the ci section's target)")
	completeWords(cmd, "engine", "gitlab", "github")
	flags.StringVarP(&output, "output", "o", "", "write to `FILE` in place of standard output")
	flags.StringVar(&o.RunDir, "run-dir", runDirName, "the `DIR` in the checkout for the jobs' reports and logs")
	flags.IntVar(&o.MaxJobs, "max-jobs", 0,
		fmt.Sprintf("at most `N` jobs in all (default: %d for GitLab, %d for GitHub)", ci.GitLabJobs, ci.GitHubJobs))
	flags.IntVar(&o.MaxNeeds, "max-needs", ci.GitLabNeeds, "GitLab: at most `N` needs for one job")
	flags.IntVar(&o.Waves, "waves", 0,
		"GitHub: `N` matrices, one after another (default: the graph's depth and two more)")
	flags.BoolVar(&o.Matrices, "matrices", false, "GitHub: plan a run, and print its matrices as a step's outputs")
	return cmd
}

// encodeGenerated returns a document as YAML and matrices as a step's outputs, or either as JSON.
func encodeGenerated(generated ci.Generated, areMatrices, asJSON bool) ([]byte, error) {
	switch {
	case areMatrices:
	case asJSON:
		out, err := json.Marshal(generated.Document)
		return append(out, '\n'), err
	default:
		return generated.Document.YAML()
	}
	var out []byte
	for _, matrix := range generated.Matrices {
		line, _ := json.Marshal(matrix) // it holds only text
		if !asJSON {
			jobs, _ := json.Marshal(matrix.Include)
			line = fmt.Appendf(nil, "%s=%s", matrix.Wave, jobs)
		}
		out = fmt.Appendf(out, "%s\n", line)
	}
	return out, nil
}
