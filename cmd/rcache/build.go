package main

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"rcache/internal/build"
	"rcache/internal/ci"
	"rcache/internal/workspace"
)

func newBuildCommand(g *globals) *cobra.Command {
	var options workspace.BuildOptions
	var summaries ci.Summaries
	cmd := &cobra.Command{
		Use:   "build [SPEC...]",
		Short: "Build what the cache lacks, sign it and push it",
		Long: `Resolve the specs, or the environment of -e, and build each package that no
cache has. A package is cached if its entry is signed by a trusted key and was
built from the recipes, patches and sources as they are today.

Results go to the first cache. The key, the right to push and all sources are
checked before the first build starts.`,
		Example: `  rcache build --repo ./site hsa-rocr-dev ~image
  rcache build -e ./env --cache s3://bucket/cache --key env://SIGNING_KEY`,
		RunE: withWorkspace(g, func(cmd *cobra.Command, w *workspace.Workspace, args []string) error {
			var printErr error
			var results []ci.Result
			options.Report = func(outcome build.Outcome) {
				printErr = cmp.Or(printErr, printLines(cmd, g, outcomeLine, outcome))
				results = append(results, ci.ResultOf(outcome))
			}
			_, _, err := w.Build(cmd.Context(), args, options)
			return errors.Join(cmp.Or(err, printErr), summaries.Write(results))
		}),
	}
	addBuildFlags(cmd, &options)
	addSiteFlag(cmd, g)
	addRebuildFlag(cmd, &options)
	addSummaryFlags(cmd, &summaries)
	return cmd
}

func addRebuildFlag(cmd *cobra.Command, options *workspace.BuildOptions) {
	cmd.Flags().BoolVar(&options.Rebuild, "rebuild", false, "build the named packages even if cached, as a higher revision")
}

func outcomeLine(o build.Outcome) string { return fmt.Sprintf("%-8s  %s", o.Status, o.Ref) }

func addBuildFlags(cmd *cobra.Command, options *workspace.BuildOptions) {
	addPushFlags(cmd, &options.PushOptions)
	addFormatFlag(cmd, &options.Format)
	addReuseFlags(cmd, &options.Resolve)
	cmd.Flags().BoolVar(&options.NoPush, "no-push", false, "keep what is built in the home's own cache")
	cmd.Flags().BoolVarP(&options.KeepGoing, "keep-going", "k", false, "after a failure, build all that it does not block")
	cmd.Flags().BoolVar(&options.Resolve.Test, "test", false, "run the recipes' checks when the named packages are built")
	cmd.Flags().StringArrayVar(&options.AllowNetwork, "allow-network", nil, "let the build of package `NAME` use the network (repeatable)")
	cmd.Flags().BoolVar(&options.IgnoreMarkers, "ignore-markers", false, "build a package even if another builder is at work on it")
	cmd.Flags().BoolVar(&options.NoSandbox, "no-sandbox", false, "let builds read, write and connect to all that you can")
	cmd.Flags().BoolVar(&options.Private, "private", false, "push even what a recipe forbids to redistribute")
}
