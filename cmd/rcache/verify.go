package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"rcache/buildcache"
	"rcache/buildcache/maintain"
	"rcache/internal/install"
	"rcache/internal/install/tree"
	"rcache/internal/upkeep"
	"rcache/internal/workspace"
)

func newVerifyCommand(g *globals) *cobra.Command {
	var options maintain.VerifyOptions
	cmd := &cobra.Command{
		Use:   "verify [PLACE] [SPEC...]",
		Short: "Check a cache, a bundle or an install tree",
		Long: `Check every signature and every byte in PLACE, which is a cache, a bundle or an
install tree; or else in what --cache and --root name; or else in the configured
tree and the home's own cache. Specs narrow the check. It prints what is wrong,
or with --json a line for every package.

--repair mends indexes and hints, and takes good copies of what is damaged from
the caches of --cache, or the configured ones. It deletes no entry.`,
		Example: `  rcache verify s3://bucket/cache
  rcache verify /media/stack.zip
  rcache verify /srv/cache --repair --cache https://example.org/cache
  rcache verify --root /opt/sw --repair hdf5`,
		RunE: withWorkspace(g, func(cmd *cobra.Command, w *workspace.Workspace, args []string) error {
			targets, err := upkeep.TargetsOf(w, args, options.Repair)
			if err != nil {
				return err
			}
			var errs []error
			if len(targets.Caches) > 0 {
				verdicts, err := upkeep.Verify(cmd.Context(), w, targets, options)
				checked := checkedCaches(verdicts, targets.Caches)
				errs = append(errs, err, printCheck(cmd, g, w, checked, options.Repair, err == nil))
			}
			if targets.Root != "" {
				findings, err := install.Verify(cmd.Context(), w, targets.Root, targets.Args, options.Repair)
				checked := checkedTree(findings, targets.Root)
				errs = append(errs, err, printCheck(cmd, g, w, checked, options.Repair, err == nil))
			}
			return errors.Join(errs...)
		}),
	}
	cmd.Flags().BoolVar(&options.Repair, "repair", false, "mend what can be mended")
	cmd.Flags().BoolVar(&options.Quick, "quick", false, "in a cache, check the sizes of blobs and read none")
	return cmd
}

// A check is what verify found in one kind of place.
type check[T any] struct {
	place            string
	results          []T
	text             func(T) string // "" for what is in order
	packages, faults int
}

const faultIndent = "\n            "

func checkedCaches(verdicts []maintain.Verdict, caches buildcache.Set) check[maintain.Verdict] {
	c := check[maintain.Verdict]{place: caches.String(), results: verdicts}
	c.text = func(v maintain.Verdict) string {
		if len(v.Faults) == 0 {
			return ""
		}
		return fmt.Sprintf("%-10s  %s", v.Condition, strings.Join(v.Faults, faultIndent))
	}
	for _, v := range verdicts {
		if v.Hash != "" {
			c.packages++
		}
		if v.Condition.IsFault() {
			c.faults++
		}
	}
	return c
}

func checkedTree(findings []tree.Finding, root string) check[tree.Finding] {
	c := check[tree.Finding]{place: root, results: findings, packages: len(findings)}
	c.text = func(f tree.Finding) string {
		if f.Status == tree.Sound && f.Bytecode != nil {
			const format = "%-10s  %s: Python has written bytecode since, which no signature covers (files: %d)"
			return fmt.Sprintf(format, f.Status, f.Ref, len(f.Bytecode))
		}
		if f.Status == tree.Sound {
			return ""
		}
		line := strings.TrimSuffix(fmt.Sprintf("%-10s  %s: %s", f.Status, f.Ref, f.Problem), ": ")
		for _, file := range f.Files {
			line += fmt.Sprintf("%s%s %s", faultIndent, file.Change, file.Path)
		}
		return line
	}
	for _, f := range findings {
		if f.Failed() {
			c.faults++
		}
	}
	return c
}

func printCheck[T any](cmd *cobra.Command, g *globals, w *workspace.Workspace, c check[T], repaired, whole bool) error {
	if !g.json {
		c.results = slices.DeleteFunc(c.results, func(result T) bool { return c.text(result) == "" })
	}
	if err := printLines(cmd, g, c.text, c.results...); err != nil {
		return err
	}
	checked := fmt.Sprintf("%s: checked %s", c.place, english.Plural(c.packages, "package", ""))
	switch {
	case c.faults > 0 && repaired:
		return fmt.Errorf("%s; %d could not be repaired", checked, c.faults)
	case c.faults > 0:
		faults := english.Plural(c.faults, "fault", "")
		return fmt.Errorf("%s and found %s; --repair mends what it can", checked, faults)
	case whole:
		w.Progress().Printf("%s; all is in order", checked)
	}
	return nil
}
