package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"rcache/buildcache"
	"rcache/internal/upkeep"
	"rcache/internal/workspace"
)

// A yankedLine is a result of yank.
type yankedLine struct {
	buildcache.Ref
	Revision  int    `json:"revision"`
	Withdrawn string `json:"withdrawn"`
	Cache     string `json:"cache"`
}

func newYankCommand(g *globals) *cobra.Command {
	var options upkeep.YankOptions
	cmd := &cobra.Command{
		Use:   "yank SPEC...",
		Short: "Withdraw an entry, so that nobody installs it",
		Long: `Replace the entry that each spec names by a signed withdrawal. It travels with
copies and bundles, and overrules older copies of the entry in other caches.

An install by name then takes another entry, and one that needs this hash stops
and shows the reason. A later build or push of the hash supersedes the withdrawal.

Reused and spliced entries have the files of another build, so all entries of that
build are withdrawn together. A spliced entry that you name is withdrawn alone.`,
		Example: `  rcache yank /q4xk2ab --reason 'miscompiled by gcc 13.1' --cache s3://bucket/cache
  rcache yank --all xz@5.6 --reason CVE-2024-3094`,
		RunE: withWorkspace(g, func(cmd *cobra.Command, w *workspace.Workspace, args []string) error {
			withdrawals, err := upkeep.Yank(cmd.Context(), w, args, options)
			var lines []yankedLine
			for _, e := range withdrawals {
				lines = append(lines, yankedLine{e.Ref, e.Revision, e.Withdrawn, e.Cache.String()})
			}
			return errors.Join(err, printLines(cmd, g, func(l yankedLine) string {
				return fmt.Sprintf("withdrew %s from %s (revision %d)", l.Ref, l.Cache, l.Revision)
			}, lines...))
		}),
	}
	cmd.Flags().StringVar(&options.Reason, "reason",
		"no reason was given", "the `TEXT` that those who ask for the entry will see")
	cmd.Flags().BoolVar(&options.All, "all", false, "withdraw every entry that a spec matches")
	cmd.Flags().BoolVar(&options.Only, "only", false, "leave the other entries that have the files of the same build")
	addPushFlags(cmd, &options.PushOptions)
	return cmd
}
