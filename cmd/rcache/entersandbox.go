package main

import (
	"github.com/spf13/cobra"

	"rcache/internal/sandbox"
)

func newEnterSandboxCommand(*globals) *cobra.Command {
	return &cobra.Command{
		Use:                sandbox.Command + " POLICY PROGRAM [ARGUMENT...]",
		Short:              "Run a program in the build sandbox; rcache starts this itself",
		Hidden:             true,
		DisableFlagParsing: true,
		Args:               cobra.MinimumNArgs(2),
		RunE:               func(_ *cobra.Command, args []string) error { return sandbox.Enter(args) },
	}
}
