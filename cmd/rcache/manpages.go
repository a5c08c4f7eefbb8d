//go:build manpages

package main

import (
	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
)

// Only release/build needs this command, so users' programs do not carry a Markdown renderer.
func init() {
	buildTimeCommands = append(buildTimeCommands, &cobra.Command{
		Use:    "man DIR",
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			cmd.Root().DisableAutoGenTag = true
			return doc.GenManTree(cmd.Root(), &doc.GenManHeader{Section: "1", Source: "rcache " + version(), Manual: "rcache manual"}, args[0])
		},
	})
}
