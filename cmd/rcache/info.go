package main

import (
	"bufio"
	"errors"

	"github.com/spf13/cobra"

	"rcache/internal/recipe/info"
	"rcache/internal/workspace"
)

func newInfoCommand(g *globals) *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:   "info NAME...",
		Short: "Show recipes",
		Long: `Show the versions, variants, dependencies, patches and resources that recipes
declare, with the URL of each source. With --json, print one line a recipe.

A recipe that does not load is reported with its file and line, the others are
still shown, and the command fails.`,
		Example: `  rcache info papi
  rcache --repo ./site info --all --json`,
		RunE: withWorkspace(g, func(cmd *cobra.Command, w *workspace.Workspace, names []string) error {
			if all == (len(names) > 0) {
				return errors.New("name some recipes, or give --all; 'rcache repo search' finds names")
			}
			stack, err := w.Recipes(cmd.Context())
			if err != nil {
				return err
			}
			format, separator := info.Text, "\n"
			if g.json {
				format, separator = info.JSON, ""
			}
			out := bufio.NewWriterSize(cmd.OutOrStdout(), 64<<10)
			err = info.Write(cmd.Context(), out, stack, names, format, separator)
			return errors.Join(err, out.Flush())
		}),
	}
	cmd.Flags().BoolVar(&all, "all", false, "show every recipe")
	return cmd
}
