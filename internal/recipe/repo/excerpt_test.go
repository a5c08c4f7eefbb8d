package repo

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"rcache/internal/recipe"
	"rcache/internal/testenv"
)

func TestPublicRecipesLoadTheSameFromTheirExcerpts(t *testing.T) {
	whole, err := Open([]string{testenv.SpackPackages(t)}, Options{})
	if err != nil {
		t.Fatal(err)
	}
	for names := range slices.Chunk(whole.Names(), 40) {
		r, err := whole.Recipe(names[0])
		if err != nil {
			continue
		}
		part, err := Open([]string{writeExcerpt(t, whole, r)}, Options{})
		if err != nil {
			t.Fatal(err)
		}
		again, err := part.Recipe(r.Name)
		if err != nil {
			t.Errorf("%s: %v", r.Name, err)
		} else if got, want := madeOf(again), madeOf(r); !slices.Equal(got, want) {
			t.Errorf("%s is made of %v, want %v", r.Name, got, want)
		}
	}
}

func writeExcerpt(t *testing.T, from *Stack, r *recipe.Recipe) string {
	excerpts, err := from.Excerpts([]*recipe.Recipe{r})
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	for _, name := range excerpts[0].Files {
		to := filepath.Join(dir, name)
		if err = os.MkdirAll(filepath.Dir(to), 0o777); err == nil {
			err = os.Symlink(filepath.Join(excerpts[0].Dir, name), to)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func madeOf(r *recipe.Recipe) (parts []string) {
	for _, f := range r.Files {
		parts = append(parts, f.Module)
	}
	for _, p := range r.Patches {
		parts = append(parts, p.SHA256)
	}
	return parts
}
