package delta

import (
	"cmp"
	"path"
	"slices"
	"sort"
	"strings"

	"rcache/buildcache/archive"
)

// pairPrefixes returns, for each prefix of the base, the path of the target's that corresponds to it, or else "".
func pairPrefixes(base, target []Prefix) []string {
	type label struct{ role, name string }
	waiting := map[label][]string{}
	for _, p := range target {
		waiting[label{p.Role, p.Name}] = append(waiting[label{p.Role, p.Name}], p.Path)
	}
	paths := make([]string, len(base))
	for i, p := range base {
		key := label{p.Role, p.Name}
		if len(waiting[key]) > 0 {
			paths[i] = waiting[key][0]
			waiting[key] = waiting[key][1:]
		}
	}
	return paths
}

// likenesses make a path less and less exact. Two files are alike if one of them gives both the same text.
var likenesses = []func(path string) string{
	func(name string) string { return name },
	withoutNumbers,
	func(name string) string { return withoutNumbers(path.Base(name)) },
}

// withoutNumbers drops what a version is written with.
func withoutNumbers(name string) string {
	return strings.Map(func(r rune) rune {
		if '0' <= r && r <= '9' || r == '.' {
			return -1
		}
		return r
	}, name)
}

// pairFiles gives, for those of the target's changed members that have one, the usable file of the base
// whose path is most alike. Among equals it takes the nearest in size.
func pairFiles(base, target *archive.Table, usable, changed []int) map[int]int {
	usable = slices.Clone(usable)
	sizeOf := func(number int) int64 { return base.Members[number-1].Size }
	slices.SortStableFunc(usable, func(a, b int) int { return cmp.Compare(sizeOf(a), sizeOf(b)) })
	nearest := func(candidates []int, size int64) int {
		i := sort.Search(len(candidates), func(i int) bool { return sizeOf(candidates[i]) >= size })
		if i == len(candidates) || i > 0 && size-sizeOf(candidates[i-1]) < sizeOf(candidates[i])-size {
			i--
		}
		return candidates[i]
	}

	pairs := map[int]int{}
	for _, blur := range likenesses {
		if len(pairs) == len(changed) {
			break
		}
		alike := map[string][]int{}
		for _, number := range usable {
			key := blur(base.Path(number))
			alike[key] = append(alike[key], number)
		}
		for _, number := range changed {
			if pairs[number] != 0 {
				continue
			}
			if candidates := alike[blur(target.Path(number))]; candidates != nil {
				pairs[number] = nearest(candidates, target.Members[number-1].Size)
			}
		}
	}

	// A large file under a wholly new name is worth a guess by its size alone.
	const largeFile = 256 << 10
	for _, number := range changed {
		if size := target.Members[number-1].Size; pairs[number] == 0 && size >= largeFile && len(usable) > 0 {
			pairs[number] = nearest(usable, size)
		}
	}
	return pairs
}
