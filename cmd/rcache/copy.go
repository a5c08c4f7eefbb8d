package main

import (
	"errors"
	"fmt"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"rcache/buildcache/maintain"
	"rcache/internal/upkeep"
	"rcache/internal/workspace"
)

func newCopyCommand(g *globals) *cobra.Command {
	var options upkeep.CopyOptions
	cmd := &cobra.Command{
		Use:   "copy FROM TO [SPEC...]",
		Short: "Copy entries from one cache or bundle to another cache",
		Long: `Copy all entries that match a spec, those of the environment of -e or of --lock,
or else the whole cache, with their dependencies, signatures and withdrawals.

Entries arrive byte for byte and are verified on the way, so no key is needed to
sign. Only what TO lacks is sent, and a later revision there stays. What a recipe
forbids to redistribute is left out unless you give --private.

What is in Spack's format arrives in rcache's, and with --format the other way
round. Such an entry is packed anew under the same hash, and signed with your key.`,
		Example: `  rcache copy s3://bucket/staging s3://bucket/release -e ./env
  rcache copy /media/stack.zip /srv/cache
  rcache copy --format spack ./cache s3://bucket/for-spack
  rcache copy --dry-run https://example.org/cache ./cache hdf5@1.14`,
		RunE: withWorkspace(g, func(cmd *cobra.Command, w *workspace.Workspace, args []string) error {
			if len(args) < 2 {
				return errors.New("name both caches: rcache copy FROM TO [SPEC...]")
			}
			counts := map[maintain.CopyStatus]int{}
			var sent int64
			options.Report = func(outcomes []maintain.Copied) error {
				for _, c := range outcomes {
					counts[c.Status]++
					sent += c.Bytes
				}
				text := func(c maintain.Copied) string { return copiedLine(c, options.DryRun) }
				return printLines(cmd, g, text, outcomes...)
			}
			err := upkeep.Copy(cmd.Context(), w, args[0], args[1], args[2:], options)
			if n := counts[maintain.CopyPrivate]; n > 0 {
				w.Progress().Printf("left out %s whose recipes forbid redistribution, "+
					"or whose permissions a remote cache cannot hold; --private copies those too", entryCount(n))
			}
			if len(counts) > 0 {
				verb := didOrWould(options.DryRun, "copied", "copy")
				w.Progress().Printf("%s %s (%s)", verb, entryCount(counts[maintain.CopyWritten]), byteCount(sent))
			}
			return err
		}),
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&options.Locks, "lock", nil,
		"copy the packages of this lock, a `FILE` or an environment's folder (repeatable)")
	flags.StringVar(&options.Deps, "deps", "all", "`WHICH` dependencies to copy: all, run or none")
	completeWords(cmd, "deps", "all", "run", "none")
	flags.BoolVar(&options.Private, "private", false, "also copy what its recipe forbids to redistribute")
	flags.BoolVar(&options.Force, "force", false,
		"replace a later entry that is not trusted, or a trusted one by one that TO's policy refuses")
	addFormatFlag(cmd, &options.Formats)
	flags.StringVar(&options.Key, "key", "",
		"sign what changes its format with this private `KEY` (default: the home's)")
	flags.BoolVar(&options.Unsigned, "unsigned", false,
		"also convert, and so sign, entries that no trusted key has signed")
	flags.BoolVarP(&options.DryRun, "dry-run", "n", false, "show what would be copied, and write nothing")
	return cmd
}

func copiedLine(c maintain.Copied, dryRun bool) string {
	status := string(c.Status)
	if c.Status == maintain.CopyWritten {
		status = didOrWould(dryRun, status, "copy")
	}
	line := fmt.Sprintf("%-10s  %s", status, c.Ref)
	if c.Withdrawn != "" {
		line += "  withdrawn: " + c.Withdrawn
	}
	return line
}

func entryCount(n int) string { return english.Plural(n, "entry", "entries") }

func didOrWould(dryRun bool, did, do string) string {
	if dryRun {
		return "would " + do
	}
	return did
}
