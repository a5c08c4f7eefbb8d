package main

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"rcache/buildcache"
	"rcache/internal/plan"
	"rcache/internal/testenv"
	"rcache/internal/workspace"
	"rcache/spec"
)

// BenchmarkCachedEnvironment times ci plan and build for a locked
// environment of 500 packages or more, all cached on MinIO.
func BenchmarkCachedEnvironment(b *testing.B) {
	b.Run("generated", func(b *testing.B) {
		repo := b.TempDir()
		timeCached(b, repo, generateRecipes(b, repo, 500))
	})
	b.Run("public", func(b *testing.B) {
		roots := strings.Fields(`r-tidyverse r-caret r-shiny r-devtools py-pandas py-matplotlib py-ipython
			py-sphinx py-pytest py-scikit-learn petsc netcdf-c hdf5 gtkplus r-knitr py-jupyter`)
		timeCached(b, testenv.SpackPackages(b), roots)
	})
}

// generateRecipes gives each package up to three earlier ones as dependencies, and returns all names.
func generateRecipes(b *testing.B, repo string, count int) (names []string) {
	dice := rand.New(rand.NewPCG(1, 1))
	write(b, filepath.Join(repo, "repo.yaml"), "repo:\n  namespace: test\n")
	for n := range count {
		const start = "from spack.package import *\n\n\nclass P%d(CMakePackage):\n" +
			"    url = \"file:///absent/p-1.0.tar.gz\"\n    version(\"1.0\", sha256=\"%064x\")\n"
		text := fmt.Sprintf(start, n, n)
		for range min(n, 3) {
			text += fmt.Sprintf("    depends_on(\"p%d\")\n", dice.IntN(n))
		}
		names = append(names, fmt.Sprint("p", n))
		write(b, filepath.Join(repo, "packages", names[n], "package.py"), text)
	}
	return names
}

func write(b *testing.B, path, text string) {
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(text), 0o666)); err != nil {
		b.Fatal(err)
	}
}

func timeCached(b *testing.B, repo string, specs []string) {
	dir, server := b.TempDir(), testenv.StartMinIO(b)
	server.Setenv(b)
	for _, variable := range testenv.Home(b, dir) {
		name, value, _ := strings.Cut(variable, "=")
		b.Setenv(name, value)
	}
	if out, err := exec.Command("rcache", "key", "create").CombinedOutput(); err != nil {
		b.Fatalf("%v: %s", err, out)
	}
	// Two releases may give the same recipes other hashes, so each program has a lock of its own.
	flags := map[contender][]string{}
	packages := 0
	for _, who := range contenders("rcache", 0) {
		env, cache := filepath.Join(dir, "env"+who.suffix), "s3://"+testenv.Bucket+"/cache"+who.suffix
		write(b, filepath.Join(env, "spack.yaml"), "spack:\n  specs: ["+strings.Join(specs, ", ")+"]\n")
		flags[who] = []string{"--offline", "--repo", repo, "-e", env, "--cache", cache}
		resolve := exec.Command(who.program, append([]string{"resolve", "--fresh"}, flags[who]...)...)
		if out, err := resolve.CombinedOutput(); err != nil {
			b.Fatalf("%v: %s", err, out)
		}
		packages = fillCache(b, workspace.Options{Repos: []string{repo}, Environment: env, Caches: []string{cache}})
	}
	for _, delay := range []time.Duration{0, 50 * time.Millisecond} {
		if delay > 0 {
			b.Setenv("AWS_ENDPOINT_URL", testenv.StartProxy(b, server.Endpoint, testenv.Faults{Delay: delay}).URL)
		}
		for _, command := range []string{"ci plan", "build"} {
			b.Run(fmt.Sprintf("%s/delay=%v", command, delay), func(b *testing.B) {
				timeCachedCommand(b, command, flags, packages)
			})
		}
	}
}

// timeCachedCommand reports the medians of a command that must find all packages cached.
func timeCachedCommand(b *testing.B, command string, flags map[contender][]string, packages int) {
	figures := map[string][]float64{} // by unit
	note := func(unit string, took time.Duration) { figures[unit] = append(figures[unit], took.Seconds()) }
	for round := 0; b.Loop(); round++ {
		for _, who := range contenders("rcache", round) {
			cmd := exec.Command(who.program, append(strings.Fields(command), flags[who]...)...)
			start := time.Now()
			out, err := cmd.CombinedOutput()
			note("s"+who.suffix, time.Since(start))
			if cached := strings.Count("\n"+string(out), "\ncached "); err != nil || cached != packages {
				b.Fatalf("%s: %d of %d cached: %v\n%s", who.program, cached, packages, err, out)
			}
			note("cpu-s"+who.suffix, cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime())
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(packages), "packages")
	for unit, all := range figures {
		b.ReportMetric(median(all), unit)
	}
}

// fillCache pushes a stand-in for each build of a locked environment. Every third has
// so many files that its member table is an object of its own, as those of large packages are.
func fillCache(b *testing.B, options workspace.Options) (count int) {
	options.Messages = io.Discard
	w := testenv.Must(workspace.Open(b.Context(), options))
	lock := testenv.Must(plan.ReadLock(filepath.Join(options.Environment, "spack.lock")))
	to, signer, trees := testenv.Must(w.Caches())[0], testenv.Must(w.Keyring().Signer("", false)), b.TempDir()
	var group errgroup.Group
	group.SetLimit(8)
	for _, node := range spec.PostOrder(spec.AllTypes, lock.Nodes()...) {
		if node.External != nil || node.Name == "compiler-wrapper" {
			continue
		}
		count++
		pkg := buildcache.Package{
			Dir: filepath.Join(trees, node.Hash), Node: node,
			InputDigest: node.PackageHash, BuildTime: time.Minute,
		}
		for label, value := range lock.PackageInputs[node.PackageHash] {
			pkg.Inputs = append(pkg.Inputs, buildcache.Input{Label: label, Value: value})
		}
		for file := range []int{300, 1, 1}[count%3] {
			write(b, filepath.Join(pkg.Dir, fmt.Sprint(file)), fmt.Sprint(node.Hash, file))
		}
		group.Go(func() error {
			_, err := to.Push(b.Context(), pkg, signer, buildcache.Transfer{Jobs: 1})
			return err
		})
	}
	if err := group.Wait(); err != nil {
		b.Fatal(err)
	}
	return count
}
