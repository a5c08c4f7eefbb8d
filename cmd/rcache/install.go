package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"rcache/internal/build"
	"rcache/internal/workspace"
)

func newInstallCommand(g *globals) *cobra.Command {
	var options workspace.BuildOptions
	var buildFirst bool
	cmd := &cobra.Command{
		Use:   "install [SPEC...]",
		Short: "Install packages from caches",
		Long: `Install the newest cached entry that matches each spec, or the roots of the
environment of -e, with all that they need to run. Every byte is verified against
a signature by a trusted key, and relocated as it is written.

No recipe is read and nothing is built, unless you give --build.`,
		Example: `  rcache install rocminfo --cache s3://bucket/cache --root /opt/sw
  rcache install /q4xk2ab
  rcache install --build --repo ./site papi +rapl`,
		RunE: withWorkspace(g, func(cmd *cobra.Command, w *workspace.Workspace, args []string) error {
			var building *workspace.BuildOptions
			if buildFirst {
				building = &options
				options.Report = func(outcome build.Outcome) { w.Progress().Printf("%s", outcomeLine(outcome)) }
			}
			results, err := w.Install(cmd.Context(), args, building)
			if err != nil {
				return err
			}
			return printLines(cmd, g, installedLine, results...)
		}),
	}
	cmd.Flags().BoolVar(&buildFirst, "build", false, "resolve the specs with recipes, and first build what the caches lack")
	addBuildFlags(cmd, &options)
	return cmd
}

func installedLine(r workspace.InstallResult) string {
	status := "present"
	if r.Fresh {
		status = "installed"
	}
	return fmt.Sprintf("%-9s  %s  %s", status, r.Ref, r.Prefix)
}
