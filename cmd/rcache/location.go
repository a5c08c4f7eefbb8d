package main

import (
	"github.com/spf13/cobra"

	"rcache/buildcache"
	"rcache/internal/workspace"
)

// A locationLine is the result of location.
type locationLine struct {
	buildcache.Ref
	Prefix string `json:"prefix"`
}

func newLocationCommand(g *globals) *cobra.Command {
	return &cobra.Command{
		Use:     "location SPEC",
		Short:   "Print the prefix of an installed package",
		Long:    "Print the prefix of the one package in the install tree that matches the spec.",
		Example: `  "$(rcache location rocminfo)/bin/rocminfo"`,
		Args:    cobra.MinimumNArgs(1),
		RunE: withWorkspace(g, func(cmd *cobra.Command, w *workspace.Workspace, args []string) error {
			found, err := w.Location(args)
			if err != nil {
				return err
			}
			return printLines(cmd, g, func(l locationLine) string { return l.Prefix }, locationLine{buildcache.RefOf(found.Node), found.Prefix})
		}),
	}
}
