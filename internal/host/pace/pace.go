// Package pace sets how often the garbage collector runs.
package pace

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"sync/atomic"
)

// The percentages by which the heap may grow. Recipes make many small objects that mostly stay alive, so collecting often
// wastes a third of the time. Archives move in a few large buffers, which cost
// the collector nothing to look at but would multiply the memory.
const (
	usual    = 100
	Recipes  = 400
	Archives = 25
)

// leastGrowth spares a short command the many collections of a small heap.
const leastGrowth = 24 << 20

var (
	wanted     atomic.Int64
	followHeap = sync.OnceFunc(adjustAfterCollections)
)

// The libraries' own set-up would cause a collection, and most of it comes later than this.
func init() { Set(usual) }

// Set leaves the pace to a user who has set GOGC.
func Set(percent int) {
	if os.Getenv("GOGC") == "" {
		wanted.Store(int64(percent))
		adjust()
		followHeap()
	}
}

func adjust() {
	const leastHeap = 4 << 20 // the runtime's own
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(max(int(wanted.Load()), int(100*leastGrowth/max(leastHeap, live[0].Value.Uint64()))))
}

func adjustAfterCollections() {
	runtime.AddCleanup(new(*int), func(struct{}) {
		adjust()
		adjustAfterCollections()
	}, struct{}{})
}
