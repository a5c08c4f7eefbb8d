// Command rcache-trial builds packages drawn at random from unmodified recipes, installs them under
// another root once the build root is gone, and uses them there. With "weeks" it follows an environment
// through the history of its recipes, and counts what is compiled. With "twice" it builds each drawn
// package in two homes, and compares them. See docs/trial.md.
//
//	go run ./cmd/rcache-trial -list FILE -repo DIR -config DIR -tarballs DIR -work DIR KIND=COUNT...
//	go run ./cmd/rcache-trial twice -list FILE ... [-second-config DIR] [-second-launcher COMMAND] KIND=COUNT...
//	go run ./cmd/rcache-trial weeks -env DIR -recipes DIR -from DATE -to DATE -work DIR [-- RCACHE-FLAG...]
package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"rcache/internal/install/tree"
)

type trial struct {
	rcache, list, repo, config, tarballs, fetch, work string

	seed     uint64
	maxBytes int64
	parallel int

	launcher []string // the command that starts rcache, if any

	sources map[release]source
}

func main() {
	var err error
	switch {
	case len(os.Args) > 1 && os.Args[1] == "weeks":
		err = followWeeks(os.Args[2:])
	case len(os.Args) > 1 && os.Args[1] == "twice":
		err = buildTwice(os.Args[2:])
	default:
		err = tryAtRandom()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "rcache-trial:", err)
		os.Exit(1)
	}
}

func tryAtRandom() error {
	var t trial
	t.addFlags(flag.CommandLine)
	flag.IntVar(&t.parallel, "parallel", 2, "packages to try at once")
	flag.Parse()
	return t.run(flag.Args())
}

func (t *trial) addFlags(flags *flag.FlagSet) {
	flags.StringVar(&t.rcache, "rcache", "rcache", "the `PROGRAM` to try")
	flags.StringVar(&t.list, "list", "", "tab-separated `FILE` of recipe versions and their Debian tarballs")
	flags.StringVar(&t.repo, "repo", "", "the recipe repository, a `DIR` in the layout of API v2")
	flags.StringVar(&t.config, "config", "", "Spack configuration `DIR` with the externals")
	flags.StringVar(&t.tarballs, "tarballs", "", "`DIR` that holds the tarballs")
	flags.StringVar(&t.fetch, "fetch", "", "`COMMAND` that gets an absent tarball, given SOURCE=VERSION")
	flags.StringVar(&t.work, "work", "", "`DIR` for the home, the logs and the record of what earlier runs drew")
	flags.Uint64Var(&t.seed, "seed", 1, "seed of the draw")
	flags.Int64Var(&t.maxBytes, "max-bytes", 300_000,
		"draw only packages whose sources, with their dependencies', fit in `N` bytes")
}

// open checks the arguments, and prepares the work folder.
func (t *trial) open(quotas []string) error {
	if len(quotas) == 0 || slices.Contains([]string{t.list, t.repo, t.config, t.tarballs, t.work}, "") {
		return errors.New("give -list, -repo, -config, -tarballs, -work and at least one KIND=COUNT")
	}
	var err error
	if t.work, err = filepath.Abs(t.work); err != nil {
		return err
	}
	return t.prepare()
}

// A result says how far a package got.
type result struct {
	candidate
	outcome string
	err     error
}

func (t *trial) run(quotas []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if err := t.open(quotas); err != nil {
		return err
	}
	var results []*result
	var group errgroup.Group
	group.SetLimit(t.parallel)
	err := t.draw(ctx, quotas, func(c candidate) {
		r := &result{candidate: c, outcome: "build failed"}
		results = append(results, r)
		group.Go(func() error {
			_, r.err = t.command(ctx, "build", "--fresh", c.spec())
			fmt.Fprintf(os.Stderr, "%s: built: %t\n", c.spec(), r.err == nil)
			return nil
		})
	})
	_ = group.Wait() // Each build keeps its error in its result.
	buildsErr := tree.RemoveTree(t.path("home", "build"))
	stagesErr := tree.RemoveTree(t.path("stages"))
	if err := errors.Join(err, buildsErr, stagesErr); err != nil {
		return err
	}
	for _, r := range results {
		if r.err == nil {
			group.Go(func() error {
				r.outcome, r.err = t.exercise(ctx, r.candidate)
				return nil
			})
		}
	}
	if err := group.Wait(); err != nil {
		return err
	}
	reportErr := report(results) // An interrupted trial still shows what it has found.
	return errors.Join(ctx.Err(), reportErr)
}

func (t *trial) path(elements ...string) string {
	return filepath.Join(t.work, filepath.Join(elements...))
}

// command runs rcache with no way to a source but the trial's mirror.
func (t *trial) command(ctx context.Context, args ...string) ([]byte, error) {
	args = append(args, "--json", "--offline", "--repo", t.repo, "--mirror", t.path("mirror"),
		"-C", t.path("versions"), "-C", t.config, "--root", t.path("installed"))
	args = slices.Concat(t.launcher, []string{t.rcache}, args)
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Env = append(os.Environ(),
		"RCACHE_HOME="+t.path("home"), "TMPDIR="+t.path("stages"), "SPACK_DISABLE_LOCAL_CONFIG=1")
	var messages bytes.Buffer
	cmd.Stderr = &messages
	out, err := cmd.Output()
	if err != nil {
		_, cause, _ := strings.Cut(messages.String(), "rcache: ")
		cause, _, _ = strings.Cut(cause, "\n")
		return nil, fmt.Errorf("%w: %s", err, cause)
	}
	return out, nil
}

func report(results []*result) error {
	counts := map[string]int{}
	failures := 0
	for _, r := range results {
		detail := ""
		if r.err != nil {
			detail = r.err.Error()
			failures++
		}
		fmt.Printf("%s\t%s\t%s\t%s\n", r.kind, r.spec(), r.outcome, detail)
		counts[r.kind+": "+r.outcome]++
	}
	for _, key := range slices.Sorted(maps.Keys(counts)) {
		fmt.Fprintf(os.Stderr, "%4d  %s\n", counts[key], key)
	}
	if failures > 0 {
		return fmt.Errorf("%d of %d packages failed", failures, len(results))
	}
	return nil
}
