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
	"strings"
	"syscall"
	"time"
)

// A contender is a shell command to time. Each run gets a new $OUT.
type contender struct {
	name, command string
	prepare       string     // runs before each run, and is not timed
	undo          string     // runs after each run, and is not timed
	baseline      *contender // what its time is compared with
	slow          bool       // it runs as often as Spack, with no warm-up

	bench  *bench
	beside *contender // the same command of the other rcache
	laps   []usage
}

// A usage is what one run of a command took.
type usage struct {
	took, cpu time.Duration
	peak      int64 // KiB, of the largest process
}

// compare races the contenders that enter returns for the first bench. Those that are
// rcache's get the same contender of the second bench beside them.
func (b *bench) compare(
	ctx context.Context, benches []*bench, dice *rand.Rand, enter func(*bench) ([]*contender, error),
) error {
	var all []*contender
	for _, own := range benches {
		defer own.close()
		if err := own.open(ctx); err != nil {
			return err
		}
		entered, err := enter(own)
		if err != nil {
			return err
		}
		for i, c := range entered {
			c.bench = own
			if own == benches[0] {
				all = append(all, c)
			} else if strings.HasPrefix(c.name, "rcache ") {
				all[i].beside = c
			}
		}
	}
	all = slices.DeleteFunc(all, func(c *contender) bool { return !b.wants(c.name) })
	if err := b.race(ctx, all, dice); err != nil {
		return err
	}
	return printTimes(all)
}

// race has the contenders take turns, so that a change in the machine's speed
// hits all alike. Round 0 warms the caches and does not count.
// dice, unless nil, gives each round another order: on a virtual machine a write
// costs more or less by the memory that the contender before it has left.
func (b *bench) race(ctx context.Context, all []*contender, dice *rand.Rand) error {
	// A child's peak memory starts at its parent's.
	debug.FreeOSMemory()
	if err := os.WriteFile("/proc/self/clear_refs", []byte("5"), 0); err != nil {
		return err
	}
	for round := range b.runs + 1 {
		if round == 0 && !b.warmUp {
			continue
		}
		for _, c := range b.order(all, round, dice) {
			used, err := c.lap(ctx)
			if err != nil {
				return err
			}
			if round > 0 {
				c.laps = append(c.laps, used)
			}
		}
	}
	return nil
}

// order returns who runs in a round. Two builds of rcache follow each other, and each is first in turn.
func (b *bench) order(all []*contender, round int, dice *rand.Rand) (order []*contender) {
	all = slices.Clone(all)
	if dice != nil {
		dice.Shuffle(len(all), reflect.Swapper(all))
	}
	for _, c := range all {
		switch {
		case c.slow && (round == 0 || round > b.spackRuns):
		case c.beside == nil:
			order = append(order, c)
		case round%2 == 0:
			order = append(order, c.beside, c)
		default:
			order = append(order, c, c.beside)
		}
	}
	return order
}

func (c *contender) lap(ctx context.Context) (usage, error) {
	b := c.bench
	b.laps++
	lap := fmt.Sprintf("lap%04d", b.laps)
	out := filepath.Join(b.work(), lap)
	env := []string{"OUT=" + out, "LAP=" + lap}
	if c.prepare != "" {
		if _, err := b.shell(ctx, c.prepare, env...); err != nil {
			return usage{}, err
		}
	}
	syscall.Sync() // or one contender pays for the writes of the last
	result, err := b.shell(ctx, c.command, env...)
	if err != nil {
		return usage{}, err
	}
	if c.undo != "" {
		if _, err := b.shell(ctx, c.undo, env...); err != nil {
			return usage{}, err
		}
	}
	return result.usage, b.discard(ctx, out)
}

// discard frees the room of a run's output. Files are only emptied: ext4 without a journal passes
// over each inode that was freed in the last minutes, which would slow the next contender down.
func (b *bench) discard(ctx context.Context, out string) error {
	_, err := b.shell(ctx, `[ ! -e "$OUT" ] || find "$OUT" -type f -size +0 -exec truncate -s 0 {} +`, "OUT="+out)
	return err
}

type shellResult struct {
	usage
	output []byte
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
	used := usage{
		took: time.Since(start),
		cpu:  state.UserTime() + state.SystemTime(),
		peak: state.SysUsage().(*syscall.Rusage).Maxrss,
	}
	return shellResult{used, output}, nil
}

// setUp runs commands in order, untimed.
func (b *bench) setUp(ctx context.Context, commands []string) error {
	for _, command := range commands {
		if _, err := b.shell(ctx, command); err != nil {
			return err
		}
	}
	return nil
}
