package main

import (
	"errors"
	"fmt"
	"io"
	"strings"

	json "github.com/go-json-experiment/json/v1"
	"github.com/spf13/cobra"

	"rcache/buildcache/runenv"
	"rcache/internal/build"
	"rcache/internal/build/phases"
	"rcache/internal/python/stdlib"
	"rcache/internal/workspace"
)

func newBuildEnvCommand(g *globals) *cobra.Command {
	return &cobra.Command{
		Use:   "build-env SPEC [-- COMMAND [ARG...]]",
		Short: "Show or enter the environment in which a package is built",
		Long: `Print the variables that a package's build sets, as shell commands. --json also
prints what the recipe's cmake_args, configure_args or the like returns.

With a command, run it in that environment, in the source folder that a failed
build has left, or else in a new one, with the dependencies installed if they
are cached. Nothing is built.`,
		Example: `  rcache build-env hdf5
  rcache build-env --json hdf5 +mpi
  rcache build-env hdf5 -- bash`,
		RunE: withWorkspace(g, func(cmd *cobra.Command, w *workspace.Workspace, args []string) error {
			return runBuildEnv(cmd, g, w, args)
		}),
	}
}

func runBuildEnv(cmd *cobra.Command, g *globals, w *workspace.Workspace, args []string) error {
	var command []string
	if dash := cmd.ArgsLenAtDash(); dash >= 0 {
		args, command = args[:dash], args[dash:]
	}
	task := phases.Environment
	if g.json {
		if task = phases.Arguments; len(command) > 0 {
			return errors.New("--json prints the environment, and cannot be combined with a command")
		}
	}
	job, result, err := build.Environment(cmd.Context(), w, args, task, len(command) > 0)
	switch {
	case err != nil:
		return err
	case len(command) > 0:
		w.Progress().Close()
		return job.Enter(result.Env, command)
	case g.json:
		return json.NewEncoder(cmd.OutOrStdout()).Encode(struct {
			Env  map[string]string `json:"env"`
			Args []string          `json:"args"`
		}{result.Env, append([]string{}, result.Args...)})
	}
	return printExports(cmd.OutOrStdout(), result.Env)
}

func printExports(out io.Writer, env runenv.Env) error {
	for _, entry := range env.List() {
		name, value, _ := strings.Cut(entry, "=")
		if _, err := fmt.Fprintf(out, "export %s=%s\n", stdlib.ShellQuote(name), stdlib.ShellQuote(value)); err != nil {
			return err
		}
	}
	return nil
}
