package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"rcache/internal/build"
	"rcache/internal/ci"
	"rcache/internal/workspace"
)

func newBuildCommand(g *globals) *cobra.Command {
	var options build.Options
	var summaries ci.Summaries
	var check, checkAll bool
	cmd := &cobra.Command{
		Use:   "build [SPEC...]",
		Short: "Build what the cache lacks, sign it and push it",
		Long: `Resolve the specs, or the environment of -e, and build each package that no
cache has. A package is cached if an install would take its entry.

A lock stays as it is when recipes change. What is cached is not built again, and
what is missing and has drifted stops the build. --refresh keeps the lock's
versions, and gives it the hashes of today's recipes.

Results go to the first cache. The key, the right to push and all sources are
checked before the first build starts.

--check compiles cached packages again and publishes nothing. It lists the files
that differ from the cached ones, prefixes aside, and fails if there are any.`,
		Example: `  rcache build --repo ./site hsa-rocr-dev ~image
  rcache build -e ./env --cache s3://bucket/cache --key env://SIGNING_KEY
  rcache build -e ./env --check-all`,
		RunE: withWorkspace(g, func(cmd *cobra.Command, w *workspace.Workspace, args []string) error {
			printer := &outcomePrinter{cmd: cmd, globals: g}
			if check || checkAll {
				options.Report = printer.print
				err := build.Check(cmd.Context(), w, args, options, checkAll)
				return errors.Join(err, printer.err)
			}
			var results []ci.Result
			options.Report = func(outcome build.Outcome) {
				printer.print(outcome)
				results = append(results, ci.ResultOf(outcome))
			}
			_, _, err := build.Specs(cmd.Context(), w, args, options)
			return errors.Join(err, printer.err, summaries.Write(results))
		}),
	}
	addBuildFlags(cmd, &options)
	addSiteFlag(cmd, g)
	addRebuildFlag(cmd, &options)
	addSummaryFlags(cmd, &summaries)
	cmd.Flags().BoolVar(&check, "check", false, "compile the named packages again, and compare them with the cache")
	cmd.Flags().BoolVar(&checkAll, "check-all", false, "do as --check for their dependencies too")
	for _, checking := range []string{"check", "check-all"} {
		for _, writing := range []string{"rebuild", "refresh", "summary", "junit"} {
			cmd.MarkFlagsMutuallyExclusive(checking, writing)
		}
	}
	return cmd
}

func addRebuildFlag(cmd *cobra.Command, options *build.Options) {
	cmd.Flags().BoolVar(&options.Rebuild, "rebuild", false,
		"build the named packages even if cached, as a higher revision")
}

// An outcomePrinter prints a line for each package as it ends, until the output fails.
type outcomePrinter struct {
	cmd     *cobra.Command
	globals *globals
	err     error
}

func (p *outcomePrinter) print(outcome build.Outcome) {
	if p.err == nil {
		p.err = printLines(p.cmd, p.globals, outcomeLine, outcome)
	}
}

func outcomeLine(o build.Outcome) string {
	lines := []string{fmt.Sprintf("%-8s  %s", o.Status, o.Ref)}
	for _, d := range o.Differences {
		line := fmt.Sprintf("  %-8s  %s", d.Change, d.Path)
		if d.Detail != "" {
			line += ": " + d.Detail
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}

func addBuildFlags(cmd *cobra.Command, options *build.Options) {
	addPushFlags(cmd, &options.PushOptions)
	addFormatFlag(cmd, &options.Formats)
	addReuseFlags(cmd, &options.Resolve)
	addRefreshFlag(cmd, &options.Resolve)
	cmd.Flags().BoolVar(&options.NoReplay, "no-replay", false,
		"compile each missing package, even if an earlier build would serve")
	cmd.Flags().BoolVar(&options.NoPush, "no-push", false, "keep what is built in the home's own cache")
	cmd.Flags().BoolVarP(&options.KeepGoing, "keep-going", "k", false,
		"after a failure, build all that it does not block")
	cmd.Flags().BoolVar(&options.Resolve.Test, "test", false,
		"run the recipes' checks when the named packages are built")
	cmd.Flags().StringArrayVar(&options.AllowNetwork, "allow-network", nil,
		"let the build of package `NAME` use the network (repeatable)")
	cmd.Flags().BoolVar(&options.IgnoreMarkers, "ignore-markers", false,
		"build a package even if another builder is at work on it")
	cmd.Flags().BoolVar(&options.NoSandbox, "no-sandbox", false,
		"let builds read, write and connect to all that you can")
	cmd.Flags().BoolVar(&options.Private, "private", false,
		"push even what a recipe forbids to redistribute, or what permissions restrict to a remote cache")
}
