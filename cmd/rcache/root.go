package main

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"rcache/internal/workspace"
)

// globals holds the flags that every command takes.
type globals struct {
	workspace.Options
	json bool
}

// buildTimeCommands are those that a build tag adds.
var buildTimeCommands []*cobra.Command

// release is set by release/build.
var release string

// version is the release's, or else what the go command stamped into the program.
func version() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

func newRootCommand() *cobra.Command {
	g := &globals{}
	root := &cobra.Command{
		Use:   "rcache",
		Short: "A source mirror and binary build cache for Spack recipes",
		Long: `rcache is a source mirror and binary build cache for Spack recipes. It fetches and
verifies sources, builds them, and pushes signed binaries to a folder, S3 or a
registry, from which any site can install them under a root of its own.`,
		Example: `  rcache mirror create -d /media/mirror -D hdf5
  rcache key create && rcache build --cache /srv/cache hdf5
  rcache install --cache /srv/cache --root /opt/sw hdf5`,
		Version:       version(),
		SilenceUsage:  true,
		SilenceErrors: true,
		PersistentPreRunE: func(*cobra.Command, []string) error {
			if g.Jobs < 1 {
				return fmt.Errorf("-j %d: give 1 or more", g.Jobs)
			}
			return nil
		},
	}
	flags := root.PersistentFlags()
	flags.StringArrayVar(&g.Repos, "repo", nil, "recipe repository, a `DIR` with repo.yaml (repeatable; first wins)")
	flags.StringArrayVarP(&g.Scopes, "config-scope", "C", nil, "Spack configuration `DIR` (repeatable; last wins)")
	flags.StringVarP(&g.Environment, "env", "e", "", "Spack environment, a `DIR` with spack.yaml")
	flags.StringArrayVar(&g.Mirrors, "mirror", nil, "source mirror `URL` (repeatable)")
	flags.StringArrayVar(&g.Caches, "cache", nil,
		"binary cache `URL`: a path, file:, s3:, oci: or http(s): (repeatable)")
	flags.StringVar(&g.Root, "root", "", "install tree `DIR`")
	flags.BoolVar(&g.Offline, "offline", false, "use mirrors and caches only; never contact upstream")
	flags.BoolVar(&g.NoChecksum, "no-checksum", false, "accept sources for which the recipe has no digest")
	flags.BoolVar(&g.json, "json", false, "print results as JSON")
	flags.IntVarP(&g.Jobs, "jobs", "j", runtime.GOMAXPROCS(0), "run `N` jobs at once")
	group := func(title string, names nameSource, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, command := range commands {
			command.GroupID = title
			root.AddCommand(command)
			completeNames(g, names, command)
		}
	}
	group("Recipes and sources", recipeNames,
		newInfoCommand(g), newVersionsCommand(g), newChecksumCommand(g), newRepoCommand(g),
		newResolveCommand(g), newDiffCommand(g), newMirrorCommand(g))
	group("Building", recipeNames,
		newBuildCommand(g), newSpliceCommand(g), newBuildEnvCommand(g), newPushCommand(g),
		newTestCommand(g), newCICommand(g))
	group("Caches", cachedNames,
		newInstallCommand(g), newListCommand(g), newBundleCommand(g), newImageCommand(g), newCopyCommand(g),
		newVerifyCommand(g), newYankCommand(g), newPruneCommand(g), newServeCommand(g))
	group("Installed packages", installedNames,
		newFindCommand(g), newLocationCommand(g), newLibrariesCommand(g), newRunCommand(g), newLoadCommand(g),
		newUnloadCommand(g), newViewCommand(g), newModuleCommand(g), newMarkCommand(g), newUninstallCommand(g),
		newGCCommand(g), newCleanCommand(g))
	group("Trust", cachedNames,
		newKeyCommand(g), newSignCommand(g), newSignatureCommand(g), newProvenanceCommand(g), newSBOMCommand(g))
	group("Setting up", recipeNames, newExternalCommand(g), newSiteCommand(g))
	root.AddCommand(buildTimeCommands...)
	root.AddCommand(newRunPhasesCommand(g))
	root.InitDefaultHelpCmd()
	if help, _, err := root.Find([]string{"help"}); err == nil {
		help.Args = func(_ *cobra.Command, topic []string) error { // or a misspelt one would end with success
			_, _, err := root.Find(topic)
			return err
		}
	}
	root.InitDefaultCompletionCmd()
	return root
}
