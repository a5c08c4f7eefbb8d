package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"rcache/internal/workspace"
)

func newListCommand(g *globals) *cobra.Command {
	var withdrawn bool
	cmd := &cobra.Command{
		Use:   "list [SPEC...]",
		Short: "List the entries of caches",
		Long: `List what the caches hold, with the time of each push. Names, versions and hashes
come from the listing and are not verified; a spec that asks for more, such as a
variant, matches verified entries only.`,
		Example: `  rcache list --cache s3://bucket/cache
  rcache list hsa-rocr-dev@6: ~image`,
		RunE: withWorkspace(g, func(cmd *cobra.Command, w *workspace.Workspace, args []string) error {
			offers, err := w.Offers(cmd.Context(), args)
			if err != nil {
				return err
			}
			if caches, _ := w.Caches(); len(offers) == 0 && len(args) == 0 { // Offers has opened them
				w.Progress().Printf("%v", withPlaceHints(cmd, fmt.Errorf("no entries in %s", caches)))
			} else if len(offers) == 0 {
				w.Progress().Printf("%v", withPlaceHints(cmd, fmt.Errorf("no entry for %s in %s", strings.Join(args, " "), caches)))
			}
			if all := len(offers); !withdrawn {
				if offers = slices.DeleteFunc(offers, func(o workspace.Offer) bool { return o.Withdrawn != "" }); len(offers) < all {
					w.Progress().Printf("%d withdrawn; --withdrawn shows those too", all-len(offers))
				}
			}
			return printLines(cmd, g, offerLine, offers...)
		}),
	}
	cmd.Flags().BoolVar(&withdrawn, "withdrawn", false, "also show withdrawn entries, with the reason")
	return cmd
}

func offerLine(o workspace.Offer) string {
	line := fmt.Sprintf("%s  %s  %s@%s", o.Hash, o.Time.Local().Format(time.DateTime), o.Name, o.Version)
	if o.Withdrawn != "" {
		line += "  withdrawn: " + o.Withdrawn
	}
	return line
}
