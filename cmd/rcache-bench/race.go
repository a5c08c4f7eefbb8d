package main

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"runtime/debug"
	"slices"
	"syscall"
	"text/tabwriter"
	"time"
)

// A contender is a shell command to time. Each run gets a new $OUT.
type contender struct {
	name, command string
	prepare       string     // runs before each run, and is not timed
	baseline      *contender // what its time is compared with
	slow          bool       // it runs as often as Spack, with no warm-up

	times, cpu []time.Duration
	peak       int64 // KiB, of the largest process
}

func median(times []time.Duration) float64 {
	return slices.Sorted(slices.Values(times))[len(times)/2].Seconds()
}

// race has the contenders take turns, so that a change in the machine's speed
// hits all alike. The first round warms the caches and does not count.
// dice, unless nil, gives each round another order: on a virtual machine a write
// costs more or less by the memory that the contender before it has left.
func (b *bench) race(ctx context.Context, all []*contender, env []string, dice *rand.Rand) error {
	all = slices.DeleteFunc(all, func(c *contender) bool { return !b.wants(c.name) })
	// A child's peak memory starts at its parent's.
	debug.FreeOSMemory()
	if err := os.WriteFile("/proc/self/clear_refs", []byte("5"), 0); err != nil {
		return err
	}
	for round := range b.runs + 1 {
		order := slices.Clone(all)
		if dice != nil {
			dice.Shuffle(len(order), reflect.Swapper(order))
		}
		for _, c := range order {
			if c.slow && (round == 0 || round > b.spackRuns) {
				continue
			}
			result, err := b.lap(ctx, c, env)
			if err != nil {
				return err
			}
			if round > 0 {
				c.times = append(c.times, result.took)
				c.cpu = append(c.cpu, result.cpu)
				c.peak = max(c.peak, result.peak)
			}
		}
	}
	return printTimes(all)
}

func (b *bench) lap(ctx context.Context, c *contender, env []string) (shellResult, error) {
	b.laps++
	lap := fmt.Sprintf("lap%d", b.laps)
	out := filepath.Join(b.work(), lap)
	env = append(slices.Clip(env), "OUT="+out, "LAP="+lap)
	if c.prepare != "" {
		if _, err := b.shell(ctx, c.prepare, env...); err != nil {
			return shellResult{}, err
		}
	}
	syscall.Sync() // or one contender pays for the writes of the last
	result, err := b.shell(ctx, c.command, env...)
	if err != nil {
		return result, err
	}
	return result, b.discard(ctx, out)
}

// discard frees the room of a run's output. Files are only emptied: ext4 without a journal passes
// over each inode that was freed in the last minutes, which would slow the next contender down.
func (b *bench) discard(ctx context.Context, out string) error {
	_, err := b.shell(ctx, `[ ! -e "$OUT" ] || find "$OUT" -type f -size +0 -exec truncate -s 0 {} +`, "OUT="+out)
	return err
}

func printTimes(all []*contender) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\tmedian\trange\tCPU\tpeak memory\tratio")
	for _, c := range all {
		ratio := ""
		if c.baseline != nil && len(c.baseline.times) > 0 {
			ratio = fmt.Sprintf("%.2f times %s", median(c.times)/median(c.baseline.times), c.baseline.name)
		}
		fastest, slowest := slices.Min(c.times).Seconds(), slices.Max(c.times).Seconds()
		fmt.Fprintf(table, "%s\t%.3f s\t%.3f-%.3f\t%.3f s\t%d MiB\t%s\n",
			c.name, median(c.times), fastest, slowest, median(c.cpu), c.peak>>10, ratio)
	}
	return table.Flush()
}

type shellResult struct {
	output    []byte
	took, cpu time.Duration
	peak      int64
}

// shell runs a command that takes all its paths from variables.
func (b *bench) shell(ctx context.Context, command string, env ...string) (shellResult, error) {
	cmd := exec.CommandContext(ctx, "bash", "-o", "pipefail", "-c", command)
	cmd.Env = slices.Concat(os.Environ(), b.env, env)
	var messages bytes.Buffer
	cmd.Stderr = &messages
	start := time.Now()
	output, err := cmd.Output()
	if err != nil {
		return shellResult{}, fmt.Errorf("%s: %w\n%s", command, err, &messages)
	}
	state := cmd.ProcessState
	return shellResult{
		output: output,
		took:   time.Since(start),
		cpu:    state.UserTime() + state.SystemTime(),
		peak:   state.SysUsage().(*syscall.Rusage).Maxrss,
	}, nil
}

// setUp runs commands in order, untimed.
func (b *bench) setUp(ctx context.Context, commands []string, env ...string) error {
	for _, command := range commands {
		if _, err := b.shell(ctx, command, env...); err != nil {
			return err
		}
	}
	return nil
}
