package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"rcache/internal/host/linkcheck"
	"rcache/internal/install"
	"rcache/internal/workspace"
)

func newLibrariesCommand(g *globals) *cobra.Command {
	return &cobra.Command{
		Use:   "libraries SPEC",
		Short: "Show where an installed package finds its libraries",
		Long: `For each program and library of an installed package, show where the dynamic
loader finds each library that it needs, and by which search path, under the
present LD_LIBRARY_PATH. Nothing is run, and a library is taken alone, without the
RPATH of a program that loads it.`,
		Example: "  rcache libraries hsa-rocr-dev",
		Args:    cobra.MinimumNArgs(1),
		RunE: withWorkspace(g, func(cmd *cobra.Command, w *workspace.Workspace, args []string) error {
			installed, err := install.One(w, args)
			if err != nil {
				return err
			}
			needs, err := install.Libraries(installed)
			if err != nil {
				return err
			}
			return printLines(cmd, g, func(n linkcheck.Need) string {
				if n.Path == "" {
					return fmt.Sprintf("%s: %s is not found", n.File, n.Soname)
				}
				return fmt.Sprintf("%s: %s => %s (%s)", n.File, n.Soname, n.Path, n.Via)
			}, needs...)
		}),
	}
}
