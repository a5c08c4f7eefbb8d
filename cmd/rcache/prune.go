package main

import (
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"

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
			verb, freed := removalWord(options.DryRun), pruned.OrphanBytes
			for _, r := range pruned.Removed {
				freed += r.Bytes
			}
			printErr := printLines(cmd, g, func(r maintain.Removed) string {
				return fmt.Sprintf("%s  %s  %s  %s", verb, r.Ref, r.Time.Local().Format(time.DateTime), byteCount(r.Bytes))
			}, pruned.Removed...)
			if err == nil || freed > 0 {
				w.Progress().Printf("%s: %s %s and %s (%s), leaving %s (%s)", c, verb, entryCount(len(pruned.Removed)),
					english.Plural(pruned.Orphans, "unused blob", ""), byteCount(freed), entryCount(pruned.Kept), byteCount(pruned.KeptBytes))
			}
			return errors.Join(err, printErr)
		}),
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&locks, "keep", nil,
		"keep the packages of this `LOCK`, a file or an environment's folder (repeatable)")
	flags.Func("older-than", "keep only what was pushed within `AGE`, such as 12h, 30d or 8w, or since a date", func(text string) (err error) {
		options.Since, err = parseSince(text)
		return err
	})
	flags.Func("max-size", "keep only the latest pushes that fit in `SIZE`, such as 500GB or 2TiB", func(text string) error {
		size, ok := parseSize(text)
		if !ok || size > 0 && !strings.ContainsFunc(text, unicode.IsLetter) { // a forgotten unit would empty the cache
			return errors.New("give a size with its unit, such as 500GB or 2TiB")
		}
		options.MaxSize = &size
		return nil
	})
	flags.Func("grace", "spare unused blobs that are younger than `AGE` (default 1h)", func(text string) (err error) {
		options.Grace, err = parseAge(text)
		return err
	})
	flags.Func("hold", "the `TIME` for which pushes may have to wait if this prune is killed (default 2m)", func(text string) (err error) {
		options.Hold, err = parseAge(text)
		return err
	})
	flags.BoolVarP(&options.DryRun, "dry-run", "n", false, "show what would be deleted, and write nothing")
	return cmd
}
