package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"rcache/internal/build"
	"rcache/internal/install"
	"rcache/internal/install/tree"
	"rcache/internal/workspace"
)

func newInstallCommand(g *globals) *cobra.Command {
	var options install.Options
	var building build.Options
	var buildFirst bool
	cmd := &cobra.Command{
		Use:   "install [SPEC...]",
		Short: "Install packages from caches",
		Long: `Install the newest cached entry that matches each spec and that this machine can
run, or the roots of the environment of -e, with all that they need to run. Every
byte is verified against a signature by a trusted key, and relocated as it is written.

The CPU, the C library's symbol versions, externals, disk space and inodes are
checked before any archive is read. No recipe is read and nothing is built, unless
you give --build.`,
		Example: `  rcache install rocminfo --cache s3://bucket/cache --root /opt/sw
  rcache install --dry-run --cache /media/stack.zip -e ./stack
  rcache install hdf5+mpi --external mpi=/opt/mpich
  rcache install /q4xk2ab
  rcache install --spack-store ~/spack/opt/spack rocminfo
  rcache install --build --repo ./site papi +rapl`,
		RunE: withWorkspace(g, func(cmd *cobra.Command, w *workspace.Workspace, args []string) error {
			if building.Resolve.Refresh && !buildFirst {
				return errors.New("--refresh needs --build, as an install reads no recipe without it")
			}
			if buildFirst {
				options.Build = &building
				building.Report = func(outcome build.Outcome) { w.Progress().Printf("%s", outcomeLine(outcome)) }
			}
			results, err := install.Specs(cmd.Context(), w, args, options)
			if err != nil {
				return err
			}
			if options.DryRun {
				return printInstallPlan(cmd, g, results)
			}
			return printLines(cmd, g, installedLine, results...)
		}),
	}
	flags := cmd.Flags()
	flags.BoolVar(&buildFirst, "build", false, "resolve the specs with recipes, and first build what the caches lack")
	flags.BoolVar(&options.DryRun, "dry-run", false, "check everything and give the totals, but write nothing")
	flags.StringArrayVar(&options.Externals, "external", nil,
		"`NAME=PREFIX`: where an external, such as mpi, is on this machine (repeatable)")
	flags.BoolVar(&options.Force, "force", false,
		"install although symbol versions, externals or disk space seem lacking, or builds do not match")
	flags.StringVar(&options.SpackStore, "spack-store", "",
		"install into Spack's tree at `DIR` and its database, under Spack's locks")
	addBuildFlags(cmd, &building)
	return cmd
}

func installedLine(r install.Result) string {
	status := "present"
	if r.Replaced {
		status = "replaced"
	} else if r.Fresh {
		status = "installed"
	}
	return fmt.Sprintf("%-9s  %s  %s", status, r.Ref, r.Prefix)
}

func printInstallPlan(cmd *cobra.Command, g *globals, results []install.Result) error {
	var total tree.Cost
	missing := 0
	for _, r := range results {
		total = total.Plus(r.Cost)
		if r.Fresh {
			missing++
		}
	}
	err := printLines(cmd, g, func(r install.Result) string {
		if !r.Fresh {
			return installedLine(r)
		}
		line := fmt.Sprintf("%-9s  %s  %s  %s", "planned", r.Ref, r.Prefix, byteCount(r.Size))
		if r.Replaced {
			line += "  (replaces the installed build)"
		}
		return line
	}, results...)
	out := cmd.OutOrStdout()
	if g.json { // which has a line for each package, and no other
		out = cmd.ErrOrStderr()
	}
	fmt.Fprintf(out, "total: %d to install, %d present; %s to download, %s unpacked in %d files\n",
		missing, len(results)-missing, byteCount(total.Download), byteCount(total.Size), total.Files)
	return err
}
