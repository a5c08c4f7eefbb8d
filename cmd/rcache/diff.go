package main

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"rcache/internal/plan"
	"rcache/internal/plan/explain"
	"rcache/internal/workspace"
)

func newDiffCommand(g *globals) *cobra.Command {
	return &cobra.Command{
		Use:   "diff OLD NEW",
		Short: "Say why hashes differ between two locks or cache entries",
		Long: `Compare two graphs package by package. Each side is a lock file, the folder of an
environment, or a spec that picks an entry of the caches. A package is marked
+ if added, - if removed, and ~ if its hash changed, with the version, variant,
dependency or input that changed it.`,
		Example: `  rcache diff before.lock stack/
  rcache diff hdf5/7zqi3ql hdf5/kb6nbip`,
		Args: cobra.ExactArgs(2),
		RunE: withWorkspace(g, func(cmd *cobra.Command, w *workspace.Workspace, args []string) error {
			before, err := plan.Graphs(cmd.Context(), w, args[0])
			if err != nil {
				return err
			}
			after, err := plan.Graphs(cmd.Context(), w, args[1])
			if err != nil {
				return err
			}
			return printLines(cmd, g, differenceLines, explain.Diff(before, after)...)
		}),
	}
}

func differenceLines(d explain.Difference) string {
	switch {
	case d.Old == "":
		return "+ " + d.Name + " " + d.New
	case d.New == "":
		return "- " + d.Name + " " + d.Old
	}
	text := fmt.Sprintf("~ %s %s -> %s", d.Name, d.Old, d.New)
	for _, c := range d.Changes {
		text += fmt.Sprintf("\n    %s: %s -> %s", c.What, cmp.Or(c.Old, "none"), cmp.Or(c.New, "none"))
	}
	return text
}
