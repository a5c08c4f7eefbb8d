package workspace

import (
	"context"
	"slices"

	"rcache/internal/resolve"
	"rcache/spec"
)

// lacksCompiler reports a node from a lock of Spack 0.x, where the compiler was an attribute and not a dependency.
func lacksCompiler(n *spec.Node) bool {
	isCompiler := func(d spec.Dep) bool { return len(languagesOf(d.Node)) > 0 && d.Types.Has(spec.Build) }
	return n.External == nil && n.LegacyCompiler() != nil && !slices.ContainsFunc(n.Deps, isCompiler)
}

func languagesOf(compiler *spec.Node) []string {
	return slices.DeleteFunc([]string{"c", "cxx", "fortran"}, func(language string) bool { return compiler.External.Compiler(language) == "" })
}

// supplyCompilers lets such nodes be built, by giving each the compiler that it
// names and the wrapper as build dependencies. Their hashes stay.
func (w *Workspace) supplyCompilers(ctx context.Context, plan *Plan, o ResolveOptions) error {
	nodes := slices.DeleteFunc(spec.PostOrder(spec.AllTypes, plan.Nodes()...), func(n *spec.Node) bool { return !lacksCompiler(n) })
	if len(nodes) == 0 {
		return nil
	}
	options, err := w.solverOptions(ctx, o)
	if err != nil {
		return err
	}
	supplied := map[string][]spec.Dep{}
	for _, n := range nodes {
		compiler := n.LegacyCompiler()
		edges, known := supplied[compiler.String()]
		if !known {
			tools, err := resolve.Resolve(ctx, plan.Recipes, []*spec.Spec{compiler, {Name: "compiler-wrapper"}}, options)
			if err == nil && tools[0].External != nil {
				edges = []spec.Dep{{Node: tools[0], Types: spec.Build, Virtuals: languagesOf(tools[0])}, {Node: tools[1], Types: spec.Build}}
			} else {
				w.notef("the lock names the compiler %s, which is not here: before building, add it to packages.yaml or run \"rcache resolve --update\"", compiler)
			}
			supplied[compiler.String()] = edges
		}
		n.Deps = append(n.Deps, edges...)
	}
	return ctx.Err()
}
