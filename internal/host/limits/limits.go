// Package limits knows how many tasks, open files and bytes this process may
// have, and how much work at once fits in them.
//
// A login node has hundreds of CPUs and grants each user very little else. The
// Go runtime ends the process when it is refused a thread or memory, so rcache
// must stay within the limits and cannot wait for an error.
package limits

import (
	"math"
	"runtime"
	"sync"
)

// unlimited is the room that a resource has if nothing limits it.
const unlimited = math.MaxInt64

// A Limit is the tightest bound on one resource.
type Limit struct {
	Setting string // as the user knows it, such as "`ulimit -u` is 64"; empty if there is none
	Room    int64  // what is left of it for this process
}

var none = Limit{Room: unlimited}

// tighter returns the limit that leaves less room.
func tighter(a, b Limit) Limit {
	if b.Room < a.Room {
		return b
	}
	return a
}

// Limits are the bounds on a process.
type Limits struct {
	CPUs  int
	Tasks Limit // threads and child processes
	Files Limit // open at once
	// Mappings bounds each process by itself, and counts what is mapped whether it is used or not.
	Mappings Limit
	// Memory is shared with the children, such as compilers.
	Memory Limit
}

// OfProcess returns the limits as they were when it was first called.
var OfProcess = sync.OnceValue(func() Limits {
	l := read()
	l.CPUs = runtime.GOMAXPROCS(0)
	return l
})

// Cores returns how many CPUs to use, and so how many jobs to run by default.
func (l Limits) Cores() int {
	const (
		tasksPerCore    = 16        // its threads here, and a job's shell, wrapper, driver and compiler
		filesPerCore    = 16        // of several archives at once
		mappingsPerCore = 96 << 20  // a zstd encoder with its frames, and as much again of garbage
		memoryPerCore   = 256 << 20 // the same and a compiler
	)
	fitting := min(
		int64(l.CPUs),
		l.Tasks.Room/tasksPerCore,
		l.Files.Room/filesPerCore,
		l.Mappings.Room/mappingsPerCore,
		l.Memory.Room/memoryPerCore,
	)
	return int(max(fitting, 1))
}

// Width returns how many items a loop may work on at once. An item may be an
// archive, which has workers of its own. Each goroutine that waits in a system
// call takes a thread, so the cores alone do not bound the threads.
func (l Limits) Width() int {
	const mostWorkers, bytesPerItem = 32, 32 << 20
	workers := int64(min(l.Cores(), mostWorkers))
	tasksPerItem := 2*workers + 8
	filesPerItem := 2*workers + 12
	fitting := min(l.Tasks.Room/tasksPerItem, l.Files.Room/filesPerItem, l.Heap()/bytesPerItem, math.MaxInt32)
	return int(max(fitting, 1))
}

// Heap returns the most bytes that the Go heap can have, or math.MaxInt64.
func (l Limits) Heap() int64 { return min(l.Mappings.Room, l.Memory.Room) }
