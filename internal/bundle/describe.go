package bundle

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"rcache/buildcache"
	"rcache/fetch"
	"rcache/internal/config"
	"rcache/internal/mirror"
	"rcache/internal/plan"
	"rcache/internal/recipe"
	"rcache/internal/recipe/repo"
	"rcache/internal/text/redact"
	"rcache/spec"
	"rcache/spec/target"
)

// packDescription packs all that was asked for but binaries and sources, and returns the sources that are to follow.
func (b *bundling) packDescription(ctx context.Context) (*mirror.List, error) {
	b.listSpecs()
	if err := b.packLock(); err != nil {
		return nil, err
	}
	if err := b.packConfig(ctx); err != nil {
		return nil, err
	}
	if err := b.packProgram(); err != nil {
		return nil, err
	}
	if !b.with.sources && !b.with.recipes {
		return nil, nil
	}
	resolved, err := b.readRecipes(ctx)
	if err != nil {
		return nil, err
	}
	if b.with.recipes {
		if err := b.packRecipes(ctx, resolved); err != nil {
			return nil, err
		}
	}
	if !b.with.sources {
		return nil, nil
	}
	return b.listSources(resolved), nil
}

// listSpecs gives the bundle's environment the requests of the graphs.
func (b *bundling) listSpecs() {
	for i := range b.graphs.Roots {
		root := &b.graphs.Roots[i]
		// The bundle's spack.yaml has no groups, so only a lock can tell apart what they made of one spec.
		if root.Group != "" {
			root.Group = ""
			b.with.lock = true
		}
		// A request from Spack 0.x is spelt so that it means the same in both dialects.
		if legacy, err := spec.Legacy.Parse(root.Spec.String()); err == nil && root.Node.LegacyCompiler() != nil {
			root.Spec = legacy
		}
		if text := root.Spec.String(); root.From == "" && !slices.Contains(b.packer.Specs, text) {
			b.packer.Specs = append(b.packer.Specs, text)
		}
	}
}

func (b *bundling) packViews() error {
	views, err := b.w.Config.Views()
	for _, v := range views {
		if err := b.packer.AddView(v, filepath.Dir(b.w.Config.Environment.Lock)); err != nil {
			b.w.Progress().Warnf("%v, so it is left out; at the site, `rcache view -e DIR %s` makes one", err, v.Root)
		}
	}
	return err
}

func (b *bundling) packLock() error {
	if !b.with.lock {
		return nil
	}
	data, err := plan.EncodeLock(b.graphs)
	if err != nil {
		return err
	}
	return b.packer.AddData(LockFile, data)
}

func (b *bundling) packConfig(ctx context.Context) error {
	if !b.with.config {
		return nil
	}
	files, err := config.Flatten(b.w.ConfigOptions(ctx))
	if err != nil {
		return err
	}
	for name, text := range files {
		if err := b.packer.AddData(ConfigFolder+name, b.withoutPasswords(name, text)); err != nil {
			return err
		}
	}
	return nil
}

