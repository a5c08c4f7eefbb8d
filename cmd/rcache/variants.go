package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// protectVariants respells "-name" as "~name" where it follows a spec. Otherwise
// "-openmp" would be the flag -o with the value "penmp".
func protectVariants(root *cobra.Command, args []string) []string {
	cmd, _, err := root.Find(args)
	if err != nil || !strings.Contains(cmd.Use, "SPEC") {
		return args
	}
	args = slices.Clone(args)
	commandWords, words := strings.Count(cmd.CommandPath(), " "), 0
	for i := 0; i < len(args) && args[i] != "--"; i++ {
		name, isLong := strings.CutPrefix(args[i], "--")
		letters, isFlag := strings.CutPrefix(args[i], "-")
		switch value, takesValue := shortValue(cmd, letters); {
		case !isFlag:
			words++
		case isLong:
			if flag := cmd.Flag(name); flag != nil && flag.NoOptDefVal == "" {
				i++
			}
		case takesValue && value == "":
			i++
		case words > commandWords && len(letters) > 1 && !isNumberOrPath(value):
			args[i] = "~" + letters
		}
	}
	return args
}

// isNumberOrPath reports text that is meant as the value of a short flag, as in -j8 or -e./env.
func isNumberOrPath(text string) bool {
	return strings.Trim(text, "0123456789") == "" || strings.ContainsAny(text, "/.=")
}

// shortValue returns what is left of a run of one-letter flags after the first that takes a value or is unknown.
func shortValue(cmd *cobra.Command, letters string) (rest string, takesValue bool) {
	for i := range len(letters) {
		flag := cmd.Flags().ShorthandLookup(letters[i : i+1])
		if flag == nil {
			flag = cmd.Root().PersistentFlags().ShorthandLookup(letters[i : i+1])
		}
		switch {
		case flag == nil:
			return letters[i:], false
		case flag.NoOptDefVal == "":
			return letters[i+1:], true
		}
	}
	return "", false
}
