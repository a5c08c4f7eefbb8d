package build

import (
	"context"
	"errors"
	"path/filepath"
	"testing"

	"rcache/buildcache"
	"rcache/internal/recipe/repo"
	"rcache/internal/testenv"
	"rcache/spec"
	"rcache/verify"
)

func TestAnInterruptLeavesAKeptBuildInPlace(t *testing.T) {
	unsigned := &Destination{Push: &buildcache.Cache{}, Signer: func() (verify.Signer, error) { return nil, nil }}
	recipes := testenv.Must(repo.Open([]string{filepath.Join(testenv.Root(t), "examples", "repo")}, repo.Options{}))
	b := &Builder{Recipes: recipes, Places: Places{Root: t.TempDir()}, Public: unsigned, Private: unsigned}
	node := &spec.Node{Name: "hello", Version: spec.MustVersion("1.0")}
	spec.HashNodes(node)
	_ = b.keep(t.Context(), buildcache.Package{Dir: t.TempDir(), Node: node}, unsigned, errors.New("refused"))

	interrupted, interrupt := context.WithCancel(t.Context())
	interrupt()
	if _, err := b.pushKept(interrupted, node); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want the interrupt", err)
	}
	if _, err := testenv.Must(b.kept(node, unsigned)).Entry(t.Context(), buildcache.RefOf(node)); err != nil {
		t.Errorf("the build is gone: %v", err)
	}
}
