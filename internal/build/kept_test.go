package build

import (
	"context"
	"errors"
	"path/filepath"
	"testing"

	"rcache/buildcache"
	"rcache/internal/plan"
	"rcache/internal/recipe/repo"
	"rcache/internal/testenv"
	"rcache/spec"
)

func TestAnInterruptLeavesAKeptBuildInPlace(t *testing.T) {
	unsigned := &Destination{Publisher: &buildcache.Publisher{Cache: &buildcache.Cache{}, Unsigned: true}}
	recipes := testenv.Must(repo.Open([]string{filepath.Join(testenv.Root(t), "examples", "repo")}, repo.Options{}))
	b := &Builder{
		Plan:   &plan.Plan{Recipes: recipes},
		Places: Places{Root: t.TempDir()},
		Public: unsigned,
		Home:   unsigned,
	}
	b.found.plan = b.Plan
	b.kept = &keptBuilds{builder: b}
	node := &spec.Node{Name: "hello", Version: spec.MustVersion("1.0")}
	spec.HashNodes(node)
	_ = b.kept.keep(t.Context(), buildcache.Package{Dir: t.TempDir(), Node: node}, unsigned, errors.New("refused"))

	interrupted, interrupt := context.WithCancel(t.Context())
	interrupt()
	if _, err := b.kept.pushKept(interrupted, node, unsigned); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want the interrupt", err)
	}
	if _, err := testenv.Must(b.kept.keptCache(node, unsigned)).Entry(t.Context(), buildcache.RefOf(node)); err != nil {
		t.Errorf("the build is gone: %v", err)
	}
}
