package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"rcache/cache"
)

// explainMisuse makes cmd and all below it answer a wrong flag or argument with how they are used.
func explainMisuse(cmd *cobra.Command) {
	cmd.SetFlagErrorFunc(withUsage)
	if cmd.HasParent() && !cmd.Runnable() {
		// It only groups other commands. Left so, cobra would take a mistyped one for a success.
		cmd.Args = cobra.NoArgs
		cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	}
	if check := cmd.Args; check != nil {
		cmd.Args = func(cmd *cobra.Command, args []string) error {
			switch err := check(cmd, args); {
			case err == nil:
				return nil
			case !cmd.HasSubCommands() && len(args) > 0 && check(cmd, args[:len(args)-1]) == nil:
				return withUsage(cmd, fmt.Errorf("unexpected argument %q", args[len(args)-1]))
			default:
				return withUsage(cmd, err)
			}
		}
	}
	for _, sub := range cmd.Commands() {
		explainMisuse(sub)
	}
}

// withUsage adds to err a short form of the command's help.
func withUsage(cmd *cobra.Command, err error) error {
	var names []string
	heading := "Flags"
	if cmd.HasSubCommands() {
		heading = "Commands"
		for _, sub := range cmd.Commands() {
			if sub.IsAvailableCommand() {
				names = append(names, sub.Name())
			}
		}
	} else {
		cmd.LocalNonPersistentFlags().VisitAll(func(flag *pflag.Flag) {
			if !flag.Hidden && flag.Name != "help" {
				names = append(names, "--"+flag.Name)
			}
		})
	}
	var text string
	if !cmd.HasSubCommands() {
		text = "Usage: " + cmd.UseLine() + "\n"
	}
	if len(names) > 0 {
		text += heading + ": " + strings.Join(names, " ") + "\n"
	}
	if cmd.Example != "" {
		text += "Examples:\n" + cmd.Example + "\n"
	}
	return fmt.Errorf("%w\n\n%s`%s --help` tells more", err, text, cmd.CommandPath())
}

// withPlaceHints adds to a failure the paths on the command line that may explain it:
// a cache that is not there, a tree that was not read, and what was given as a spec but is none.
func withPlaceHints(cmd *cobra.Command, err error) error {
	caches, _ := cmd.Flags().GetStringArray("cache")
	for _, location := range caches {
		_, statErr := os.Stat(location)
		isFolderName := !strings.Contains(location, ":") && !cache.IsBundlePath(location)
		if isFolderName && errors.Is(statErr, fs.ErrNotExist) && namesCache(err, location) {
			err = fmt.Errorf("%w\n--cache %s: there is no such folder or bundle", err, location)
		}
	}
	if flag := cmd.Flag("installed"); flag != nil && !flag.Changed && cmd.Flags().Changed("root") {
		err = fmt.Errorf("%w\nto read the tree of --root in place of the caches, give --installed", err)
	}
	if !strings.Contains(cmd.Use, "SPEC") || strings.Contains(cmd.Use, "LOCK") {
		return err
	}
	args := cmd.Flags().Args()
	if dash := cmd.ArgsLenAtDash(); dash >= 0 {
		args = args[:dash]
	}
	for _, arg := range args[min(len(args), placesBeforeSpecs(cmd)):] {
		if hint := placeHint(arg); hint != "" {
			return fmt.Errorf("%w\n%s", err, hint)
		}
	}
	return err
}

func namesCache(err error, location string) bool {
	path, _ := filepath.Abs(location)
	return strings.Contains(err.Error(), path)
}

// placesBeforeSpecs counts the arguments that come ahead of the specs in the command's usage line.
func placesBeforeSpecs(cmd *cobra.Command) int {
	before, _, _ := strings.Cut(cmd.Use, "SPEC")
	before, _, _ = strings.Cut(strings.TrimPrefix(before, cmd.Name()), "-") // what follows a flag is its value
	return len(strings.Fields(strings.TrimRight(before, "[{| ")))
}

// placeHint names the flag for an argument that is an environment or a cache, and is otherwise "".
func placeHint(arg string) string {
	holds := func(names ...string) bool {
		return slices.ContainsFunc(names, func(name string) bool {
			_, err := os.Stat(filepath.Join(arg, name))
			return err == nil
		})
	}
	switch base := filepath.Base(arg); {
	case (base == "spack.lock" || base == "spack.yaml") && holds("."):
		return fmt.Sprintf("%s was taken for a spec; for that environment, give -e %s", arg, filepath.Dir(arg))
	case holds("spack.yaml", "spack.lock"):
		return fmt.Sprintf("%s was taken for a spec; for that environment, give -e %[1]s", arg)
	case strings.Contains(arg, "://") && !strings.Contains(arg, "="):
		return "a URL was taken for a spec; for a cache, give --cache URL"
	case holds("rcache/v1", "v3", "build_cache") || strings.HasSuffix(arg, ".zip"):
		return fmt.Sprintf("%s was taken for a spec; for that cache, give --cache %[1]s", arg)
	}
	return ""
}

// acceptYes lets scripts that were written for Spack keep their -y. rcache asks no questions.
func acceptYes(cmd *cobra.Command) {
	cmd.Flags().BoolP("yes-to-all", "y", false, "has no effect")
	cmd.Flag("yes-to-all").Hidden = true
}
