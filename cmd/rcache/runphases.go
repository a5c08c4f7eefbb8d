package main

import (
	"github.com/spf13/cobra"

	"rcache/internal/build/phases"
)

func newRunPhasesCommand(*globals) *cobra.Command {
	return &cobra.Command{
		Use:    phases.ChildCommand + " JOB",
		Short:  "Run one package's build phases; rcache starts this itself",
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return phases.Serve(cmd.Context(), args[0])
		},
	}
}
