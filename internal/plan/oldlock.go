package plan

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
	isLacking := func(language string) bool { return compiler.External.Compiler(language) == "" }
	return slices.DeleteFunc([]string{"c", "cxx", "fortran"}, isLacking)
}

// supplyCompilers lets such nodes be built, by giving each the compiler that it
// names and the wrapper as build dependencies. Their hashes stay.
func (p *planner) supplyCompilers(ctx context.Context, plan *Plan) error {
	nodes := spec.PostOrder(spec.AllTypes, plan.Nodes()...)
	nodes = slices.DeleteFunc(nodes, func(n *spec.Node) bool { return !lacksCompiler(n) })
	if len(nodes) == 0 {
		return nil
	}
	options, err := p.solverOptions(ctx)
	if err != nil {
		return err
	}
	supplied := map[string][]spec.Dep{}
	for _, n := range nodes {
		compiler := n.LegacyCompiler()
		edges, known := supplied[compiler.String()]
		if !known {
			edges = p.edgesToCompiler(ctx, plan.Recipes, compiler, options)
			supplied[compiler.String()] = edges
		}
		n.Deps = append(n.Deps, edges...)
	}
	return ctx.Err()
}

func (p *planner) edgesToCompiler(
	ctx context.Context, recipes resolve.Recipes, compiler *spec.Spec, options resolve.Options,
) []spec.Dep {
	tools, err := resolve.Resolve(ctx, recipes, []*spec.Spec{compiler, {Name: "compiler-wrapper"}}, options)
	isAbsent := err != nil || tools[0].External == nil
	if isAbsent && options.FallbackCompilers != nil {
		options.AddCompilers(options.FallbackCompilers())
		options.FallbackCompilers = nil
		return p.edgesToCompiler(ctx, recipes, compiler, options)
	}
	if isAbsent {
		p.w.Progress().Notef("the lock names the compiler %s, which is not here: before building, "+
			"add it to packages.yaml or run \"rcache resolve --update\"", compiler)
		return nil
	}
	return []spec.Dep{
		{Node: tools[0], Types: spec.Build, Virtuals: languagesOf(tools[0])},
		{Node: tools[1], Types: spec.Build},
	}
}
