package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"rcache/internal/config"
	"rcache/internal/resolve"
	"rcache/internal/workspace"
)

func init() { commands = append(commands, newExternalCommand) }

func newExternalCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "external",
		Short: "Find software that the system already has",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newExternalFindCommand(g))
	return cmd
}

func newExternalFindCommand(g *globals) *cobra.Command {
	var search workspace.Search
	var all, dryRun bool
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
		RunE: func(cmd *cobra.Command, names []string) error {
			if search.Names = names; all {
				search.Tags = []string{"detectable"}
			} else if len(names)+len(search.Tags) == 0 {
				search.Tags = []string{"build-tools", "core-packages"}
			}
			return findExternals(cmd, g, search, dryRun)
		},
	}
	cmd.Flags().StringArrayVarP(&search.Paths, "path", "p", nil, "look in this prefix or `DIR` alone (repeatable)")
	cmd.Flags().StringArrayVarP(&search.Tags, "tag", "t", nil, "look for the recipes with this `TAG` (repeatable)")
	cmd.Flags().BoolVar(&all, "all", false, "look for every recipe that can be detected")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "print what is found, and keep nothing")
	return cmd
}

func findExternals(cmd *cobra.Command, g *globals, search workspace.Search, dryRun bool) error {
	w, err := workspace.Open(g.Options)
	if err != nil {
		return err
	}
	found, err := w.FindExternals(cmd.Context(), search)
	if err != nil {
		return err
	}
	if len(found) == 0 {
		return errors.New("found nothing; name a prefix with --path")
	}
	if !dryRun {
		if err := w.KeepExternals(cmd.Context(), found); err != nil {
			return err
		}
		fmt.Fprintln(cmd.ErrOrStderr(), "kept in", w.Home.FoundExternals())
	}
	return printExternals(cmd.OutOrStdout(), found, g.json)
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
		line := map[string]string{"name": e.Spec.Name, "version": version.String(), "spec": e.Spec.String(), "prefix": e.Location.Prefix}
		if err := json.NewEncoder(out).Encode(line); err != nil {
			return err
		}
	}
	return nil
}
