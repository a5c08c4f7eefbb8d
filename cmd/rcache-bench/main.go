// Command rcache-bench times rcache's push and install beside the plain
// pipelines that do the least work for the same job, in one run.
//
//	go run ./cmd/rcache-bench [-runs N] [-s3 s3://BUCKET/FOLDER] [TREE...]
//	go run ./cmd/rcache-bench -packages packages.yaml [SPEC...]
//
// With no trees it takes the Go toolchain. It needs tar, zstd, openssl and gzip.
// It also times micromamba if that is on PATH, and Spack if SPACK_ROOT is set.
// The second form times loading and resolving the recipes in SPACK_PACKAGES
// beside Spack, whose SPACK_PYTHON must have clingo.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
)

func main() {
	var b bench
	flag.IntVar(&b.runs, "runs", 5, "timed runs of each command; the median counts")
	flag.StringVar(&b.s3, "s3", "", "also time this S3 `URL`, under which entries are left behind")
	flag.StringVar(&b.rcache, "rcache", "", "the `PROGRAM` to time (default: build this module's)")
	flag.StringVar(&b.packages, "packages", "", "time recipes, and resolve the arguments under this packages.yaml `FILE`")
	flag.Parse()
	if err := b.run(flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "rcache-bench:", err)
		os.Exit(1)
	}
}

type bench struct {
	runs                 int
	s3, rcache, packages string
	scratch              string
}

func (b *bench) run(args []string) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if b.runs < 1 {
		return fmt.Errorf("-runs %d: give 1 or more", b.runs)
	}
	if b.scratch, err = os.MkdirTemp("", "rcache-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(b.scratch)
	if b.rcache == "" {
		b.rcache = filepath.Join(b.scratch, "rcache")
		if _, err := b.shell(ctx, `CGO_ENABLED=0 go build -o "$RCACHE" rcache/cmd/rcache`); err != nil {
			return err
		}
	}
	if b.packages != "" {
		return b.compareRecipes(ctx, b.packages, args)
	}
	return b.compareTrees(ctx, args)
}

func (b *bench) compareTrees(ctx context.Context, trees []string) error {
	if len(trees) == 0 {
		goroot, err := exec.CommandContext(ctx, "go", "env", "GOROOT").Output()
		if err != nil {
			return err
		}
		trees = []string{strings.TrimSpace(string(goroot))}
	}
	if os.Getenv("SPACK_ROOT") == "" {
		fmt.Println("Spack is skipped, as SPACK_ROOT is not set.")
	}
	if _, err := b.shell(ctx, `"$RCACHE" key create`); err != nil {
		return err
	}
	for _, tree := range trees {
		if err := b.compare(ctx, tree); err != nil {
			return fmt.Errorf("%s: %w", tree, err)
		}
	}
	return nil
}
