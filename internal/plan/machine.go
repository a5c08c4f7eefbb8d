package plan

import (
	"context"
	"fmt"
	"slices"

	"rcache/internal/host"
	"rcache/internal/recipe"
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
	options.Warn = func(err error) { p.w.NoteOnce(err.Error()) }
	options.Arch = p.w.Arch()
	if m := p.w.Config.Machine; m != nil {
		options.Libc = m.Libc
		options.FallbackCompilers = func() []resolve.External { return m.Compilers }
		options.Detect = func(name string) []resolve.External {
			isOther := func(e resolve.External) bool { return e.Spec.Name != name }
			return slices.DeleteFunc(slices.Clone(m.Tools), isOther)
		}
	} else {
		options.Libc = host.Libc(ctx)
		options.Detect = func(name string) []resolve.External { return host.Tool(ctx, name) }
		p.findCompilers(ctx, &options)
	}
	if !options.HasCompiler() && p.AssumeCompiler {
		options.AddCompilers([]resolve.External{assumedCompiler()})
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

// findCompilers adds those of compilers.yaml, or else those on PATH, if packages.yaml names none.
// The ones that it passes over are the fallback.
func (p *planner) findCompilers(ctx context.Context, options *resolve.Options) {
	listed := p.w.Config.Compilers
	switch {
	case options.HasCompiler():
		options.FallbackCompilers = func() []resolve.External { return slices.Concat(listed, host.Compilers(ctx)) }
	case len(listed) > 0:
		options.AddExternals(listed)
		options.FallbackCompilers = func() []resolve.External { return host.Compilers(ctx) }
	default:
		options.AddCompilers(host.Compilers(ctx))
	}
}

// refPlacer returns the function by which the resolver places the git refs of packages.yaml.
func (p *planner) refPlacer(ctx context.Context, recipes recipe.Finder) resolve.RefPlacer {
	return func(name string, ref spec.Version) (spec.Version, error) {
		bare := &spec.Spec{Name: name, Versions: spec.Exactly(ref)}
		placed, err := PlaceGitVersions(ctx, p.w, recipes, []*spec.Spec{bare})
		if err != nil {
			return ref, fmt.Errorf("packages.yaml: %w", err)
		}
		version, _ := placed[0].Versions.Concrete()
		return version, nil
	}
}

func assumedCompiler() resolve.External {
	programs := map[string]string{"c": "/usr/bin/gcc", "cxx": "/usr/bin/g++", "fortran": "/usr/bin/gfortran"}
	return host.Compiler("gcc", spec.MustVersion("13.3.0"), programs)
}
