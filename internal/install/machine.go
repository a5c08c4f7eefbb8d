package install

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"rcache/internal/config"
	"rcache/internal/host"
	"rcache/internal/host/linkcheck"
	"rcache/internal/install/tree"
	"rcache/internal/plan"
	"rcache/internal/resolve"
	"rcache/internal/workspace"
	"rcache/spec/target"
)

// NewChooser returns what chooses among the caches' entries for this machine, or for that of --site.
func NewChooser(w *workspace.Workspace) (*tree.Chooser, error) {
	machine := tree.Machine{Platform: w.Arch().Platform, CPU: target.Host(), Libc: host.LibcVersions}
	if site := w.Config.Machine; site != nil {
		machine.CPU, _ = target.Lookup(site.CPU)
		machine.Libc = func(soname string) []string { return site.Symbols[soname] }
	}
	caches, err := w.Caches()
	return &tree.Chooser{Caches: caches, Machine: machine, Progress: w.Progress()}, err
}

// localExternals joins the values of --external with the externals of the configuration.
func localExternals(c *config.Config, flags []string) (*tree.Externals, error) {
	externals := &tree.Externals{Given: map[string]string{}}
	externals.Configured = func(name string) []tree.LocalExternal { return configuredExternals(c, name) }
	externals.System = sync.OnceValue(func() []string {
		return append(filepath.SplitList(os.Getenv("LD_LIBRARY_PATH")), host.LoaderFolders()...)
	})
	for _, flag := range flags {
		name, prefix, err := parseExternal(flag)
		if err != nil {
			return nil, err
		}
		if info, err := os.Stat(prefix); err != nil || !info.IsDir() {
			return nil, fmt.Errorf("--external %s: there is no such folder", flag)
		}
		if other := externals.Given[name]; other != "" && other != prefix {
			return nil, fmt.Errorf("--external %s is given twice, with different prefixes", name)
		}
		externals.Given[name] = prefix
	}
	return externals, nil
}

// parseExternal returns the name and the absolute prefix in a value of --external.
func parseExternal(flag string) (name, prefix string, err error) {
	name, prefix, _ = strings.Cut(flag, "=")
	if name == "" || prefix == "" {
		return "", "", fmt.Errorf("--external %s: write NAME=PREFIX, as in mpi=/opt/mpich", flag)
	}
	prefix, err = filepath.Abs(prefix)
	if err != nil {
		return "", "", err
	}
	if err := tree.CheckRunPath(prefix); err != nil {
		return "", "", fmt.Errorf("--external %q: %w", flag, err)
	}
	return name, prefix, nil
}

// configuredExternals lists the externals of a package, or of the providers of a virtual.
func configuredExternals(c *config.Config, name string) []tree.LocalExternal {
	var local []tree.LocalExternal
	for _, pkg := range append([]string{name}, c.Solver.Providers[name]...) {
		for _, e := range c.Solver.Packages[pkg].Externals {
			local = append(local, tree.LocalExternal{Name: pkg, Versions: e.Spec.Versions, Prefix: e.Location.Prefix})
		}
	}
	return local
}

// localCompilers returns what finds this machine's program for a language,
// of the package pkg if there is one, or else "". It probes the machine on first need.
func localCompilers(ctx context.Context, w *workspace.Workspace) func(pkg, language string) string {
	machine := sync.OnceValue(func() resolve.Options {
		options, _ := plan.Machine(ctx, w) // it fails only when the command is stopped
		return options
	})
	return func(pkg, language string) string {
		packages := machine().Packages
		for _, name := range append([]string{pkg}, slices.Sorted(maps.Keys(packages))...) {
			for _, e := range packages[name].Externals {
				if program := e.Location.Compiler(language); program != "" {
					return program
				}
			}
		}
		return ""
	}
}

// Libraries says where each library that an installed package needs would be found in this environment.
func Libraries(p tree.Installed) ([]linkcheck.Need, error) {
	search := linkcheck.Search{
		LibraryPath: filepath.SplitList(os.Getenv("LD_LIBRARY_PATH")),
		System:      host.LoaderFolders(),
	}
	return search.Tree(p.Prefix)
}
