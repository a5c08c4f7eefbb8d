package main

import (
	"errors"
	"io"

	json "github.com/go-json-experiment/json/v1"
	"github.com/spf13/cobra"

	"rcache/internal/plan"
	"rcache/internal/plan/explain"
	"rcache/internal/workspace"
	"rcache/spec"
)

type resolveFlags struct {
	plan.Options
	output, why string
	dot         bool
}

func newResolveCommand(g *globals) *cobra.Command {
	f := resolveFlags{Options: plan.Options{AsLocked: true}}
	cmd := &cobra.Command{
		Use:   "resolve [SPEC...]",
		Short: "Choose versions, variants and dependencies, and show the result",
		Long: `Resolve specs, or with -e the environment, and print each tree: the start of the
hash, [e] for an external, and the package. --json prints a spack.lock instead.

An environment without a spack.lock gets one. What the lock holds then stays
until --update; specs that are added to spack.yaml are fitted around it. Its
hashes stay when recipes change, until --refresh.`,
		Example: `  rcache resolve hdf5 +fortran ^mpich
  rcache resolve hdf5 -o spack.lock
  rcache resolve hdf5 --why perl
  rcache resolve -e stack --refresh
  rcache resolve -e stack --update openssl`,
		RunE: withWorkspace(g, func(cmd *cobra.Command, w *workspace.Workspace, args []string) error {
			return f.run(cmd, g, w, args)
		}),
	}
	flags := cmd.Flags()
	flags.StringVarP(&f.output, "output", "o", "", "also write a spack.lock to `FILE`; - is the same as --json")
	flags.BoolVar(&f.Update, "update", false, "resolve the environment again, or only the packages named as arguments")
	flags.StringVar(&f.Target, "target", "", "default CPU `TARGET`, in place of this machine's level")
	flags.BoolVar(&f.Test, "test", false, "give the named packages their test dependencies, as build --test does")
	addSiteFlag(cmd, g)
	addReuseFlags(cmd, &f.Options)
	addRefreshFlag(cmd, &f.Options)
	flags.StringVar(&f.why, "why", "", "show who depends on `NAME`, and by which recipe lines")
	flags.BoolVar(&f.dot, "dot", false, "print the graph for Graphviz")
	cmd.MarkFlagsMutuallyExclusive("why", "dot")
	return cmd
}

func addRefreshFlag(cmd *cobra.Command, options *plan.Options) {
	cmd.Flags().BoolVar(&options.Refresh, "refresh", false,
		"keep the lock's versions, and give it the hashes of today's recipes")
}

func addReuseFlags(cmd *cobra.Command, options *plan.Options) {
	cmd.Flags().BoolVar(&options.Fresh, "fresh", false, "choose as if the caches were empty")
	cmd.Flags().BoolVar(&options.ReuseStale, "reuse-stale", false,
		"reuse cached packages even if their recipes have changed")
	cmd.MarkFlagsMutuallyExclusive("fresh", "reuse-stale")
}

func (f *resolveFlags) run(cmd *cobra.Command, g *globals, w *workspace.Workspace, args []string) error {
	if f.output == "-" {
		g.json, f.output = true, ""
	}
	switch {
	case f.Update && g.Environment == "":
		return errors.New("--update needs an environment: name one with -e")
	case f.Refresh && g.Environment == "":
		return errors.New("--refresh needs an environment: name one with -e")
	case g.json && (f.dot || f.why != ""):
		return errors.New("--json and -o - print the lock, and cannot be combined with --why or --dot")
	case f.Update:
		f.UpdateOnly, args = args, nil
	}
	f.Upstreams = true
	resolved, err := plan.Resolve(cmd.Context(), w, args, f.Options)
	if err != nil {
		return err
	}
	if f.output != "" {
		if err := plan.WriteLock(f.output, &resolved.Lock); err != nil {
			return err
		}
	}
	if g.json {
		return json.NewEncoder(cmd.OutOrStdout()).Encode(&resolved.Lock)
	}
	text, err := f.describe(resolved)
	if err == nil {
		_, err = io.WriteString(cmd.OutOrStdout(), text)
	}
	return err
}

func (f *resolveFlags) describe(resolved *plan.Plan) (string, error) {
	switch {
	case f.dot:
		return explain.Dot(resolved.Nodes()...), nil
	case f.why != "":
		return explain.Why(resolved.Recipes, f.why, resolved.Nodes()...)
	}
	return spec.Tree(resolved.Nodes()...), nil
}
