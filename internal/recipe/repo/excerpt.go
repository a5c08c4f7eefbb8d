package repo

import (
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"rcache/internal/disk"
	"rcache/internal/recipe"
)

// An Excerpt is the part of a repository that some recipes need.
type Excerpt struct {
	*Repository
	Packages string   // the folder of the recipes, which must exist
	Files    []string // relative to Dir, sorted
}

// Excerpts returns, for each repository in order, what loading, hashing and building some recipes reads of it.
func (s *Stack) Excerpts(recipes []*recipe.Recipe) ([]Excerpt, error) {
	var excerpts []Excerpt
	for _, r := range s.Repositories() {
		excerpts = append(excerpts, Excerpt{r, r.packages, []string{"repo.yaml"}})
	}
	for _, r := range recipes {
		files, err := filesOf(r)
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			e := holderOf(excerpts, file)
			if e == nil {
				return nil, fmt.Errorf("the recipe of %s uses %s, which is in no repository; move it beside the recipe",
					r.Name, file)
			}
			e.add(strings.TrimPrefix(file, e.Dir+"/"))
		}
	}
	for i := range excerpts {
		slices.Sort(excerpts[i].Files)
		excerpts[i].Files = slices.Compact(excerpts[i].Files)
	}
	return excerpts, nil
}

// holderOf returns the innermost repository that has a file, or nil.
func holderOf(excerpts []Excerpt, file string) (holder *Excerpt) {
	for i, e := range excerpts {
		if strings.HasPrefix(file, e.Dir+"/") && (holder == nil || len(e.Dir) > len(holder.Dir)) {
			holder = &excerpts[i]
		}
	}
	return holder
}

// add also takes the __init__.py files that an import passes on its way.
func (e *Excerpt) add(file string) {
	e.Files = append(e.Files, file)
	for dir := file; strings.HasSuffix(file, ".py") && dir != "."; {
		dir = path.Dir(dir)
		if _, err := fs.Stat(e.files, path.Join(dir, "__init__.py")); err == nil {
			e.Files = append(e.Files, path.Join(dir, "__init__.py"))
		}
	}
}

// filesOf lists a recipe's modules and local patches, and the folders of the recipes among those modules.
func filesOf(r *recipe.Recipe) (files []string, err error) {
	patches := slices.Clone(r.Patches)
	for _, d := range r.Dependencies {
		patches = append(patches, d.Patches...)
	}
	for _, p := range patches {
		if filepath.IsAbs(p.Path) {
			files = append(files, filepath.Clean(p.Path))
		}
	}
	add := func(path string, _ fs.FileInfo) error {
		files = append(files, path)
		return nil
	}
	for _, f := range r.Files {
		switch {
		case f.Embedded:
		case filepath.Base(f.Path) != recipeFile:
			files = append(files, f.Path)
		default:
			if err := disk.WalkLinks(filepath.Dir(f.Path), isBookkeeping, add); err != nil {
				return nil, err
			}
		}
	}
	return files, nil
}

func isBookkeeping(path string) bool {
	return slices.Contains([]string{"__pycache__", ".git", ".hg", ".svn"}, filepath.Base(path))
}
