package main

import (
	"errors"
	"fmt"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"rcache/buildcache"
	"rcache/internal/workspace"
)

// A pushedLine is the result of push.
type pushedLine struct {
	buildcache.Ref
	Cache       string `json:"cache"`
	Files       int    `json:"files"`
	Size        int64  `json:"size"`
	ArchiveSize int64  `json:"archive_size"`
}

func newPushCommand(g *globals) *cobra.Command {
	var options workspace.PushOptions
	var prefix string
	cmd := &cobra.Command{
		Use:   "push --prefix DIR NAME@VERSION",
		Short: "Cache a tree that was built elsewhere",
		Long: `Pack, sign and push the tree in DIR, which must be where it was built for. Its
hash follows from its content. Wherever its files name DIR, install puts the new
prefix; where a binary names it, the new prefix can be no longer than DIR.`,
		Example: `  rcache push --prefix /opt/apps/solver/2.1 solver@2.1 +mpi --cache s3://bucket/cache`,
		RunE: withWorkspace(g, func(cmd *cobra.Command, w *workspace.Workspace, args []string) error {
			if prefix == "" || len(args) == 0 {
				return errors.New("give the tree and its name: rcache push --prefix DIR NAME@VERSION")
			}
			entry, err := w.PushTree(cmd.Context(), prefix, args, options)
			if err != nil {
				return err
			}
			line := pushedLine{entry.Ref, entry.Cache.String(), entry.Files, entry.Size, entry.Blobs[buildcache.ArchiveBlob].Size}
			return printLines(cmd, g, func(l pushedLine) string {
				return fmt.Sprintf("pushed %s to %s (%s, packed %s)", l.Ref, l.Cache, humanize.IBytes(uint64(l.Size)), humanize.IBytes(uint64(l.ArchiveSize)))
			}, line)
		}),
	}
	cmd.Flags().StringVar(&prefix, "prefix", "", "the installed tree, a `DIR`")
	addPushFlags(cmd, &options)
	return cmd
}

func addPushFlags(cmd *cobra.Command, options *workspace.PushOptions) {
	cmd.Flags().StringVar(&options.To, "push-to", "", "push to the cache at `URL` (default: the first cache)")
	cmd.Flags().StringVar(&options.Key, "key", "", "sign with this `KEY`: a file, env://VARIABLE or a KMS key (default: the home's)")
	cmd.Flags().BoolVar(&options.Unsigned, "unsigned", false, "push without a signature, for rcache sign to add later")
}