func (b *bundling) packProgram() error {
	if !b.with.program {
		return nil
	}
	there := b.chooser.Machine.CPU.Family()
	here := target.Host().Family()
	if there.Name != here.Name {
		b.w.Progress().Warnf("rcache itself is left out, as this one is for %s and the site has %s", here, there)
		return nil
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	return b.packer.AddFile(ProgramFile, self)
}

// readRecipes reads the recipes of the chosen graphs, and warns where those would not build what the hashes name.
func (b *bundling) readRecipes(ctx context.Context) (*plan.Plan, error) {
	recipes, err := b.w.Recipes(ctx)
	if err != nil {
		return nil, err
	}
	withRecipes := *b.graphs
	withRecipes.Roots = slices.DeleteFunc(slices.Clone(b.graphs.Roots), func(root spec.Root) bool {
		_, err := recipe.Of(recipes, root.Node)
		binaryOnly := errors.Is(err, recipe.ErrNotFound) && !b.NoBinaries
		if binaryOnly {
			b.w.Progress().Warnf("%s has no recipe, so only its binary is packed", root.Node.Short())
		}
		return binaryOnly
	})
	resolved, err := plan.OfLock(ctx, b.w, &withRecipes, plan.Options{AsLocked: true})
	if err != nil {
		return nil, err
	}
	return resolved, b.checkDrift(resolved)
}

// checkDrift refuses sources that the site could not build, and warns of recipes that are not those of the binaries.
func (b *bundling) checkDrift(resolved *plan.Plan) error {
	entries := map[string]*buildcache.Entry{}
	for _, e := range b.entries {
		entries[e.Hash] = e
	}
	for _, n := range spec.WithBuildSpecs(resolved.Nodes()...) {
		drift := resolved.Drift(n, entries[n.Hash])
		switch {
		case drift == nil, n.External != nil, repo.Provided(n.Name):
		case b.NoBinaries && !b.known.IsCached(n.Hash):
			return fmt.Errorf("the site could not build %s, as it has drifted from the lock: %w\n"+
				"`rcache resolve --refresh` gives a lock the hashes of today's recipes", buildcache.RefOf(n), drift)
		case entries[n.Hash] != nil:
			b.w.Progress().Warnf("the recipes have changed since %s was built, so the site can build it again "+
				"only with --refresh", buildcache.RefOf(n))
		}
	}
	return nil
}

func (b *bundling) packRecipes(ctx context.Context, resolved *plan.Plan) error {
	var recipes []*recipe.Recipe
	for _, n := range spec.WithBuildSpecs(resolved.Nodes()...) {
		r, err := recipe.Of(resolved.Recipes, n)
		if err == nil {
			recipes = append(recipes, r)
		} else if n.External == nil || !errors.Is(err, recipe.ErrNotFound) {
			return err
		}
	}
	excerpts, err := resolved.Recipes.Excerpts(recipes)
	if err != nil {
		return err
	}
	for _, e := range excerpts {
		if err := b.packExcerpt(ctx, e); err != nil {
			return err
		}
	}
	return nil
}

func (b *bundling) packExcerpt(ctx context.Context, e repo.Excerpt) error {
	// In the current layout, the path below spack_repo is the namespace.
	below := path.Join("spack_repo", strings.ReplaceAll(e.Namespace, ".", "/"))
	dir := RecipesFolder + below
	if slices.Contains(b.packer.Repos, dir) {
		dir = fmt.Sprintf("%s%d/%s", RecipesFolder, len(b.packer.Repos)+1, below)
	}
	b.packer.Repos = append(b.packer.Repos, dir)
	isRecipe := func(file string) bool { return e.Packages == "." || strings.HasPrefix(file, e.Packages+"/") }
	if !slices.ContainsFunc(e.Files, isRecipe) {
		if err := b.packer.AddData(path.Join(dir, e.Packages, ".keep"), nil); err != nil {
			return err
		}
	}
	for _, file := range e.Files {
		if err := b.packRecipeFile(ctx, path.Join(dir, file), filepath.Join(e.Dir, file)); err != nil {
			return err
		}
	}
	return nil
}

// packRecipeFile packs a recipe, or a file that lies beside one.
func (b *bundling) packRecipeFile(ctx context.Context, name, from string) error {
	content, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	size := int64(len(content))
	if fetch.PathSuffix(name) != "" {
		err = b.secrets.CheckSource(ctx, from, size, bytes.NewReader(content))
	} else {
		err = b.secrets.CheckFile(from, size, bytes.NewReader(content))
	}
	if err != nil {
		return err
	}
	// Every other file counts for a hash as it is. The address of a source does not.
	if path.Ext(name) == ".py" {
		if clean := b.withoutPasswords(from, content); !bytes.Equal(clean, content) {
			return b.packer.AddData(name, clean)
		}
	}
	return b.packer.AddFile(name, from)
}

func (b *bundling) withoutPasswords(name string, text []byte) []byte {
	clean := redact.Code(text)
	if !bytes.Equal(clean, text) {
		b.w.Progress().Notef("%s has a password or a token in a URL, which the bundle's copy leaves out", name)
	}
	return clean
}

func (b *bundling) listSources(resolved *plan.Plan) *mirror.List {
	nodes := spec.WithBuildSpecs(resolved.Nodes()...)
	nodes = slices.DeleteFunc(nodes, func(n *spec.Node) bool { return b.known.IsCached(n.Hash) })
	sources := mirror.ForNodes(resolved.Recipes, nodes, mirror.Selection{Private: b.Private})
	for _, warning := range sources.Warnings {
		b.w.Progress().Warnf("%s", warning)
	}
	for _, item := range sources.Items {
		if item.Skip != "" {
			b.barred = append(b.barred, fmt.Sprintf("the source of %s@%s", item.Package, item.Version))
		}
	}
	return sources
}
