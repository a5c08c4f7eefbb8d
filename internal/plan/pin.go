package plan

import (
	"context"
	"fmt"
	"slices"

	"rcache/fetch"
	"rcache/internal/build/stage"
	"rcache/internal/parallel"
	"rcache/internal/recipe"
	"rcache/spec"
)

// pinGitRefs sets the commit of all that a new node takes from git, so that a moved branch changes the hash.
func (p *planner) pinGitRefs(ctx context.Context, recipes recipe.Finder, roots []*spec.Node) error {
	const gitConnections = 8
	nodes := slices.DeleteFunc(spec.PostOrder(spec.AllTypes, roots...), func(n *spec.Node) bool {
		return n.Hash != "" || n.External != nil
	})
	return parallel.ForEach(ctx, gitConnections, nodes, func(ctx context.Context, n *spec.Node) error {
		if err := p.pinSource(ctx, recipes, n); err != nil {
			return err
		}
		return p.pinResources(ctx, recipes, n)
	})
}

func (p *planner) pinSource(ctx context.Context, recipes recipe.Finder, n *spec.Node) error {
	if _, pinned := n.Variants.Get("commit"); pinned || n.DevPath() != "" {
		return nil
	}
	source, isGit := gitSource(recipes, n)
	if !isGit {
		return nil
	}
	commit, err := p.commitOf(ctx, source, n.Short())
	if commit != "" {
		n.Variants = n.Variants.With(spec.SingleVariant("commit", commit))
	}
	return err
}

// pinResources keeps the pins that a refreshed node has, as far as its recipe still has those resources.
func (p *planner) pinResources(ctx context.Context, recipes recipe.Finder, n *spec.Node) error {
	r, err := recipe.Of(recipes, n)
	if err != nil {
		return nil //nolint:nilerr // hashing reports it
	}
	commits := map[string]string{}
	for _, resource := range r.MovingResources(n) {
		source := stage.ResourceSource(n, resource)
		commit, err := p.commitOf(ctx, source, fmt.Sprintf("the resource %s of %s", resource.PinKey(), n.Short()))
		if err != nil {
			return err
		}
		if commit != "" {
			commits[resource.PinKey()] = commit
		}
	}
	n.ResourceCommits = nil
	if len(commits) > 0 {
		n.ResourceCommits = commits
	}
	return nil
}

// commitOf returns the commit of a checkout, which what names. If nobody can tell, that is a note and the result is "".
func (p *planner) commitOf(ctx context.Context, source fetch.Source, what string) (string, error) {
	fetcher, err := p.w.Fetcher()
	if err != nil {
		return "", err
	}
	commit, err := fetcher.Pin(ctx, source)
	if err == nil {
		return commit, nil
	}
	if ctx.Err() == nil {
		p.w.Progress().Notef("%s is not pinned to a commit, so its hash does not cover its source: %v", what, err)
	}
	return "", ctx.Err()
}

// gitSource returns the source of a node if that is a git repository. Hashing reports a source that cannot be placed.
func gitSource(recipes recipe.Finder, n *spec.Node) (fetch.Source, bool) {
	r, err := recipe.Of(recipes, n)
	if err != nil || !r.HasCode {
		return fetch.Source{}, false
	}
	source, err := r.Source(n.Version)
	return source, err == nil && source.Kind == fetch.Git
}
