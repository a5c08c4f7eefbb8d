package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"rcache/internal/trust/signing"
	"rcache/internal/workspace"
	"rcache/verify"
)

func newSignCommand(g *globals) *cobra.Command {
	var options signing.Options
	var key string
	cmd := &cobra.Command{
		Use:   "sign [SPEC...]",
		Short: "Add a signature to entries, without a new upload",
		Long: `Sign every entry of the first cache that matches a spec, and what those need to
run; or the packages of the environment's lock. Other signatures stay.

Only an entry that a trusted key has signed already is taken, since anyone who
can write to the cache may have put the others there.`,
		Example: `  rcache sign --cache s3://bucket/cache --key new.key --all
  rcache sign --cache s3://bucket/staging --signed-by builder.pub --key hashivault://release -e ./env`,
		RunE: withWorkspace(g, func(cmd *cobra.Command, w *workspace.Workspace, args []string) error {
			results, err := signing.Sign(cmd.Context(), w, args, key, options)
			return errors.Join(err, printLines(cmd, g, signedLine, results...))
		}),
	}
	cmd.Flags().StringVar(&key, "key", "",
		"sign with this `KEY`: a file, env://VARIABLE or a KMS key (default: the home's)")
	addSignFlags(cmd, &options)
	return cmd
}

func signedLine(r signing.Result) string {
	if r.Fresh {
		return fmt.Sprintf("signed   %s  by %s", r.Ref, r.Signer.Short())
	}
	return fmt.Sprintf("present  %s  by %s", r.Ref, r.Signer.Short())
}

func addSignFlags(cmd *cobra.Command, options *signing.Options) {
	cmd.Flags().BoolVar(&options.All, "all", false, "take every entry of the cache")
	cmd.Flags().BoolVar(&options.NoDeps, "no-deps", false, "leave out the dependencies")
	cmd.Flags().StringArrayVar(&options.SignedBy, "signed-by", nil,
		"take only entries signed by a public key in `FILE`, trusted or not (repeatable)")
	cmd.Flags().BoolVar(&options.Unsigned, "unsigned", false, "take entries that no trusted key has signed")
	cmd.MarkFlagsMutuallyExclusive("signed-by", "unsigned")
}

func newSignatureCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "signature",
		Short: "Show signatures, and exchange them with cosign",
		Long:  "A signature covers the exact bytes of an entry's manifest, so cosign can make and check one.",
		Example: `  rcache signature list zlib
  rcache signature export -d out zlib
  cosign sign-blob --bundle zlib.sigstore.json out/zlib-1.3.1-q4xk2abc.json
  rcache signature add out/zlib-1.3.1-q4xk2abc.json zlib.sigstore.json`,
	}
	cmd.AddCommand(newSignatureListCommand(g), newSignatureExportCommand(g), newSignatureAddCommand(g))
	return cmd
}

func newSignatureListCommand(g *globals) *cobra.Command {
	return &cobra.Command{
		Use:   "list [SPEC...]",
		Short: "Show who signed entries, and whether that is enough",
		Long: `Show each entry's signatures as good, unknown, revoked or bad, and whether the
cache's policy accepts the entry. A refused entry is a result, not a failure.`,
		Example: "  rcache signature list --cache s3://bucket/cache zlib",
		RunE: withWorkspace(g, func(cmd *cobra.Command, w *workspace.Workspace, args []string) error {
			reports, err := signing.List(cmd.Context(), w, args)
			return errors.Join(err, printLines(cmd, g, signatureLines, reports...))
		}),
	}
}

func signatureLines(r signing.Report) string {
	lines := []string{fmt.Sprintf("accepted  %s", r.Ref)}
	if !r.Accepted {
		lines[0] = fmt.Sprintf("refused   %s: %s", r.Ref, r.Error)
	}
	for _, s := range r.Signatures {
		line := fmt.Sprintf("  %-7s  %s", s.Status, s.Signer.Printable())
		if s.Identity != (verify.Identity{}) {
			line += "  " + s.Identity.String()
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}

func newSignatureExportCommand(g *globals) *cobra.Command {
	var options signing.Options
	var dir string
	cmd := &cobra.Command{
		Use:   "export -d DIR [SPEC...]",
		Short: "Write manifests and their signatures to files",
		Long: `Write the manifest of each entry that sign would take to DIR/NAME-VERSION-HASH.json,
and its signatures beside it, for cosign verify-blob and sign-blob. The paths of
the manifests are printed.`,
		Example: "  rcache signature export -d out --cache s3://bucket/cache zlib",
		RunE: withWorkspace(g, func(cmd *cobra.Command, w *workspace.Workspace, args []string) error {
			if dir == "" {
				return errors.New("give the folder to write to with -d DIR")
			}
			results, err := signing.Export(cmd.Context(), w, args, dir, options)
			text := func(r signing.Exported) string { return r.Manifest }
			return errors.Join(err, printLines(cmd, g, text, results...))
		}),
	}
	cmd.Flags().StringVarP(&dir, "directory", "d", "", "write to `DIR`")
	addSignFlags(cmd, &options)
	return cmd
}

func newSignatureAddCommand(g *globals) *cobra.Command {
	return &cobra.Command{
		Use:   "add MANIFEST SIGNATURE",
		Short: "Add a signature that was made elsewhere",
		Long: `Store in the first cache what cosign sign-blob made of an exported manifest: a
signature in base64, or a sigstore bundle. It must be good, and by a key or an
identity that counts in that cache.`,
		Example: "  rcache signature add --cache s3://bucket/cache out/zlib-1.3.1-q4xk2abc.json zlib.sigstore.json",
		Args:    cobra.ExactArgs(2),
		RunE: withWorkspace(g, func(cmd *cobra.Command, w *workspace.Workspace, args []string) error {
			result, err := signing.Add(cmd.Context(), w, args[0], args[1])
			if err != nil {
				return err
			}
			return printLines(cmd, g, signedLine, result)
		}),
	}
}
