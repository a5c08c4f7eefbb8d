// Package early makes a program that imports it act as the compiler wrapper, or
// as the way into the sandbox, before most other packages are initialised. Those
// take several milliseconds, which a build would pay for each source file and
// each package. Go initialises a package as soon as its imports allow, so this
// one and those that it imports must keep theirs few.
package early

import (
	"fmt"
	"os"

	"rcache/internal/build/sandbox"
	"rcache/internal/build/wrapper"
)

func init() {
	var err error
	switch args := os.Args; {
	case wrapper.Invoked(args[0]):
		err = wrapper.Exec(args)
	case sandbox.RunsScript(args[0]):
		err = sandbox.RunScript(args)
	case len(args) > 3 && args[1] == sandbox.Command:
		var goOnAs []string
		goOnAs, err = sandbox.Enter(args[2:])
		if goOnAs != nil {
			os.Args = goOnAs // main runs that command, inside the sandbox
			return
		}
	default:
		return
	}
	if err == nil {
		os.Exit(0)
	}
	fmt.Fprintln(os.Stderr, "rcache:", err)
	os.Exit(1)
}
