//go:build manpages

package main

import (
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
	"github.com/spf13/pflag"
)

// Only release/build needs this command, so users' programs do not carry a Markdown renderer.
func init() {
	buildTimeCommands = append(buildTimeCommands, &cobra.Command{
		Use:    "man DIR",
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			cmd.Root().DisableAutoGenTag = true
			cmd.Flag("jobs").DefValue = "the number of CPUs" // not that of the machine that makes the release
			nameValues(cmd.Root())
			header := &doc.GenManHeader{Section: "1", Source: "rcache " + version(), Manual: "rcache manual"}
			return doc.GenManTree(cmd.Root(), header, args[0])
		},
	})
}

// nameValues makes the pages say --cache=URL, as the help does. cobra would put the default there: --cache=[].
func nameValues(cmd *cobra.Command) {
	cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		name, usage := pflag.UnquoteUsage(flag)
		if name == "" {
			return
		}
		if !slices.Contains([]string{"", "[]", "0", "0s"}, flag.DefValue) {
			usage += " (default: " + flag.DefValue + ")"
		}
		flag.DefValue, flag.Usage = name, usage
	})
	for _, sub := range cmd.Commands() {
		nameValues(sub)
	}
}
