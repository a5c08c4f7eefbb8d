package plan

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"rcache/internal/host"
	"rcache/internal/resolve"
	"rcache/internal/workspace"
	"rcache/spec"
	"rcache/spec/target"
)

// Machine returns the settings of the resolver, with the compilers and tools of this machine or of --site.
func Machine(ctx context.Context, w *workspace.Workspace) (resolve.Options, error) {
	return newPlanner(w, Options{}).solverOptions(ctx)
}

// solverOptions adds to the configuration what is found on this machine, or what --site says of another.
func (p *planner) solverOptions(ctx context.Context) (resolve.Options, error) {
	options := *p.solver
	options.Packages = maps.Clone(options.Packages)
	options.Arch = p.w.Arch()
	if m := p.w.Config.Machine; m != nil {
		options.Libc = m.Libc
		options.Detect = func(name string) []resolve.External {
			isOther := func(e resolve.External) bool { return e.Spec.Name != name }
			return slices.DeleteFunc(slices.Clone(m.Tools), isOther)
		}
	} else {
		options.Libc = host.Libc(ctx)
		options.Detect = func(name string) []resolve.External { return host.Tool(ctx, name) }
		if !hasCompiler(options) {
			addCompilers(options, p.w.Config.Compilers)
		}
		if !hasCompiler(options) {
			addCompilers(options, host.Compilers(ctx))
		}
	}
	if !hasCompiler(options) && p.AssumeCompiler {
		addCompilers(options, []resolve.External{assumedCompiler()})
	}
	if p.Target != "" {
		if _, known := target.Lookup(p.Target); !known {
			return options, fmt.Errorf("unknown target %q: use a name such as x86_64_v3, zen3, aarch64 or ppc64le",
				p.Target)
		}
		options.Arch.Target = p.Target
	}
	return options, ctx.Err()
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
