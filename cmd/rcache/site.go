package main

import (
	json "github.com/go-json-experiment/json/v1"
	"github.com/spf13/cobra"

	"rcache/internal/bundle"
	"rcache/internal/workspace"
)

func addSiteFlag(cmd *cobra.Command, g *globals) {
	cmd.Flags().StringVar(&g.Site, "site", "", "work for the machine that `FILE`, from \"site export\", describes")
}

func newSiteCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "site",
		Short: "Describe this machine, to prepare for it on another",
	}
	cmd.AddCommand(&cobra.Command{
		Use:   "export",
		Short: "Print this machine's description as JSON",
		Long: `Print the OS, the CPU, libc and its symbol versions, the compilers, build tools
and externals, the rest of packages.yaml, and the hashes that are installed.
Given that file, --site makes resolve and mirror create detect nothing locally.`,
		Example: `  rcache site export > cluster.json                        # on the cluster
  rcache mirror create --site cluster.json -D -d out hdf5  # on a laptop`,
		Args: cobra.NoArgs,
		RunE: withWorkspace(g, func(cmd *cobra.Command, w *workspace.Workspace, _ []string) error {
			site, err := bundle.DescribeSite(cmd.Context(), w)
			if err != nil {
				return err
			}
			encoder := json.NewEncoder(cmd.OutOrStdout())
			encoder.SetIndent("", "  ")
			return encoder.Encode(site)
		}),
	})
	return cmd
}
