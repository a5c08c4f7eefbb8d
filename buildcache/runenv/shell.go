package runenv

import (
	"fmt"
	"strings"
)

// A Shell is a family of shells that read the same commands.
type Shell string

// The shells.
const (
	Sh   Shell = "sh"
	Csh  Shell = "csh"
	Fish Shell = "fish"
)

// CheckName refuses a variable's name that a shell would read as something else.
func CheckName(name string) error {
	isOdd := func(c rune) bool { return c != '_' && (c < '0' || c > '9') && (c|0x20 < 'a' || c|0x20 > 'z') }
	if name == "" || name[0] <= '9' || strings.ContainsFunc(name, isOdd) {
		return fmt.Errorf("%q cannot be the name of a shell variable", name)
	}
	return nil
}

// Command returns the command that gives a variable what env has, or unsets it.
func (s Shell) Command(name string, env Env) (string, error) {
	if err := CheckName(name); err != nil {
		return "", err
	}
	set, unset, quoting := "export %s='%s';", "unset %s;", []string{"'", `'\''`}
	switch s {
	case Csh:
		set, unset, quoting = "setenv %s '%s';", "unsetenv %s;", []string{"'", `'\''`, "!", `'\!'`, `\`, `'\\'`, "\n", "\\\n"}
	case Fish:
		set, unset, quoting = "set -gx %s '%s';", "set -e %s;", []string{"'", `\'`, `\`, `\\`}
	case Sh:
	}
	value, ok := env[name]
	if !ok {
		return fmt.Sprintf(unset, name), nil
	}
	return fmt.Sprintf(set, name, strings.NewReplacer(quoting...).Replace(value)), nil
}
