// Command rcache-bench times rcache's commands beside the programs that do the same job, in one run.
//
//	go run ./cmd/rcache-bench [TREE...]                      push and install
//	go run ./cmd/rcache-bench -stack 200                     every command, on a stack of small packages
//	go run ./cmd/rcache-bench -stack 500 -chain              the same, on a stack that is 500 deep
//	go run ./cmd/rcache-bench -packages FILE [SPEC...]       loading and resolving the recipes in SPACK_PACKAGES
//	go run ./cmd/rcache-bench -updates OLD:NEW...            the bytes of an update, beside zstd, desync and rsync
//
// A TREE is a folder, the Go toolchain if none is named, or one of the shapes tiny, files, huge,
// random and paths. It needs tar, zstd, openssl, gzip, unshare and ip. It also times micromamba,
// S3 with mc, and docker-registry, if they are on PATH, and Spack if SPACK_ROOT is set. To resolve,
// Spack needs a SPACK_PYTHON that has clingo.
//
// With -beside, another build of rcache takes its turn in the same rounds, on caches that it has filled itself.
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
	"strconv"
	"strings"
	"syscall"

	"rcache/internal/install/tree"
)

func main() {
	b := bench{only: new(regexp.Regexp), skip: new(regexp.Regexp)}
	flag.IntVar(&b.runs, "runs", 5, "timed runs of each command; the median counts")
	flag.IntVar(&b.spackRuns, "spack-runs", 1, "timed runs of Spack's commands, up to those of the others")
	flag.BoolVar(&b.warmUp, "warm-up", true, "start with a round that does not count")
	flag.Float64Var(&b.scale, "scale", 1, "multiply the size of each shape by this `FACTOR`")
	flag.TextVar(b.only, "only", regexp.MustCompile(""), "time only what matches this `PATTERN`")
	flag.TextVar(b.skip, "skip", regexp.MustCompile("^$"), "leave out what matches this `PATTERN`")
	flag.StringVar(&b.s3, "server", "minio", "the S3 `PROGRAM`: minio, weed or garage")
	flag.StringVar(&b.keep, "keep", "", "work in this new `FOLDER`, and leave it there for profiling")
	flag.StringVar(&b.rcache, "rcache", "", "the `PROGRAM` to time (default: build this module's)")
	flag.StringVar(&b.beside, "beside", "", "also time this other rcache `PROGRAM`, and print the ratios to it")
	flag.IntVar(&b.stack, "stack", 0, "time every command on a stack of `N` small packages")
	flag.BoolVar(&b.chain, "chain", false, "let each package of the stack need only the one before it")
	flag.StringVar(&b.packages, "packages", "",
		"time recipes, and resolve the arguments under this packages.yaml `FILE`")
	flag.BoolVar(&b.updates, "updates", false,
		"count the bytes of an update for each pair of folders, OLD:NEW, or of stacks, CACHE:KEY:FROM:TO")
	flag.Parse()
	if err := b.run(flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "rcache-bench:", err)
		os.Exit(1)
	}
}

// A bench times one rcache, and the peers. Another rcache gets a copy with a folder of its own.
type bench struct {
	runs, spackRuns, stack             int
	warmUp                             bool
	scale                              float64
	updates, chain                     bool
	only, skip                         *regexp.Regexp
	rcache, beside, packages, s3, keep string

	scratch  string
	dir      string   // in scratch, for this rcache alone
	env      []string // of every command
	backends []backend
	stops    []func() // end the servers
	laps     int
}

func (b *bench) wants(name string) bool { return b.only.MatchString(name) && !b.skip.MatchString(name) }

// work is the folder of one comparison.
func (b *bench) work() string { return filepath.Join(b.dir, "work") }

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
	if !hasSpack() {
		fmt.Println("Spack is skipped, as SPACK_ROOT is not set.")
	}
	if _, err := b.shell(ctx, `ip link set lo up`); err != nil {
		return err
	}
	benches, err := b.forEachProgram(ctx)
	if err != nil {
		return err
	}
	switch {
	case b.updates:
		return benches[0].compareUpdates(ctx, args)
	case b.packages != "":
		return b.compare(ctx, benches, nil, func(b *bench) ([]*contender, error) { return b.enterRecipes(ctx, args) })
	case b.stack > 0:
		fmt.Printf("\n%d small packages\n", b.stack)
		return b.compare(ctx, benches, nil, func(b *bench) ([]*contender, error) { return b.enterStack(ctx) })
	case len(args) == 0:
		goroot, err := b.shell(ctx, `go env GOROOT`)
		if err != nil {
			return err
		}
		args = []string{strings.TrimSpace(string(goroot.output))}
	}
	for _, tree := range args {
		if err := b.compareTree(ctx, benches, tree); err != nil {
			return fmt.Errorf("%s: %w", tree, err)
		}
	}
	return nil
}

// forEachProgram returns a bench with a home and a key for each rcache. Their paths have the same length.
func (b *bench) forEachProgram(ctx context.Context) ([]*bench, error) {
	programs := []string{b.rcache}
	if b.beside != "" {
		programs = append(programs, b.beside)
	}
	var benches []*bench
	for i, program := range programs {
		own := *b
		own.rcache = program
		own.dir = filepath.Join(b.scratch, strconv.Itoa(i+1))
		own.env = []string{
			"RCACHE=" + program, "RCACHE_HOME=" + filepath.Join(own.dir, "home"),
			"WORK=" + own.work(), "SCOPE=" + filepath.Join(own.work(), "scope"), "TREE=" + b.tree(),
			"SPACK_DISABLE_LOCAL_CONFIG=1", "AWS_EC2_METADATA_DISABLED=true",
		}
		if _, err := own.shell(ctx, `"$RCACHE" key create`); err != nil {
			return nil, err
		}
		benches = append(benches, &own)
	}
	return benches, nil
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
