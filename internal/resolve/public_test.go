package resolve_test

import (
	"compress/gzip"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"rcache/internal/config"
	"rcache/internal/recipe/repo"
	"rcache/internal/resolve"
	"rcache/internal/testenv"
	"rcache/spec"
)

var every = flag.Int("every", 400, "resolve every n-th package of the public repository")

// public opens the public repository on the machine of Spack's recorded answers.
func public(t testing.TB) (*repo.Stack, resolve.Options) {
	t.Helper()
	recipes, c := publicSite(t, "")
	return recipes, c.Solver
}

func publicSite(t testing.TB, environment string) (*repo.Stack, *config.Config) {
	t.Helper()
	packages, scope := testenv.SpackPackages(t), testenv.Shared(t, "oracle")
	t.Setenv("SPACK_DISABLE_LOCAL_CONFIG", "1")
	t.Setenv("SPACK_ROOT", "")
	t.Setenv("RCACHE_HOME", t.TempDir())
	arch := spec.Arch{Platform: "linux", OS: "debian12", Target: "x86_64_v3"}
	where := config.Options{Environment: environment, Arch: func() spec.Arch { return arch }}
	if environment == "" {
		where.Scopes = []string{scope}
	}
	where.Holds = func(string, spec.Arch) (bool, error) { return false, nil } // The stacks' conditions ask for CI.
	c, err := config.Load(where)
	if err != nil {
		t.Fatal(err)
	}
	index := filepath.Join(os.TempDir(), "rcache-test-index")
	recipes, err := repo.Open([]string{packages}, repo.Options{Arch: arch, IndexDir: index})
	if err != nil {
		t.Fatal(err)
	}
	c.Solver.Arch = arch
	c.Solver.Libc = &resolve.External{Spec: spec.MustParse("glibc@=2.36"), Location: spec.External{Prefix: "/usr"}}
	return recipes, c
}

type recorded struct {
	Spec, Error string
	Nodes       []recordedNode
}

type recordedNode struct {
	Name, Version string
	External      bool
	Variants      map[string]any
	Patches       []string
	Dependencies  map[string][]string
}

