package main

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"rcache/internal/mirror"
	"rcache/internal/workspace"
	"rcache/spec"
)

func newMirrorCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "mirror",
		Short: "Fill, check and prune source mirrors",
		Long: "A source mirror holds the files that recipes download, in Spack's layout. " +
			"Both rcache and Spack build from it.",
		Example: `  rcache mirror create -d /srv/mirror -D hdf5
  rcache build --mirror /srv/mirror --offline hdf5`,
	}
	cmd.AddCommand(newMirrorCreateCommand(g), newMirrorVerifyCommand(g), newMirrorPruneCommand(g))
	return cmd
}

func newMirrorCreateCommand(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "create [-d DEST] [SPEC...]",
		Short: "Add sources, resources and patches to a mirror",
		Long: `Create downloads what the mirror lacks, checks it against the recipe's digest, and
publishes it. Named packages need no solve and no compiler: every resource and
patch that could apply is taken. With -e and no specs it mirrors the environment.

It also takes what the lock files of Go, Cargo, npm and Yarn in a source name.
For all else that a build downloads, --record builds it once through a proxy.

It ends by naming whatever it could not get, and then exits non-zero.`,
		Example: `  rcache mirror create -d ./mirror zlib@1.3 papi
  rcache mirror create -d s3://site/sources -e ./stack --target aarch64
  rcache mirror create -d ./mirror -n all --dry-run hipcub
  rcache mirror create -d ./mirror --record tl-expected`,
	}
	flags := addMirrorFlags(cmd, g,
		"the mirror to fill: a `DEST` folder, or an s3: or oci: URL (default: the download cache)")
	cmd.Flags().BoolVar(&flags.dryRun, "dry-run", false, "list the files, and fetch nothing")
	record := cmd.Flags().Bool("record", false, "also build the specs, and keep what their builds download")
	cmd.MarkFlagsMutuallyExclusive("dry-run", "record")
	cmd.RunE = withWorkspace(g, func(cmd *cobra.Command, w *workspace.Workspace, args []string) error {
		return flags.run(cmd, g, w, func(m *mirror.Mirror) ([]*mirror.File, error) {
			if *record {
				request, err := flags.request(args)
				if err != nil {
					return nil, err
				}
				return m.Record(cmd.Context(), w, request)
			}
			files, err := flags.plan(cmd, w, args)
			switch {
			case err != nil:
				return nil, err
			case flags.dryRun:
				return m.DryRun(cmd.Context(), files)
			}
			return m.Create(cmd.Context(), files)
		})
	})
	return cmd
}

func newMirrorVerifyCommand(g *globals) *cobra.Command {
	var upstream bool
	cmd := &cobra.Command{
		Use:   "verify {MIRROR | -d MIRROR} [SPEC...]",
		Short: "Check the files of a mirror",
		Long: `Verify reads each file of a mirror and checks it against the digest or commit that
names it. Given specs, chosen as for create, it checks their files and names those
that are missing. It changes nothing.`,
		Example: `  rcache mirror verify ./mirror
  rcache mirror verify s3://site/sources -e ./stack
  rcache mirror verify ./mirror --upstream papi`,
	}
	flags := addMirrorFlags(cmd, g, "the `MIRROR` to check: a folder, or an s3:, oci: or http(s): URL")
	cmd.Flags().BoolVar(&upstream, "upstream", false,
		"also download the specs' files, and report those that upstream has changed")
	cmd.RunE = withWorkspace(g, func(cmd *cobra.Command, w *workspace.Workspace, args []string) error {
		if flags.location == "" {
			if len(args) == 0 {
				return errors.New("name the mirror to check")
			}
			flags.location, args = args[0], args[1:]
		}
		return flags.run(cmd, g, w, func(m *mirror.Mirror) ([]*mirror.File, error) {
			if len(args) == 0 && flags.file == "" && !flags.All && g.Environment == "" && !upstream {
				return m.VerifyAll(cmd.Context())
			}
			files, err := flags.plan(cmd, w, args)
			if err != nil {
				return nil, err
			}
			return m.Verify(cmd.Context(), files, upstream)
		})
	})
	return cmd
}

func newMirrorPruneCommand(g *globals) *cobra.Command {
	options := mirror.PruneOptions{Grace: time.Hour}
	cmd := &cobra.Command{
		Use:   "prune MIRROR",
		Short: "Delete the files of a mirror that some locks do not need",
		Long: `Keep all that a build from the locks of --keep and -e needs, with what lock files
and records name, and delete the mirror's other sources. It needs the locks' own
recipes, and deletes nothing if it cannot tell all that is needed.`,
		Example: `  rcache mirror prune ./mirror --keep release/spack.lock -e stack --dry-run`,
		Args:    cobra.ExactArgs(1),
		RunE: withWorkspace(g, func(cmd *cobra.Command, w *workspace.Workspace, args []string) error {
			m, err := mirror.Open(w, args[0], 0)
			if err != nil {
				return err
			}
			files, err := m.Prune(cmd.Context(), w, options)
			if err != nil {
				return err
			}
			describe := func(f *mirror.File) string {
				return fmt.Sprintf("%s  %s  %s", removalWord(options.DryRun), f.Path, byteCount(f.Size))
			}
			w.Progress().Printf("%s: %s", m.Store.Location(""), mirror.Summary(files))
			return printLines(cmd, g, describe, files...)
		}),
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&options.Locks, "keep", nil,
		"keep the sources of this `LOCK`, a file or an environment's folder (repeatable)")
	flags.Func("grace", "spare files that are younger than `AGE` (default 1h)", parseInto(&options.Grace, parseAge))
	flags.BoolVarP(&options.DryRun, "dry-run", "n", false, "show what would be deleted, and write nothing")
	return cmd
}

