package main

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"rcache/internal/build"
)

const reused build.Status = "reused"

func (w *week) count(status build.Status) int {
	count := 0
	for _, p := range w.Packages {
		if p.Status == status {
			count++
		}
	}
	return count
}

// A tally is one row of the table.
type tally struct {
	newHashes, newSpackHashes, compiled, reused int
	seconds, spackSeconds                       float64
}

// add counts the last of some weeks. A hash that any earlier week had is not new, as a cache would still have it.
// A package that the first week lacks has no measured build, so it adds nothing to Spack's time.
func (t *tally) add(weeks []*week) {
	earlier, last := weeks[:len(weeks)-1], weeks[len(weeks)-1]
	for key, p := range last.Packages {
		if !slices.ContainsFunc(earlier, func(w *week) bool { return w.Packages[key].Hash == p.Hash }) {
			t.newHashes++
		}
		if !slices.ContainsFunc(earlier, func(w *week) bool { return w.Packages[key].SpackHash == p.SpackHash }) {
			t.newSpackHashes++
			t.spackSeconds += weeks[0].Packages[key].Seconds
		}
	}
	t.compiled += last.count(build.Built)
	t.reused += last.count(reused)
	t.seconds += last.Seconds
}

func (t *tally) print(out io.Writer, label string) {
	fmt.Fprintf(out, "| %s | %d | %d | %d | %d | %.0f | %.0f |\n",
		label, t.newSpackHashes, t.newHashes, t.compiled, t.reused, t.spackSeconds, t.seconds)
}

// printWeeks writes a table in Markdown, and then why packages were compiled. The first week only fills the cache.
func printWeeks(out io.Writer, weeks []*week) {
	if len(weeks) == 0 {
		return
	}
	first := weeks[0]
	fmt.Fprintf(out, "On %s, %d packages took %.0f s of CPU.\n\n", first.Date, len(first.Packages), first.Seconds)
	fmt.Fprintln(out, "| Monday | New hashes, Spack's rule | New hashes, rcache | Compiled | Reused "+
		"| CPU, Spack's rule (s) | CPU, rcache (s) |\n|---|---|---|---|---|---|---|")
	var total tally
	for i := 1; i < len(weeks); i++ {
		var row tally
		row.add(weeks[:i+1])
		row.print(out, weeks[i].Date)
		total.add(weeks[:i+1])
	}
	total.print(out, "All")
	fmt.Fprintln(out)
	for _, w := range weeks[1:] {
		printReasons(out, w)
	}
}

func printReasons(out io.Writer, w *week) {
	compiled := map[string][]string{} // by reason
	for _, key := range slices.Sorted(maps.Keys(w.Packages)) {
		if p := w.Packages[key]; p.Status == build.Built {
			compiled[p.Reason] = append(compiled[p.Reason], key)
		}
	}
	for _, reason := range slices.Sorted(maps.Keys(compiled)) {
		fmt.Fprintf(out, "- %s, %s: %s\n", w.Date, strings.Join(compiled[reason], ", "), reason)
	}
}
