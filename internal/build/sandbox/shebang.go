package sandbox

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// scriptRunner is the name of the link to rcache that the kernel starts in
// place of a script whose #! line is too long for it.
const scriptRunner = ".rcache-run-script"

// RunsScript reports whether a program started as argv0 is to call RunScript.
func RunsScript(argv0 string) bool { return filepath.Base(argv0) == scriptRunner }

// RunScript does what the kernel would with the script in argv[1], had it read
// the whole first line. It returns only if it cannot.
func RunScript(argv []string) error {
	if len(argv) < 2 {
		return fmt.Errorf("%s needs a script", scriptRunner)
	}
	script, err := os.Open(argv[1])
	if err != nil {
		return err
	}
	line, _ := bufio.NewReader(script).ReadString('\n') // a last line needs no end
	line = strings.Trim(strings.TrimPrefix(line, "#!"), " \t\n")
	command := []string{line}
	if blank := strings.IndexAny(line, " \t"); blank >= 0 {
		command = []string{line[:blank], strings.TrimLeft(line[blank:], " \t")}
	}
	err = syscall.Exec(command[0], append(command, argv[1:]...), os.Environ())
	return fmt.Errorf("%s: bad interpreter %s: %w", argv[1], command[0], err)
}
