package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"rcache/buildcache/runenv"
	"rcache/internal/install"
	"rcache/internal/workspace"
)

func newLoadCommand(g *globals) *cobra.Command {
	return withShellOutput(g, install.Load, &cobra.Command{
		Use:   "load [SPEC...]",
		Short: "Print the shell commands that put packages to use",
		Long: `Print the commands that put installed packages, or the roots of the environment of
-e, on PATH and the other search paths, with all that they need and the variables
that their recipes set. The shell is that of $SHELL unless a flag names one.`,
		Example: `  eval "$(rcache load --sh hdf5)"
  eval "` + "`rcache load --csh hdf5`" + `"
  rcache load --fish hdf5 | source`,
	})
}

func newUnloadCommand(g *globals) *cobra.Command {
	return withShellOutput(g, install.Unload, &cobra.Command{
		Use:   "unload [SPEC...]",
		Short: "Print the shell commands that undo a load",
		Long: `Print the commands that take loaded packages, or all of them, out of the
environment. What other loaded packages need stays.`,
		Example: `  eval "$(rcache unload --sh hdf5)"
  rcache unload --fish | source`,
	})
}

// A variableLine is a change to one variable. It has no value if that is unset.
type variableLine struct {
	Name  string  `json:"name"`
	Value *string `json:"value"`

	command string
}

// An environmentChange returns an environment with the packages of some arguments loaded or unloaded.
type environmentChange func(context.Context, *workspace.Workspace, []string, runenv.Env) (runenv.Env, error)

// withShellOutput makes cmd print how change alters this process's environment.
func withShellOutput(g *globals, change environmentChange, cmd *cobra.Command) *cobra.Command {
	sh := cmd.Flags().Bool("sh", false, "write for sh, bash and zsh")
	csh := cmd.Flags().Bool("csh", false, "write for csh and tcsh")
	fish := cmd.Flags().Bool("fish", false, "write for fish")
	cmd.MarkFlagsMutuallyExclusive("sh", "csh", "fish")
	cmd.RunE = withWorkspace(g, func(cmd *cobra.Command, w *workspace.Workspace, args []string) error {
		shell := runenv.Sh
		login := filepath.Base(os.Getenv("SHELL"))
		switch {
		case *sh:
		case *fish, !*csh && login == "fish":
			shell = runenv.Fish
		case *csh, strings.HasSuffix(login, "csh"):
			shell = runenv.Csh
		}
		before := runenv.Parse(os.Environ())
		after, err := change(cmd.Context(), w, args, before)
		if err != nil {
			return err
		}
		var lines []variableLine
		for _, name := range after.Changed(before) {
			line := variableLine{Name: name}
			if value, ok := after[name]; ok {
				line.Value = &value
			}
			if line.command, err = shell.Command(name, after); err != nil && !g.json {
				w.Progress().Warnf("%v, so it is left out", err)
				continue
			}
			lines = append(lines, line)
		}
		return printLines(cmd, g, func(l variableLine) string { return l.command }, lines...)
	})
	return cmd
}

func newRunCommand(g *globals) *cobra.Command {
	return &cobra.Command{
		Use:   "run [SPEC...] -- COMMAND [ARG...]",
		Short: "Run a command with packages loaded",
		Long: `Run a command in the environment that load would give. No shell takes part, and
the exit status is the command's own.`,
		Example: `  rcache run rocminfo -- rocminfo
  rcache run -e ./env -- python3 job.py`,
		RunE: withWorkspace(g, func(cmd *cobra.Command, w *workspace.Workspace, args []string) error {
			dash := cmd.ArgsLenAtDash()
			if dash < 0 || dash == len(args) {
				return errors.New("give the command after --, as in `rcache run hdf5 -- h5dump -V`")
			}
			env := runenv.Parse(os.Environ())
			env["PATH"] = cmp.Or(env["PATH"], runenv.DefaultPath)
			env, err := install.Load(cmd.Context(), w, args[:dash], env)
			if err != nil {
				return err
			}
			if err := os.Setenv("PATH", env["PATH"]); err != nil {
				return err
			}
			program, err := exec.LookPath(args[dash])
			if err != nil {
				return err
			}
			w.Progress().Close()
			err = syscall.Exec(program, args[dash:], env.List()) //nolint:gosec // It is the user's own command.
			return fmt.Errorf("run %s: %w", program, err)
		}),
	}
}
