package workspace

import (
	"context"
	"errors"

	"rcache/internal/install/tree"
	"rcache/spec"
)

// RecipeNames lists the packages that have a recipe.
func (w *Workspace) RecipeNames(ctx context.Context) ([]string, error) {
	recipes, err := w.Recipes(ctx)
	if err != nil {
		return nil, err
	}
	return recipes.Names(), nil
}

// CachedNames lists the packages that the caches have, with repeats.
func (w *Workspace) CachedNames(ctx context.Context) (all []string, err error) {
	caches, err := w.Caches()
	for _, c := range caches {
		names, namesErr := c.Names(ctx)
		all, err = append(all, names...), errors.Join(err, namesErr)
	}
	return all, err
}

// InstalledNames lists the packages of the install tree, with repeats.
func (w *Workspace) InstalledNames(context.Context) (names []string, err error) {
	found, err := tree.Find(w.Config.Root, &spec.Spec{})
	for _, p := range found {
		names = append(names, p.Node.Name)
	}
	return names, err
}
