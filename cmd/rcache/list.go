package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"rcache/buildcache"
	"rcache/internal/workspace"
)

func newListCommand(g *globals) *cobra.Command {
	return &cobra.Command{
		Use:   "list [SPEC...]",
		Short: "List the entries of caches",
		Long: `List what the caches hold, with the time of each push. Names, versions and hashes
come from the listing and are not verified; a spec that asks for more, such as a
variant, matches verified entries only.`,
		Example: `  rcache list --cache s3://bucket/cache
  rcache list hsa-rocr-dev@6: ~image`,
		RunE: withWorkspace(g, func(cmd *cobra.Command, w *workspace.Workspace, args []string) error {
			listed, err := w.List(cmd.Context(), args)
			if err != nil {
				return err
			}
			if len(listed) == 0 && len(args) == 0 {
				caches, _ := w.Caches() // List has opened them
				w.Progress().Printf("no entries in %s", caches)
			}
			return printLines(cmd, g, func(l buildcache.Listed) string {
				return fmt.Sprintf("%s  %s  %s@%s", l.Hash, l.Time.Local().Format(time.DateTime), l.Name, l.Version)
			}, listed...)
		}),
	}
}
