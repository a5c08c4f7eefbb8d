// Command rcache mirrors sources, and builds, caches and installs binaries, from Spack recipes.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/spf13/cobra"

	_ "rcache/internal/build/early" // it acts as the compiler wrapper, and enters the sandbox, before main runs
	"rcache/internal/config"
	"rcache/internal/host/limits"
	"rcache/internal/text/redact"
)

func main() {
	runtime.MemProfileRate = 0 // a library links the profiler in, and nothing reads its samples
	config.DefaultHOME()
	os.Exit(report(run()))
}

func run() error {
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // asking for it would undo nohup
		signals = append(signals, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	return execute(ctx, newRootCommand(), os.Args[1:])
}

func execute(ctx context.Context, root *cobra.Command, args []string) error {
	args = protectVariants(root, args)
	if err := refuseEmpty(root, args); err != nil {
		return err
	}
	root.SetArgs(args)
	explainMisuse(root)
	cmd, err := root.ExecuteContextC(ctx)
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return errInterrupted
	}
	return withPlaceHints(cmd, err)
}

var errInterrupted = errors.New("interrupted; what was finished is kept, so run the command again to go on")

// report prints an error and returns the exit code.
func report(err error) int {
	if err == nil {
		return 0
	}
	fmt.Fprintln(os.Stderr, "rcache:", redact.Text(err.Error()))
	if limit := limits.OfProcess().Explain(err); limit != "" {
		fmt.Fprintln(os.Stderr, limit)
	}
	for _, line := range adviceFor(err) {
		fmt.Fprintln(os.Stderr, line)
	}
	if errors.Is(err, errInterrupted) {
		return 130
	}
	return 1
}
