package main

import (
	"io"

	json "github.com/go-json-experiment/json/v1"
	"github.com/spf13/cobra"

	"rcache/internal/config"
	"rcache/internal/host/detect"
	"rcache/internal/resolve"
	"rcache/internal/workspace"
)

func newExternalCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "external",
		Short: "Find software that the system already has",
	}
	cmd.AddCommand(newExternalFindCommand(g))
	return cmd
}

func newExternalFindCommand(g *globals) *cobra.Command {
	var search detect.Search
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "find [NAME...]",
		Short: "Detect installed packages, and use them instead of building",
		Long: `Let recipes recognise their programs and libraries, print what they find as a
packages.yaml, and keep it in externals.yaml in rcache's home. Recipes run the
programs that match their patterns. Without names or tags, those tagged
build-tools or core-packages look.`,
		Example: `  rcache external find cmake openssl
  rcache external find --path /opt/rocm --tag rocm
  rcache external find --all --dry-run > packages.yaml`,
		RunE: withWorkspace(g, func(cmd *cobra.Command, w *workspace.Workspace, names []string) error {
			search.Names = names
			found, err := detect.Externals(cmd.Context(), w, search)
			if err == nil && !dryRun {
				err = detect.Keep(w, found)
			}
			if err != nil {
				return err
			}
			return printExternals(cmd.OutOrStdout(), found, g.json)
		}),
	}
	cmd.Flags().StringArrayVarP(&search.Paths, "path", "p", nil, "look in this prefix or `DIR` alone (repeatable)")
	cmd.Flags().StringArrayVarP(&search.Tags, "tag", "t", nil, "look for the recipes with this `TAG` (repeatable)")
	cmd.Flags().BoolVar(&search.All, "all", false, "look for every recipe that can be detected")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "print what is found, and keep nothing")
	return cmd
}

func printExternals(out io.Writer, found []resolve.External, asJSON bool) error {
	if !asJSON {
		text, err := config.FormatExternals(found)
		if err == nil {
			_, err = out.Write(text)
		}
		return err
	}
	for _, e := range found {
		version, _ := e.Spec.Versions.Single()
		line := map[string]string{
			"name":    e.Spec.Name,
			"version": version.String(),
			"spec":    e.Spec.String(),
			"prefix":  e.Location.Prefix,
		}
		if err := json.NewEncoder(out).Encode(line); err != nil {
			return err
		}
	}
	return nil
}
