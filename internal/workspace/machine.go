package workspace

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"rcache/internal/host"
	"rcache/internal/recipe"
	"rcache/internal/resolve"
	"rcache/spec"
	"rcache/spec/target"
)

// solverOptions adds to the configuration what is found on this machine.
func (w *Workspace) solverOptions(ctx context.Context, o ResolveOptions) (resolve.Options, error) {
	options := w.Config.Solver
	options.Packages = maps.Clone(options.Packages)
	options.Arch, options.Libc = w.Arch(), host.Libc(ctx)
	options.Detect = func(name string) []resolve.External { return host.Tool(ctx, name) }
	if !hasCompiler(options) {
		addCompilers(options, host.Compilers(ctx))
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

func hasCompiler(options resolve.Options) bool {
	isCompiler := func(e resolve.External) bool { return e.Location.Attributes["compilers"] != nil }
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
	programs := map[string]any{"c": "/usr/bin/gcc", "cxx": "/usr/bin/g++", "fortran": "/usr/bin/gfortran"}
	return resolve.External{
		Spec:     spec.MustParse("gcc@=13.3.0 languages:=c,c++,fortran"),
		Location: spec.External{Prefix: "/usr", Attributes: map[string]any{"compilers": programs}},
		Pos:      recipe.Pos{File: "the assumed compiler"},
	}
}
