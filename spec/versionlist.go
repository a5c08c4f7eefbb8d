package spec

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// A VersionRange is one item of a version list: "=1.2", "1.2", "1.2:", ":3" or
// "1.2:3". Hi covers the versions that start with it, so ":1.2" holds 1.2.9.
// Ranges come from ParseVersions, Exactly and NewRange.
type VersionRange struct {
	Lo, Hi Version // zero for an open end; both the same in "1.2" and "=1.2"
	Exact  bool    // the version Lo alone
	end    string  // the first key past the range
}

// A VersionList is a union of ranges, sorted and disjoint. The empty list allows any version.
type VersionList []VersionRange

const openEnd = "\xff"

// ParseVersions reads what follows "@" in a spec, such as "1.2:1.4,=2.0".
func ParseVersions(text string) (VersionList, error) {
	list := make(VersionList, 0, 1+strings.Count(text, ","))
	for item := range strings.SplitSeq(text, ",") {
		r, err := parseRange(strings.TrimSpace(item))
		if err != nil {
			return nil, err
		}
		list = append(list, r)
	}
	return list.normalize(), nil
}

func parseRange(text string) (VersionRange, error) {
	from, to, isRange := strings.Cut(text, ":")
	if !isRange {
		text, exact := strings.CutPrefix(text, "=")
		v, err := ParseVersion(text)
		switch {
		case err != nil:
			return VersionRange{}, err
		case exact || isGitVersion(text):
			return exactRange(v), nil
		}
		return between(v, v)
	}
	var ends [2]Version
	for i, end := range [2]string{from, to} {
		end = strings.TrimSpace(end)
		if end == "" {
			continue
		}
		var err error
		if ends[i], err = parsePlainVersion(end); err != nil {
			return VersionRange{}, err
		}
	}
	return between(ends[0], ends[1])
}

func exactRange(v Version) VersionRange {
	return VersionRange{Lo: v, Hi: v, Exact: true, end: v.key + "\x00"}
}

func between(lo, hi Version) (VersionRange, error) {
	r := VersionRange{Lo: lo, Hi: hi, end: openEnd}
	if !hi.IsZero() {
		r.end = successorKey(hi)
	}
	if lo.key > r.end {
		return r, fmt.Errorf("version range %s:%s is empty: write the lower version first", lo, hi)
	}
	return r, nil
}

// successorKey returns the key of v with its last component raised by one.
func successorKey(v Version) string {
	release, stage, number := splitPrerelease(appendComponents(make([]string, 0, 8), v.text))
	key := make([]byte, 0, 64)
	for _, part := range release[:len(release)-1] {
		key = appendComponentKey(key, part)
	}
	last := release[len(release)-1]
	if stage == stageFinal {
		return string(append(appendSuccessor(key, last), tagEnd, stage))
	}
	key = append(appendComponentKey(key, last), tagEnd, stage)
	if number == "" {
		return string(appendComponentKey(key, "0"))
	}
	return string(appendSuccessor(key, number))
}

func appendSuccessor(key []byte, part string) []byte {
	start := len(key)
	key = appendComponentKey(key, part)
	last := len(key) - 1
	switch key[start] {
	case tagInfinity:
		key[last]++
	case tagWord:
		switch key[last-1] {
		case 'z':
			return append(key[:last], 'A', 0)
		case 'Z':
			key[last-1] = 'a'
		default:
			key[last-1]++
		}
	default:
		for ; last > start+1 && key[last] == '9'; last-- {
			key[last] = '0'
		}
		key[last]++ // a digit, or the length if every digit carried
		if last == start+1 {
			return slices.Insert(key, last+1, '1')
		}
	}
	return key
}

// Exactly returns the list "=v".
func Exactly(v Version) VersionList { return VersionList{exactRange(v)} }

// NewRange returns the list "lo:hi"; a zero Version leaves that end open.
func NewRange(lo, hi Version) (VersionList, error) {
	r, err := between(lo.Base(), hi.Base())
	if err != nil {
		return nil, err
	}
	return VersionList{r}.normalize(), nil
}

