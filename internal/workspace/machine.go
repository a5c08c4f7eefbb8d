package workspace

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"rcache/buildcache"
	"rcache/internal/config"
	"rcache/internal/host"
	"rcache/internal/install/tree"
	"rcache/internal/resolve"
	"rcache/spec"
	"rcache/spec/target"
	"rcache/verify"
)

// solverOptions adds to the configuration what is found on this machine, or what --site says of another.
func (w *Workspace) solverOptions(ctx context.Context, o ResolveOptions) (resolve.Options, error) {
	options := *cmp.Or(o.solver, &w.Config.Solver)
	options.Packages = maps.Clone(options.Packages)
	options.Arch = w.Arch()
	if m := w.Config.Machine; m != nil {
		options.Libc = m.Libc
		options.Detect = func(name string) []resolve.External {
			return slices.DeleteFunc(slices.Clone(m.Tools), func(e resolve.External) bool { return e.Spec.Name != name })
		}
	} else {
		options.Libc = host.Libc(ctx)
		options.Detect = func(name string) []resolve.External { return host.Tool(ctx, name) }
		if !hasCompiler(options) {
			addCompilers(options, w.Config.Compilers)
		}
		if !hasCompiler(options) {
			addCompilers(options, host.Compilers(ctx))
		}
	}
	if !hasCompiler(options) && o.AssumeCompiler {
		addCompilers(options, []resolve.External{assumedCompiler()})
	}
	if o.Target != "" {
		if _, known := target.Lookup(o.Target); !known {
			return options, fmt.Errorf("unknown target %q: use a name such as x86_64_v3, zen3, aarch64 or ppc64le", o.Target)
		}
		options.Arch.Target = o.Target
	}
	return options, ctx.Err()
}

// DescribeSite returns what --site needs to resolve for this machine elsewhere.
func (w *Workspace) DescribeSite(ctx context.Context) (config.MachineFile, error) {
	options, err := w.solverOptions(ctx, ResolveOptions{})
	if err != nil {
		return config.MachineFile{}, err
	}
	m := config.Machine{
		Arch: options.Arch, CPU: w.model().Target, Libc: options.Libc, Tools: host.CommonTools(ctx), Symbols: host.LibcSymbols(),
	}
	installed, err := tree.Find(w.Config.Root, &spec.Spec{})
	m.Manifests = map[string]verify.Digest{}
	for _, p := range installed {
		m.Installed = append(m.Installed, p.Node)
		pointer, _ := p.Pointer() // one that is lost matches no entry
		m.Manifests[p.Node.Hash] = (&buildcache.Entry{Pointer: pointer}).ManifestDigest()
	}
	m.Cached = w.cachedInputs(ctx, m.Installed)
	return w.Config.Describe(m, options.Packages), cmp.Or(err, ctx.Err())
}

// cachedInputs returns, by hash, the input digest of each node of some graphs that a build would find cached.
// A cache that cannot be read only makes the next bundle larger.
func (w *Workspace) cachedInputs(ctx context.Context, roots []*spec.Node) map[string]string {
	caches, err := w.Caches()
	if err != nil {
		return nil
	}
	digests := map[string]string{}
	for _, e := range readableEntries(ctx, caches, buildcache.Selection{Nodes: spec.PostOrder(spec.AllTypes, roots...)}) {
		if e.Withdrawn == "" && e.InputDigest != "" {
			digests[e.Hash] = e.InputDigest
		}
	}
	return digests
}

// readableEntries returns those of the named entries that the caches have and trust.
func readableEntries(ctx context.Context, caches buildcache.Set, named buildcache.Selection) []*buildcache.Entry {
	named.NoDeps = true
	entries, _ := caches.Select(ctx, named) // with an error, it still gives the others
	return entries
}

