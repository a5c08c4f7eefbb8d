package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"strings"

	"rcache/buildcache"
	"rcache/buildcache/masked"
	"rcache/cache"
	"rcache/internal/install/tree"
	"rcache/spec"
	"rcache/verify"
)

// A twin builds each package in two homes that share only the sources, and compares the content digests.
type twin struct {
	first, second trial
}

// The outcomes of a package.
const (
	same     = "same"
	differs  = "differs"
	notBuilt = "not built"
)

func buildTwice(args []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	var tw twin
	flags := flag.NewFlagSet("twice", flag.ExitOnError)
	tw.first.addFlags(flags)
	config := flags.String("second-config", "", "`DIR` in place of -config for the second home, to give other hashes")
	launcher := flags.String("second-launcher", "", "`COMMAND` that starts rcache there, as on another day")
	_ = flags.Parse(args) // it exits on an error
	if err := tw.first.open(flags.Args()); err != nil {
		return err
	}
	if err := tw.setUpSecond(*config, *launcher); err != nil {
		return err
	}
	counts := map[string]int{}
	err := tw.first.draw(ctx, flags.Args(), func(c candidate) {
		outcome, details := tw.try(ctx, c)
		counts[outcome]++
		fmt.Printf("%s\t%s\t%s\n", c.kind, c.spec(), outcome)
		for _, line := range details {
			fmt.Println("  " + line)
		}
	})
	fmt.Printf("%d the same, %d differ, %d not built\n", counts[same], counts[differs], counts[notBuilt])
	return errors.Join(err, ctx.Err())
}

// setUpSecond gives the second home a longer path, another user and another umask. Neither has a network.
func (tw *twin) setUpSecond(config, launcher string) error {
	tw.second = tw.first
	tw.second.work = tw.first.path("the-second-of-two")
	if config != "" {
		tw.second.config = config
	}
	tw.first.launcher = []string{"unshare", "--net", "--map-root-user"}
	tw.second.launcher = append(strings.Fields(launcher), "unshare", "--net", "--map-user=4242", "--map-group=4242",
		"env", "USER=second", "LOGNAME=second", "TZ=Asia/Tokyo", "sh", "-c", `umask 077 && exec "$@"`, "sh")
	if err := os.MkdirAll(tw.second.path("stages"), 0o750); err != nil {
		return err
	}
	for _, shared := range []string{"mirror", "versions"} {
		err := os.Symlink(tw.first.path(shared), tw.second.path(shared))
		if err != nil && !errors.Is(err, os.ErrExist) {
			return err
		}
	}
	return nil
}

// try returns the outcome for a package, and lines that explain it.
func (tw *twin) try(ctx context.Context, c candidate) (outcome string, details []string) {
	first, err := tw.first.buildEntry(ctx, c, "1")
	if err != nil {
		return notBuilt, []string{err.Error()}
	}
	second, err := tw.second.buildEntry(ctx, c, "3")
	if err != nil {
		return differs, []string{"only the second build failed: " + err.Error()}
	}
	if first.Hash == second.Hash {
		details = append(details, "both have one hash")
	}
	if len(first.Unmoved) > 0 {
		details = append(details, "unmoved: "+strings.Join(first.Unmoved, " "))
	}
	if first.Content == second.Content && !first.Content.IsZero() {
		return same, details
	}
	differences, err := tw.compare(ctx, first, second)
	if err != nil {
		return differs, append(details, err.Error())
	}
	const mostShown = 10
	for _, d := range differences[:min(len(differences), mostShown)] {
		details = append(details, fmt.Sprintf("%s %s: %s", d.Change, d.Path, d.Detail))
	}
	return differs, details
}

// buildEntry compiles a package, and what it needs, into the home's own cache.
func (t *trial) buildEntry(ctx context.Context, c candidate, jobs string) (*buildcache.Entry, error) {
	if _, err := t.command(ctx, "build", "--fresh", "--no-replay", "-j", jobs, c.spec()); err != nil {
		return nil, err
	}
	data, err := t.command(ctx, "resolve", "--fresh", c.spec())
	if err != nil {
		return nil, err
	}
	lock, err := spec.ParseLock(data)
	if err != nil {
		return nil, err
	}
	store, err := cache.OpenDir(t.path("home", "cache"))
	if err != nil {
		return nil, err
	}
	own := &buildcache.Cache{Store: store, Policy: verify.Policy{AllowUnsigned: true}}
	return own.Entry(ctx, buildcache.RefOf(lock.Nodes()[0]))
}

func (tw *twin) compare(ctx context.Context, first, second *buildcache.Entry) ([]masked.Difference, error) {
	var trees []*masked.Tree
	for _, entry := range []*buildcache.Entry{first, second} {
		dir, err := os.MkdirTemp(tw.first.work, "compared-")
		if err != nil {
			return nil, err
		}
		defer func() { _ = tree.RemoveTree(dir) }() // what stays is in the work folder
		files, err := entry.Masked(ctx, dir, buildcache.Transfer{})
		if err != nil {
			return nil, err
		}
		trees = append(trees, files)
	}
	return masked.Compare(ctx, trees[0], trees[1])
}
