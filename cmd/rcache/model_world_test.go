package main

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	json "github.com/go-json-experiment/json/v1"

	"rcache/spec"
)

// A world is the folder in which the model's commands run, and the means to look into it.
type world struct {
	*site
	step    int
	history []string
	lists   map[string][]string // by cache: the hashes that it lists, if no command has changed it since
}

func newWorld(t *testing.T) *world {
	w := &world{site: newSite(t), lists: map[string][]string{}}
	w.write("repo/repo.yaml", []byte("repo: {namespace: model}\n"))
	for _, cache := range modelCaches {
		w.check(nil, os.Mkdir(w.path(cache), 0o777))
	}
	if *modelInProcess {
		t.Chdir(w.dir)
		for _, variable := range w.env {
			name, value, _ := strings.Cut(variable, "=")
			t.Setenv(name, value)
		}
	}
	return w
}

func (w *world) path(name string) string { return filepath.Join(w.dir, name) }

func (w *world) remove(name string) { w.check(nil, os.RemoveAll(w.path(name))) }

func (w *world) fail(format string, args ...any) {
	w.Helper()
	const shown = 40
	recent := w.history[max(0, len(w.history)-shown):]
	w.Fatalf("step %d: %s\nafter:\n%s", w.step, fmt.Sprintf(format, args...), strings.Join(recent, "\n"))
}

func (w *world) check(_ []resultLine, err error) {
	w.Helper()
	if err != nil {
		w.fail("%v", err)
	}
}

// The library's word is in the name of its function, so a program runs only with the word that it was made for.
// Each build also records its step, so no two have the same bytes.
const (
	modelRecipe = `class %[1]s(Package):
    has_code = False
    version("1.0")
    %[4]s

    def install(self, spec, prefix):
        word = "%[2]s"
        step = open("%[3]s").read()
        with open(prefix.build, "w") as f:
            f.write(f"{word} {step}")
%[5]s`
	modelLibrary = `        with open(prefix.functions, "w") as f:
            f.write(f"say_{word}() {{ echo $* with {word}; }}\n")
`
	modelProgram = `        lib = spec["lib"].prefix
        function = "say_" + open(lib.build).read().split()[0]
        with open(prefix.run, "w") as f:
            f.write(f"#!/bin/sh\n. {lib.functions}\n{function} {word} {step}\n")
        set_executable(prefix.run)
`
)

func (w *world) writeRecipe(name, word string) {
	dependency, body := `depends_on("lib")`, modelProgram
	if name == "lib" {
		dependency, body = "", modelLibrary
	}
	class := strings.ToUpper(name[:1]) + name[1:]
	w.history = append(w.history, fmt.Sprintf("%d: %s says %s", w.step, name, word))
	recipe := fmt.Appendf(nil, modelRecipe, class, word, w.path("repo/step"), dependency, body)
	w.write("repo/packages/"+name+"/package.py", recipe)
}

// A resultLine is what the commands print of a package.
type resultLine struct {
	Name     string `json:"name"`
	Hash     string `json:"hash"`
	Status   string `json:"status"`
	Replaced bool   `json:"replaced"`
}

func withCaches(caches []string, args ...string) []string {
	for _, cache := range caches {
		args = append(args, "--cache", "./"+cache)
	}
	return args
}

func (w *world) rcache(args ...string) ([]resultLine, error) {
	w.history = append(w.history, fmt.Sprintf("%d: rcache %s", w.step, strings.Join(args, " ")))
	if args[0] == "build" {
		w.write("repo/step", fmt.Append(nil, w.step))
		clear(w.lists)
		args = append(args, "--no-sandbox") // it would take most of the time
	}
	out, err := w.start(append(args, "--json", "--repo", "repo"))
	if err != nil || !slices.Contains([]string{"build", "install", "list", "yank"}, args[0]) {
		return nil, err
	}
	var said []resultLine
	for line := range strings.Lines(out) {
		var result resultLine
		w.check(nil, json.Unmarshal([]byte(line), &result))
		said = append(said, result)
	}
	return said, nil
}

func (w *world) start(args []string) (string, error) {
	if !*modelInProcess {
		return w.run(w.Context(), args...)
	}
	var out bytes.Buffer
	root := newRootCommand()
	root.SetOut(&out)
	root.SetErr(io.Discard)
	err := execute(w.Context(), root, args)
	return out.String(), err
}

func (w *world) runProgram(path string) string {
	out, _ := exec.CommandContext(w.Context(), path).CombinedOutput() // a failure shows in the answer
	return string(out)
}

func (w *world) readLock(program string) locked {
	data, err := os.ReadFile(w.path(program + "/spack.lock"))
	w.check(nil, err)
	lock, err := spec.ParseLock(data)
	w.check(nil, err)
	root := lock.Roots[0].Node
	isLibrary := func(d spec.Dep) bool { return d.Node.Name == "lib" }
	library := root.Deps[slices.IndexFunc(root.Deps, isLibrary)].Node
	return locked{name: program, program: root.Hash, library: library.Hash}
}

// listed returns the hashes that a cache offers.
func (w *world) listed(cache string) []string {
	if _, known := w.lists[cache]; !known {
		said, err := w.rcache(withCaches([]string{cache}, "list")...)
		w.check(said, err)
		w.lists[cache] = nil
		for _, line := range said {
			w.lists[cache] = append(w.lists[cache], line.Hash)
		}
	}
	return slices.Clone(w.lists[cache])
}

func (w *world) forget(cache string) { delete(w.lists, cache) }

func (w *world) isListed(caches []string, hash string) bool {
	return slices.ContainsFunc(caches, func(cache string) bool { return slices.Contains(w.listed(cache), hash) })
}

// An installed package, as its files and its record describe it.
type installed struct {
	prefix, word      string
	builtAt, revision int
}

// readTree returns the packages of a tree by their hashes.
func (w *world) readTree(tree string) map[string]installed {
	found := map[string]installed{}
	prefixes, err := filepath.Glob(w.path(tree + "/*-1.0-*"))
	w.check(nil, err)
	for _, prefix := range prefixes {
		var record struct {
			Hash     string `json:"hash"`
			Revision int    `json:"revision"`
		}
		data, err := os.ReadFile(w.path(tree + "/.rcache/installed/" + filepath.Base(prefix) + "/install.json"))
		w.check(nil, err)
		w.check(nil, json.Unmarshal(data, &record))
		p := installed{prefix: prefix, revision: record.Revision}
		data, err = os.ReadFile(filepath.Join(prefix, "build"))
		w.check(nil, err)
		_, err = fmt.Sscan(string(data), &p.word, &p.builtAt)
		w.check(nil, err)
		found[record.Hash] = p
	}
	return found
}

func sortedHashes(tree map[string]installed) []string { return slices.Sorted(maps.Keys(tree)) }
