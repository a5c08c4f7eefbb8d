// Command rcache-bench times rcache's commands beside the programs that do the same job, in one run.
//
//	go run ./cmd/rcache-bench [TREE...]                      push and install
//	go run ./cmd/rcache-bench -stack 200                     every command, on a stack of small packages
//	go run ./cmd/rcache-bench -packages FILE [SPEC...]       loading and resolving the recipes in SPACK_PACKAGES
//
// A TREE is a folder, the Go toolchain if none is named, or one of the shapes tiny, files, huge,
// random and paths. It needs tar, zstd, openssl, gzip, unshare and ip. It also times micromamba,
// and MinIO with mc, if they are on PATH, and Spack if SPACK_ROOT is set. To resolve, Spack needs
// a SPACK_PYTHON that has clingo.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"

	"rcache/internal/store"
	"rcache/internal/testenv"
)

func main() {
	b := bench{only: regexp.MustCompile("")}
	flag.IntVar(&b.runs, "runs", 5, "timed runs of each command; the median counts")
	flag.Float64Var(&b.scale, "scale", 1, "multiply the size of each shape by this `FACTOR`")
	flag.TextVar(b.only, "only", regexp.MustCompile(""), "time only what matches this `PATTERN`")
	flag.StringVar(&b.rcache, "rcache", "", "the `PROGRAM` to time (default: build this module's)")
	flag.IntVar(&b.stack, "stack", 0, "time every command on a stack of `N` small packages")
	flag.StringVar(&b.packages, "packages", "", "time recipes, and resolve the arguments under this packages.yaml `FILE`")
	flag.Parse()
	if err := b.run(flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "rcache-bench:", err)
		os.Exit(1)
	}
}

type bench struct {
	runs, stack      int
	scale            float64
	only             *regexp.Regexp
	rcache, packages string

	scratch string
	env     []string       // of every command
	minio   *testenv.MinIO // nil if it is absent
	laps    int
}

// work is the folder of one comparison.
func (b *bench) work() string { return filepath.Join(b.scratch, "work") }

// scratchVariable passes the scratch folder on to the run that has no network.
const scratchVariable = "RCACHE_BENCH_SCRATCH"

func (b *bench) run(args []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if b.runs < 1 {
		return fmt.Errorf("-runs %d: give 1 or more", b.runs)
	}
	if b.scratch = os.Getenv(scratchVariable); b.scratch == "" {
		return b.runWithoutNetwork(ctx)
	}
	b.env = []string{
		"RCACHE=" + b.rcache, "RCACHE_HOME=" + filepath.Join(b.scratch, "home"), "WORK=" + b.work(), "SCOPE=" + filepath.Join(b.work(), "scope"),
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
		return b.compare(func() error { return b.compareRecipes(ctx, b.packages, args) })
	case b.stack > 0:
		return b.compare(func() error { return b.compareStack(ctx) })
	case len(args) == 0:
		goroot, err := b.shell(ctx, `go env GOROOT`)
		if err != nil {
			return err
		}
		args = []string{strings.TrimSpace(string(goroot.output))}
	}
	for _, tree := range args {
		if err := b.compare(func() error { return b.compareTree(ctx, tree) }); err != nil {
			return fmt.Errorf("%s: %w", tree, err)
		}
	}
	return nil
}

// runWithoutNetwork starts this program again with loopback alone, as the peers' defaults reach for the network.
func (b *bench) runWithoutNetwork(ctx context.Context) (err error) {
	if b.scratch, err = os.MkdirTemp("", "rcache-bench-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, store.RemoveTree(b.scratch)) }()
	if b.rcache == "" {
		b.rcache = filepath.Join(b.scratch, "rcache")
		if _, err := b.shell(ctx, `CGO_ENABLED=0 go build -o "$RCACHE" rcache/cmd/rcache`, "RCACHE="+b.rcache); err != nil {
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

// compare gives a comparison an empty work folder and, where there is MinIO, an empty bucket.
func (b *bench) compare(comparison func() error) (err error) {
	if err := errors.Join(store.RemoveTree(b.work()), os.Mkdir(b.work(), 0o777)); err != nil {
		return err
	}
	if has("minio") && has("mc") && b.only.MatchString("S3") {
		if b.minio, err = testenv.NewMinIO(); err != nil {
			return err
		}
		defer b.minio.Stop()
		alias := testenv.Must(url.Parse(b.minio.Endpoint))
		alias.User = url.UserPassword(b.minio.AccessKey, b.minio.SecretKey)
		b.env = append(append(b.env, b.minio.Env()...), "BUCKET="+testenv.Bucket, "MC_HOST_bench="+alias.String(), "MC_CONFIG_DIR="+filepath.Join(b.work(), "mc"))
	}
	return comparison()
}
