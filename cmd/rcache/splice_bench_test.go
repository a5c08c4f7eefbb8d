package main

import (
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"rcache/buildcache"
	"rcache/internal/testenv"
	"rcache/internal/workspace"
	"rcache/spec"
	"rcache/verify"
)

// BenchmarkSplice times a splice under 300 shared libraries in a folder's cache, and then runs the program on top.
// Each library links the one before it and two others, so all are above the first, and the graph is 300 deep.
func BenchmarkSplice(b *testing.B) {
	const dependents = 300
	s := newLibraryStack(b)
	dice := rand.New(rand.NewPCG(1, 1))
	nodes := []*spec.Node{s.push("low", "1", "int low(void) { return 1; }")}
	s.push("low", "2", "int low(void) { return 2; }")
	for n := 1; n <= dependents; n++ {
		name := fmt.Sprint("p", n)
		source := fmt.Sprintf("int %[1]s(void); int %[2]s(void) { return %[1]s(); }", nodes[n-1].Name, name)
		if n == dependents {
			source += fmt.Sprintf(`int printf(const char *, ...); int main(void) { printf("%%d", %s()); }`, name)
		}
		deps := spec.Distinct([]*spec.Node{nodes[n-1], nodes[dice.IntN(n)], nodes[dice.IntN(n)]})
		nodes = append(nodes, s.push(name, "1", source, deps...))
	}

	top := nodes[dependents]
	var target, splicedTop string
	var cpu time.Duration
	for b.Loop() {
		b.StopTimer()
		target = b.TempDir()
		s.run("cp", "-a", s.cache.String()+"/.", target)
		b.StartTimer()
		out, used := s.run(testenv.Binary(b), "splice", "--cache", target, top.Name, "--with", "low@2")
		if spliced := strings.Count(out, "spliced "); spliced != dependents {
			b.Fatalf("%d are spliced:\n%s", spliced, out)
		}
		cpu += used
		splicedTop = strings.TrimSpace(out[strings.LastIndex(out, "/")+1:])
	}
	b.ReportMetric(cpu.Seconds()/float64(b.N), "cpu-s/op")

	s.run(testenv.Binary(b), "install", "--cache", target, "/"+splicedTop)
	prefix, _ := s.run(testenv.Binary(b), "location", top.Name)
	if answer, _ := s.run(filepath.Join(strings.TrimSpace(prefix), "program")); answer != "2" {
		b.Errorf("the program prints %q", answer)
	}
}

// A libraryStack compiles packages of one file each, and pushes them to a cache.
type libraryStack struct {
	*testing.B
	dir   string
	env   []string
	cache *buildcache.Cache
	key   verify.Signer
}

func newLibraryStack(b *testing.B) *libraryStack {
	s := &libraryStack{B: b, dir: b.TempDir()}
	s.env = testenv.Home(b, s.dir)
	s.run(testenv.Binary(b), "key", "create")
	for _, variable := range s.env {
		name, value, _ := strings.Cut(variable, "=")
		b.Setenv(name, value)
	}
	options := workspace.Options{Caches: []string{b.TempDir()}, Messages: io.Discard}
	w := testenv.Must(workspace.Open(b.Context(), options))
	s.cache = testenv.Must(w.Caches())[0]
	s.key = testenv.Must(w.Keyring().Signer("", false))
	return s
}

func (s *libraryStack) run(program string, args ...string) (output string, cpu time.Duration) {
	cmd := exec.CommandContext(s.Context(), program, args...)
	cmd.Env = s.env
	var messages strings.Builder
	cmd.Stderr = &messages
	out, err := cmd.Output()
	if err != nil {
		s.Fatalf("%s: %v\n%s", program, err, &messages)
	}
	return string(out), cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
}

func (s *libraryStack) prefix(n *spec.Node) string {
	return filepath.Join(s.dir, "built", buildcache.RefOf(n).Folder())
}

// push makes a program of a source that has a main function, and a library of any other.
func (s *libraryStack) push(name, version, source string, deps ...*spec.Node) *spec.Node {
	node := &spec.Node{Name: name, Version: spec.MustVersion(version)}
	for _, dep := range deps {
		node.Deps = append(node.Deps, spec.Dep{Node: dep, Types: spec.Link})
	}
	spec.HashNodes(node)
	file := filepath.Join(s.dir, "source.c")
	write(s.B, file, source)
	args := []string{file, "-fPIC", "-shared", "-o", filepath.Join(s.prefix(node), "lib", "lib"+name+".so")}
	if strings.Contains(source, " main(") {
		args = []string{file, "-Wl,--allow-shlib-undefined", "-o", filepath.Join(s.prefix(node), "program")}
	}
	for _, dep := range deps {
		args = append(args, "-L"+s.prefix(dep)+"/lib", "-Wl,--no-as-needed", "-l"+dep.Name)
	}
	// As in a build, the search path has every dependency, direct or not.
	for _, dep := range spec.PostOrder(spec.Link, deps...) {
		args = append(args, "-Wl,-rpath,"+s.prefix(dep)+"/lib")
	}
	if err := os.MkdirAll(filepath.Join(s.prefix(node), "lib"), 0o777); err != nil {
		s.Fatal(err)
	}
	s.run("gcc", args...)
	pkg := buildcache.Package{Dir: s.prefix(node), Node: node, Prefixes: buildcache.PrefixesOf(node, s.prefix)}
	testenv.Must(s.cache.Push(s.Context(), pkg, s.key, buildcache.Transfer{}))
	return node
}
