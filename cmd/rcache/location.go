package main

import (
	"github.com/spf13/cobra"

	"rcache/buildcache"
	"rcache/internal/install"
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
			found, err := install.One(w, args)
			if err != nil {
				return err
			}
			text := func(l locationLine) string { return l.Prefix }
			return printLines(cmd, g, text, locationLine{found.Ref(), found.Prefix})
		}),
	}
}
