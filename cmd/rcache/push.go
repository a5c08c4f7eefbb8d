package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"rcache/buildcache"
	"rcache/internal/build/prebuilt"
	"rcache/internal/workspace"
)

// A pushedLine is the result of push.
type pushedLine struct {
	buildcache.Ref
	Status      string `json:"status"` // pushed, or cached if it was there already
	Cache       string `json:"cache"`
	Files       int    `json:"files"`
	Size        int64  `json:"size"`
	ArchiveSize int64  `json:"archive_size"`
}

func newPushCommand(g *globals) *cobra.Command {
	var options workspace.PushOptions
	var asTree prebuilt.TreeOptions
	var spack prebuilt.SpackOptions
	var prefix, spackStore string
	cmd := &cobra.Command{
		Use:   "push {--prefix DIR NAME@VERSION | --spack-store DIR [SPEC...]}",
		Short: "Cache a tree that was built elsewhere, or what Spack has installed",
		Long: `With --prefix, pack, sign and push the tree in DIR. Its hash follows from its
content. Wherever its files name DIR, or the path of --built-at, install puts the
new prefix. Scripts, links, RPATHs and interpreters take a prefix of any length;
any other string in a binary takes none that is longer than the old one.

With --spack-store, push the packages in Spack's install tree that match the
specs, or those of the environment of -e, or all, with what they need to run.
They keep their hashes. What the cache has already is passed over.`,
		Example: `  rcache push --prefix /opt/apps/solver/2.1 solver@2.1 +mpi --cache s3://bucket/cache
  rcache push --prefix ./unpacked/opt/rocm-6.1.2 --built-at /opt/rocm-6.1.2 rocm@6.1.2
  rcache push --spack-store ~/spack/opt/spack rocminfo --cache s3://bucket/cache`,
		RunE: withWorkspace(g, func(cmd *cobra.Command, w *workspace.Workspace, args []string) error {
			asTree.PushOptions = options
			spack.PushOptions = options
			spack.Report = func(entry *buildcache.Entry, fresh bool) error {
				return printPushed(cmd, g, entry, fresh)
			}
			if spackStore != "" {
				return prebuilt.PushSpackStore(cmd.Context(), w, spackStore, args, spack)
			}
			if prefix == "" || len(args) == 0 {
				return errors.New("give the tree and its name: rcache push --prefix DIR NAME@VERSION; " +
					"or Spack's tree: rcache push --spack-store DIR")
			}
			entry, err := prebuilt.PushTree(cmd.Context(), w, prefix, args, asTree)
			if err != nil {
				return err
			}
			return printPushed(cmd, g, entry, true)
		}),
	}
	flags := cmd.Flags()
	flags.StringVar(&prefix, "prefix", "", "the installed tree, a `DIR`")
	flags.StringArrayVar(&asTree.BuiltAt, "built-at", nil,
		"the `PATH` that the tree was built for, if it is elsewhere now (repeatable)")
	flags.BoolVar(&asTree.KeepStrings, "keep-strings", false,
		"leave the old prefix in binary data, so that the tree fits under any root")
	addFormatFlag(cmd, &options.Formats)
	flags.StringVar(&spackStore, "spack-store", "", "Spack's install tree, a `DIR`")
	flags.BoolVar(&spack.Force, "force", false, "with --spack-store, replace the entries that the cache has")
	flags.BoolVar(&options.Private, "private", false,
		"push even what a recipe forbids to redistribute, or what permissions restrict to a remote cache")
	for _, forTrees := range []string{"prefix", "built-at", "keep-strings"} {
		cmd.MarkFlagsMutuallyExclusive("spack-store", forTrees)
	}
	addPushFlags(cmd, &options)
	return cmd
}

func printPushed(cmd *cobra.Command, g *globals, entry *buildcache.Entry, fresh bool) error {
	archive := entry.Blobs[buildcache.ArchiveBlob]
	line := pushedLine{entry.Ref, "cached", entry.Cache.String(), entry.Files, entry.Size, archive.Size}
	if fresh {
		line.Status = "pushed"
	}
	return printLines(cmd, g, func(l pushedLine) string {
		if !fresh {
			return fmt.Sprintf("cached %s in %s", l.Ref, l.Cache)
		}
		return fmt.Sprintf("pushed %s to %s (%s, packed %s)",
			l.Ref, l.Cache, byteCount(l.Size), byteCount(l.ArchiveSize))
	}, line)
}

func addPushFlags(cmd *cobra.Command, options *workspace.PushOptions) {
	cmd.Flags().StringVar(&options.To, "push-to", "", "push to the cache at `URL` (default: the first cache)")
	cmd.Flags().StringVar(&options.Key, "key", "",
		"sign with this `KEY`: a file, env://VARIABLE or a KMS key (default: the home's)")
	cmd.Flags().BoolVar(&options.Unsigned, "unsigned", false, "push without a signature, for rcache sign to add later")
}
