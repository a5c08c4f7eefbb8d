package main

import (
	"testing"
	"time"
)

// A negative size or a time to come would have prune empty a cache.
func FuzzNoLimitIsNegativeOrInTheFuture(f *testing.F) {
	for _, seed := range []string{"1,500GB", "1.5TiB", "0", "90min", "1.5w", "6m", "2025-06-30"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if size, err := parseSizeLimit(text); err == nil && *size < 0 {
			t.Errorf("the size is %d", *size)
		}
		if since, err := parseSince(text); err == nil && since.After(time.Now()) {
			t.Errorf("the time is %v", since)
		}
	})
}
