package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"rcache/buildcache"
	"rcache/internal/build"
	"rcache/internal/build/splice"
	"rcache/internal/workspace"
)

// A splicedLine is a result of splice.
type splicedLine struct {
	buildcache.Ref
	Status  build.Status `json:"status"` // spliced, or cached if it was there already
	BuiltAs string       `json:"built_as,omitempty"`
	Cache   string       `json:"cache"`
}

func newSpliceCommand(g *globals) *cobra.Command {
	var options splice.Options
	cmd := &cobra.Command{
		Use:   "splice SPEC... --with SPEC",
		Short: "Put another library under cached packages, without compiling",
		Long: `Publish the graph of the newest entry that matches each spec, with one dependency
replaced by another entry or by an external. Each package above it gets a new hash
over the archive that it has. No recipe is read, and nothing is compiled.

Nothing is published if sonames, symbols or symbol versions do not fit, if the old
library was linked statically, or if the new prefix is too long. The last line of
the output is the new root.`,
		Example: `  rcache splice rocminfo --with bzip2/q4xk2ab --cache s3://bucket/cache
  rcache splice hdf5 --with mvapich@4.0 --prefix /opt/mvapich --replace mpi`,
		RunE: withWorkspace(g, func(cmd *cobra.Command, w *workspace.Workspace, args []string) error {
			if options.With == "" || len(args) == 0 && w.Config.Environment == nil {
				return errors.New("name a package and what to put under it: rcache splice SPEC --with SPEC")
			}
			results, err := splice.Specs(cmd.Context(), w, args, options)
			if errors.Is(err, splice.ErrMisfit) {
				err = fmt.Errorf("%w\nNothing was published; --force splices anyway", err)
			}
			var lines []splicedLine
			for _, r := range results {
				line := splicedLine{r.Ref, build.Cached, r.BuiltAs, r.Cache.String()}
				if r.Fresh {
					line.Status = build.Spliced
				}
				lines = append(lines, line)
			}
			return errors.Join(err, printLines(cmd, g, func(l splicedLine) string {
				return outcomeLine(build.Outcome{Ref: l.Ref, Status: l.Status})
			}, lines...))
		}),
	}
	flags := cmd.Flags()
	flags.StringVar(&options.With, "with", "", "the replacement: the `SPEC` of an entry, or of an external")
	flags.StringVar(&options.Prefix, "prefix", "", "the `DIR` of an external that no configuration lists")
	flags.StringVar(&options.Replace, "replace", "",
		"the `SPEC` or virtual to replace (default: the replacement's name, or the provider that has its sonames)")
	flags.BoolVar(&options.Transitive, "transitive", true,
		"where both graphs have a dependency, take the replacement's")
	flags.BoolVar(&options.Force, "force", false, "splice although the replacement seems not to fit")
	flags.BoolVar(&options.Private, "private", false,
		"push even what a recipe forbids to redistribute, or what permissions restrict to a remote cache")
	addFormatFlag(cmd, &options.Formats)
	addPushFlags(cmd, &options.PushOptions)
	return cmd
}
