package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"rcache/internal/config"
	"rcache/internal/install"
	"rcache/internal/workspace"
)

// viewVerbs are commands of Spack's views, and the like, which would silently become the name of a folder.
var viewVerbs = []string{
	"add", "copy", "create", "hardlink", "list", "refresh", "regenerate", "remove", "rm", "status", "symlink", "update",
}

func newViewCommand(g *globals) *cobra.Command {
	var v config.View
	var projection string
	cmd := &cobra.Command{
		Use:   "view [DIR [SPEC...]]",
		Short: "Merge installed packages into one folder",
		Long: `Make DIR a view of exactly these packages, or of the roots of the environment of -e,
and of all that they need: one bin, one lib and so on. DIR is a symbolic link that
switches in one step, and files that you have added move along. Without DIR, make
the views that spack.yaml asks for.`,
		Example: `  rcache view /opt/stack hdf5 cmake
  rcache view --projection '{name}/{version}' --link roots /opt/apps hdf5@1.12 hdf5@1.14
  rcache view -e ./env`,
		RunE: withWorkspace(g, func(cmd *cobra.Command, w *workspace.Workspace, args []string) error {
			text := func(r install.ViewResult) string { return fmt.Sprintf("%s  %d packages", r.Root, r.Packages) }
			switch {
			case len(args) == 0:
				results, err := install.EnvironmentViews(cmd.Context(), w)
				printErr := printLines(cmd, g, text, results...) // The views before a failure have changed.
				return errors.Join(err, printErr)
			case slices.Contains(viewVerbs, args[0]):
				err := fmt.Errorf("view has no command %q; for a folder of that name, write ./%[1]s", args[0])
				return withUsage(cmd, err)
			case !slices.Contains([]string{"all", "run", "roots"}, v.Link):
				return fmt.Errorf("--link %s: give all, run or roots", v.Link)
			case !slices.Contains([]string{"symlink", "hardlink", "copy"}, v.LinkType):
				return fmt.Errorf("--link-type %s: give symlink, hardlink or copy", v.LinkType)
			}
			v.Root = args[0]
			v.Projections = config.Projections{{Text: projection}}
			result, err := install.View(cmd.Context(), w, v, args[1:])
			if err != nil {
				return err
			}
			return printLines(cmd, g, text, result)
		}),
	}
	cmd.Flags().StringVar(&v.Link, "link", "all", "`WHICH` packages: all, run (with run dependencies only) or roots")
	cmd.Flags().StringVar(&v.LinkType, "link-type", "symlink", "`HOW` files get there: symlink, hardlink or copy")
	completeWords(cmd, "link", "all", "run", "roots")
	completeWords(cmd, "link-type", "symlink", "hardlink", "copy")
	cmd.Flags().StringVar(&projection, "projection", "", "put each package in the folder that this `TEMPLATE` names")
	return cmd
}
