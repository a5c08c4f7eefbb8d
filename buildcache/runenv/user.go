package runenv

import (
	"cmp"
	"maps"
	"os"
	"os/user"
	"slices"
	"strconv"
	"strings"
)

// Variables that a reference finds even if the environment lacks them, as shells seldom export them.
const (
	UserID   = "UID"
	GroupID  = "GID"
	Hostname = "HOSTNAME"
)

// expand replaces the references in the value of an operation that has [Op.Expand].
func expand(value string, env Env) string {
	return os.Expand(value, func(name string) string {
		if name == "$" {
			return name
		}
		if value, isSet := env[name]; isSet {
			return value
		}
		return factOfProcess(name)
	})
}

// factOfProcess returns what a variable would hold in a login shell, or "".
func factOfProcess(name string) string {
	switch name {
	case UserID:
		return strconv.Itoa(os.Getuid())
	case GroupID:
		return strconv.Itoa(os.Getgid())
	case Hostname:
		host, _ := os.Hostname()
		return host
	case "HOME", "USER":
		account, err := user.Current()
		if err != nil {
			return ""
		}
		if name == "HOME" {
			return account.HomeDir
		}
		return account.Username
	}
	return ""
}

// expanded returns the operation with its references replaced.
func (op Op) expanded(env Env) Op {
	if !op.Expand {
		return op
	}
	op = op.Rewrite(func(text string) string { return expand(text, env) })
	op.Expand = false
	return op
}

// Placeholders has, for each text that stood for a variable of the user, that variable's name.
type Placeholders map[string]string

// Refer turns the placeholders in a literal operation into references.
func (p Placeholders) Refer(op Op) Op {
	// Of two texts that start alike, the replacer must try the longer first.
	texts := slices.SortedFunc(maps.Keys(p), func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	if op.Expand || !slices.ContainsFunc(texts, op.Holds) {
		return op
	}
	var pairs []string
	for _, text := range texts {
		pairs = append(pairs, text, "${"+p[text]+"}")
	}
	op = op.Rewrite(strings.NewReplacer(append(pairs, "$", "$$")...).Replace)
	op.Expand = true
	return op
}

// Holds reports whether a text occurs in the operation's value or arguments.
func (op Op) Holds(text string) bool {
	holds := func(value string) bool { return strings.Contains(value, text) }
	return holds(op.Value) || slices.ContainsFunc(op.Args, holds)
}

// AsksBeyondVariables reports whether the operations take more from the user than the values of
// variables in [Op.Value], which is all that the first release could give them.
func (ops Ops) AsksBeyondVariables() bool {
	return slices.ContainsFunc(ops, func(op Op) bool {
		refersTo := func(name string) bool { return op.Holds("${" + name + "}") }
		asksProcess := slices.ContainsFunc([]string{UserID, GroupID, Hostname}, refersTo)
		return op.Kind == IfSet || op.Expand && (asksProcess || op.Args != nil)
	})
}
