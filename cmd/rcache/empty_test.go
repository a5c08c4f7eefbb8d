package main

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func TestEveryCommandRefusesEveryEmptyValue(t *testing.T) {
	root := newRootCommand()
	tried := 0
	var visit func(cmd *cobra.Command)
	visit = func(cmd *cobra.Command) {
		path := strings.Fields(cmd.CommandPath())[1:]
		refused := func(cause string, words ...string) {
			tried++
			args := slices.Concat(path, words)
			if err := refuseEmpty(root, args); !errors.Is(err, errEmpty) || !strings.Contains(err.Error(), cause) {
				t.Errorf("%q: got %v, want a refusal of %s", args, err, cause)
			}
		}
		tryFlag := func(flag *pflag.Flag) {
			long := "--" + flag.Name
			refused(long, long+"=")
			if flag.NoOptDefVal != "" {
				return
			}
			refused(long, long, "")
			refused(long, long, " ")
			refused(long, long, "", long, "given")
			refused(long, long, "given", long, "")
			if flag.Shorthand != "" {
				refused(long, "-"+flag.Shorthand, "")
				refused(long, "-"+flag.Shorthand+"=")
			}
		}
		cmd.LocalFlags().VisitAll(tryFlag)
		cmd.InheritedFlags().VisitAll(tryFlag)
		if !cmd.HasSubCommands() {
			refused("argument 1", "")
			refused("argument 2", "given", "")
			refused("argument 1", "--", "")
		}
		for _, sub := range cmd.Commands() {
			visit(sub)
		}
	}
	visit(root)
	if tried < 1000 {
		t.Errorf("only %d command lines were tried", tried)
	}
}

func TestEmptyWordsThatMeanSomethingPass(t *testing.T) {
	for _, args := range [][]string{
		{"run", "zlib", "--", "printf", "", "--root="},
		{"build-env", "zlib", "--", "printf", ""},
		{"resolve", "zlib", "cflags="},
		{"__complete", "copy", "--deps", ""},
	} {
		if err := refuseEmpty(newRootCommand(), args); err != nil {
			t.Errorf("%q: %v", args, err)
		}
	}
}
