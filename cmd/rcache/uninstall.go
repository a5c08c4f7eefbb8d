package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"rcache/internal/install"
	"rcache/internal/install/tree"
	"rcache/internal/workspace"
)

func addDryRunRemoval(cmd *cobra.Command, dryRun *bool) {
	cmd.Flags().BoolVarP(dryRun, "dry-run", "n", false, "only show what would be removed")
	acceptYes(cmd)
}

func removalWord(dryRun bool) string {
	return didOrWould(dryRun, "removed", "remove")
}

func printRemoved(cmd *cobra.Command, g *globals, removed []tree.Installed, dryRun bool) error {
	text := func(l packageLine) string { return fmt.Sprintf("%s  %s  %s", removalWord(dryRun), l.Ref, l.Prefix) }
	return printPackages(cmd, g, text, removed)
}

func newUninstallCommand(g *globals) *cobra.Command {
	var options install.UninstallOptions
	cmd := &cobra.Command{
		Use:   "uninstall [SPEC...]",
		Short: "Remove installed packages",
		Long: `Remove the one installed package that each spec matches, or the roots of the
environment of -e. If another package needs one of them, nothing is removed.
Their own dependencies stay until you run gc.`,
		Example: `  rcache uninstall hdf5@1.12
  rcache uninstall --dependents --dry-run zlib
  rcache uninstall --all hdf5`,
		RunE: withWorkspace(g, func(cmd *cobra.Command, w *workspace.Workspace, args []string) error {
			removed, err := install.Uninstall(cmd.Context(), w, args, options)
			return errors.Join(err, printRemoved(cmd, g, removed, options.DryRun))
		}),
	}
	cmd.Flags().BoolVarP(&options.All, "all", "a", false,
		"remove every package that matches; without a spec, every package")
	cmd.Flags().BoolVarP(&options.Dependents, "dependents", "R", false, "also remove what needs them")
	addDryRunRemoval(cmd, &options.DryRun)
	return cmd
}

func newGCCommand(g *globals) *cobra.Command {
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "gc",
		Short: "Remove installed packages that nothing needs",
		Long: `Remove each package that came as a dependency and that no explicit package needs
any more. With -e, what the environment needs stays too.`,
		Example: `  rcache gc --dry-run
  rcache uninstall hdf5 && rcache gc`,
		Args: cobra.NoArgs,
		RunE: withWorkspace(g, func(cmd *cobra.Command, w *workspace.Workspace, _ []string) error {
			removed, err := install.Collect(cmd.Context(), w, dryRun)
			if err == nil && len(removed) == 0 {
				w.Progress().Printf("nothing to remove in %s", w.Config.Root)
			}
			return errors.Join(err, printRemoved(cmd, g, removed, dryRun))
		}),
	}
	addDryRunRemoval(cmd, &dryRun)
	return cmd
}

func newCleanCommand(g *globals) *cobra.Command {
	type pathLine struct {
		Path string `json:"path"`
	}
	var options install.CleanOptions
	var all bool
	cmd := &cobra.Command{
		Use:   "clean",
		Short: "Remove what killed commands and failed builds left",
		Long: `Remove unfinished installs, the records of prefixes that were deleted by hand, and
the stages of failed builds. It leaves what a running install or build is using,
and removes no package of the install tree, no cache entry and no key.`,
		Example: `  rcache clean
  rcache clean --all --dry-run`,
		Args: cobra.NoArgs,
		RunE: withWorkspace(g, func(cmd *cobra.Command, w *workspace.Workspace, _ []string) error {
			if all {
				options.Downloads = true
				options.Logs = true
				options.BuildRoot = true
			}
			paths, err := install.Clean(cmd.Context(), w, options)
			lines := make([]pathLine, len(paths))
			for i, path := range paths {
				lines[i].Path = path
			}
			text := func(l pathLine) string { return removalWord(options.DryRun) + "  " + l.Path }
			return errors.Join(err, printLines(cmd, g, text, lines...))
		}),
	}
	cmd.Flags().BoolVarP(&options.Downloads, "downloads", "d", false,
		"also remove the home's downloaded sources and indexes")
	cmd.Flags().BoolVar(&options.Logs, "logs", false, "also remove the build logs")
	cmd.Flags().BoolVar(&options.BuildRoot, "build-root", false,
		"also remove the dependencies that were installed for builds")
	cmd.Flags().BoolVarP(&all, "all", "a", false, "the same as --downloads --logs --build-root")
	addDryRunRemoval(cmd, &options.DryRun)
	return cmd
}
