package main

import (
	"flag"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"rcache/internal/testenv"
)

var (
	updateCache   = flag.String("update.cache", "", "the folder of a cache, for BenchmarkUpdate")
	updateKey     = flag.String("update.key", "", "the public key that has signed its entries")
	updateFrom    = flag.String("update.from", "", "the arguments of the install that comes first, and is not timed")
	updateTo      = flag.String("update.to", "", "the arguments of the install that is timed")
	updateAgainst = flag.String("update.against", "", "another rcache, to be timed in the same rounds")
	updateMbits   = flag.Int64("update.mbits", 100, "the link's megabits a second, or 0 for no limit")
	updateDelay   = flag.Duration("update.delay", 50*time.Millisecond, "the link's delay of each request")
)

// BenchmarkUpdate times an install from a web server behind a slow link, into a tree that has an earlier one.
// The times are medians, and speedup is the other rcache's over this one's.
func BenchmarkUpdate(b *testing.B) {
	if *updateCache == "" {
		b.Skip("-update.cache names no cache")
	}
	server := httptest.NewServer(http.FileServer(http.Dir(*updateCache)))
	defer server.Close()
	link := testenv.StartProxy(b, server.URL, testenv.Faults{Delay: *updateDelay, Rate: *updateMbits * 1e6 / 8})
	sites := map[string]*site{"this": newSite(b)}
	if *updateAgainst != "" {
		sites["other"] = newSite(b)
		sites["other"].program = *updateAgainst
	}
	for _, s := range sites {
		s.must("key", "trust", *updateKey)
	}
	times := map[string][]float64{}
	metrics := map[string]float64{"ns/op": 0}
	for b.Loop() {
		for name, s := range sites {
			times[name] = append(times[name], timeUpdate(s, link.URL).Seconds())
			metrics["s-"+name] = slices.Sorted(slices.Values(times[name]))[len(times[name])/2]
			metrics["bytes-"+name] = float64(link.TakeSent())
			metrics["requests-"+name] = float64(len(link.TakeRequests()))
		}
	}
	if *updateAgainst != "" {
		metrics["speedup"] = metrics["s-other"] / metrics["s-this"]
	}
	for unit, value := range metrics {
		b.ReportMetric(value, unit)
	}
}

// timeUpdate gives each install a tree of its own, as deleting one would slow the file system down for the next.
func timeUpdate(s *site, url string) time.Duration {
	root := filepath.Join(testenv.Must(os.MkdirTemp(s.dir, "")), "tree")
	install := func(cache, args string) {
		s.must(append([]string{"install", "--root", root, "--cache", cache}, strings.Fields(args)...)...)
	}
	install(*updateCache, *updateFrom)
	start := time.Now()
	install(url, *updateTo)
	return time.Since(start)
}