// normalize sorts and merges in place. Ranges that touch are joined; an exact
// version is dropped only if a range holds it.
func (l VersionList) normalize() VersionList {
	if len(l) > 1 {
		slices.SortStableFunc(l, func(a, b VersionRange) int {
			return cmp.Or(a.Lo.Compare(b.Lo), strings.Compare(b.end, a.end))
		})
	}
	merged := l[:1]
	for _, r := range l[1:] {
		last := &merged[len(merged)-1]
		switch {
		case r.end <= last.end:
		case r.Lo.key <= last.end && !r.Exact && !last.Exact:
			last.Hi, last.end = r.Hi, r.end
		default:
			merged = append(merged, r)
		}
	}
	if merged[0].Lo.IsZero() && merged[0].Hi.IsZero() {
		return nil
	}
	return merged
}

// Contains reports whether the list allows v. A bare git ref allows that ref, whatever it counts as.
func (l VersionList) Contains(v Version) bool {
	for i := range l {
		r := &l[i]
		if r.Lo.key <= v.key && v.key < r.end || r.Exact && r.Lo.IsBareRef() && r.Lo.GitRef() == v.GitRef() {
			return true
		}
	}
	return len(l) == 0
}

func (r *VersionRange) overlaps(s *VersionRange) bool {
	return max(r.Lo.key, s.Lo.key) < min(r.end, s.end)
}

// Intersects reports whether some version is in both lists.
func (l VersionList) Intersects(m VersionList) bool {
	for i := range l {
		for j := range m {
			if l[i].overlaps(&m[j]) {
				return true
			}
		}
	}
	return len(l) == 0 || len(m) == 0
}

// Intersect returns the versions in both lists, and false if there are none.
func (l VersionList) Intersect(m VersionList) (VersionList, bool) {
	switch {
	case len(l) == 0:
		return m, true
	case len(m) == 0:
		return l, true
	}
	var both VersionList
	for i := range l {
		for j := range m {
			if l[i].overlaps(&m[j]) {
				both = append(both, l[i].clip(m[j]))
			}
		}
	}
	return both, len(both) > 0
}

// clip returns the part of r that lies in s, which overlaps it.
func (r *VersionRange) clip(s VersionRange) VersionRange {
	if r.Exact {
		return *r
	}
	if !s.Exact && r.Lo.key >= s.Lo.key {
		s.Lo = r.Lo
	}
	if !s.Exact && r.end <= s.end {
		s.Hi, s.end = r.Hi, r.end
	}
	return s
}

// Satisfies reports whether every version in l is in m.
func (l VersionList) Satisfies(m VersionList) bool {
	if len(l) == 0 || len(m) == 0 {
		return len(m) == 0
	}
	return all(l, func(r VersionRange) bool {
		return slices.ContainsFunc(m, func(s VersionRange) bool { return s.Lo.key <= r.Lo.key && r.end <= s.end })
	})
}

func all[T any](items []T, holds func(T) bool) bool {
	for _, item := range items {
		if !holds(item) {
			return false
		}
	}
	return true
}

// Concrete returns v if the list is "=v" or a git version.
func (l VersionList) Concrete() (Version, bool) {
	if len(l) != 1 || !l[0].Exact {
		return Version{}, false
	}
	return l[0].Lo, true
}

// Single returns v if the list is "=v" or "v", as the version of an external is written.
func (l VersionList) Single() (Version, bool) {
	if len(l) != 1 || !l[0].Lo.Equal(l[0].Hi) {
		return Version{}, false
	}
	return l[0].Lo, true
}

// String returns the list as Spack spells it, without "@"; the empty list is ":".
func (l VersionList) String() string {
	if len(l) == 0 {
		return ":"
	}
	items := make([]string, len(l))
	for i, r := range l {
		items[i] = r.String()
	}
	return strings.Join(items, ",")
}

// String returns the range as Spack spells it.
func (r VersionRange) String() string {
	switch {
	case r.Exact && !isGitVersion(r.Lo.text):
		return "=" + r.Lo.text
	case r.Lo.Equal(r.Hi) && !r.Lo.IsZero():
		return r.Lo.text
	}
	return r.Lo.text + ":" + withoutLeadingZeros(r.Hi.text)
}

// withoutLeadingZeros respells an upper bound, which Spack keeps as numbers rather than text.
func withoutLeadingZeros(text string) string {
	out := make([]byte, 0, len(text))
	for i := range len(text) {
		startsNumber := len(out) == 0 || !isDigit(out[len(out)-1])
		if text[i] != '0' || !startsNumber || i+1 == len(text) || !isDigit(text[i+1]) {
			out = append(out, text[i])
		}
	}
	return string(out)
}