// chooser returns what chooses among the caches' entries for this machine, or for that of --site.
func (w *Workspace) chooser() (*tree.Chooser, error) {
	machine := tree.Machine{Platform: w.Arch().Platform, CPU: target.Host(), Libc: host.LibcVersions}
	if site := w.Config.Machine; site != nil {
		machine.CPU, _ = target.Lookup(site.CPU)
		machine.Libc = func(soname string) []string { return site.Symbols[soname] }
	}
	caches, err := w.Caches()
	return &tree.Chooser{Caches: caches, Machine: machine, Progress: w.Progress()}, err
}

// localExternals joins the values of --external with the externals of the configuration.
func (w *Workspace) localExternals(flags []string) (*tree.Externals, error) {
	x := &tree.Externals{Given: map[string]string{}, Configured: w.configuredExternals}
	x.System = sync.OnceValue(func() []string {
		return append(filepath.SplitList(os.Getenv("LD_LIBRARY_PATH")), host.LoaderFolders()...)
	})
	for _, flag := range flags {
		name, prefix, _ := strings.Cut(flag, "=")
		if name == "" || prefix == "" {
			return nil, fmt.Errorf("--external %s: write NAME=PREFIX, as in mpi=/opt/mpich", flag)
		}
		prefix, err := filepath.Abs(prefix)
		if info, statErr := os.Stat(prefix); err != nil || statErr != nil || !info.IsDir() {
			return nil, fmt.Errorf("--external %s: there is no such folder", flag)
		}
		if (tree.Layout{Root: prefix}).Check() != nil {
			return nil, fmt.Errorf("--external %q: a colon or a control character would split the path in an RPATH", flag)
		}
		if other := x.Given[name]; other != "" && other != prefix {
			return nil, fmt.Errorf("--external %s is given twice, with different prefixes", name)
		}
		x.Given[name] = prefix
	}
	return x, nil
}

// configuredExternals lists the externals of a package, or of the providers of a virtual.
func (w *Workspace) configuredExternals(name string) (local []tree.LocalExternal) {
	for _, pkg := range append([]string{name}, w.Config.Solver.Providers[name]...) {
		for _, e := range w.Config.Solver.Packages[pkg].Externals {
			local = append(local, tree.LocalExternal{Name: pkg, Versions: e.Spec.Versions, Prefix: e.Location.Prefix})
		}
	}
	return local
}

// localCompiler returns a program for a language, of the package pkg if there is one, or else "".
func (w *Workspace) localCompiler(ctx context.Context, pkg, language string) string {
	options, _ := once(w, func() (resolve.Options, error) { return w.solverOptions(ctx, ResolveOptions{}) })
	for _, name := range append([]string{pkg}, slices.Sorted(maps.Keys(options.Packages))...) {
		for _, e := range options.Packages[name].Externals {
			if program := e.Location.Compiler(language); program != "" {
				return program
			}
		}
	}
	return ""
}

func hasCompiler(options resolve.Options) bool {
	isCompiler := func(e resolve.External) bool {
		return e.Location.Compiler("c")+e.Location.Compiler("cxx")+e.Location.Compiler("fortran") != ""
	}
	for _, p := range options.Packages {
		if slices.ContainsFunc(p.Externals, isCompiler) {
			return true
		}
	}
	return false
}

// addCompilers makes externals of compilers. Unless a version is preferred
// already, the first of a package is, since that is what its plain name runs.
func addCompilers(options resolve.Options, compilers []resolve.External) {
	for _, e := range compilers {
		p := options.Packages[e.Spec.Name]
		p.Externals = append(slices.Clip(p.Externals), e)
		if len(p.Versions) == 0 {
			p.Versions = []spec.VersionList{e.Spec.Versions}
		}
		options.Packages[e.Spec.Name] = p
	}
}

func assumedCompiler() resolve.External {
	programs := map[string]string{"c": "/usr/bin/gcc", "cxx": "/usr/bin/g++", "fortran": "/usr/bin/gfortran"}
	return host.Compiler("gcc", spec.MustVersion("13.3.0"), programs)
}
