package main

import (
	"fmt"

	json "github.com/go-json-experiment/json/v1"
	"github.com/spf13/cobra"

	"rcache/internal/workspace"
)

// An action is the work of one command.
type action func(cmd *cobra.Command, w *workspace.Workspace, args []string) error

// withWorkspace runs a command in the workspace of the global flags, and clears its progress bars at the end.
func withWorkspace(g *globals, run action) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		options := g.Options
		options.JobsGiven = cmd.Flags().Changed("jobs")
		options.Messages = cmd.ErrOrStderr()
		w, err := workspace.Open(cmd.Context(), options)
		if err != nil {
			return err
		}
		defer w.Progress().Close()
		return run(cmd, w, args)
	}
}

// printLines prints a line for each result: JSON with --json, and otherwise what text returns.
func printLines[T any](cmd *cobra.Command, g *globals, text func(T) string, results ...T) error {
	var out []byte
	for _, result := range results {
		line := []byte(text(result))
		if g.json {
			var err error
			if line, err = json.Marshal(result); err != nil {
				return err
			}
		}
		out = fmt.Appendf(out, "%s\n", line)
	}
	_, err := cmd.OutOrStdout().Write(out)
	return err
}
