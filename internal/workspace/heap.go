package workspace

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"sync/atomic"
)

// Recipes make many small objects that mostly stay alive, so collecting often
// wastes a third of the time. Archives move in a few large buffers, which cost
// the collector nothing to look at but would multiply the memory.
const (
	usualGCPercent   = 100
	recipeGCPercent  = 400
	archiveGCPercent = 25

	// leastGrowth spares a short command the many collections of a small heap.
	leastGrowth = 24 << 20
)

var (
	gcPercent  atomic.Int64
	followHeap = sync.OnceFunc(adjustAfterCollections)
)

// paceCollector leaves the pace to a user who has set GOGC.
func paceCollector(percent int) {
	if os.Getenv("GOGC") == "" {
		gcPercent.Store(int64(percent))
		adjustPace()
		followHeap()
	}
}

func adjustPace() {
	const leastHeap = 4 << 20 // the runtime's own
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(max(int(gcPercent.Load()), int(100*leastGrowth/max(leastHeap, live[0].Value.Uint64()))))
}

func adjustAfterCollections() {
	runtime.AddCleanup(new(*int), func(struct{}) {
		adjustPace()
		adjustAfterCollections()
	}, struct{}{})
}
