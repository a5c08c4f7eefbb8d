package stage_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"rcache/cache"
	"rcache/fetch"
	"rcache/internal/build/stage"
	"rcache/internal/recipe"
	"rcache/internal/testenv"
	"rcache/spec"
	"rcache/verify"
)

type recipes map[string]*recipe.Recipe

func (r recipes) Recipe(name string) (*recipe.Recipe, error) { return r[name], nil }

// publish puts data in a file with the given name, and returns it as a source.
func publish(t *testing.T, name string, data []byte) fetch.Source {
	file := filepath.Join(t.TempDir(), name)
	testenv.Must(0, os.WriteFile(file, data, 0o644))
	digest := verify.Sum(data).Hex()
	return fetch.Source{Kind: fetch.Download, Name: "app/app-1", URLs: []string{"file://" + file}, Digest: digest}
}

func gzipped(text string) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	testenv.Must(io.WriteString(w, text))
	testenv.Must(0, w.Close())
	return out.Bytes()
}

// tarball publishes an archive of "name=content" files and "name>target" links.
func tarball(t *testing.T, entries ...string) fetch.Source {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, entry := range entries {
		name, content, _ := strings.Cut(entry, "=")
		h := &tar.Header{Name: name, Mode: 0o644, Size: int64(len(content))}
		if name, target, isLink := strings.Cut(entry, ">"); isLink {
			h = &tar.Header{Name: name, Typeflag: tar.TypeSymlink, Linkname: target}
		}
		testenv.Must(0, w.WriteHeader(h))
		testenv.Must(io.WriteString(w, content))
	}
	testenv.Must(0, w.Close())
	return publish(t, "app-1.tar", out.Bytes())
}

func recipeOf(code fetch.Source) *recipe.Recipe {
	source := func(spec.Version) (fetch.Source, error) { return code, nil }
	return &recipe.Recipe{Name: "app", HasCode: true, Source: source}
}

// prepare stages app@1+x, which top depends on, and lists the stage as tarball's entries.
func prepare(t *testing.T, app, top *recipe.Recipe) (string, error) {
	variants := spec.Variants{spec.BoolVariant("x", true)}
	node := &spec.Node{Name: "app", Version: spec.MustVersion("1"), Variants: variants}
	root := &spec.Node{Name: "top", Deps: []spec.Dep{{Node: node, Types: spec.Link}}}
	fetcher := testenv.Must(fetch.New(fetch.Options{CacheDir: t.TempDir()}))
	stager := stage.New(fetcher, recipes{"app": app, "top": top}, func(string) cache.Readers { return cache.Readers{} })
	dir := t.TempDir()
	err := stager.Prepare(t.Context(), dir, node, root)
	var entries []string
	testenv.Must(0, filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			content := testenv.Must(os.ReadFile(name))
			entries = append(entries, strings.TrimPrefix(name, dir+"/spack-src/")+"="+string(content))
		}
		return err
	}))
	return strings.Join(entries, " "), err
}

func step(from, to int) string {
	return fmt.Sprintf("--- a/f\n+++ b/f\n@@ -1 +1 @@\n-%d\n+%d\n", from, to)
}

func localPatch(t *testing.T, name, text string) recipe.Patch {
	src := publish(t, name, []byte(text))
	file := strings.TrimPrefix(src.URL(), "file://")
	return recipe.Patch{Owner: "app", Name: name, Path: file, SHA256: src.Digest, Level: 1}
}

func TestPatchesApplyAsDeclaredAndThenThoseOfDependents(t *testing.T) {
	app := recipeOf(tarball(t, "app-1/f=0\n"))
	for i, name := range []string{"z.patch", "a.patch", "m.patch", "never.patch"} {
		p := localPatch(t, name, step(i, i+1))
		p.Order, p.When = i, spec.MustParse([]string{"+x", "@1", "+x", "~x"}[i])
		app.Patches = append(app.Patches, p)
	}
	compressed := publish(t, "last.patch.gz", gzipped(step(3, 4)))
	digest := verify.Sum([]byte(step(3, 4))).Hex()
	last := recipe.Patch{
		Owner: "top", URL: compressed.URL(), ArchiveSHA256: compressed.Digest, SHA256: digest, Level: 1,
	}
	onApp := recipe.Dependency{Spec: spec.MustParse("app"), Patches: []recipe.Patch{last}}
	top := &recipe.Recipe{Dependencies: []recipe.Dependency{onApp}}
	for range 50 {
		if got, err := prepare(t, app, top); got != "f=4\n" {
			t.Fatalf("got %q, %v", got, err)
		}
	}
	top.Dependencies[0].Patches[0].SHA256 = strings.Repeat("0", 64)
	if _, err := prepare(t, app, top); err == nil || !strings.Contains(err.Error(), "last.patch.gz") {
		t.Errorf("a compressed patch with other content gave %v", err)
	}
}

func TestFailedPatchIsNamedAndLeavesNoTree(t *testing.T) {
	app := recipeOf(tarball(t, "app-1/f=0\n"))
	app.Patches = []recipe.Patch{localPatch(t, "stale.patch", step(7, 8))}
	got, err := prepare(t, app, &recipe.Recipe{})
	says := func(text string) bool { return err != nil && strings.Contains(err.Error(), text) }
	if got != "" || !says("stale.patch") || !says("f: hunk 1") {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestResourcesArePlaced(t *testing.T) {
	resource, script := tarball(t, "res-2/a=A", "res-2/d/b=B"), publish(t, "run.sh", []byte("S"))
	script.NoExpand = true
	app := recipeOf(tarball(t, "app-1/own/kept=K", "app-1/out>"+t.TempDir()))
	app.Resources = []recipe.Resource{
		{Source: resource, Destination: "third"},
		{Source: resource, Placement: []recipe.Placement{{From: "d", To: "x/y"}, {From: "a", To: "x/a2"}, {To: "own"}}},
		{Source: script, Placement: []recipe.Placement{{To: "bin"}}},
		{Source: resource, Destination: "never", When: spec.MustParse("~x")},
	}
	const want = "bin/run.sh=S own/kept=K third/res-2/a=A third/res-2/d/b=B x/a2=A x/y/b=B"
	if got, err := prepare(t, app, &recipe.Recipe{}); got != want {
		t.Errorf("got %q, %v", got, err)
	}
	for _, destination := range []string{"../beside", "out"} {
		stray := recipe.Resource{Name: "stray", Source: resource, Destination: destination}
		app.Resources = append(app.Resources[:1:1], stray)
		if _, err := prepare(t, app, &recipe.Recipe{}); err == nil || !strings.Contains(err.Error(), "resource stray") {
			t.Errorf("%s: got %v", destination, err)
		}
	}
}

func TestFilesThatAreNotArchives(t *testing.T) {
	for want, code := range map[string]fetch.Source{
		"app.c=code":   publish(t, "app.c.gz", gzipped("code")),
		"app.whl=code": publish(t, "app.whl", []byte("code")),
	} {
		if got, err := prepare(t, recipeOf(code), &recipe.Recipe{}); got != want {
			t.Errorf("got %q, %v", got, err)
		}
	}
}
