// Package suggest finds the names that a misspelt one may have been meant for.
package suggest

import (
	"cmp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

const most = 3

// Hint returns "; did you mean a or b?" with the candidates closest to name, or "" if none is close.
func Hint(name string, candidates []string) string {
	type match struct {
		name     string
		distance int
	}
	name = normal(name)
	limit := min(1+len(name)/4, 3)
	var matches []match
	for _, candidate := range candidates {
		other := normal(candidate)
		// People leave out the prefix that says which language a package is for.
		if _, bare, ok := strings.Cut(other, "-"); ok && bare == name {
			matches = append(matches, match{candidate, 1})
		} else if d := len(other) - len(name); max(d, -d) <= limit {
			matches = append(matches, match{candidate, levenshtein.ComputeDistance(name, other)})
		}
	}
	slices.SortStableFunc(matches, func(a, b match) int { return cmp.Compare(a.distance, b.distance) })
	var best []string
	for _, m := range matches[:min(len(matches), most)] {
		if m.distance <= limit && m.distance == matches[0].distance {
			best = append(best, m.name)
		}
	}
	if len(best) == 0 {
		return ""
	}
	return "; did you mean " + strings.Join(best, " or ") + "?"
}

func normal(name string) string { return strings.ToLower(strings.ReplaceAll(name, "_", "-")) }
