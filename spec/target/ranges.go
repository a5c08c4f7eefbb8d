package target

import (
	"slices"
	"strings"
)

// A span holds the targets that run lo's code and whose code hi runs. An empty end is open.
type span struct{ lo, hi string }

func parseSpan(text string) span {
	if text == "*" {
		return span{}
	}
	if lo, hi, isRange := strings.Cut(text, ":"); isRange {
		return span{lo, hi}
	}
	return span{text, text}
}

func (s span) String() string {
	if s.lo == s.hi && s.lo != "" {
		return s.lo
	}
	return s.lo + ":" + s.hi
}

func runs(machine, code string) bool {
	if machine == code {
		return true
	}
	m, c := table().byName[machine], table().byName[code]
	return m != nil && c != nil && m.Runs(c)
}

func (s span) within(outer span) bool {
	if outer.lo != "" && !runs(s.floor(), outer.lo) {
		return false
	}
	return outer.hi == "" || runs(outer.hi, s.hi)
}

// floor returns the lower end, which an upper end implies: ":zen2" starts at x86_64.
func (s span) floor() string {
	if s.lo != "" || s.hi == "" {
		return s.lo
	}
	t, _ := Lookup(s.hi)
	return t.Family().Name
}

// Satisfies reports whether every target in the list a is in the list b. A list
// is names and ranges ("x86_64_v3:", ":zen2") joined by commas; "" allows all.
func Satisfies(a, b string) bool {
	if a == "" || b == "" || a == b {
		return b == "" || a == b
	}
	outers := strings.Split(b, ",")
	for item := range strings.SplitSeq(a, ",") {
		inner := parseSpan(item)
		if !slices.ContainsFunc(outers, func(outer string) bool { return inner.within(parseSpan(outer)) }) {
			return false
		}
	}
	return true
}

// Intersect returns the list of the targets in both lists, and false if there are none.
func Intersect(a, b string) (string, bool) {
	switch {
	case Satisfies(a, b):
		return a, true
	case Satisfies(b, a):
		return b, true
	}
	var both []string
	for x := range strings.SplitSeq(a, ",") {
		for y := range strings.SplitSeq(b, ",") {
			both = append(both, overlap(parseSpan(x), parseSpan(y))...)
		}
	}
	return strings.Join(both, ","), len(both) > 0
}

// overlap returns the targets in both spans: as one span if their ends are
// ordered, and otherwise by name, as with "x86_64_v4:" and "zen2:".
func overlap(s, u span) []string {
	both := s
	if s.lo == "" || runs(u.lo, s.lo) {
		both.lo = u.lo
	}
	if s.hi == "" || runs(s.hi, u.hi) {
		both.hi = u.hi
	}
	if both.within(s) && both.within(u) && (both.hi == "" || runs(both.hi, both.floor())) {
		return []string{both.String()}
	}
	var names []string
	for _, t := range table().targets {
		if one := (span{t.Name, t.Name}); one.within(s) && one.within(u) {
			names = append(names, t.Name)
		}
	}
	return names
}
