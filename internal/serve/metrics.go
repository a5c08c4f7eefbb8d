package serve

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"
)

// statusClientGone counts a request that its client gave up on, as nginx does.
const statusClientGone = 499

// metrics writes Prometheus's text format itself: the client library's set-up
// would be paid by each start of the program, the compiler wrapper's included.
type metrics struct {
	mu     sync.Mutex
	values map[string]map[string]float64 // by name, and then by labels
}

var metricFamilies = []struct{ name, kind, help string }{
	{"rcache_requests_total", "counter", "Requests answered, by area and status."},
	{"rcache_request_seconds_total", "counter", "Time spent on requests, by area."},
	{"rcache_sent_bytes_total", "counter", "Bytes of answers, by area."},
	{"rcache_requests_in_flight", "gauge", "Requests being answered."},
	{"rcache_pulls_total", "counter", "Objects pulled from upstream, by result."},
	{"rcache_entries", "gauge", "Entries in the latest listing of the cache."},
}

func newMetrics() *metrics {
	m := &metrics{values: map[string]map[string]float64{}}
	for _, family := range metricFamilies {
		m.values[family.name] = map[string]float64{}
	}
	for _, result := range []string{"kept", "rejected", "failed"} {
		m.add("rcache_pulls_total", resultLabel(result), 0)
	}
	return m
}

func resultLabel(result string) string { return fmt.Sprintf("{result=%q}", result) }

func (m *metrics) add(name, labels string, amount float64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.values[name][labels] += amount
}

func (m *metrics) pulled(result string) { m.add("rcache_pulls_total", resultLabel(result), 1) }

// observe counts a request when done is called.
func (m *metrics) observe(area string, plain http.ResponseWriter) (w *countingWriter, done func()) {
	w = &countingWriter{ResponseWriter: plain, status: http.StatusOK}
	start := time.Now()
	m.add("rcache_requests_in_flight", "", 1)
	return w, func() {
		byArea := fmt.Sprintf("{area=%q}", area)
		m.add("rcache_requests_in_flight", "", -1)
		m.add("rcache_requests_total", fmt.Sprintf(`{area=%q,code="%d"}`, area, w.status), 1)
		m.add("rcache_request_seconds_total", byArea, time.Since(start).Seconds())
		m.add("rcache_sent_bytes_total", byArea, float64(w.sent))
	}
}

func (s *Server) serveMetrics(w http.ResponseWriter, _ *http.Request) error {
	var latest *listing
	if s.binaries != nil {
		latest = s.binaries.catalog.known()
	}
	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	_, _ = w.Write(s.metrics.text(latest)) // only a client that has gone fails it
	return nil
}

func (m *metrics) text(latest *listing) []byte {
	m.mu.Lock()
	defer m.mu.Unlock()
	if latest != nil {
		m.values["rcache_entries"][""] = float64(len(latest.entries))
	}
	var out bytes.Buffer
	for _, family := range metricFamilies {
		fmt.Fprintf(&out, "# HELP %s %s\n# TYPE %[1]s %[3]s\n", family.name, family.help, family.kind)
		for _, labels := range slices.Sorted(maps.Keys(m.values[family.name])) {
			fmt.Fprintf(&out, "%s%s %v\n", family.name, labels, m.values[family.name][labels])
		}
	}
	return out.Bytes()
}

type countingWriter struct {
	http.ResponseWriter
	status int
	sent   int64
}

func (w *countingWriter) WriteHeader(status int) {
	w.status = status
	w.ResponseWriter.WriteHeader(status)
}

func (w *countingWriter) Write(p []byte) (int, error) {
	n, err := w.ResponseWriter.Write(p)
	w.sent += int64(n)
	return n, err
}

// ReadFrom lets the kernel send files.
func (w *countingWriter) ReadFrom(r io.Reader) (int64, error) {
	n, err := io.Copy(w.ResponseWriter, r)
	w.sent += n
	return n, err
}
