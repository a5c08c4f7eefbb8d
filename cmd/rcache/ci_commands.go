package main

import (
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"rcache/internal/ci"
)

// jobCommands returns what hands the flags that cmd was given on to
// the commands of its jobs, as far as those take them.
func jobCommands(cmd *cobra.Command, program string) ci.CommandsFunc {
	// The last two are added with their defaults.
	neverHandedOn := []string{"json", "output", "junit", "summary", "run-dir", "staging-key"}
	return func(o ci.Options) (ci.Commands, error) {
		return o.Commands(func(name string, withheld ...string) []string {
			to, _, _ := cmd.Parent().Find([]string{name})
			words := []string{program, "ci", name}
			cmd.Flags().Visit(func(flag *pflag.Flag) {
				isWithheld := slices.Contains(withheld, flag.Name) || slices.Contains(neverHandedOn, flag.Name)
				if to.Flag(flag.Name) != nil && !isWithheld {
					words = append(words, flagWords(flag)...)
				}
			})
			return words
		})
	}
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
