package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"text/tabwriter"
	"time"
)

// A contender is a shell command to time. Each run gets a new $OUT.
type contender struct {
	name, command string
	baseline      *contender // what its time is compared with
	slow          bool       // it runs once, with no warm-up

	times []time.Duration
	peak  int64 // KiB, of the largest process
}

func (c *contender) median() time.Duration {
	return slices.Sorted(slices.Values(c.times))[len(c.times)/2]
}

// contenders also returns the commands that make what the unpackers read.
func (b *bench) contenders() (all []*contender, setUp []string) {
	pack := &contender{name: "tar | zstd -3 -T0 | sha256", command: `tar -C "$TREE" -c . | zstd -q -3 -T0 | tee "$OUT" | openssl dgst -sha256`}
	unpack := &contender{name: "zstd -dc | tar x", command: `mkdir "$OUT" && zstd -dc "$WORK/tree.tar.zst" | tar -C "$OUT" -x`}
	const push, install = `exec "$RCACHE" push --prefix "$TREE" tree@1 --cache `, `exec "$RCACHE" install tree --root "$OUT" --cache `
	all = []*contender{
		pack, {name: "rcache push", command: push + `"$OUT"`, baseline: pack},
		unpack, {name: "rcache install", command: install + `"$WORK/cache"`, baseline: unpack},
	}
	setUp = []string{`tar -C "$TREE" -c . | zstd -q -3 -T0 > "$WORK/tree.tar.zst"`}
	if _, err := exec.LookPath("micromamba"); err == nil {
		all = append(all, &contender{name: "micromamba package extract", command: `exec micromamba package extract "$WORK/tree-1-0.conda" "$OUT"`, baseline: unpack})
	}
	if os.Getenv("SPACK_ROOT") != "" {
		theirs, theirSetUp := spackContenders(pack, unpack)
		all, setUp = append(all, theirs...), append(setUp, theirSetUp...)
	}
	if b.s3 != "" {
		all = append(all,
			&contender{name: "rcache push, S3", command: push + `"$BUCKET"`, baseline: pack},
			&contender{name: "rcache install, S3", command: install + `"$BUCKET"`, baseline: unpack})
	}
	return all, setUp
}

// compare works on a copy of the tree, so that all contenders read one file
// system, and a prefix compiled into the tree does not limit the root.
func (b *bench) compare(ctx context.Context, tree string) error {
	work := filepath.Join(b.scratch, "work")
	defer os.RemoveAll(work)
	env := []string{"SOURCE=" + tree, "WORK=" + work, "SCOPE=" + filepath.Join(work, "scope"), "TREE=" + filepath.Join(work, "tree"), "BUCKET=" + b.s3 + "/" + strconv.FormatInt(time.Now().UnixNano(), 36)}
	all, setUp := b.contenders()
	for _, command := range append([]string{`mkdir "$WORK" && cp -a "$SOURCE/." "$TREE"`}, setUp...) {
		if _, err := b.shell(ctx, command, env...); err != nil {
			return err
		}
	}
	if err := writeConda(work); err != nil {
		return err
	}
	if err := b.printSizes(ctx, tree, env); err != nil {
		return err
	}
	return b.race(ctx, all, work, env)
}

// race has the contenders take turns, so that a change in the machine's speed
// hits all alike. The first round warms the caches and does not count.
func (b *bench) race(ctx context.Context, all []*contender, work string, env []string) error {
	for round := range b.runs + 1 {
		for i, c := range all {
			if c.slow && round != 1 {
				continue
			}
			out := filepath.Join(work, fmt.Sprintf("out-%d-%d", round, i))
			syscall.Sync() // or one contender pays for the writes of the last
			start := time.Now()
			result, err := b.shell(ctx, c.command, append(env, "OUT="+out)...)
			if err != nil {
				return err
			}
			if round > 0 {
				c.times, c.peak = append(c.times, time.Since(start)), max(c.peak, result.peak)
			}
			if err := os.RemoveAll(out); err != nil {
				return err
			}
		}
	}
	return printTimes(all)
}

func (b *bench) printSizes(ctx context.Context, tree string, env []string) error {
	pushed, err := b.shell(ctx, `"$RCACHE" push --json --prefix "$TREE" tree@1 --cache "$WORK/cache"`, env...)
	if err != nil {
		return err
	}
	var entry struct {
		Files       int     `json:"files"`
		Size        float64 `json:"size"`
		ArchiveSize float64 `json:"archive_size"`
	}
	if err := json.Unmarshal(pushed.output, &entry); err != nil {
		return err
	}
	counted, err := b.shell(ctx, `tar -C "$TREE" --sort=name -c . | gzip | wc -c`, env...)
	if err != nil {
		return err
	}
	gzipSize, err := strconv.ParseFloat(strings.TrimSpace(string(counted.output)), 64)
	if err != nil {
		return err
	}
	const mib = 1 << 20
	fmt.Printf("\n%s: %.1f MiB in %d members; the archive has %.2f MiB, %.3f times gzip's %.2f MiB\n",
		tree, entry.Size/mib, entry.Files, entry.ArchiveSize/mib, entry.ArchiveSize/gzipSize, gzipSize/mib)
	return nil
}

func printTimes(all []*contender) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\tmedian\trange\ttimes the baseline's\tpeak memory")
	for _, c := range all {
		ratio := ""
		if c.baseline != nil {
			ratio = fmt.Sprintf("%.2f", c.median().Seconds()/c.baseline.median().Seconds())
		}
		fmt.Fprintf(table, "%s\t%.3f s\t%.3f-%.3f\t%s\t%d MiB\n",
			c.name, c.median().Seconds(), slices.Min(c.times).Seconds(), slices.Max(c.times).Seconds(), ratio, c.peak>>10)
	}
	return table.Flush()
}

type shellResult struct {
	output []byte
	peak   int64
}

// shell runs a command that takes all its paths from variables.
func (b *bench) shell(ctx context.Context, command string, env ...string) (shellResult, error) {
	cmd := exec.CommandContext(ctx, "bash", "-o", "pipefail", "-c", command)
	cmd.Env = slices.Concat(os.Environ(), env, []string{"RCACHE=" + b.rcache, "RCACHE_HOME=" + filepath.Join(b.scratch, "home")})
	var messages bytes.Buffer
	cmd.Stderr = &messages
	output, err := cmd.Output()
	if err != nil {
		return shellResult{}, fmt.Errorf("%s: %w\n%s", command, err, &messages)
	}
	return shellResult{output, cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss}, nil
}
