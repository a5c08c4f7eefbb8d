// Package early makes a program that imports it act as the compiler wrapper
// before most other packages are initialised. Those take several milliseconds,
// which a build would pay for each source file. Go initialises a package as soon
// as its imports allow, so this one and package wrapper must keep theirs few.
package early

import (
	"fmt"
	"os"

	"rcache/internal/wrapper"
)

func init() {
	if wrapper.Invoked(os.Args[0]) {
		fmt.Fprintln(os.Stderr, "rcache:", wrapper.Exec(os.Args))
		os.Exit(1)
	}
}
