package workspace

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	json "github.com/go-json-experiment/json/v1"

	"rcache/fetch"
	"rcache/internal/bundle"
	"rcache/internal/config"
	"rcache/internal/mirror"
	"rcache/internal/recipe"
	"rcache/internal/recipe/repo"
	"rcache/spec"
	"rcache/spec/target"
)

// packDescription packs all that was asked for but binaries and sources, and returns the plan for the sources, if any.
func (b *bundling) packDescription(ctx context.Context) (*mirror.Plan, error) {
	for i, root := range b.lock.Roots {
		// The bundle's spack.yaml has no groups, so only a lock can tell apart what they made of one spec.
		if root.Group != "" {
			b.lock.Roots[i].Group, b.with.Lock = "", true
		}
		// A request from Spack 0.x is spelt so that it means the same in both dialects.
		if legacy, err := spec.Legacy.Parse(root.Spec.String()); err == nil && root.Node.LegacyCompiler() != nil {
			root.Spec, b.lock.Roots[i].Spec = legacy, legacy
		}
		if text := root.Spec.String(); root.From == "" && !slices.Contains(b.packer.Specs, text) {
			b.packer.Specs = append(b.packer.Specs, text)
		}
	}
	if err := errors.Join(b.packLock(), b.packConfig(ctx), b.packProgram()); err != nil || !b.with.Sources && !b.with.Recipes {
		return nil, err
	}
	plan, err := b.planOfLock(ctx)
	if err == nil && b.with.Recipes {
		err = b.packRecipes(plan)
	}
	if err != nil || !b.with.Sources {
		return nil, err
	}
	return b.planSources(plan), nil
}

func (b *bundling) packViews() error {
	views, err := b.Config.Views()
	for _, v := range views {
		if err := b.packer.AddView(v, filepath.Dir(b.Config.Environment.Lock)); err != nil {
			b.Progress().Warnf("%v, so it is left out; at the site, `rcache view -e DIR %s` makes one", err, v.Root)
		}
	}
	return err
}

func (b *bundling) packLock() error {
	if !b.with.Lock {
		return nil
	}
	data, err := json.MarshalIndent(b.lock, "", " ")
	if err != nil {
		return err
	}
	return b.packer.AddData(bundle.LockFile, append(data, '\n'))
}

func (b *bundling) packConfig(ctx context.Context) error {
	if !b.with.Config {
		return nil
	}
	o := b.Options
	files, err := config.Flatten(config.Options{
		Home: b.Home, Scopes: o.Scopes, Environment: o.Environment, Site: o.Site, Arch: b.model, Holds: holds,
		Fetch: func(src fetch.Source) (string, error) { return b.fetchInclude(ctx, src) },
	})
	for name, text := range files {
		err = errors.Join(err, b.packer.AddData(bundle.ConfigFolder+name, text))
	}
	return err
}

func (b *bundling) packProgram() error {
	if !b.with.Program {
		return nil
	}
	if there, here := b.picker.Machine.CPU.Family(), target.Host().Family(); there.Name != here.Name {
		b.Progress().Warnf("rcache itself is left out, as this one is for %s and the site has %s", here, there)
		return nil
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	return b.packer.AddFile(bundle.ProgramFile, self)
}

// planOfLock reads the recipes of the chosen graphs, and warns where those would not build what the caches hold.
func (b *bundling) planOfLock(ctx context.Context) (*Plan, error) {
	recipes, err := b.Recipes(ctx)
	if err != nil {
		return nil, err
	}
	roots := slices.DeleteFunc(slices.Clone(b.lock.Roots), func(root spec.Root) bool {
		_, err := recipe.Of(recipes, root.Node)
		binaryOnly := errors.Is(err, recipe.ErrNotFound) && !b.with.NoBinaries
		if binaryOnly {
			b.Progress().Warnf("%s has no recipe, so only its binary is packed", root.Node.Short())
		}
		return binaryOnly
	})
	plan, err := b.plan(ctx, &request{roots: roots}, ResolveOptions{AsLocked: true})
	if err != nil {
		return nil, err
	}
	today := map[string]string{}
	for n, inputs := range plan.Inputs {
		today[n.Hash] = inputs.Digest()
	}
	for _, e := range b.entries {
		if digest := today[e.Hash]; digest != "" && !e.MadeBySpack() && digest != e.InputDigest {
			b.Progress().Warnf("the recipes have changed since %s was built, so a build at the site will not count it as cached", e.Ref)
		}
	}
	return plan, nil
}

func (b *bundling) packRecipes(plan *Plan) error {
	var recipes []*recipe.Recipe
	for _, n := range spec.PostOrder(spec.AllTypes, plan.Nodes()...) {
		r, err := recipe.Of(plan.Recipes, n)
		if err == nil {
			recipes = append(recipes, r)
		} else if n.External == nil || !errors.Is(err, recipe.ErrNotFound) {
			return err
		}
	}
	excerpts, err := plan.Recipes.Excerpts(recipes)
	for _, e := range excerpts {
		err = errors.Join(err, b.packExcerpt(e))
	}
	return err
}

func (b *bundling) packExcerpt(e repo.Excerpt) error {
	// In the current layout, the path below spack_repo is the namespace.
	below := path.Join("spack_repo", strings.ReplaceAll(e.Namespace, ".", "/"))
	dir := bundle.RecipesFolder + below
	if slices.Contains(b.packer.Repos, dir) {
		dir = fmt.Sprintf("%s%d/%s", bundle.RecipesFolder, len(b.packer.Repos)+1, below)
	}
	b.packer.Repos = append(b.packer.Repos, dir)
	if !slices.ContainsFunc(e.Files, func(file string) bool { return e.Packages == "." || strings.HasPrefix(file, e.Packages+"/") }) {
		if err := b.packer.AddData(path.Join(dir, e.Packages, ".keep"), nil); err != nil {
			return err
		}
	}
	for _, file := range e.Files {
		if err := b.packer.AddFile(path.Join(dir, file), filepath.Join(e.Dir, file)); err != nil {
			return err
		}
	}
	return nil
}

func (b *bundling) planSources(plan *Plan) *mirror.Plan {
	nodes := slices.DeleteFunc(spec.PostOrder(spec.AllTypes, plan.Nodes()...), func(n *spec.Node) bool {
		return b.known.NeedsNoSource(n.Hash, plan.Inputs[n].Digest())
	})
	sources := mirror.ForNodes(plan.Recipes, nodes, mirror.Selection{Private: b.with.Private})
	for _, warning := range sources.Warnings {
		b.Progress().Warnf("%s", warning)
	}
	for _, item := range sources.Items {
		if item.Skip != "" {
			b.private = append(b.private, fmt.Sprintf("the source of %s@%s", item.Package, item.Version))
		}
	}
	return sources
}
