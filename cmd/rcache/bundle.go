package main

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"rcache/internal/bundle"
	"rcache/internal/workspace"
)

func newBundleCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "bundle",
		Short: "Carry packages to an offline site in one file",
		Long: `A bundle is a zip file that holds signed binaries, and on request all that is
needed to build them. Any command that reads a cache reads a bundle in place.`,
		Example: `  rcache bundle create -o stack.zip --cache s3://bucket/cache rocminfo
  rcache install --cache stack.zip rocminfo      # at the site
  rcache copy stack.zip /srv/cache`,
	}
	cmd.AddCommand(newBundleCreateCommand(g), newBundleExtractCommand(g))
	return cmd
}

func newBundleCreateCommand(g *globals) *cobra.Command {
	var o bundle.Options
	var split string
	cmd := &cobra.Command{
		Use:   "create -o FILE [SPEC... | LOCK]",
		Short: "Pack binaries, sources and recipes into one file",
		Long: `Pack the cached binaries that an install of the specs, of a spack.lock or of the
environment of -e would take, with their signatures. Withdrawals of those packages
travel too. With --site, they are chosen or resolved for that machine.
What is in Spack's format is converted as by copy, and signed with your key.

--since leaves out what the site has, and adds any higher revision or withdrawal
of that. Given no specs, it packs only those. A binary or a source of which the
site has another version travels as its differences from that.`,
		Example: `  rcache bundle create -o stack.zip --cache s3://bucket/cache --rcache rocminfo
  rcache bundle create -o june.zip --since may.zip --split 4GB -e ./stack
  rcache bundle create --dry-run --since site.json -e ./stack
  rcache bundle create -o sources.zip --no-binaries --site cluster.json hdf5+mpi`,
		RunE: withWorkspace(g, func(cmd *cobra.Command, w *workspace.Workspace, args []string) error {
			if o.Output == "" && o.DryRun {
				o.Output = "bundle.zip"
			}
			if o.Output == "" || o.Output == "-" {
				return errors.New("name the file to write with -o")
			}
			if cmd.Flags().Changed("split") {
				if o.PartSize, _ = parseSize(split); o.PartSize == 0 {
					return fmt.Errorf("--split %q: give a size, such as 700MB or 4GB", split)
				}
			}
			o.Compilers = givenBool(cmd, "compilers")
			o.Sources = givenBool(cmd, "sources")
			o.Recipes = givenBool(cmd, "recipes")
			o.Lock = givenBool(cmd, "lock")
			o.Config = givenBool(cmd, "config")
			o.Program = givenBool(cmd, "rcache")
			summary, err := bundle.Create(cmd.Context(), w, args, o)
			if err != nil {
				return err
			}
			w.Progress().Close()
			return printBundle(cmd, g, summary, o.DryRun)
		}),
	}
	flags := cmd.Flags()
	flags.StringVarP(&o.Output, "output", "o", "", "the `FILE` to write")
	flags.StringArrayVar(&o.Since, "since", nil,
		"leave out what this earlier bundle, or `FILE` from \"site export\", has (repeatable)")
	flags.BoolVar(&o.Whole, "whole", false, "with --since, pack what has changed whole, and not as differences")
	flags.BoolVarP(&o.DryRun, "dry-run", "n", false, "show what would be packed and how large, and write nothing")
	flags.StringVar(&split, "split", "", "cut it into FILE.001, FILE.002, ... of at most `SIZE`, such as 4GB")
	flags.Bool("compilers", false, "add the cached binaries of the compilers")
	flags.Bool("sources", false, "add the sources, resources and patches")
	flags.Bool("recipes", false, "add the recipes that the packages use, and the lock")
	flags.Bool("lock", false, "add the lock")
	flags.Bool("config", false, "add the configuration of packages, merged from all scopes")
	flags.Bool("rcache", false, "add this program, as bin/rcache")
	flags.BoolVar(&o.All, "all", false, "add compilers, sources, recipes, the lock, the configuration and rcache")
	flags.BoolVar(&o.NoBinaries, "no-binaries", false,
		"resolve, and pack sources, recipes, the lock and the configuration in place of binaries")
	flags.BoolVar(&o.Private, "private", false, "include what recipes forbid to redistribute")
	flags.BoolVar(&o.SkipPrivate, "skip-private", false, "leave out what recipes forbid to redistribute")
	flags.StringVar(&o.Key, "key", "",
		"sign what is converted from Spack's format with this private `KEY` (default: the home's)")
	flags.BoolVar(&o.Resolve.Fresh, "fresh", false, "with --no-binaries, resolve as if the caches were empty")
	cmd.MarkFlagsMutuallyExclusive("private", "skip-private")
	addSiteFlag(cmd, g)
	return cmd
}

