package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"rcache/buildcache/maintain"
	"rcache/internal/upkeep"
	"rcache/internal/workspace"
)

func newPruneCommand(g *globals) *cobra.Command {
	options := maintain.PruneOptions{Grace: time.Hour}
	var locks []string
	cmd := &cobra.Command{
		Use:   "prune [CACHE]",
		Short: "Delete old entries and unused blobs from a cache",
		Long: `Keep the packages of the locks of --keep and -e, and the entries that both
--older-than and --max-size allow, each with all its dependencies. Delete the
rest. With none of these, delete only what no entry names. Withdrawals stay.

A prune is safe beside running pushes, and deletes nothing if it cannot list or
read a part of the cache. It prints a line for each entry that it removes.`,
		Example: `  rcache prune s3://bucket/cache --keep release/spack.lock --older-than 30d --dry-run
  rcache prune --cache /srv/cache --max-size 500GB`,
		Args: cobra.MaximumNArgs(1),
		RunE: withWorkspace(g, func(cmd *cobra.Command, w *workspace.Workspace, args []string) error {
			c, err := upkeep.CacheToPrune(w, args)
			if err != nil {
				return err
			}
			pruned, err := upkeep.Prune(cmd.Context(), w, c, locks, options)
			printErr := printPruned(cmd, g, pruned, options.DryRun)
			if err == nil || freedBy(pruned) > 0 {
				w.Progress().Printf("%s: %s", c, pruneSummary(pruned, options.DryRun))
			}
			return errors.Join(err, printErr)
		}),
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&locks, "keep", nil,
		"keep the packages of this `LOCK`, a file or an environment's folder (repeatable)")
	flags.Func("older-than", "keep only what was pushed within `AGE`, such as 12h, 30d or 8w, or since a date",
		parseInto(&options.Since, parseSince))
	flags.Func("max-size", "keep only the latest pushes that fit in `SIZE`, such as 500GB or 2TiB",
		parseInto(&options.MaxSize, parseSizeLimit))
	flags.Func("grace", "spare unused blobs that are younger than `AGE` (default 1h)",
		parseInto(&options.Grace, parseAge))
	flags.Func("hold", "the `TIME` for which pushes may have to wait if this prune is killed (default 2m)",
		parseInto(&options.Hold, parseAge))
	flags.BoolVarP(&options.DryRun, "dry-run", "n", false, "show what would be deleted, and write nothing")
	return cmd
}

func printPruned(cmd *cobra.Command, g *globals, pruned maintain.Pruned, dryRun bool) error {
	describe := func(r maintain.Removed) string {
		pushed := r.Time.Local().Format(time.DateTime)
		return fmt.Sprintf("%s  %s  %s  %s", removalWord(dryRun), r.Ref, pushed, byteCount(r.Bytes))
	}
	return printLines(cmd, g, describe, pruned.Removed...)
}

func freedBy(pruned maintain.Pruned) int64 {
	freed := pruned.OrphanBytes
	for _, r := range pruned.Removed {
		freed += r.Bytes
	}
	return freed
}

func pruneSummary(pruned maintain.Pruned, dryRun bool) string {
	entries := entryCount(len(pruned.Removed))
	blobs := english.Plural(pruned.Orphans, "unused blob", "")
	return fmt.Sprintf("%s %s and %s (%s), leaving %s (%s)", removalWord(dryRun), entries, blobs,
		byteCount(freedBy(pruned)), entryCount(pruned.Kept), byteCount(pruned.KeptBytes))
}
