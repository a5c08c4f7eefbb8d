package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"rcache/fetch"
	"rcache/internal/recipe"
	"rcache/internal/recipe/releases"
	"rcache/internal/workspace"
	"rcache/spec"
)

func newVersionsCommand(g *globals) *cobra.Command {
	var onlyNew bool
	cmd := &cobra.Command{
		Use:   "versions NAME",
		Short: "List the versions of a package, in its recipe and upstream",
		Long: `List the versions that a recipe declares, and those that are linked on its
list_url or in the folder of its archives. Each is "declared", "new" if it is
later than all of those, or else "undeclared".`,
		Example: `  rcache versions zlib --new`,
		Args:    cobra.ExactArgs(1),
		RunE: withWorkspace(g, func(cmd *cobra.Command, w *workspace.Workspace, args []string) error {
			fetcher, r, err := openUpstream(cmd, w, args[0])
			if err != nil {
				return err
			}
			listed, listErr := releases.List(cmd.Context(), fetcher, r)
			if onlyNew {
				listed = slices.DeleteFunc(listed, isNotNew)
			}
			return errors.Join(listErr, printLines(cmd, g, describeRelease, listed...))
		}),
	}
	cmd.Flags().BoolVar(&onlyNew, "new", false, "list only the versions that are later than the recipe's")
	return cmd
}

func isNotNew(r releases.Release) bool { return !r.New }

func describeRelease(r releases.Release) string {
	status := "undeclared"
	if r.Declared {
		status = "declared"
	} else if r.New {
		status = "new"
	}
	return fmt.Sprintf("%-10s  %s", status, r.Version)
}

func newChecksumCommand(g *globals) *cobra.Command {
	return &cobra.Command{
		Use:   "checksum NAME [VERSION...]",
		Short: "Download versions of a package, and print their lines for its recipe",
		Long: `Download the named versions from upstream, or else those that are later than
the recipe's, and print a version() line with the sha256 of each. No mirror is
asked, nothing is kept, and the recipe is not changed. The command fails if
upstream's file is not the one that the recipe declares for a version.`,
		Example: `  rcache checksum zlib
  rcache checksum zlib 1.3.1 1.3`,
		Args: cobra.MinimumNArgs(1),
		RunE: withWorkspace(g, func(cmd *cobra.Command, w *workspace.Workspace, args []string) error {
			fetcher, r, err := openUpstream(cmd, w, args[0])
			if err != nil {
				return err
			}
			var wanted []releases.Release
			for _, text := range args[1:] {
				version, err := spec.ParseVersion(text)
				if err != nil {
					return err
				}
				wanted = append(wanted, releases.Of(r, version))
			}
			if wanted == nil {
				listed, err := releases.List(cmd.Context(), fetcher, r)
				if err != nil {
					return err
				}
				wanted = slices.DeleteFunc(listed, isNotNew)
			}
			if len(wanted) == 0 {
				w.Progress().Printf("upstream lists no version of %s that is later than the recipe's", r.Name)
			}
			summed, sumErr := releases.Checksum(cmd.Context(), fetcher, r, wanted)
			return errors.Join(sumErr, printLines(cmd, g, releases.Release.Directive, summed...))
		}),
	}
}

func openUpstream(cmd *cobra.Command, w *workspace.Workspace, name string) (*fetch.Fetcher, *recipe.Recipe, error) {
	stack, err := w.Recipes(cmd.Context())
	if err != nil {
		return nil, nil, err
	}
	r, err := stack.Recipe(name)
	if err != nil {
		return nil, nil, err
	}
	fetcher, err := w.Fetcher()
	return fetcher, r, err
}
