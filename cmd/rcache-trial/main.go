// Command rcache-trial builds packages drawn at random from unmodified recipes, installs them under
// another root once the build root is gone, and uses them there. With "weeks" it follows an environment
// through the history of its recipes, and counts what is compiled. See docs/trial.md.
//
//	go run ./cmd/rcache-trial -list FILE -repo DIR -config DIR -tarballs DIR -work DIR KIND=COUNT...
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

	sources map[release]source
}

func main() {
	var err error
	if len(os.Args) > 1 && os.Args[1] == "weeks" {
		err = followWeeks(os.Args[2:])
	} else {
		err = tryAtRandom()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "rcache-trial:", err)
		os.Exit(1)
	}
}

func tryAtRandom() error {
	var t trial
	flag.StringVar(&t.rcache, "rcache", "rcache", "the `PROGRAM` to try")
	flag.StringVar(&t.list, "list", "", "tab-separated `FILE` of recipe versions and their Debian tarballs")
	flag.StringVar(&t.repo, "repo", "", "the recipe repository, a `DIR` in the layout of API v2")
	flag.StringVar(&t.config, "config", "", "Spack configuration `DIR` with the externals")
	flag.StringVar(&t.tarballs, "tarballs", "", "`DIR` that holds the tarballs")
	flag.StringVar(&t.fetch, "fetch", "", "`COMMAND` that gets an absent tarball, given SOURCE=VERSION")
	flag.StringVar(&t.work, "work", "", "`DIR` for the home, the logs and the record of what earlier runs drew")
	flag.Uint64Var(&t.seed, "seed", 1, "seed of the draw")
	flag.Int64Var(&t.maxBytes, "max-bytes", 300_000,
		"draw only packages whose sources, with their dependencies', fit in `N` bytes")
	flag.IntVar(&t.parallel, "parallel", 2, "packages to try at once")
	flag.Parse()
	return t.run(flag.Args())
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
	if len(quotas) == 0 || slices.Contains([]string{t.list, t.repo, t.config, t.tarballs, t.work}, "") {
		return errors.New("give -list, -repo, -config, -tarballs, -work and at least one KIND=COUNT")
	}
	var err error
	if t.work, err = filepath.Abs(t.work); err != nil {
		return err
	}
	if err := t.prepare(); err != nil {
		return err
	}
	var results []*result
	var group errgroup.Group
	group.SetLimit(t.parallel)
	err = t.draw(ctx, quotas, func(c candidate) {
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
	cmd := exec.CommandContext(ctx, t.rcache, args...)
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
