package main

import (
	"context"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"rcache/internal/install/tree"
	"rcache/internal/workspace"
	"rcache/spec"
)

// A nameSource lists the packages that a command could be given, with repeats.
type nameSource func(context.Context, *workspace.Workspace) ([]string, error)

func recipeNames(ctx context.Context, w *workspace.Workspace) ([]string, error) {
	recipes, err := w.Recipes(ctx)
	if err != nil {
		return nil, err
	}
	return recipes.Names(), nil
}

func cachedNames(ctx context.Context, w *workspace.Workspace) ([]string, error) {
	caches, err := w.Caches()
	var all []string
	for _, c := range caches {
		names, _ := c.Names(ctx) // one cache's fault hides no other's names
		all = append(all, names...)
	}
	return all, err
}

func installedNames(_ context.Context, w *workspace.Workspace) ([]string, error) {
	found, err := tree.Find(w.Config.Root, &spec.Spec{})
	var names []string
	for _, p := range found {
		names = append(names, p.Node.Name)
	}
	return names, err
}

// completeNames has the shell offer package names to cmd, and to those of its subcommands that take specs.
func completeNames(g *globals, source nameSource, cmd *cobra.Command) {
	for _, sub := range cmd.Commands() {
		completeNames(g, source, sub)
	}
	if cmd.ValidArgsFunction != nil || !strings.Contains(cmd.Use, "SPEC") && !strings.Contains(cmd.Use, "NAME...") {
		return
	}
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if strings.Contains(cmd.Use, "SPEC") && len(args) < placesBeforeSpecs(cmd) {
			return nil, cobra.ShellCompDirectiveDefault
		}
		const patience = 2 * time.Second
		ctx, cancel := context.WithTimeout(cmd.Context(), patience)
		defer cancel()
		options := g.Options
		options.Offline = true // a key press must not start a clone
		options.Messages = io.Discard
		w, err := workspace.Open(ctx, options)
		if err != nil {
			return nil, cobra.ShellCompDirectiveError
		}
		names, _ := source(ctx, w) // offer what there is; the command itself reports the fault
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
	complete := cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)
	_ = cmd.RegisterFlagCompletionFunc(flag, complete) // the flag exists
}
