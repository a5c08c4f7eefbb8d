package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"rcache/internal/trust"
	"rcache/internal/workspace"
	"rcache/verify"
)

func newKeyCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "key",
		Short: "Manage the signing key, and whose signatures are trusted",
		Long: `Entries in a cache are signed, and install accepts only those signed by a
trusted key. A home trusts its own key, and never one because a cache offers it.`,
		Example: `  rcache key create && rcache key export > site.pub   # where you build
  rcache key trust site.pub                           # where you install`,
	}
	cmd.AddCommand(newKeyCreateCommand(g), newKeyExportCommand(g), newKeyTrustCommand(g),
		newKeyRevokeCommand(g), newKeyListCommand(g), newKeyFetchCommand(g))
	return cmd
}

// A keyFunc is the work of one key command. It returns the keys to print.
type keyFunc func(cmd *cobra.Command, ring trust.Keyring, args []string) ([]trust.Entry, error)

// keyAction runs a key command on the workspace's keyring, and prints the keys that it returns.
func keyAction(g *globals, run keyFunc) func(*cobra.Command, []string) error {
	return withWorkspace(g, func(cmd *cobra.Command, w *workspace.Workspace, args []string) error {
		entries, err := run(cmd, w.Keyring(), args)
		if err != nil {
			return err
		}
		text := func(e trust.Entry) string { return fmt.Sprintf("%s  %-7s  %s", e.ID, e.Status, e.File) }
		return printLines(cmd, g, text, entries...)
	})
}

func newKeyCreateCommand(g *globals) *cobra.Command {
	var output string
	cmd := &cobra.Command{
		Use:   "create",
		Short: "Make this home's signing key",
		Long: `Make an ECDSA P-256 key in a file that only you can read, and trust it.
Nothing is asked, and an existing key is never overwritten.`,
		Example: `  rcache key create
  rcache key create -o ci.key   # a separate key, for --key`,
		Args: cobra.NoArgs,
		RunE: keyAction(g, func(_ *cobra.Command, ring trust.Keyring, _ []string) ([]trust.Entry, error) {
			if output == "-" {
				return nil, errors.New("a private key is never printed; give -o a file")
			}
			create := ring.Create
			if output != "" {
				create = func() (*verify.PrivateKey, string, error) {
					key, err := ring.CreateAt(output)
					return key, output, err
				}
			}
			key, file, err := create()
			if err != nil {
				return nil, err
			}
			return []trust.Entry{{ID: key.Public().ID(), Status: trust.Own, File: file}}, nil
		}),
	}
	cmd.Flags().StringVarP(&output, "output", "o", "", "write the key to `FILE`, and leave the home's key alone")
	return cmd
}

func newKeyExportCommand(g *globals) *cobra.Command {
	var ref string
	var pgp bool
	cmd := &cobra.Command{
		Use:   "export",
		Short: "Print the public key as PEM",
		Long: "Print the public half of the signing key, for `rcache key trust` or `cosign verify-blob`.\n" +
			"With --pgp, print the same key for `spack gpg trust`.",
		Example: `  rcache key export > site.pub
  rcache key export --pgp > site.asc
  rcache key export --key hashivault://release > release.pub`,
		Args: cobra.NoArgs,
		RunE: keyAction(g, func(cmd *cobra.Command, ring trust.Keyring, _ []string) (_ []trust.Entry, err error) {
			var key verify.Signer
			if ref != "" {
				key, err = verify.LoadSigner(cmd.Context(), ref)
			} else {
				key, _, err = ring.Own(true)
			}
			if err != nil {
				return nil, err
			}
			text := key.Public().PEM()
			if pgp {
				if text, err = verify.ExportOpenPGP(key); err != nil {
					return nil, err
				}
			}
			_, err = cmd.OutOrStdout().Write(text)
			return nil, err
		}),
	}
	cmd.Flags().BoolVar(&pgp, "pgp", false, "print it as an OpenPGP key, which Spack and GnuPG take")
	cmd.Flags().StringVar(&ref, "key", "", "private `KEY`: a file, env://VARIABLE or a KMS key (default: the home's)")
	return cmd
}

func newKeyTrustCommand(g *globals) *cobra.Command {
	return &cobra.Command{
		Use:   "trust FILE...",
		Short: "Trust the public keys in files",
		Long: `Accept entries signed by the PEM or OpenPGP public keys in each FILE or env://VARIABLE.
Compare the ids that are printed with those that the keys' owners give you.`,
		Example: "  rcache key trust site.pub",
		Args:    cobra.MinimumNArgs(1),
		RunE: keyAction(g, func(_ *cobra.Command, ring trust.Keyring, refs []string) ([]trust.Entry, error) {
			var keys []*verify.PublicKey
			var entries []trust.Entry
			for _, ref := range refs {
				found, err := verify.LoadPublicKeys(ref)
				if err != nil {
					return nil, err
				}
				for _, key := range found {
					keys = append(keys, key)
					entries = append(entries, trust.Entry{ID: key.ID(), Status: trust.Trusted, File: ref})
				}
			}
			return entries, ring.Trust(keys...)
		}),
	}
}

func newKeyRevokeCommand(g *globals) *cobra.Command {
	return &cobra.Command{
		Use:   "revoke ID|FILE",
		Short: "Stop accepting a key's signatures",
		Long: `Refuse a key's signatures from now on, whatever else trusts it. Name it by its
id, by the first 8 or more digits of that, or by its public key file.
A keyless signer is revoked by the id that rcache signature list shows.
Packages that are installed already stay; rcache verify names them.`,
		Example: "  rcache key revoke 5f3c9a1be07d4c22",
		Args:    cobra.ExactArgs(1),
		RunE: keyAction(g, func(_ *cobra.Command, ring trust.Keyring, args []string) ([]trust.Entry, error) {
			return ring.Revoke(args[0])
		}),
	}
}

func newKeyListCommand(g *globals) *cobra.Command {
	return &cobra.Command{
		Use:   "list",
		Short: "List own, trusted, listed and revoked keys",
		Long: `List each key that this home or its site knows, with the file that gives it its status.
A listed signer counts only in the caches whose policy in rcache.yaml names it.`,
		Example: "  rcache key list --json",
		Args:    cobra.NoArgs,
		RunE: keyAction(g, func(_ *cobra.Command, ring trust.Keyring, _ []string) ([]trust.Entry, error) {
			return ring.ListWithPolicies()
		}),
	}
}
