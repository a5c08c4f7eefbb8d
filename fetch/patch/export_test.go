package patch

import (
	"cmp"
	"strings"
)

// Imagine returns files that a patch could have been made from, and its level.
// Each hunk is a little off its stated place.
func Imagine(text string) (files map[string]string, level int) {
	diffs, _ := parse(text)
	files, level = map[string]string{}, 1
	for _, d := range diffs {
		if !strings.Contains(cmp.Or(d.to.name, d.from.name), "/") {
			level = 0
		}
	}
	seen, t := map[string]bool{}, tree{dir: "."}
	for _, d := range diffs {
		from, to := t.resolve(d.from.name, level), t.resolve(d.to.name, level)
		name := cmp.Or(to, from, t.resolve(d.index, level))
		if d.rename || d.copy {
			name = from
		}
		if !seen[name] && !d.from.absent && name != "" {
			var lines []string
			for i, h := range d.hunks {
				for len(lines) < h.from+i {
					lines = append(lines, "filler\n")
				}
				lines = append(lines, h.pattern().lines...)
			}
			files[name] = strings.Join(lines, "")
		}
		seen[name], seen[to] = true, true
	}
	return files, level
}
