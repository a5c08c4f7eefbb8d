package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"rcache/internal/config"
	"rcache/internal/install"
	"rcache/internal/install/modules"
	"rcache/internal/workspace"
)

func newModuleCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "module",
		Short:   "Write Tcl and Lmod module files",
		Example: "  rcache module refresh\n  rcache module lmod refresh -e ./env",
	}
	cmd.AddCommand(newRefreshCommand(g))
	for _, kind := range []string{config.Tcl, config.Lmod} {
		only := &cobra.Command{
			Use:     kind,
			Short:   "Write " + kind + " module files only",
			Example: "  rcache module " + kind + " refresh",
			Args:    cmd.Args,
			RunE:    cmd.RunE,
		}
		only.AddCommand(newRefreshCommand(g, kind))
		cmd.AddCommand(only)
	}
	return cmd
}

func newRefreshCommand(g *globals, kinds ...string) *cobra.Command {
	var set string
	cmd := &cobra.Command{
		Use:   "refresh",
		Short: "Bring module files up to date",
		Long: `Write a module file for each installed package, or for those of the environment of
-e, as modules.yaml says, and remove those that rcache wrote and that are out of
date. "module refresh" writes the kinds that modules.yaml enables, or else both.`,
		Example: `  rcache module refresh --root /opt/sw
  rcache module lmod refresh -C ./site --name tools`,
		Args: cobra.NoArgs,
		RunE: withWorkspace(g, func(cmd *cobra.Command, w *workspace.Workspace, _ []string) error {
			written, err := install.RefreshModules(cmd.Context(), w, set, kinds)
			if err == nil && len(written) == 0 {
				w.Progress().Printf("no package in %s gets a module", w.Config.Root)
			}
			told := map[string]bool{}
			for _, m := range written {
				if !told[m.Dir] && m.IsEntry() {
					told[m.Dir] = true
					w.Progress().Printf("for %s: module use %s", m.Kind, m.Dir)
				}
			}
			text := func(m *modules.Module) string { return fmt.Sprintf("%-4s  %s  %s", m.Kind, m.UseName, m.Path) }
			printErr := printLines(cmd, g, text, written...) // One kind may be written though the next fails.
			return errors.Join(err, printErr)
		}),
	}
	cmd.Flags().StringVarP(&set, "name", "n", config.DefaultModuleSet, "the module `SET` of modules.yaml")
	acceptYes(cmd)
	return cmd
}
