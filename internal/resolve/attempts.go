package resolve

import (
	"context"
	"errors"
	"slices"

	"rcache/spec"
)

// This file widens the set of compilers for as long as that may give an answer. A compiler
// that is to be built is resolved first, and then takes part as a finished node.

// attempts are what the searches of one call have found out about compilers.
type attempts struct {
	recipes Recipes
	options Options

	fallbacks    []External
	hasFallbacks bool // they have been looked for
	built        []*spec.Node
	// impossible has the error of each compiler that cannot be resolved even by itself.
	impossible map[string]error
	// provisional are the new nodes of the built compilers, whose hashes only tell them apart.
	provisional []*spec.Node
}

// resolve returns the first answer. Constraints on the compilers in waived count as met.
func (a *attempts) resolve(ctx context.Context, roots, waived []*spec.Spec) ([]*spec.Node, error) {
	for {
		nodes, err := a.once(ctx, roots, waived)
		if !errors.Is(err, errAboutCompilers) {
			return nodes, err
		}
		if a.addFallbacks() {
			continue
		}
		isWider, failure := a.addWanted(ctx, clashesIn(err), waived)
		if isWider {
			continue
		}
		if nodes := a.resolveApart(ctx, roots, waived); nodes != nil {
			return nodes, nil
		}
		return nil, errors.Join(err, failure)
	}
}

func (a *attempts) once(ctx context.Context, roots, waived []*spec.Spec) ([]*spec.Node, error) {
	w, err := newWorld(a.recipes, a.options, a.built)
	if err != nil {
		return nil, err
	}
	w.fallbacks = a.fallbacks
	w.waive(waived)
	defer w.startLoaders()()
	roots, err = w.named(roots)
	if err != nil {
		return nil, err
	}
	if len(waived) > 0 {
		return w.together(ctx, roots)
	}
	nodes, err := w.resolve(ctx, roots)
	if err == nil && w.Warn != nil {
		w.warnOfUnknownVersions(nodes)
	}
	return nodes, err
}

// addFallbacks reports whether it has found compilers that were not known.
func (a *attempts) addFallbacks() bool {
	if a.hasFallbacks || a.options.FallbackCompilers == nil {
		return false
	}
	a.hasFallbacks = true
	a.fallbacks = a.options.usefulFallbacks()
	a.options.AddCompilers(a.fallbacks)
	return len(a.fallbacks) > 0
}

func clashesIn(err error) (clashes []*clashError) {
	if several, ok := err.(interface{ Unwrap() []error }); ok { //nolint:errorlint // each part counts
		for _, part := range several.Unwrap() {
			clashes = append(clashes, clashesIn(part)...)
		}
	} else if clash, ok := errors.AsType[*clashError](err); ok {
		clashes = append(clashes, clash)
	}
	return clashes
}

// addWanted resolves one missing compiler for each clash, and reports whether any is new.
func (a *attempts) addWanted(ctx context.Context, clashes []*clashError, waived []*spec.Spec) (bool, error) {
	known := len(a.built)
	var failure error
	for _, clash := range clashes {
		for _, want := range clash.wanted {
			compiler, err := a.resolveCompiler(ctx, clash.roots, want, waived)
			if err != nil {
				failure = err
			} else if a.add(compiler) {
				break
			}
		}
	}
	return len(a.built) > known, failure
}

// resolveCompiler takes the compiler from the graph of the roots if it can, as they may also link to it.
func (a *attempts) resolveCompiler(
	ctx context.Context, roots []*spec.Spec, want *spec.Spec, waived []*spec.Spec,
) (*spec.Node, error) {
	if err := a.impossible[want.String()]; err != nil {
		return nil, err
	}
	waived = append(slices.Clip(waived), want)
	nodes, err := a.resolve(ctx, append([]*spec.Spec{want}, roots...), waived)
	if err != nil {
		namesakes := slices.DeleteFunc(slices.Clone(roots), func(root *spec.Spec) bool { return !mayBe(root, want) })
		nodes, err = a.resolve(ctx, append([]*spec.Spec{want}, namesakes...), waived)
	}
	if err != nil {
		a.impossible[want.String()] = err
		return nil, err
	}
	return nodes[0], nil
}

func mayBe(a, b *spec.Spec) bool { return a.Name == b.Name && a.Versions.Intersects(b.Versions) }

// add offers a node as a compiler, and reports whether it is a new one.
func (a *attempts) add(compiler *spec.Node) bool {
	if compiler.External != nil {
		return false // it states no programs, or it would have served
	}
	for _, n := range spec.PostOrder(spec.AllTypes, compiler) {
		if n.Hash == "" {
			a.provisional = append(a.provisional, n)
		}
	}
	spec.HashNodes(compiler)
	if slices.ContainsFunc(a.built, func(n *spec.Node) bool { return n.Hash == compiler.Hash }) {
		return false
	}
	a.built = append(a.built, compiler)
	return true
}

// resolveApart is for roots that are built compilers, whose own libraries cannot meet the rules for what
// they compile. It leaves them out of the others' graph, and returns nil if that does not help.
func (a *attempts) resolveApart(ctx context.Context, roots, waived []*spec.Spec) []*spec.Node {
	nodes := make([]*spec.Node, len(roots))
	var others []*spec.Spec
	for i, root := range roots {
		if at := slices.IndexFunc(a.built, func(n *spec.Node) bool { return n.Satisfies(root) }); at >= 0 {
			nodes[i] = a.built[at]
		} else {
			others = append(others, root)
		}
	}
	if len(others) == len(roots) || len(others) == 0 {
		return nil
	}
	rest, err := a.resolve(ctx, others, waived)
	if err != nil {
		return nil
	}
	for i := range nodes {
		if nodes[i] == nil {
			nodes[i] = rest[0]
			rest = rest[1:]
		}
	}
	return nodes
}

// addPreferred offers the compilers that the configuration prefers, if they are roots, locked
// or reusable. A mere preference is no reason to spend hours on building one.
func (a *attempts) addPreferred(ctx context.Context, roots []*spec.Spec) {
	for _, want := range a.options.preferredCompilers() {
		isRoot := slices.ContainsFunc(roots, func(root *spec.Spec) bool { return mayBe(root, want) })
		if !isRoot && !a.options.hasFinished(want) {
			continue
		}
		if w, err := newWorld(a.recipes, a.options, a.built); err != nil || !w.lacksCompiler(want) {
			continue // the search meets the error again
		}
		compiler, err := a.resolveCompiler(ctx, roots, want, nil)
		if err == nil && (isRoot || compiler.Hash != "") {
			a.add(compiler)
		}
	}
}

// finish takes the provisional hashes back.
func (a *attempts) finish(nodes []*spec.Node) []*spec.Node {
	if len(a.provisional) == 0 {
		return nodes
	}
	for _, n := range a.provisional {
		n.Hash = ""
	}
	return share(nodes)
}
