package build

import (
	"context"
	"errors"
	"slices"

	"rcache/internal/build/gaps"
	"rcache/internal/build/stage"
	"rcache/internal/parallel"
	"rcache/spec"
)

// Preflight finds whatever would waste the builds, and fetches the sources of those that may be compiled.
// With KeepGoing it returns, by hash, the error of each node that is sure to fail.
func (b *Builder) Preflight(ctx context.Context, missing []*spec.Node) (map[string]error, error) {
	before := &preflight{builder: b}
	if err := before.checkDestinations(ctx, missing); err != nil {
		return nil, err
	}
	forecasts, err := b.Forecast(ctx, missing)
	if err != nil {
		return nil, err
	}
	missing = slices.DeleteFunc(slices.Clone(missing), func(n *spec.Node) bool {
		return forecasts[n.Hash].Outlook == WillReuse || forecasts[n.Hash].Outlook == WillSplice
	})
	doomed := before.checkRecipes(missing)
	if len(doomed) == 0 || b.KeepGoing {
		before.fetchAll(ctx, missing, doomed)
	}
	if err := ctx.Err(); err != nil || b.KeepGoing {
		return doomed, err
	}
	var errs []error
	for _, node := range missing {
		if err := doomed[node.Hash]; err != nil {
			errs = append(errs, b.fail(node, err))
		}
	}
	return nil, errors.Join(errs...)
}

// A preflight has the checks that come before the first build.
type preflight struct{ builder *Builder }

// checkDestinations wants a key and the right to push.
func (p *preflight) checkDestinations(ctx context.Context, missing []*spec.Node) error {
	checked := map[*Destination]bool{}
	for _, node := range missing {
		to := p.builder.destination(node)
		if checked[to] {
			continue
		}
		checked[to] = true
		if err := to.NeedSigner(); err != nil {
			return err
		}
		if err := to.Check(ctx); err != nil {
			return err
		}
	}
	return nil
}

// checkRecipes returns, by hash, the error of each node that is sure to need what rcache or the machine lacks.
func (p *preflight) checkRecipes(missing []*spec.Node) map[string]error {
	checker := gaps.NewChecker(p.builder.Plan.Recipes.Session(false))
	doomed := map[string]error{}
	for _, node := range missing {
		if err := stage.CheckDevPath(node); err != nil {
			doomed[node.Hash] = err
			continue
		}
		if _, err := p.builder.variables(node); err != nil {
			doomed[node.Hash] = err
			continue
		}
		warnings, err := checker.Check(node)
		for _, gap := range warnings {
			p.builder.progress.Warnf("%s: %s", node.Short(), gap)
		}
		if err != nil {
			doomed[node.Hash] = err
		}
	}
	return doomed
}

// fetchAll adds to doomed each node whose sources cannot be had.
func (p *preflight) fetchAll(ctx context.Context, missing []*spec.Node, doomed map[string]error) {
	const parallelFetches = 16
	_, errs := parallel.Attempt(parallelFetches, missing, func(node *spec.Node) (struct{}, error) {
		if _, err := p.builder.downloads.planOf(ctx, node); err != nil {
			return struct{}{}, err
		}
		return struct{}{}, p.builder.stager.Fetch(ctx, node, p.builder.Plan.Whole()...)
	})
	for i, err := range errs {
		if err != nil {
			doomed[missing[i].Hash] = err
		}
	}
}
