package archive

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// More would outrun the one stream that is hashed and stored, and on a login
// node with hundreds of cores would take gigabytes of memory.
const (
	mostEncoders = 16
	mostWorkers  = 32
)

// fileTurns has a place for each goroutine of the process that may be working on files of a tree. Many
// packages are unpacked at once, and together they must leave most of the open-file limit to others.
var fileTurns = sync.OnceValue(func() chan struct{} {
	const share, mostTurns = 8, 1024
	return make(chan struct{}, min(max(openFileLimit()/share, 1), mostTurns))
})

// takeTurn waits until the caller may open a file or two. The function that it returns ends the turn.
func takeTurn() (end func()) {
	fileTurns() <- struct{}{}
	return endTurn
}

func endTurn() { <-fileTurns() }

func openFileLimit() uint64 {
	const usual = 1024
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) != nil {
		return usual
	}
	return limit.Cur
}

func workerCount(jobs int) int {
	most := min(runtime.GOMAXPROCS(0), mostWorkers, cap(fileTurns()))
	if jobs <= 0 {
		return most
	}
	return min(jobs, most)
}

// longestPause ends the wait for a free descriptor after about eight seconds in all.
const longestPause = 4 * time.Second

// openAt waits while the process has too many files open, as other goroutines soon close theirs.
func openAt(dir descriptor, path string, flags int, mode uint32) (descriptor, error) {
	open := func() (int, error) { return unix.Openat(int(dir), path, flags|unix.O_CLOEXEC, mode) }
	for pause := time.Millisecond; ; pause *= 2 {
		fd, err := retryInterrupted(open)
		if !errors.Is(err, unix.EMFILE) {
			return descriptor(fd), err
		}
		if pause > longestPause {
			return descriptor(fd), fmt.Errorf("%w: the limit of %d (ulimit -n) is in the way", err, openFileLimit())
		}
		time.Sleep(pause)
	}
}
