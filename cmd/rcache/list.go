package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"rcache/internal/upkeep"
	"rcache/internal/workspace"
)

func newListCommand(g *globals) *cobra.Command {
	var withdrawn, variants bool
	cmd := &cobra.Command{
		Use:   "list [SPEC...]",
		Short: "List the entries of caches",
		Long: `List what the caches hold, with the time of each push. Names, versions and hashes
come from the listing and are not verified; a spec that asks for more, such as a
variant, matches verified entries only.

A spliced entry is marked. --variants tells builds of one version apart, and says
whose files a reused or spliced entry has. It reads and verifies each entry that
it shows, so name a package in a large cache.`,
		Example: `  rcache list --cache s3://bucket/cache
  rcache list hsa-rocr-dev@6: ~image
  rcache list --variants hdf5`,
		RunE: withWorkspace(g, func(cmd *cobra.Command, w *workspace.Workspace, args []string) error {
			caches, err := w.Caches()
			if err != nil {
				return err
			}
			specs, err := w.Config.ParseSpecs(args)
			if err != nil {
				return err
			}
			offers, err := upkeep.List(cmd.Context(), caches, specs)
			if err != nil {
				return err
			}
			if len(offers) == 0 && len(args) == 0 {
				w.Progress().Printf("%v", withPlaceHints(cmd, fmt.Errorf("no entries in %s", caches)))
			} else if len(offers) == 0 {
				none := fmt.Errorf("no entry for %s in %s", strings.Join(args, " "), caches)
				w.Progress().Printf("%v", withPlaceHints(cmd, none))
			}
			all := len(offers)
			offers = slices.DeleteFunc(offers, func(o upkeep.Offer) bool { return o.Withdrawn != "" && !withdrawn })
			if len(offers) < all {
				w.Progress().Printf("%d withdrawn; --withdrawn shows those too", all-len(offers))
			}
			if variants {
				err = upkeep.AddVariants(cmd.Context(), caches, offers, w.Progress())
			} else if !g.json && hasTwins(offers) {
				defer w.Progress().Printf("--variants shows how the builds of one version differ")
			}
			return errors.Join(err, printLines(cmd, g, offerLine, offers...))
		}),
	}
	cmd.Flags().BoolVar(&withdrawn, "withdrawn", false, "also show withdrawn entries, with the reason")
	cmd.Flags().BoolVarP(&variants, "variants", "v", false, "also show variants, flags and the architecture")
	return cmd
}

// hasTwins reports whether two neighbours have one name and version.
func hasTwins(offers []upkeep.Offer) bool {
	for i := 1; i < len(offers); i++ {
		if a, b := offers[i-1], offers[i]; a.Name == b.Name && a.Version.Equal(b.Version) {
			return true
		}
	}
	return false
}

func offerLine(o upkeep.Offer) string {
	name := cmp.Or(o.Spec, o.Name+"@"+o.Version.String())
	line := fmt.Sprintf("%s  %s  %s", o.Hash, o.Time.Local().Format(time.DateTime), name)
	if o.Derived != "" {
		line += "  " + string(o.Derived)
	}
	if o.Origin != "" {
		line += fmt.Sprintf(" from /%.7s", o.Origin)
	}
	if o.Withdrawn != "" {
		line += "  withdrawn: " + o.Withdrawn
	}
	return line
}
