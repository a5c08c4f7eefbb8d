package main

import (
	"context"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"rcache/internal/workspace"
)

// A nameSource lists the packages that a command could be given.
type nameSource func(*workspace.Workspace, context.Context) ([]string, error)

// completeNames has the shell offer package names to cmd, and to those of its subcommands that take specs.
func completeNames(g *globals, source nameSource, cmd *cobra.Command) {
	for _, sub := range cmd.Commands() {
		completeNames(g, source, sub)
	}
	if cmd.ValidArgsFunction != nil || !strings.Contains(cmd.Use, "SPEC") && !strings.Contains(cmd.Use, "NAME...") {
		return
	}
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		if strings.Contains(cmd.Use, "SPEC") && len(args) < placesBeforeSpecs(cmd) {
			return nil, cobra.ShellCompDirectiveDefault
		}
		const patience = 2 * time.Second
		ctx, cancel := context.WithTimeout(cmd.Context(), patience)
		defer cancel()
		options := g.Options
		options.Offline = true // a key press must not start a clone
		w, err := workspace.Open(ctx, options)
		if err != nil {
			return nil, cobra.ShellCompDirectiveError
		}
		w.Messages = io.Discard
		names, _ := source(w, ctx) // offer what there is; the command itself reports the fault
		start := strings.LastIndexAny(typed, "^%") + 1
		var offers []cobra.Completion
		for _, name := range names {
			if strings.HasPrefix(name, typed[start:]) {
				offers = append(offers, typed[:start]+name)
			}
		}
		slices.Sort(offers)
		if len(offers) == 0 { // it may be a lock, or a program to run
			return nil, cobra.ShellCompDirectiveDefault
		}
		return slices.Compact(offers), cobra.ShellCompDirectiveNoFileComp
	}
}

// completeWords has the shell offer the only values that a flag of cmd takes.
func completeWords(cmd *cobra.Command, flag string, words ...string) {
	_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
}