func recordedAnswers(t testing.TB) (answers []recorded) {
	t.Helper()
	file, err := os.Open(testenv.Shared(t, "oracle", "resolutions.jsonl.gz"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	text, err := gzip.NewReader(file)
	for decoder := json.NewDecoder(text); err == nil; {
		var answer recorded
		if err = decoder.Decode(&answer); err == nil {
			answers = append(answers, answer)
		}
	}
	if !errors.Is(err, io.EOF) {
		t.Fatal(err)
	}
	return answers
}

func record(n *spec.Node) recordedNode {
	r := recordedNode{n.Name, n.Version.String(), n.External != nil, map[string]any{}, n.Patches, map[string][]string{}}
	for _, v := range n.Variants {
		byKind := map[spec.VariantKind]any{spec.Bool: v.Enabled(), spec.Single: v.Values[0], spec.Multi: v.Values}
		r.Variants[v.Name] = byKind[v.Kind]
	}
	for _, d := range n.Deps {
		r.Dependencies[d.Node.Name] = d.Types.Names()
	}
	return r
}

// facts lists what is compared of a node. Commits are pinned after resolution.
func (n recordedNode) facts() []string {
	patches := slices.Sorted(slices.Values(n.Patches))
	facts := []string{"@" + n.Version, fmt.Sprint("external=", n.External), fmt.Sprintf("patches=%.7s", patches)}
	for _, name := range slices.Sorted(maps.Keys(n.Variants)) {
		if name != "commit" {
			facts = append(facts, fmt.Sprint(name, "=", n.Variants[name]))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(n.Dependencies)) {
		facts = append(facts, fmt.Sprint("^", name, n.Dependencies[name]))
	}
	return facts
}

func without(all, some []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(item string) bool { return slices.Contains(some, item) })
}

// differences describes the recorded nodes that a graph lacks, and the nodes that only it has.
func differences(want []recordedNode, root *spec.Node) (lacking, extra []string) {
	var got []recordedNode
	for _, n := range spec.PostOrder(spec.AllTypes, root) {
		got = append(got, record(n))
	}
	want = slices.DeleteFunc(slices.Clone(want), func(w recordedNode) bool {
		same := func(g recordedNode) bool { return g.Name == w.Name && slices.Equal(g.facts(), w.facts()) }
		i := slices.IndexFunc(got, same)
		if i >= 0 {
			got = slices.Delete(got, i, i+1)
		}
		return i >= 0
	})
	for _, w := range want {
		i := slices.IndexFunc(got, func(g recordedNode) bool { return g.Name == w.Name })
		if i < 0 {
			lacking = append(lacking, w.Name+" is missing")
			continue
		}
		have, want := got[i].facts(), w.facts()
		lacking = append(lacking, fmt.Sprintf("%s has %v, not %v", w.Name, without(have, want), without(want, have)))
		got = slices.Delete(got, i, i+1)
	}
	for _, g := range got {
		extra = append(extra, g.Name+" is extra")
	}
	return lacking, extra
}

func TestAgreesWithSpackOnThePublicRepository(t *testing.T) {
	recipes, options := public(t)
	var graphs, sameGraphs, nodes, otherNodes int
	for _, want := range recordedAnswers(t) {
		roots := []*spec.Spec{spec.MustParse(want.Spec)}
		got, err := resolve.Resolve(t.Context(), recipes, roots, options)
		if (err != nil) != (want.Error != "") {
			t.Errorf("%s: Spack says %q, but got %v", want.Spec, want.Error, err)
		}
		if err != nil || want.Error != "" {
			t.Log(err)
			continue
		}
		for _, fault := range check(recipes, options, roots, got) {
			t.Errorf("%s: %s", want.Spec, fault)
		}
		lacking, extra := differences(want.Nodes, got[0])
		graphs, nodes, otherNodes = graphs+1, nodes+len(want.Nodes), otherNodes+len(lacking)
		if all := slices.Concat(lacking, extra); len(all) > 0 {
			t.Logf("%s differs:\n%s", want.Spec, strings.Join(all, "\n"))
		} else {
			sameGraphs++
		}
	}
	t.Logf("%d of %d graphs and %d of %d nodes are the same", sameGraphs, graphs, nodes-otherNodes, nodes)
	if sameGraphs*10 < graphs*9 || otherNodes*100 > nodes {
		t.Error("want 90% of the graphs and 99% of the nodes")
	}
}

func TestAnswersForPublicPackagesPassTheChecker(t *testing.T) {
	recipes, options := public(t)
	var times []time.Duration
	var solved int
	var slowest string
	for i, name := range recipes.Names() {
		if i%*every != 0 {
			continue
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		roots, start := []*spec.Spec{{Name: name}}, time.Now()
		nodes, err := resolve.Resolve(ctx, recipes, roots, options)
		cancel()
		if times = append(times, time.Since(start)); times[len(times)-1] == slices.Max(times) {
			slowest = name
		}
		switch {
		case errors.Is(err, context.DeadlineExceeded):
			t.Errorf("%s: no verdict", name)
		case err != nil:
			t.Log(err)
		default:
			solved++
			for _, fault := range check(recipes, options, roots, nodes) {
				t.Errorf("%s: %s", name, fault)
			}
		}
	}
	slices.Sort(times)
	t.Logf("%d of %d resolve; median %v, worst %v (%s)",
		solved, len(times), times[len(times)/2], times[len(times)-1], slowest)
}

// BenchmarkPublic times the search alone, with the recipes loaded.
func BenchmarkPublic(b *testing.B) {
	recipes, options := public(b)
	for _, answer := range recordedAnswers(b) {
		roots := []*spec.Spec{spec.MustParse(answer.Spec)}
		b.Run(answer.Spec, func(b *testing.B) {
			_, _ = resolve.Resolve(b.Context(), recipes, roots, options)
			for b.Loop() {
				_, _ = resolve.Resolve(b.Context(), recipes, roots, options)
			}
		})
	}
}

// BenchmarkStacks times environments of the public repository, from cold
// recipes. The CUDA 11 packages of e4s need a GCC older than 12.
func BenchmarkStacks(b *testing.B) {
	for _, name := range []string{"e4s", "ml-linux-x86_64-rocm"} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				recipes, c := publicSite(b, filepath.Join(os.Getenv("SPACK_PACKAGES"), "stacks", name))
				compilers := newSite(`
external gcc@11.4.0 | compiles c cxx fortran
external llvm@19.1.7+clang | compiles c cxx`)
				for name, found := range compilers.options.Packages {
					section := c.Solver.Packages[name]
					section.Externals = found.Externals
					c.Solver.Packages[name] = section
				}
				nodes, err := resolve.Resolve(b.Context(), recipes, c.Environment.Specs, c.Solver)
				if err != nil {
					b.Fatal(err)
				}
				b.StopTimer()
				for _, fault := range check(recipes, c.Solver, c.Environment.Specs, nodes) {
					b.Error(fault)
				}
				b.ReportMetric(float64(len(nodes)), "roots")
				b.StartTimer()
			}
		})
	}
}