// mirrorFlags choose a mirror and its files. Those that Spack has keep its names.
type mirrorFlags struct {
	mirror.Request
	location, file, versions string
	excludeFile              string
	excludeSpecs             []string
	connections              int
	dryRun                   bool
}

func addMirrorFlags(cmd *cobra.Command, g *globals, locationUsage string) *mirrorFlags {
	addSiteFlag(cmd, g)
	f, flags := &mirrorFlags{}, cmd.Flags()
	flags.StringVarP(&f.location, "directory", "d", "", locationUsage)
	flags.BoolVarP(&f.All, "all", "a", false, "every version of every recipe, or with -e all of the environment")
	flags.StringVarP(&f.file, "file", "f", "", "read specs from `FILE`, one to a line")
	flags.BoolVarP(&f.Dependencies, "dependencies", "D", false, "solve each spec, and include its dependencies")
	flags.StringVarP(&f.versions, "versions-per-spec", "n", "", "take `N` versions of each spec, or \"all\"")
	flags.StringVar(&f.excludeFile, "exclude-file", "", "leave out the specs in `FILE`")
	flags.StringArrayVar(&f.excludeSpecs, "exclude-specs", nil, "leave out these `SPECS`")
	flags.BoolVar(&f.SkipUnstable, "skip-unstable-versions", false,
		"leave out sources that may change, such as branches")
	flags.BoolVar(&f.Private, "private", false,
		"include sources that recipes forbid to redistribute, or that permissions restrict in a remote mirror")
	flags.BoolVar(&f.Fresh, "fresh", false, "solve as if the caches were empty")
	flags.StringVar(&f.Target, "target", "", "read recipes as a machine with this CPU `TARGET` does")
	flags.IntVar(&f.connections, "connections-per-host", 0,
		"download at most `N` files from one host at once (default 16, or 32 from a mirror)")
	return f
}

func (f *mirrorFlags) plan(cmd *cobra.Command, w *workspace.Workspace, args []string) (*mirror.List, error) {
	request, err := f.request(args)
	if err != nil {
		return nil, err
	}
	return mirror.ForRequest(cmd.Context(), w, request)
}

func (f *mirrorFlags) request(args []string) (mirror.Request, error) {
	request := f.Request
	var err error
	if request.Specs, err = gatherSpecs(args, f.file); err != nil {
		return request, err
	}
	if request.Exclude, err = gatherSpecs(f.excludeSpecs, f.excludeFile); err != nil {
		return request, err
	}
	count, err := strconv.Atoi(f.versions)
	switch {
	case f.file != "" && len(request.Specs) == 0:
		return request, fmt.Errorf("%s holds no specs", f.file)
	case f.versions == "all":
		request.Versions = mirror.AllVersions
	case err == nil && count > 0:
		request.Versions = count
	case f.versions != "":
		return request, fmt.Errorf("--versions-per-spec takes a number above 0 or \"all\", not %q", f.versions)
	}
	return request, nil
}

func gatherSpecs(words []string, file string) (specs []*spec.Spec, err error) {
	if len(words) > 0 {
		specs, err = spec.ParseArgs(words)
	}
	if err != nil || file == "" {
		return specs, err
	}
	more, err := mirror.ReadSpecs(file)
	return append(specs, more...), err
}

// run opens the mirror for work, and reports what came of the files.
func (f *mirrorFlags) run(
	cmd *cobra.Command, g *globals, w *workspace.Workspace, work func(*mirror.Mirror) ([]*mirror.File, error),
) error {
	if f.connections < 0 {
		return errors.New("--connections-per-host takes a number above 0")
	}
	m, err := mirror.Open(w, f.location, f.connections)
	if err != nil {
		return err
	}
	m.Private = f.Private
	m.Done = func(file *mirror.File) {
		// One lock file may name thousands.
		if file.Status == mirror.Added && file.Role != mirror.Locked {
			w.Progress().Printf("added %s, %s", file, byteCount(file.Size))
		}
	}
	files, err := work(m)
	w.Progress().Close()
	shown := slices.DeleteFunc(slices.Clone(files), func(file *mirror.File) bool {
		// People see the files that need a look; the closing error names the faults.
		return !g.json && (file.IsFault() || !f.dryRun && file.Reason == "" && !file.Unpinned)
	})
	if err := errors.Join(err, printLines(cmd, g, describeMirrorFile, shown...)); err != nil {
		return err
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "%s: %s\n", m.Store.Location(""), mirror.Summary(files))
	return mirror.Faults(files)
}

func describeMirrorFile(f *mirror.File) string {
	switch {
	case f.Reason != "":
		return fmt.Sprintf("%-9s %s: %s", f.Status, f, f.Reason)
	case f.Unpinned:
		return fmt.Sprintf("%-9s %s  %s  %s  (unpinned)", f.Status, f, f.Path, f.URL)
	}
	return fmt.Sprintf("%-9s %s  %s  %s", f.Status, f, f.Path, f.URL)
}
