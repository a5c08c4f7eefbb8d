package main

import (
	"github.com/spf13/cobra"

	"rcache/internal/build"
)

func addFormatFlag(cmd *cobra.Command, format *build.Format) {
	cmd.Flags().Var(format, "format", "write entries in this `FORMAT`: rcache (the default), spack or both")
	formats := []string{string(build.OwnFormat), string(build.SpackFormat), string(build.BothFormats)}
	_ = cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
}
