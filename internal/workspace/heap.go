package workspace

import (
	"os"
	"runtime/debug"
)

// Recipes make many small objects that mostly stay alive, so collecting often
// wastes a third of the time. Archives move in a few large buffers, which cost
// the collector nothing to look at but would multiply the memory.
const (
	recipeGCPercent  = 400
	archiveGCPercent = 25
)

// paceCollector leaves the pace to a user who has set GOGC.
func paceCollector(percent int) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(percent)
	}
}
