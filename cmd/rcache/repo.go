package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"rcache/internal/config"
	"rcache/internal/recipe/info"
	"rcache/internal/recipe/repolist"
	"rcache/internal/workspace"
)

func newRepoCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "repo",
		Short: "Manage and search recipe repositories",
		Long: `Recipes come from --repo, then from what "repo add" remembers, then from Spack's
repos.yaml; the first that has a name wins. With none of these, the public
spack-packages repository is cloned on first need.`,
		Example: `  rcache repo add ./site
  rcache repo search --tag rocm`,
	}
	cmd.AddCommand(newRepoAddCommand(g), newRepoRemoveCommand(g), newRepoListCommand(g),
		newRepoUpdateCommand(g), newRepoSearchCommand(g))
	return cmd
}

func newRepoAddCommand(g *globals) *cobra.Command {
	var source config.Repo
	var public bool
	cmd := &cobra.Command{
		Use:   "add {DIR | GIT-URL | --public}",
		Short: "Use a repository from now on",
		Long: `Remember a folder with repo.yaml, or clone and remember a git repository. It goes
before those added earlier, except that the public one goes last. Add a git
repository again to move it to another tag, branch or commit.`,
		Example: `  rcache repo add ./site
  rcache repo add https://git.example.org/hpc/recipes.git --branch main
  rcache repo add --public --tag v2026.06.0`,
		Args: cobra.MaximumNArgs(1),
		RunE: withWorkspace(g, func(cmd *cobra.Command, w *workspace.Workspace, args []string) (err error) {
			switch {
			case public == (len(args) == 1):
				return errors.New("give a folder, a git URL or --public")
			case public:
				source.Name = repolist.Public().Name
				source.Git = repolist.Public().Git
			case strings.Contains(args[0], "://") || strings.HasPrefix(args[0], "git@"):
				source.Git = args[0]
			case source.Tag+source.Branch+source.Commit != "":
				source.Git, err = filepath.Abs(args[0])
			default:
				source.Path, err = filepath.Abs(args[0])
			}
			if err != nil {
				return err
			}
			if source, err = w.Repos().Add(cmd.Context(), source); err == nil {
				cmd.PrintErrln("added", source.Name)
			}
			return err
		}),
	}
	flags := cmd.Flags()
	flags.BoolVar(&public, "public", false, "add the public spack-packages repository")
	flags.StringVar(&source.Name, "name", "", "call it `NAME`, not after its namespace or URL")
	flags.StringVar(&source.Tag, "tag", "", "check out this `TAG`")
	flags.StringVar(&source.Branch, "branch", "", "follow this `BRANCH`")
	flags.StringVar(&source.Commit, "commit", "", "check out this commit, a full `HASH`")
	flags.StringArrayVar(&source.Paths, "path", nil, "`DIR` of a repository within the clone (repeatable)")
	cmd.MarkFlagsMutuallyExclusive("tag", "branch", "commit")
	return cmd
}

func newRepoRemoveCommand(g *globals) *cobra.Command {
	return &cobra.Command{
		Use:     "remove NAME",
		Short:   "Stop using a repository that was added",
		Long:    `Forget a repository that "repo add" remembered. Its files stay where they are.`,
		Example: "  rcache repo remove site",
		Args:    cobra.ExactArgs(1),
		RunE: withWorkspace(g, func(_ *cobra.Command, w *workspace.Workspace, args []string) error {
			return w.Repos().Remove(args[0])
		}),
	}
}

func newRepoListCommand(g *globals) *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "List the repositories in order of precedence",
		Long:    "List each repository with its API version, its number of recipes and its folder. Nothing is cloned.",
		Example: "  rcache repo list",
		Args:    cobra.NoArgs,
		RunE: withWorkspace(g, func(cmd *cobra.Command, w *workspace.Workspace, _ []string) error {
			states, err := w.Repos().States()
			if err != nil {
				return err
			}
			if g.json {
				return printLines(cmd, g, func(repolist.State) string { return "" }, states...)
			}
			table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
			for _, s := range states {
				line := fmt.Sprintf("%s\t%s\t%d recipes\t%s  %s", s.Name, s.API, s.Recipes, s.Dir, s.Origin)
				if s.Problem != "" {
					line = fmt.Sprintf("%s\t-\t-\t%s  %s", s.Name, s.Problem, s.Origin)
				}
				fmt.Fprintln(table, strings.TrimSpace(line))
			}
			return table.Flush()
		}),
	}
}

func newRepoUpdateCommand(g *globals) *cobra.Command {
	return &cobra.Command{
		Use:   "update [NAME...]",
		Short: "Fetch what is new in cloned repositories",
		Long: `Move each clone, or those named, to where its branch or tag now points.
To go to another release of the public repository, use "repo add --public --tag".`,
		Example: "  rcache repo update",
		RunE: withWorkspace(g, func(cmd *cobra.Command, w *workspace.Workspace, names []string) error {
			return w.Repos().Update(cmd.Context(), names)
		}),
	}
}

func newRepoSearchCommand(g *globals) *cobra.Command {
	var tags []string
	cmd := &cobra.Command{
		Use:   "search [PATTERN...]",
		Short: "Find recipes by name or tag",
		Long:  "Print the names that contain a pattern, or match it as a wildcard, and that have all the tags.",
		Example: `  rcache repo search hdf5 'py-*mpi*'
  rcache repo search --tag rocm`,
		RunE: withWorkspace(g, func(cmd *cobra.Command, w *workspace.Workspace, patterns []string) error {
			stack, err := w.Recipes(cmd.Context())
			if err != nil {
				return err
			}
			names, err := info.Search(stack, patterns, tags)
			if err != nil {
				return err
			}
			type result struct {
				Name string `json:"name"`
			}
			results := make([]result, len(names))
			for i, name := range names {
				results[i].Name = name
			}
			return printLines(cmd, g, func(r result) string { return r.Name }, results...)
		}),
	}
	cmd.Flags().StringArrayVarP(&tags, "tag", "t", nil, "only recipes with this `TAG` (repeatable)")
	return cmd
}
