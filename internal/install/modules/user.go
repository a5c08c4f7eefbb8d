package modules

import (
	"fmt"
	"strings"

	"rcache/buildcache/runenv"
)

// This file spells what depends on the user who loads a module.

// factCommands print what shells know but seldom export.
var factCommands = map[string]string{runenv.UserID: "id -u", runenv.GroupID: "id -g", runenv.Hostname: "uname -n"}

// reference spells the value of a variable.
func (l language) reference(name string) string {
	if command, isFact := factCommands[name]; isFact {
		return fmt.Sprintf(l.output, command)
	}
	return fmt.Sprintf(l.refer, l.quote(name))
}

// condition spells a [runenv.IfSet].
func (l language) condition(op runenv.Op) string {
	block := func(ops runenv.Ops) string {
		var text strings.Builder
		for _, op := range ops {
			for line := range strings.Lines(l.change(op)) {
				text.WriteString("  " + strings.TrimSuffix(line, "\n") + "\n")
			}
		}
		return text.String()
	}
	return fmt.Sprintf(l.ifSet, l.quote(op.Name), block(op.Then), block(op.Else))
}
