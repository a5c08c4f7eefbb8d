package syntax_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"rcache/internal/python/syntax"
	"rcache/internal/testenv"
)

// publicRecipes reads every Python file of the public repository.
func publicRecipes(tb testing.TB) map[string][]byte {
	tb.Helper()
	root := testenv.SpackPackages(tb)
	files := map[string][]byte{}
	err := filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if err == nil && strings.HasSuffix(path, ".py") {
			files[path], err = os.ReadFile(path)
		}
		return err
	})
	if err != nil || len(files) == 0 {
		tb.Fatalf("read %d files under %s: %v", len(files), root, err)
	}
	return files
}

func TestPublicRecipesParse(t *testing.T) {
	for path, src := range publicRecipes(t) {
		if _, err := syntax.Parse(path, src); err != nil {
			t.Error(err)
		}
	}
}

func BenchmarkParsePublicRecipes(b *testing.B) {
	files := publicRecipes(b)
	var size int64
	for _, src := range files {
		size += int64(len(src))
	}
	b.SetBytes(size)
	b.ReportAllocs()
	for b.Loop() {
		for path, src := range files {
			if _, err := syntax.Parse(path, src); err != nil {
				b.Fatal(err)
			}
		}
	}
}
