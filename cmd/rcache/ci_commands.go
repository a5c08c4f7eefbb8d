package main

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"rcache/internal/ci"
	"rcache/internal/workspace"
)

// checkRunFlags refuses what cannot be handed to jobs.
func checkRunFlags(o workspace.CIOptions) error {
	switch {
	case o.Resolve.ReuseStale:
		return errors.New("--reuse-stale cannot be spread over jobs, as each checks what it uses against today's recipes")
	case o.StagingKey != "" && o.Staging == "":
		return errors.New("--staging-key needs --staging")
	case o.StagingKey != "" && o.StagingKey == o.Key:
		return errors.New("--staging-key is the release key, which the builders would then hold; make another with `rcache key create -o FILE`")
	case o.MaxJobs < 0:
		return fmt.Errorf("--max-jobs %d: give 1 or more", o.MaxJobs)
	}
	return nil
}

// jobCommands hands the flags that cmd was given on to the commands of its jobs, as far as those take them.
func jobCommands(cmd *cobra.Command, program string, o workspace.CIOptions) (ci.Commands, error) {
	neverHandedOn := []string{"json", "output", "junit", "summary", "run-dir", "staging-key"} // the last two are added with their defaults
	var err error
	line := func(name string, withheld ...string) []string {
		to, _, _ := cmd.Parent().Find([]string{name})
		words := []string{program, "ci", name}
		cmd.Flags().Visit(func(flag *pflag.Flag) {
			if to.Flag(flag.Name) != nil && !slices.Contains(withheld, flag.Name) && !slices.Contains(neverHandedOn, flag.Name) {
				words = append(words, flagWords(flag)...)
			}
		})
		if o.Staging != "" && !slices.Contains(withheld, "staging") {
			words = append(words, "--staging-key", o.StagingKey)
		}
		for _, word := range words {
			err = errors.Join(err, refuseSecret(word))
		}
		return append(words, "--run-dir", o.RunDir)
	}
	variable := func(key string) string {
		if name, ok := strings.CutPrefix(key, "env://"); ok {
			return name
		}
		return ""
	}
	var c ci.Commands
	switch {
	case o.NoPush:
		c = ci.Commands{
			Job: line("job", "key", "unsigned", "staging"), Finish: line("finish", "key", "unsigned", "staging"), Plan: line("generate", "key", "unsigned", "staging"),
		}
	case o.Staging != "":
		c = ci.Commands{Job: line("job", "key", "unsigned"), Finish: line("finish"), Plan: line("generate", "key", "unsigned")}
		c.Promotes, c.BuilderKey, c.ReleaseKey = true, variable(o.StagingKey), variable(o.Key)
	default:
		c = ci.Commands{Job: line("job"), Finish: line("finish", "key", "unsigned"), Plan: line("generate"), BuilderKey: variable(o.Key)}
	}
	return c, err
}

func flagWords(flag *pflag.Flag) (words []string) {
	values := []string{flag.Value.String()}
	if repeated, ok := flag.Value.(pflag.SliceValue); ok {
		values = repeated.GetSlice()
	}
	for _, value := range values {
		switch flag.NoOptDefVal {
		case "":
			words = append(words, "--"+flag.Name, value)
		case value:
			words = append(words, "--"+flag.Name)
		default:
			words = append(words, "--"+flag.Name+"="+value)
		}
	}
	return words
}

// refuseSecret keeps keys and passwords out of scripts, which others can read.
func refuseSecret(word string) error {
	if strings.Contains(word, "PRIVATE KEY") {
		return errors.New("a key's text was given in place of its location; use a file or env://VARIABLE")
	}
	if u, err := url.Parse(word); err == nil && u.User != nil {
		return fmt.Errorf("the URL of %s holds credentials, which the jobs' scripts would show; give them in the environment or in .netrc", u.Host)
	}
	return nil
}
