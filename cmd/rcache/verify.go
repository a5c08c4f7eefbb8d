package main

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"rcache/buildcache"
	"rcache/internal/workspace"
)

func init() { furtherCommands = append(furtherCommands, newVerifyCommand) }

func newVerifyCommand(g *globals) *cobra.Command {
	var options buildcache.VerifyOptions
	cmd := &cobra.Command{
		Use:   "verify [PLACE] [SPEC...]",
		Short: "Check a cache, a bundle or an install tree",
		Long: `Check every signature and every byte in PLACE, which is a cache, a bundle or an
install tree, or else in what --cache and --root name. Specs or -e narrow the
check. It prints what is wrong, or with --json a line for every package.

--repair mends indexes and hints, and takes good copies of what is damaged from
the caches of --cache, or the configured ones. It deletes no entry.`,
		Example: `  rcache verify s3://bucket/cache
  rcache verify /media/stack.zip
  rcache verify /srv/cache --repair --cache https://example.org/cache
  rcache verify --root /opt/sw --repair hdf5`,
		RunE: withWorkspace(g, func(cmd *cobra.Command, w *workspace.Workspace, args []string) error {
			place := ""
			if len(args) > 0 && isPlace(args[0]) {
				place, args = args[0], args[1:]
			}
			verdicts, err := w.VerifyCaches(cmd.Context(), place, args, options)
			return errors.Join(err, reportVerdicts(cmd, g, w, verdicts, options.Repair))
		}),
	}
	cmd.Flags().BoolVar(&options.Repair, "repair", false, "mend what can be mended")
	cmd.Flags().BoolVar(&options.Quick, "quick", false, "in a cache, check the sizes of blobs and read none")
	return cmd
}

// isPlace tells a path or URL from a spec. A bare word is a path if it exists, and so is a /hash.
func isPlace(arg string) bool {
	if _, err := os.Stat(arg); err == nil {
		return true
	}
	return regexp.MustCompile(`^([a-zA-Z][a-zA-Z0-9+]*:|\.|/.*[/.])`).MatchString(arg)
}

func reportVerdicts(cmd *cobra.Command, g *globals, w *workspace.Workspace, verdicts []buildcache.Verdict, repaired bool) error {
	checked, faulty := 0, 0
	for _, v := range verdicts {
		if v.Hash != "" {
			checked++
		}
		if v.Condition.IsFault() {
			faulty++
		}
	}
	if !g.json {
		verdicts = slices.DeleteFunc(verdicts, func(v buildcache.Verdict) bool { return len(v.Faults) == 0 })
	}
	err := printLines(cmd, g, func(v buildcache.Verdict) string {
		return fmt.Sprintf("%-10s  %s", v.Condition, strings.Join(v.Faults, "\n"+strings.Repeat(" ", 12)))
	}, verdicts...)
	switch {
	case err != nil:
		return err
	case faulty > 0 && repaired:
		return fmt.Errorf("checked %s; %d could not be repaired", english.Plural(checked, "package", ""), faulty)
	case faulty > 0:
		return fmt.Errorf("checked %s and found %s; --repair mends what it can", english.Plural(checked, "package", ""), english.Plural(faulty, "fault", ""))
	case checked > 0:
		w.Progress().Printf("checked %s; all is in order", english.Plural(checked, "package", ""))
	}
	return nil
}
