package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"rcache/buildcache"
	"rcache/internal/install"
	"rcache/internal/install/tree"
	"rcache/internal/workspace"
)

// A packageLine is the result for one installed package.
type packageLine struct {
	buildcache.Ref
	Spec      string    `json:"spec"`
	Prefix    string    `json:"prefix"`
	Explicit  bool      `json:"explicit"`
	Installed time.Time `json:"installed"`
}

func printPackages(cmd *cobra.Command, g *globals, text func(packageLine) string, packages []tree.Installed) error {
	lines := make([]packageLine, len(packages))
	for i, p := range packages {
		lines[i] = packageLine{p.Ref(), p.Node.String(), p.Prefix, p.Explicit, p.Time}
	}
	return printLines(cmd, g, text, lines...)
}

func newFindCommand(g *globals) *cobra.Command {
	var explicit, paths bool
	cmd := &cobra.Command{
		Use:   "find [SPEC...]",
		Short: "List installed packages",
		Long: `List the packages of the install tree that match any spec, or all. An explicit
package was asked for by name; an implicit one came as a dependency. With -e, only
the packages of the environment's lock count.`,
		Example: `  rcache find --root /opt/sw
  rcache find --paths hdf5 +mpi
  rcache find ^zlib       # what depends on zlib`,
		RunE: withWorkspace(g, func(cmd *cobra.Command, w *workspace.Workspace, args []string) error {
			found, err := install.Find(w, args)
			if err != nil {
				return err
			}
			if len(found) == 0 {
				w.Progress().Printf("nothing is installed in %s", w.Config.Root)
			}
			return printPackages(cmd, g, func(l packageLine) string {
				if paths {
					l.Spec = fmt.Sprintf("%s@%s  %s", l.Name, l.Version, l.Prefix)
				}
				mark := "implicit"
				if l.Explicit {
					mark = "explicit"
				}
				return fmt.Sprintf("%.7s  %s  %s", l.Hash, mark, l.Spec)
			}, slices.DeleteFunc(found, func(p tree.Installed) bool { return explicit && !p.Explicit }))
		}),
	}
	cmd.Flags().BoolVarP(&explicit, "explicit", "x", false, "leave out what came only as a dependency")
	cmd.Flags().BoolVarP(&paths, "paths", "p", false, "show prefixes in place of variants")
	return cmd
}

func newMarkCommand(g *globals) *cobra.Command {
	var explicit bool
	cmd := &cobra.Command{
		Use:   "mark --explicit|--implicit SPEC...",
		Short: "Say whether gc must keep a package",
		Long: `Mark installed packages as explicit, which gc keeps, or as implicit, which gc
removes once nothing needs them.`,
		Example: `  rcache mark --explicit zlib
  rcache mark --implicit hdf5@1.12 && rcache gc`,
		RunE: withWorkspace(g, func(cmd *cobra.Command, w *workspace.Workspace, args []string) error {
			return install.Mark(cmd.Context(), w, args, explicit)
		}),
	}
	cmd.Flags().BoolVar(&explicit, "explicit", false, "keep the packages")
	cmd.Flags().Bool("implicit", false, "keep the packages only while others need them")
	cmd.MarkFlagsOneRequired("explicit", "implicit")
	cmd.MarkFlagsMutuallyExclusive("explicit", "implicit")
	return cmd
}
