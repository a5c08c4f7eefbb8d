// Package pace tunes the Go runtime: it fits it to the limits of the process, and
// sets how often the garbage collector runs.
package pace

import (
	"fmt"
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"syscall"

	"rcache/internal/host/limits"
)

// The percentages by which the heap may grow. Recipes make many small objects that
// mostly stay alive, so collecting often wastes a third of the time. Archives move in a
// few large buffers, which cost the collector nothing to look at but would multiply the memory.
const (
	usual    = 100
	Recipes  = 400
	Archives = 25
)

// leastGrowth spares a short command the many collections of a small heap.
const leastGrowth = 24 << 20

// ampleGrowth is where a percentage over 100 stops paying: collections are rare by then, and memory is not.
const ampleGrowth = 128 << 20

// ballast puts the first collection off until init has run. The runtime's own tables
// for 256 CPUs would cause one before any package is initialised, and it would start
// 64 threads, which ends a process under a small `ulimit -u`. The runtime adds the
// size of variables that hold a pointer to the heap's goal. These pages are never touched.
var ballast struct {
	pointer *byte
	_       [ballastSize]byte
}

// ballastSize is enough for 768 CPUs.
const ballastSize = 16 << 20

var (
	wanted     atomic.Int64
	warned     atomic.Bool
	followHeap = sync.OnceFunc(adjustAfterCollections)
)

// The libraries' own set-up would cause a collection, and most of it comes later than this.
func init() {
	ballast.pointer = new(byte) // the linker drops what is not used
	fit(limits.OfProcess())
	Set(usual)
}

// fit leaves the memory to a user who has set GOMEMLIMIT. GOMAXPROCS only says
// how many CPUs there are to choose from, as too many threads end the process.
func fit(l limits.Limits) {
	if cores := l.Cores(); cores < l.CPUs {
		runtime.GOMAXPROCS(cores)
	}
	if heap := l.Heap(); heap != math.MaxInt64 && os.Getenv("GOMEMLIMIT") == "" {
		// The heap maps more than it uses, and the collector needs time to catch up.
		debug.SetMemoryLimit(max(heap/3*2, 2*leastGrowth))
	}
}

// Set leaves the pace to a user who has set GOGC.
func Set(percent int) {
	if os.Getenv("GOGC") == "" {
		wanted.Store(int64(percent))
		adjust()
		followHeap()
	}
}

func adjust() {
	live := liveBytes()
	counted := live
	if wanted.Load() == Archives {
		counted = min(live, metric("/gc/scan/heap:bytes")) // leaves their buffers out
	}
	growth := max(counted*wanted.Load()/100, leastGrowth)
	growth = min(growth, max(live, ampleGrowth))
	// The runtime takes its percentage of the ballast too.
	debug.SetGCPercent(int(max(100*growth/(live+ballastSize), 1)))
}

func liveBytes() int64 { return metric("/gc/heap/live:bytes") }

func metric(name string) int64 {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return int64(sample[0].Value.Uint64())
}

func adjustAfterCollections() {
	runtime.AddCleanup(new(*int), func(struct{}) {
		adjust()
		warnIfNearlyFull()
		adjustAfterCollections()
	}, struct{}{})
}

// warnIfNearlyFull names the limit while it can. Once that is reached, the runtime
// or the kernel ends the process, and neither says which limit it was.
func warnIfNearlyFull() {
	l := limits.OfProcess()
	if liveBytes() > max(l.Heap()/2, leastGrowth) && !warned.Swap(true) {
		advice := l.Explain(syscall.ENOMEM)
		fmt.Fprintln(os.Stderr, "warning: this command has used half of the memory that it can have.", advice)
	}
}
