package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"rcache/internal/build"
	"rcache/internal/install"
	"rcache/internal/recipe/buildapi"
	"rcache/internal/workspace"
)

func newTestCommand(g *globals) *cobra.Command {
	return &cobra.Command{
		Use:   "test SPEC",
		Short: "Run a recipe's tests on an installed package",
		Long: `Run each test_ method of the recipe against the package in the install tree, and
print a line for each test. What the tests print goes to standard error.`,
		Example: `  rcache test papi
  rcache test --root /opt/stack --json bzip2`,
		Args: cobra.MinimumNArgs(1),
		RunE: withWorkspace(g, func(cmd *cobra.Command, w *workspace.Workspace, args []string) error {
			installed, err := install.One(w, args)
			if err != nil {
				return err
			}
			outcomes, err := build.Test(cmd.Context(), w, installed)
			isFailure := func(o buildapi.TestOutcome) bool { return o.Status == buildapi.Failed }
			switch {
			case err != nil:
				return err
			case len(outcomes) == 0:
				w.Progress().Notef("the recipe has no tests")
			case slices.ContainsFunc(outcomes, isFailure):
				err = errors.New("a test failed")
			}
			return errors.Join(err, printLines(cmd, g, testLine, outcomes...))
		}),
	}
}

func testLine(o buildapi.TestOutcome) string {
	return strings.TrimSpace(fmt.Sprintf("%-7s  %s  %s", o.Status, o.Name, o.Message))
}
