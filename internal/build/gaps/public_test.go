package gaps

import (
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"rcache/internal/python/interp"
	"rcache/internal/python/syntax"
	"rcache/internal/recipe"
	"rcache/internal/recipe/repo"
	"rcache/internal/testenv"
	"rcache/spec"
)

// someNode is a node of a recipe with a compiler and its first build system.
func someNode(t *testing.T, c *Checker, name string) *spec.Node {
	t.Helper()
	r, err := c.session.Load(name)
	if err != nil {
		t.Fatal(err)
	}
	var variants spec.Variants
	for _, v := range r.Variants {
		if v.Name == "build_system" {
			variants = variants.With(spec.SingleVariant(v.Name, v.Values[0].Value))
		}
	}
	programs := map[string]any{"c": "/usr/bin/gcc", "cxx": "/usr/bin/g++", "fortran": "/usr/bin/gfortran"}
	gcc := &spec.Node{Name: "gcc", Version: spec.MustVersion("12.2.0"), Arch: linux, External: &spec.External{
		Prefix: "/usr", Attributes: map[string]any{"compilers": programs},
	}}
	return &spec.Node{
		Name: name, Version: spec.MustVersion("1.0"), Arch: linux, Variants: variants,
		Deps: []spec.Dep{{Node: gcc, Types: spec.Build, Virtuals: []string{"c", "cxx", "fortran"}}},
	}
}

// survey walks every function of a file, tests included, whatever the spec.
func (w *walk) survey(t *testing.T, file recipe.File) {
	t.Helper()
	module, err := w.in.Import(file.Module)
	if err != nil {
		t.Error(err)
		return
	}
	var visit func(self interp.Value, n syntax.Node)
	visit = func(self interp.Value, parent syntax.Node) {
		syntax.Inspect(parent, func(n syntax.Node) bool {
			switch n := n.(type) {
			case *syntax.FuncDef:
				w.function(module, n, self, perhaps)
				return false
			case *syntax.ClassDef:
				if n != parent {
					class, _ := module.Get(w.in, n.Name)
					visit(w.selfOf(class), n)
					return false
				}
			}
			return true
		})
	}
	visit(nil, module.Tree)
}

func (w *walk) selfOf(v interp.Value) interp.Value {
	class, ok := v.(*interp.Class)
	switch {
	case ok && class.Lookup("url_for_version") != nil:
		return w.builder.Package
	case ok && class.Lookup("setup_dependent_build_environment") != nil:
		return w.builder.Object
	}
	return nil
}

// usesOfGaps surveys each file of some recipes once, and returns where each missing name is used.
func usesOfGaps(t *testing.T, stack *repo.Stack, names []string) map[string][]recipe.Pos {
	t.Helper()
	files := make([][]recipe.File, len(names))
	err := stack.LoadAll(t.Context(), names, func(i int, r *recipe.Recipe, err error) {
		if err == nil { // Virtual packages have no recipe.
			files[i] = r.Files
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	// A file is surveyed with its own recipe, or else with the first that imports it. Any may lend its names.
	owners, everything := map[string]int{}, newVocabulary()
	for i, list := range files {
		for j, file := range list {
			_, seen := owners[file.Path]
			if !seen {
				everything.read(file)
			}
			if !seen || j == 0 {
				owners[file.Path] = i
			}
		}
	}
	uses := map[string][]recipe.Pos{}
	var checker *Checker
	for i, name := range names {
		if i%500 == 0 { // An interpreter keeps all that it has loaded.
			checker = NewChecker(stack.Session(false))
		}
		if files[i] == nil {
			continue
		}
		w, err := checker.newWalk(someNode(t, checker, name))
		if err != nil {
			t.Errorf("%s: %v", name, err)
			continue
		}
		w.anySpec, w.offered = true, []*vocabulary{everything}
		for _, file := range files[i] {
			if owners[file.Path] == i {
				w.survey(t, file)
			}
		}
		for _, gap := range w.sorted() {
			uses[gap.Name] = append(uses[gap.Name], gap.Pos)
		}
	}
	return uses
}

func TestPublicRecipesReachOnlyForKnownGaps(t *testing.T) {
	stack, err := repo.Open([]string{testenv.SpackPackages(t)}, repo.Options{Arch: linux})
	if err != nil {
		t.Fatal(err)
	}
	list, err := os.ReadFile("testdata/known.txt")
	if err != nil {
		t.Fatal(err)
	}
	uses := usesOfGaps(t, stack, stack.Names())
	for line := range strings.Lines(string(list)) {
		names, _, _ := strings.Cut(line, "#")
		for name := range strings.FieldsSeq(names) {
			if uses[name] == nil {
				t.Errorf("%s is listed, but is no gap", name)
			}
			delete(uses, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(uses)) {
		t.Errorf("%s has %d uses, such as %s", name, len(uses[name]), uses[name][0])
	}
}
