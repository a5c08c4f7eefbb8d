package main

import (
	"github.com/spf13/cobra"

	"rcache/internal/build"
)

func addFormatFlag(cmd *cobra.Command, format *build.Format) {
	cmd.Flags().Var(format, "format", "write entries in this `FORMAT`: rcache (the default), spack or both")
	completeWords(cmd, "format", string(build.OwnFormat), string(build.SpackFormat), string(build.BothFormats))
}