// givenBool returns the value of a flag, or nil if the user has not given it.
func givenBool(cmd *cobra.Command, name string) *bool {
	if !cmd.Flags().Changed(name) {
		return nil
	}
	value, _ := cmd.Flags().GetBool(name) // the flag exists
	return &value
}

// printBundle shows people what is new, and counts the rest.
func printBundle(cmd *cobra.Command, g *globals, summary *bundle.Summary, dryRun bool) error {
	counts := map[bundle.Status]map[bundle.Kind]int{bundle.Packed: {}, bundle.Omitted: {}}
	var size, spared int64
	for _, item := range summary.Items {
		counts[item.Status][item.Kind]++
		if item.Kind == bundle.Part {
			size += item.Size
		}
		if item.Base != "" {
			spared += item.WholeSize - item.Size
		}
	}
	shown := slices.DeleteFunc(summary.Items, func(item bundle.Item) bool {
		return !g.json && (item.Status == bundle.Omitted || item.Kind == bundle.Recipe)
	})
	err := printLines(cmd, g, bundleLine, shown...)
	fmt.Fprintf(cmd.ErrOrStderr(), "packed: %s\n", cmp.Or(countKinds(counts[bundle.Packed]), "nothing new"))
	if omitted := countKinds(counts[bundle.Omitted]); omitted != "" {
		fmt.Fprintf(cmd.ErrOrStderr(), "left out, as the site has them: %s\n", omitted)
	}
	if spared > 0 {
		fmt.Fprintf(cmd.ErrOrStderr(), "differences save %s; the site needs what they start from\n", byteCount(spared))
	}
	if dryRun {
		fmt.Fprintf(cmd.ErrOrStderr(), "dry run: the bundle would have %s (%d bytes)\n", byteCount(size), size)
		return err
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "contents: %s\n", summary.Digest)
	return err
}

func countKinds(counts map[bundle.Kind]int) string {
	var parts []string
	kinds := []bundle.Kind{
		bundle.Binary, bundle.Withdrawal, bundle.Source, bundle.Recipe, bundle.Config, bundle.Lock, bundle.Program,
	}
	for _, kind := range kinds {
		if n := counts[kind]; n > 0 {
			parts = append(parts, fmt.Sprintf("%s (%d)", kind, n))
		}
	}
	return strings.Join(parts, ", ")
}

func bundleLine(item bundle.Item) string {
	what := item.Path
	switch {
	case item.Kind == bundle.Source:
		what = fmt.Sprintf("%s@%s", item.Name, item.Version)
	case item.Revision > 1:
		what = fmt.Sprintf("%s, revision %d", item.Ref, item.Revision)
	case item.Hash != "":
		what = item.String()
	}
	switch {
	case item.Base != "" && item.Kind == bundle.Source:
		what += fmt.Sprintf(", as differences (%s whole)", byteCount(item.WholeSize))
	case item.Base != "":
		what += fmt.Sprintf(", as differences from %s (%s whole)", item.Base, byteCount(item.WholeSize))
	}
	return fmt.Sprintf("%-10s  %9s  %s", item.Kind, byteCount(item.Size), what)
}

func newBundleExtractCommand(g *globals) *cobra.Command {
	return &cobra.Command{
		Use:   "extract FILE DIR",
		Short: "Unpack a bundle into an environment",
		Long: `Make DIR an environment with the bundle's lock, recipes, configuration, sources
and binaries. A later bundle that is extracted to the same folder updates it.

Only binaries are signed. Before you build from a bundle's recipes, compare the
digest of its contents with the one that "bundle create" printed.`,
		Example: `  rcache bundle extract sources.zip stack
  rcache build --offline -e stack
  rcache install -e stack`,
		Args: cobra.ExactArgs(2),
		RunE: withWorkspace(g, func(cmd *cobra.Command, w *workspace.Workspace, args []string) error {
			dir, err := filepath.Abs(args[1])
			if err != nil {
				return err
			}
			result, err := bundle.Extract(cmd.Context(), w, args[0], dir)
			if err != nil {
				return err
			}
			if n := len(result.LackingSources); n > 0 {
				const lacking = "the bundle leaves out %d sources that an earlier one had, and %s lacks them"
				w.Progress().Warnf(lacking, n, dir)
			}
			return printLines(cmd, g, extractedLine, result)
		}),
	}
}

func extractedLine(r *bundle.Extracted) string {
	const line = "extracted  %s: entries (%d), other files (%d)\ncontents: %s"
	return fmt.Sprintf(line, r.Dir, r.Entries, r.Files, r.Digest)
}
