// Command rcache-bench times rcache's commands beside the programs that do the same job, in one run.
//
//	go run ./cmd/rcache-bench [TREE...]                      push and install
//	go run ./cmd/rcache-bench -stack 200                     every command, on a stack of small packages
//	go run ./cmd/rcache-bench -packages FILE [SPEC...]       loading and resolving the recipes in SPACK_PACKAGES
//
// A TREE is a folder, the Go toolchain if none is named, or one of the shapes tiny, files, huge,
// random and paths. It needs tar, zstd, openssl, gzip, unshare and ip. It also times micromamba,
// S3 with mc, and docker-registry, if they are on PATH, and Spack if SPACK_ROOT is set. To resolve,
// Spack needs a SPACK_PYTHON that has clingo.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"

	"rcache/internal/install/tree"
)

func main() {
	b := bench{only: new(regexp.Regexp), skip: new(regexp.Regexp)}
	flag.IntVar(&b.runs, "runs", 5, "timed runs of each command; the median counts")
	flag.IntVar(&b.spackRuns, "spack-runs", 1, "timed runs of Spack's commands, up to those of the others")
	flag.Float64Var(&b.scale, "scale", 1, "multiply the size of each shape by this `FACTOR`")
	flag.TextVar(b.only, "only", regexp.MustCompile(""), "time only what matches this `PATTERN`")
	flag.TextVar(b.skip, "skip", regexp.MustCompile("^$"), "leave out what matches this `PATTERN`")
	flag.StringVar(&b.s3, "server", "minio", "the S3 `PROGRAM`: minio, weed or garage")
	flag.StringVar(&b.keep, "keep", "", "work in this new `FOLDER`, and leave it there for profiling")
	flag.StringVar(&b.rcache, "rcache", "", "the `PROGRAM` to time (default: build this module's)")
	flag.IntVar(&b.stack, "stack", 0, "time every command on a stack of `N` small packages")
	flag.StringVar(&b.packages, "packages", "",
		"time recipes, and resolve the arguments under this packages.yaml `FILE`")
	flag.Parse()
	if err := b.run(flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "rcache-bench:", err)
		os.Exit(1)
	}
}

type bench struct {
	runs, spackRuns, stack     int
	scale                      float64
	only, skip                 *regexp.Regexp
	rcache, packages, s3, keep string

	scratch  string
	env      []string // of every command
	backends []backend
	laps     int
}

func (b *bench) wants(name string) bool { return b.only.MatchString(name) && !b.skip.MatchString(name) }

// work is the folder of one comparison.
func (b *bench) work() string { return filepath.Join(b.scratch, "work") }

// scratchVariable passes the scratch folder on to the run that has no network.
const scratchVariable = "RCACHE_BENCH_SCRATCH"

func (b *bench) run(args []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if min(b.runs, b.spackRuns) < 1 {
		return errors.New("-runs and -spack-runs take 1 or more")
	}
	if b.scratch = os.Getenv(scratchVariable); b.scratch == "" {
		return b.runWithoutNetwork(ctx)
	}
	b.env = []string{
		"RCACHE=" + b.rcache, "RCACHE_HOME=" + filepath.Join(b.scratch, "home"),
		"WORK=" + b.work(), "SCOPE=" + filepath.Join(b.work(), "scope"),
		"SPACK_DISABLE_LOCAL_CONFIG=1", "AWS_EC2_METADATA_DISABLED=true",
	}
	if !hasSpack() {
		fmt.Println("Spack is skipped, as SPACK_ROOT is not set.")
	}
	if err := b.setUp(ctx, []string{`ip link set lo up`, `"$RCACHE" key create`}); err != nil {
		return err
	}
	switch {
	case b.packages != "":
		return b.compare(ctx, func() error { return b.compareRecipes(ctx, b.packages, args) })
	case b.stack > 0:
		return b.compare(ctx, func() error { return b.compareStack(ctx) })
	case len(args) == 0:
		goroot, err := b.shell(ctx, `go env GOROOT`)
		if err != nil {
			return err
		}
		args = []string{strings.TrimSpace(string(goroot.output))}
	}
	for _, tree := range args {
		if err := b.compare(ctx, func() error { return b.compareTree(ctx, tree) }); err != nil {
			return fmt.Errorf("%s: %w", tree, err)
		}
	}
	return nil
}

// runWithoutNetwork starts this program again with loopback alone, as the peers' defaults reach for the network.
func (b *bench) runWithoutNetwork(ctx context.Context) (err error) {
	if b.keep != "" {
		if b.scratch, err = filepath.Abs(b.keep); err == nil {
			err = os.Mkdir(b.keep, 0o777)
		}
	} else if b.scratch, err = os.MkdirTemp("", "rcache-bench-"); err == nil {
		defer func() { err = errors.Join(err, tree.RemoveTree(b.scratch)) }()
	}
	if err != nil {
		return err
	}
	if b.rcache == "" {
		b.rcache = filepath.Join(b.scratch, "rcache")
		const build = `CGO_ENABLED=0 go build -o "$RCACHE" rcache/cmd/rcache`
		if _, err := b.shell(ctx, build, "RCACHE="+b.rcache); err != nil {
			return err
		}
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, "unshare", append([]string{"-rn", self, "-rcache", b.rcache}, os.Args[1:]...)...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), scratchVariable+"="+b.scratch), os.Stdout, os.Stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	return cmd.Run()
}
