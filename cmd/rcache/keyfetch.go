package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"rcache/internal/trust"
	"rcache/internal/workspace"
)

func newKeyFetchCommand(g *globals) *cobra.Command {
	return &cobra.Command{
		Use:   "fetch [FINGERPRINT...]",
		Short: "Show the OpenPGP keys of Spack caches, and trust those that you name",
		Long: `List the public keys that Spack's build caches offer. A cache cannot vouch for
itself, so a key is trusted only if you give its whole fingerprint. Get that from
the key's owner, not from this list.`,
		Example: `  rcache key fetch --cache s3://bucket/spack
  rcache key fetch --cache s3://bucket/spack 7DE9D5A4753CA3821C7CAC3D83D2AC96865ECAAC`,
		RunE: withWorkspace(g, func(cmd *cobra.Command, w *workspace.Workspace, args []string) error {
			caches, err := w.Caches()
			if err != nil {
				return err
			}
			keys, err := w.Keyring().Fetch(cmd.Context(), caches, args)
			if err != nil {
				return err
			}
			if slices.ContainsFunc(keys, func(k trust.OfferedKey) bool { return !k.Trusted }) {
				defer w.Progress().Printf("to trust a key, confirm its fingerprint with its owner " +
					"and give that to this command")
			}
			return printLines(cmd, g, offeredKeyLine, keys...)
		}),
	}
}

func offeredKeyLine(k trust.OfferedKey) string {
	status := "offered"
	if k.Trusted {
		status = "trusted"
	}
	line := fmt.Sprintf("%s  %s  %s", strings.ToUpper(string(k.Fingerprint)), status, k.Cache)
	if k.Owner != "" {
		line += fmt.Sprintf("  %q", k.Owner)
	}
	return line
}
