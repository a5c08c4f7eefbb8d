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
	words := s.syntax()
	value, ok := env[name]
	if !ok {
		return fmt.Sprintf(words.unset, name), nil
	}
	return fmt.Sprintf(words.set, name, strings.NewReplacer(words.quoting...).Replace(value)), nil
}

// A syntax is how a shell sets and unsets a variable.
type syntax struct {
	set, unset string
	quoting    []string // pairs of a character and its spelling between single quotes
}

func (s Shell) syntax() syntax {
	switch s {
	case Csh:
		quoting := []string{"'", `'\''`, "!", `'\!'`, `\`, `'\\'`, "\n", "\\\n"}
		return syntax{"setenv %s '%s';", "unsetenv %s;", quoting}
	case Fish:
		return syntax{"set -gx %s '%s';", "set -e %s;", []string{"'", `\'`, `\`, `\\`}}
	default:
		return syntax{"export %s='%s';", "unset %s;", []string{"'", `'\''`}}
	}
}
