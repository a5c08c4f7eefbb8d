package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

var errEmpty = errors.New("is empty; is a shell variable unset?")

// refuseEmpty fails if a flag's value or an argument is empty. A command would take it for one that was not
// given, and turn to its default: another tree, another cache, or every package. Other faults are left to cobra.
func refuseEmpty(root *cobra.Command, args []string) error {
	isEmptyWord := func(arg string) bool { return isBlank(arg) || strings.HasSuffix(strings.TrimSpace(arg), "=") }
	if !slices.ContainsFunc(args, isEmptyWord) {
		return nil
	}
	cmd, args, err := root.Find(args)
	if err != nil {
		return nil //nolint:nilerr // This is a misspelt command, or a shell that asks for completions.
	}
	// The line is read again, as a parsed flag no longer shows an empty value that a later one has replaced.
	flags := pflag.NewFlagSet(cmd.Name(), pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.AddFlagSet(cmd.LocalFlags())
	flags.AddFlagSet(cmd.InheritedFlags())
	err = flags.ParseAll(args, func(flag *pflag.Flag, value string) error {
		if isBlank(value) || value == "=" { // The parser takes -o= for a value of "=".
			return fmt.Errorf("the value of --%s %w", flag.Name, errEmpty)
		}
		return nil
	})
	if errors.Is(err, errEmpty) {
		return err
	}
	own := flags.Args()
	if dash := flags.ArgsLenAtDash(); dash >= 0 && strings.Contains(cmd.Use, "-- COMMAND") {
		own = own[:min(dash+1, len(own))] // The arguments of another program are its own affair.
	}
	if i := slices.IndexFunc(own, isBlank); i >= 0 && err == nil {
		return fmt.Errorf("argument %d of `%s` %w", i+1, cmd.CommandPath(), errEmpty)
	}
	return nil
}

func isBlank(text string) bool { return strings.TrimSpace(text) == "" }
