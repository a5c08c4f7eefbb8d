package install

import (
	"fmt"
	"maps"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"rcache/buildcache/runenv"
)

// checkFits fails if the kernel would start no program with env. execve(2) gives the limits:
// 32 pages for one variable, and for all together with the arguments, a quarter of the stack.
func checkFits(env runenv.Env) error {
	const (
		pointerSize      = 8
		roomForArguments = 16 << 10
		mostInAll        = 6 << 20 // whatever the stack
	)
	longest := 32 * os.Getpagesize()
	total := roomForArguments
	for _, name := range slices.Sorted(maps.Keys(env)) {
		size := len(name + "=" + env[name] + "\x00")
		if size > longest {
			return fmt.Errorf("%s would have %d bytes, and the kernel takes %d", name, size, longest)
		}
		total += size + pointerSize
	}
	var stack unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_STACK, &stack); err != nil {
		return err
	}
	allowed := max(longest, int(min(stack.Cur/4, mostInAll)))
	if total > allowed {
		return fmt.Errorf("the variables would take %d bytes, and under this `ulimit -s` the kernel takes %d",
			total, allowed)
	}
	return nil
}
