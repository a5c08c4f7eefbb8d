package install

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"rcache/buildcache"
	"rcache/internal/build/splice"
	"rcache/internal/disk"
	"rcache/internal/install/tree"
	"rcache/internal/plan"
	"rcache/internal/workspace"
	"rcache/spec"
)

// A replacer splices the graphs of one install: it puts the externals that the user has named in the
// place of dependencies that rcache built, and follows the configuration's splices where no lock has.
type replacer struct {
	w       *workspace.Workspace
	chooser *tree.Chooser
	options Options

	local *splice.Local
}

// replace is [tree.Chooser.Replace].
func (r *replacer) replace(
	ctx context.Context, roots []*spec.Node,
) ([]*spec.Node, map[string]*buildcache.Entry, error) {
	splices, err := r.configured(ctx, roots)
	if err != nil {
		return nil, nil, err
	}
	configured, _ := spec.ApplySplices(splices, roots)
	splices = append(splices, r.given(configured)...)
	if len(splices) == 0 {
		return roots, nil, nil
	}
	splicer := splice.New(r.w, r.chooser.Caches)
	splicer.Force = r.options.Force
	r.local, err = splicer.ForInstall(ctx, r.w, roots, splices, r.options.DryRun)
	if err != nil {
		return nil, nil, err
	}
	return r.local.Roots, r.local.Entries, nil
}

func (r *replacer) configured(ctx context.Context, roots []*spec.Node) (splices []spec.Splice, err error) {
	env := r.w.Config.Environment
	if r.options.Build != nil || env != nil && disk.Exists(env.Lock) {
		return nil, nil // the resolver has settled the graphs
	}
	for _, asked := range r.w.Config.Splices {
		if !plan.IsPending(asked, roots) {
			continue
		}
		with, err := plan.Replacement(ctx, r.w, r.chooser.Caches, asked.Replacement, roots)
		if err != nil {
			return nil, fmt.Errorf("%s: the replacement of %s: %w", asked.Pos, asked.Target, err)
		}
		splices = append(splices, spec.Splice{Target: asked.Target, With: with, Transitive: asked.Transitive})
	}
	return splices, nil
}

// given returns a splice for each named external that the graphs have as a package of their own.
func (r *replacer) given(roots []*spec.Node) (splices []spec.Splice) {
	if r.chooser.Externals == nil {
		return nil
	}
	given := r.chooser.Externals.Given
	for _, name := range slices.Sorted(maps.Keys(given)) {
		change := spec.Splice{Target: &spec.Spec{Name: name}, Transitive: true}
		hasBuilt := func(root *spec.Node) bool {
			return slices.ContainsFunc(change.Targets(root), func(n *spec.Node) bool { return n.External == nil })
		}
		if i := slices.IndexFunc(roots, hasBuilt); i >= 0 {
			change.With = r.externalAt(name, given[name], roots[i])
			splices = append(splices, change)
		}
	}
	return splices
}

// externalAt describes the external in a prefix as the configuration does, or else by its name alone.
func (r *replacer) externalAt(name, prefix string, user *spec.Node) *spec.Node {
	for _, node := range plan.ConfiguredExternals(r.w.Config, name, user) {
		if filepath.Clean(node.External.Prefix) == prefix {
			return node
		}
	}
	unknown := &spec.Spec{Name: name, Versions: spec.Exactly(spec.MustVersion("unknown"))}
	return plan.ExternalNode(unknown, spec.External{Prefix: prefix}, user)
}

func (r *replacer) close() { r.local.Close() }
