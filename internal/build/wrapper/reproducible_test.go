package wrapper

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"rcache/internal/testenv"
)

func TestSeedTellsObjectsApartButNotBuilds(t *testing.T) {
	seedsIn := func(prefix string) (seeds []string) {
		stage := t.TempDir()
		for _, folder := range []string{"one", "other"} {
			testenv.Must(0, os.Mkdir(filepath.Join(stage, folder), 0o755))
			t.Chdir(filepath.Join(stage, folder))
			for _, file := range []string{"a.c", "b.c", stage + "/x/a.c", stage + "/y/a.c", prefix + "/share/a.c"} {
				seeds = append(seeds, seedFlag([]string{"-DPREFIX=" + prefix, "-c", file}, stage, "/usual"))
			}
		}
		return seeds
	}
	first, second := seedsIn("/anna/app-1-aaaaaaaa"), seedsIn("/bert/app-1-bbbbbbbb")
	if !slices.Equal(first, second) {
		t.Errorf("one build has %q, and another %q", first, second)
	}
	if len(slices.Compact(slices.Sorted(slices.Values(first)))) < len(first) {
		t.Errorf("two objects share a seed: %q", first)
	}
}

func TestFileMacroNamesOnlyAPathThatLeadsToTheStage(t *testing.T) {
	stage, links := t.TempDir(), t.TempDir()
	testenv.Must(0, os.Symlink(stage, filepath.Join(links, "ours")))
	testenv.Must(0, os.Mkdir(filepath.Join(links, "taken"), 0o755))
	for usual, want := range map[string]string{
		stage:            "",
		links + "/ours":  "-ffile-prefix-map",
		links + "/taken": "-fdebug-prefix-map",
	} {
		env := func(string) string { return stage + "=" + usual }
		got, _, _ := strings.Cut(strings.Join(reproducibleFlags(cCompiler, nil, env), " "), "=")
		if got != want {
			t.Errorf("for %s: got %q, want %q", usual, got, want)
		}
	}
}
